"""The second paper's single-robot solvers: tabular learners and the wall follower, which use no nodes."""
