"""Tests and intervals for a family of differences, adjusted for their number as in emmeans."""

import math

import numpy as np

from lineal.common import Array
from lineal.inference.distributions import t_critical, t_p
from lineal.inference.ranges import range_critical, range_p

ADJUSTMENTS = "tukey", "holm", "bonferroni", "none"


def adjusted(t: Array, df: float, level: float, method: str) -> tuple[Array, float]:
    """The p-values, and the standard errors to each side of an interval. NaN does not count."""
    p, count = t_p(t, df), int(np.count_nonzero(~np.isnan(t)))
    if method == "none" or count < 2:
        return p, t_critical(level, df)
    if method == "tukey":
        size = (1 + math.sqrt(1 + 8 * count)) / 2  # of the means that have so many pairs
        p = range_p(math.sqrt(2) * np.abs(t), size, df)
        return p, range_critical(level, size, df) / math.sqrt(2)
    if method == "holm":
        order = np.argsort(p)[:count]
        p[order] = np.maximum.accumulate(p[order] * np.arange(count, 0, -1))
    else:
        p *= count
    # Holm's steps have no intervals of their own, so those are Bonferroni's.
    return np.minimum(p, 1), t_critical(1 - (1 - level) / count, df)
