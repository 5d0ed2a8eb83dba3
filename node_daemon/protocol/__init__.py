"""This package holds what a node and its clients agree on. docs/protocol.md describes it for other languages."""
