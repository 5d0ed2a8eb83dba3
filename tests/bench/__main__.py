"""`make bench`: every speed and memory target. Name some to run only those: `python -m tests.bench start_up`."""

import sys

from tests.bench import bodies, daemons, faults, routing, speed, viewer

MODULES = (daemons, routing, faults, viewer, speed, bodies)
BENCHMARKS = {each.__name__: each for module in MODULES for each in module.BENCHMARKS}

missed = False
for name in sys.argv[1:] or BENCHMARKS:
    for figure in BENCHMARKS[name]():
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)
