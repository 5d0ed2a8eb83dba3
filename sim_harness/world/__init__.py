"""The simulated world has robots' bodies, the clocks that they go by, and the networks of nodes that they reach."""
