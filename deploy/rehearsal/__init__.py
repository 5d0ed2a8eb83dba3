"""This package stands in for boards and bodies, so that a real robot program can be tried against them."""
