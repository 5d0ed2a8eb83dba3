"""A real trial's results are gathered here, from journals afterwards or from the nodes as it runs."""
