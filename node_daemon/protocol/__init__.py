"""This package holds what a node and its clients agree on. docs/reference/protocol.md describes it in words."""
