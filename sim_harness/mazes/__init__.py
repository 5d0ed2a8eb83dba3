"""Mazes: reading, generating, drawing, and placing nodes in them."""
