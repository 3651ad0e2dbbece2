"""Factors of what is left of some columns, or of their projections."""

import math
from collections.abc import Sequence

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, ratio


def uncentred_norms(factor: _core.Factor) -> Array:
    """Of a one-level factor's columns."""
    offsets = factor.means_high[0] * math.sqrt(factor.weights[0])
    return np.hypot(_core.column_norms(factor.triangle), offsets)


def column_noise(factor: _core.Factor) -> Array:
    """Half of what the rank rule takes for each column's rounding error."""
    return np.maximum(factor.epsilons, 8 * EPSILON) * uncentred_norms(factor)


def factor_like(
    like: _core.Factor,
    triangle: Array,
    noise: Array,
    tally: Sequence[float] | None = None,
    has_means: bool = False,
) -> _core.Factor:
    """With the weight of another, and its means or none. Its columns inherit `noise`."""
    # The rank rule goes by a column's norm, so one that has vanished keeps a trace.
    vanished = np.flatnonzero(~triangle.any(axis=0))
    triangle = triangle.copy()
    triangle[vanished, vanished] = 1e-9 * noise[vanished]
    zeros = np.zeros((1, len(noise)))
    means = (like.means_high, like.means_low) if has_means else (zeros, zeros)
    norms = np.hypot(_core.column_norms(triangle), means[0][0] * math.sqrt(like.weights[0]))
    epsilons = np.nan_to_num(ratio(noise, norms))
    return _core.Factor.from_parts(tally or like.tally, like.weights, *means, triangle, epsilons)
