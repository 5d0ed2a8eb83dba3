"""`waycairn`, but each rehearsing robot's lidar is mounted backward, sweeps clockwise, and is unreliable."""

import math
import sys

import numpy as np

from deploy.rehearsal import ros2_floor
from waycairn.__main__ import main

random, plain = np.random.default_rng(0), ros2_floor.scan_message


def awkward(scan, stamp):
    count = random.integers(225, 275)
    angles = math.pi - math.tau * np.arange(count) / count
    ranges = scan.ranges_m.take(np.rint(np.degrees(angles) + 180).astype(int), mode="wrap")
    ranges[np.isinf(ranges)] = 0
    ranges.put(random.integers(count) + np.arange(30), 0, mode="wrap")
    return plain(scan._replace(first_rad=math.pi, step_rad=-math.tau / count, ranges_m=ranges), stamp)


ros2_floor.scan_message = awkward
sys.exit(main())
