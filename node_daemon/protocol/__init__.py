"""What a node and its clients agree on. docs/protocol.md describes the same for other languages."""
