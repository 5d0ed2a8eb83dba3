"""Seeded faults, the same on the daemons and memory engines, and the soak that hunts with them."""
