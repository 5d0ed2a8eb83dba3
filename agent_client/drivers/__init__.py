"""How a robot senses and moves."""
