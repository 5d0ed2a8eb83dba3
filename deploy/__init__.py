"""This package holds all that is about a real site: the fleet, its rehearsal and the boards' installer."""
