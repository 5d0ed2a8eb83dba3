"""A robot finds the nodes of a real site here, and keeps its connections to them."""
