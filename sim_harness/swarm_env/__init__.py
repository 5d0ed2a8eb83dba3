"""The swarm is offered here as a PettingZoo environment, for training a policy."""
