"""Engines run a swarm on a site. The same maze, options and seed give the same moves on each."""
