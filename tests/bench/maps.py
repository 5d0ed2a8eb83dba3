"""Generated mazes, mapped at eight angles."""

import numpy as np

from tests.bench.figure import Figure
from tests.floors import ANGLES, skeleton_accuracy


def turned_maps():
    ratios, lost = np.array([skeleton_accuracy(seed, degrees) for seed in range(50) for degrees in ANGLES]).T
    errors = abs(ratios - 1)
    yield Figure("50 maps at 8 angles: junctions lost", lost.sum(), at_most=0)
    yield Figure("50 maps at 8 angles: the route's mean error, in percent", 100 * errors.mean(), at_most=1.5)
    yield Figure("50 maps at 8 angles: its worst error, in percent", 100 * errors.max(), at_most=5)


BENCHMARKS = [turned_maps]
