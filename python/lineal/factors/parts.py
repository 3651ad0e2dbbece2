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


def noise_of(epsilons: Array, norms: Array) -> Array:
    """Half of what the rank rule takes for the rounding error of columns of these norms."""
    return np.maximum(epsilons, 8 * EPSILON) * norms


def column_noise(factor: _core.Factor) -> Array:
    """The same for a one-level factor's columns."""
    return noise_of(factor.epsilons, uncentred_norms(factor))


def triangle_of(matrix: Array) -> Array:
    """The square triangle whose columns have the same products."""
    triangle = np.linalg.qr(matrix, mode="r")
    return np.pad(triangle, [(0, matrix.shape[1] - len(triangle)), (0, 0)])


def factor_like(
    weight: float,
    tally: Sequence[float],
    triangle: Array,
    noise: Array,
    means: tuple[Array, Array] | None = None,
) -> _core.Factor:
    """With one level, and zero means unless their two parts are given. Columns inherit `noise`."""
    # The rank rule goes by a column's norm, so a predictor that has vanished keeps a trace.
    vanished = np.flatnonzero(~triangle[:, :-1].any(axis=0))
    triangle = triangle.copy()
    triangle[vanished, vanished] = 1e-9 * noise[vanished]
    high, low = means or (np.zeros((1, len(noise))),) * 2
    norms = np.hypot(_core.column_norms(triangle), high[0] * math.sqrt(weight))
    epsilons = np.where(norms > 0, ratio(noise, norms), 0)
    return _core.Factor.from_parts(tally, np.array([weight]), high, low, triangle, epsilons)
