"""The studentized range, for Tukey's comparisons.

SciPy integrates twice for each value, which takes seconds for a few hundred pairs. Here the inner
integral is tabulated once. Both integrands are smooth and vanish at their ends, so plain sums over
even steps converge exponentially.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from lineal.common import Array

_LONGEST_RANGE = 40.0  # deviations. A longer one has a chance below 1e-170


@lru_cache(maxsize=32)
def _log_range_tail(size: float) -> Callable[[Array], Array]:
    """The log of the chance that so many standard normal values span more than a given range."""
    from scipy.interpolate import CubicSpline
    from scipy.special import ndtr

    ranges = np.linspace(0, math.sqrt(_LONGEST_RANGE), 800)[:, None] ** 2
    top, step = np.linspace(-9, 9, 181, retstep=True)
    top = top + ranges / 2  # the greatest value
    with np.errstate(divide="ignore"):
        some_is_low = -np.expm1(
            (size - 1) * np.log1p(-np.minimum(ndtr(top - ranges) / ndtr(top), 1))
        )
    density = size * ndtr(top) ** (size - 1) * np.exp(-(top**2) / 2) / math.sqrt(2 * math.pi)
    return CubicSpline(ranges[:, 0], np.log(step * np.sum(density * some_is_low, axis=1)))


def range_p(q: Array, size: float, df: float) -> Array:
    """The upper tail, for `size` means and a deviation that has `df` degrees of freedom."""
    if not df > 0:
        return np.full(len(q), np.nan)
    spread = 1 / math.sqrt(2 * df)  # of the log of that deviation, which is summed over
    steps = np.arange(-30 / df - 9 * spread, 10 * spread, min(spread / 2, 0.04))

    def density(logs: Array) -> Array:
        return np.exp(df * (logs - np.expm1(2 * logs) / 2))

    tails = []
    for part in np.array_split(np.minimum(q, 1e100)[:, None], 1 + len(q) // 4096):
        logs = steps - np.log1p(part**2 / (2 * df)) / 2  # about where a far tail has its weight
        ranges = part * np.exp(logs)
        chances = np.exp(_log_range_tail(size)(np.minimum(ranges, _LONGEST_RANGE)))
        tails.append(np.sum(density(logs) * chances * ~(ranges > _LONGEST_RANGE), axis=1))
    return np.minimum(np.concatenate(tails) / density(steps).sum(), 1)


@lru_cache(maxsize=32)
def range_critical(level: float, size: float, df: float) -> float:
    """The quantile."""
    from scipy.optimize import brentq

    def excess(log_q: float) -> float:
        return float(range_p(np.exp([log_q]), size, df)[0]) - (1 - level)

    return math.exp(brentq(excess, -50, 100, xtol=1e-13)) if df > 0 else math.nan
