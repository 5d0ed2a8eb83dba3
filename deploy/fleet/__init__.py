"""This package is the operator's side of a real deployment: inventory, keys, health, trials and their results."""
