"""The `compiled` engine: the robots' own routing functions under Numba, with arrays in place of nodes and messages."""
