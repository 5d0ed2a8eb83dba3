"""The operator's side of a real deployment: inventory, keys, health and trials."""
