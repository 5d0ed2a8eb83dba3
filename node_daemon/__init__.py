"""This package runs on a board: one memory node, its store and its server."""
