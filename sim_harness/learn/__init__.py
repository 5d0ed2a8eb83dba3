"""The second paper's solvers are single robots that use no nodes: tabular learners and a wall follower."""
