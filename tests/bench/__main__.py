"""`make bench`: fails if a figure is worse than what has been reached. To run one: `python -m tests.bench start_up`."""

import sys

from tests.bench import (
    bodies,
    daemons,
    faults,
    features,
    floor,
    gazebo,
    hosting,
    labels,
    maps,
    routing,
    signpost,
    speed,
    studies,
    tasks,
    viewer,
    wheels,
)

MODULES = (daemons, routing, signpost, faults, viewer, speed, studies, bodies, floor, hosting, maps)
MODULES += (features, tasks, wheels, labels, gazebo)
BENCHMARKS = {each.__name__: each for module in MODULES for each in module.BENCHMARKS}

regressed = False
for name in sys.argv[1:] or BENCHMARKS:
    for figure in BENCHMARKS[name]():
        print(figure, flush=True)
        regressed |= figure.has_regressed
sys.exit(regressed)
