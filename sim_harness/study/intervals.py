"""A confidence interval holds the true mean at least 95 times in 100, as nearly as a sample of mazes allows.

The method is the bootstrap-t (Efron and Tibshirani, An Introduction to the Bootstrap, chapter 12), and never narrower
than Student's interval. Arrivals have long tails, which a small sample often lacks altogether and no resampling can
show. So a small sample is held to a stricter level, and a very small one gets no interval. Where all mazes lie on
one side of 0, the interval comes no nearer to 0 than the nearest of them.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

FEWEST_MAZES = 20
_RESAMPLES, _MOST_PARTS = 2000, 1000


class Estimate(NamedTuple):
    """An estimate is a value with the ends of its interval, if it has one."""

    value: float
    low: float | None = None
    high: float | None = None

    def format(self, spec: str) -> str:
        """Return text such as 2.31 (2.10..2.58), in which `spec` formats each number."""
        ends = "" if self.low is None else f" ({self.low:{spec}}..{self.high:{spec}})"
        is_nought = not f"{abs(self.value):{spec}}".strip("+0.%")  # which would have a misleading sign
        return f"{0.0 if is_nought else self.value:{spec}}{ends}"

    def clipped(self, least: float, most: float = math.inf) -> "Estimate":
        """Cut the interval down to the possible range, but never past the value itself."""
        if self.low is None or self.high is None:
            return self
        least, most = min(least, self.value), max(most, self.value)
        return Estimate(self.value, max(self.low, least), min(self.high, most))

    def excludes(self, value: float) -> bool:
        return self.low is not None and self.high is not None and not self.low <= value <= self.high


def estimate(numerators: ArrayLike, denominators: ArrayLike = 1) -> Estimate:
    """Estimate the ratio of two sums, each with a term per maze. Without denominators, that is the mean."""
    y = np.asarray(numerators, dtype=np.float64)
    x = np.broadcast_to(denominators, y.shape).astype(np.float64)
    count = len(y)
    value = float(y.sum() / x.sum())
    if count < FEWEST_MAZES:
        return Estimate(value)
    residuals = y - value * x
    standard_error = float(np.sqrt((residuals**2).sum() * count / (count - 1)) / x.sum())

    tail = 0.025 * count / (count + 80)  # the chance of missing on each side, which nears 2.5% in a large set
    statistics = _resampled_t(residuals, x, negligible=1e-9 * np.abs(y).max())
    low_t, high_t = np.quantile(statistics, [tail, 1 - tail], method="closest_observation")
    if not np.isfinite([low_t, high_t]).all():  # nearly all mazes tie, which says nothing of the others
        return Estimate(value)
    student_t = _student_quantile(1 - tail, count - 1)
    low = value - max(float(high_t), student_t) * standard_error
    high = value + max(float(-low_t), student_t) * standard_error

    # One maze far from all the rest makes the resampled error tiny, and that side of the interval absurdly long.
    ratios = y / x
    if ratios.min() >= 0:
        low = max(low, float(ratios.min()))
    if ratios.max() <= 0:
        high = min(high, float(ratios.max()))
    return Estimate(value, low, high)


def _resampled_t(
    residuals: NDArray[np.float64], weights: NDArray[np.float64], negligible: float
) -> NDArray[np.float64]:
    """Return the t statistic of each resample of the mazes. It is not finite where the spread is negligible."""
    parts = min(len(residuals), _MOST_PARTS)  # the sums of several mazes are as good to resample, and quicker
    part_of_maze = np.arange(len(residuals)) % parts
    picks = np.random.default_rng(0).integers(parts, size=(_RESAMPLES, parts))
    drawn_residuals = np.bincount(part_of_maze, residuals)[picks]
    drawn_weights = np.bincount(part_of_maze, weights)[picks]
    total = drawn_residuals.sum(axis=1)
    shift = total / drawn_weights.sum(axis=1)  # how far each resample's ratio lies from the sample's
    spread = np.linalg.norm(drawn_residuals - shift[:, None] * drawn_weights, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(total / np.where(spread > negligible, spread, 0) * (1 - 1 / parts) ** 0.5)


def _student_quantile(share: float, freedom: int) -> float:
    """Approximate a quantile of Student's t by Fisher's expansion, which spares the base install SciPy."""
    z = NormalDist().inv_cdf(share)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
