"""This package runs on a robot: the routing policy, the agent round it, and the link to the node where it stands."""
