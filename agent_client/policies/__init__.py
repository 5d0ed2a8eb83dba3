"""Routing rules. Each is a plain function over flat arrays and does no I/O."""
