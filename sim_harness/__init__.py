"""This package simulates a swarm on a laptop, and keeps, compares and shows the records of its runs."""
