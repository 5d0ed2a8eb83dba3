"""The kernel is a fast copy of the simulation: it does the work of the agent, the node and the clock, on arrays.

Begin with waves.py, which has the main loop, and then visits.py. loading.py compiles them.
"""
