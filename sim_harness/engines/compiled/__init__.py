"""The `compiled` engine runs the robots' own policies under Numba, with arrays in place of nodes and messages."""
