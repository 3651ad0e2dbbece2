"""The Shapiro-Wilk test by Royston's (1995) approximations, which R uses too.

SciPy's version takes its normal quantiles to 7 digits, and so agrees with R only that far.
"""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval

from lineal.common import Array

SHAPIRO_MAX_ROWS = 5_000
# Corrections to the two outermost weights, as polynomials in 1 / sqrt(n).
_CORRECTIONS = (
    (0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def _weights(n: int) -> Array:
    from scipy.special import ndtri

    scores = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    weights = scores / np.linalg.norm(scores)
    ends = 0 if n == 3 else 1 if n <= 5 else 2
    outer = np.array([weights[-1 - k] + polyval(n**-0.5, _CORRECTIONS[k]) for k in range(ends)])
    inner = weights[ends : n - ends]
    inner *= math.sqrt(1 - 2 * outer @ outer) / np.linalg.norm(inner)
    return np.concatenate([-outer, inner, outer[::-1]])


def shapiro_wilk(values: Array) -> tuple[float, float]:
    """W and its p-value, for 3 to 5,000 values."""
    n = len(values)
    w = min(float(np.corrcoef(_weights(n), np.sort(values))[0, 1] ** 2), 1 - 1e-16)
    if n == 3:
        return w, max(0, 6 / math.pi * (math.asin(math.sqrt(w)) - math.pi / 3))
    y = math.log(1 - w)
    if n <= 11:
        y = -math.log(max(-2.273 + 0.459 * n - y, 1e-300))
        mean = polyval(n, (0.544, -0.39978, 0.025054, -6.714e-4))
        log_deviation = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        mean = polyval(math.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_deviation = polyval(math.log(n), (-0.4803, -0.082676, 0.0030302))
    return w, math.erfc((y - mean) / math.exp(log_deviation) / math.sqrt(2)) / 2
