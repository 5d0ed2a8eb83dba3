"""Faults are seeded, and strike the same on the daemons and memory engines."""
