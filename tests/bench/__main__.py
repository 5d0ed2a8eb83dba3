"""`make bench`: every speed and memory target. Name some to run only those: `python -m tests.bench start_up`."""

import sys

from tests.bench import daemons, faults, routing

BENCHMARKS = {each.__name__: each for each in daemons.BENCHMARKS + routing.BENCHMARKS + faults.BENCHMARKS}

missed = False
for name in sys.argv[1:] or BENCHMARKS:
    for figure in BENCHMARKS[name]():
        print(figure, flush=True)
        missed |= not figure.met
sys.exit(missed)
