"""An interval that holds a true mean at least 95 times in 100, as nearly as a sample of mazes allows.

The method is the bootstrap-t (Efron and Tibshirani, An Introduction to the Bootstrap, chapter 12), and never narrower
than Student's interval. Arrivals have long tails, which a small sample often lacks altogether and no resampling can
show. So a small sample is held to a stricter level, and a very small one gets no interval. Where all mazes lie on
one side of 0, the interval comes no nearer to 0 than the nearest of them.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

FEWEST_MAZES = 20
_RESAMPLES, _MOST_PARTS = 2000, 1000


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None

    def written(self, spec: str) -> str:
        """As in 2.31 (2.10..2.58). `spec` formats each number."""
        ends = "" if self.low is None else f" ({self.low:{spec}}..{self.high:{spec}})"
        return f"{self.value:{spec}}{ends}"

    def within(self, least: float, most: float = math.inf) -> "Estimate":
        """Without the part of the interval that cannot be."""
        if self.low is None or self.high is None:
            return self
        least, most = min(least, self.value), max(most, self.value)
        return Estimate(self.value, max(self.low, least), min(self.high, most))

    def excludes(self, value: float) -> bool:
        return self.low is not None and self.high is not None and not self.low <= value <= self.high


def estimate(above: ArrayLike, below: ArrayLike = 1) -> Estimate:
    """The sum of `above` over that of `below`, which have an entry per maze. Without `below`, that is the mean."""
    y = np.asarray(above, dtype=np.float64)
    x, count = np.broadcast_to(below, y.shape).astype(np.float64), len(y)
    value = float(y.sum() / x.sum())
    if count < FEWEST_MAZES:
        return Estimate(value)
    residuals = y - value * x
    error = float(np.sqrt((residuals**2).sum() * count / (count - 1)) / x.sum())

    parts = min(count, _MOST_PARTS)  # the sums of several mazes are as good to resample, and quicker
    picks = np.random.default_rng(0).integers(parts, size=(_RESAMPLES, parts))
    drawn, weights = (np.bincount(np.arange(count) % parts, each)[picks] for each in (residuals, x))
    total = drawn.sum(axis=1)
    spread = np.linalg.norm(drawn - (total / weights.sum(axis=1))[:, None] * weights, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        pivots = total / np.where(spread > 1e-9 * np.abs(y).max(), spread, 0) * (1 - 1 / parts) ** 0.5

    tail = 0.025 * count / (count + 80)
    lowest, highest = np.quantile(pivots, [tail, 1 - tail], method="closest_observation")
    if not np.isfinite(
        [lowest, highest]
    ).all():  # nearly all mazes tie, which says nothing of those that do not
        return Estimate(value)
    least = _student(1 - tail, count - 1)
    low = value - max(float(highest), least) * error
    high = value + max(float(-lowest), least) * error

    # One maze far from all the rest makes the resampled error tiny, and that side of the interval absurdly long.
    each_maze = y / x
    if each_maze.min() >= 0:
        low = max(low, float(each_maze.min()))
    if each_maze.max() <= 0:
        high = min(high, float(each_maze.max()))
    return Estimate(value, low, high)


def _student(share: float, freedom: int) -> float:
    """Fisher's expansion of the t quantile, which spares the base install SciPy."""
    z = NormalDist().inv_cdf(share)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
