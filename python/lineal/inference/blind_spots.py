"""The directions in which a sandwich can see no error.

Where some combination of the columns lives in one row or one cluster, the fit makes the scores
there sum to zero, whatever the errors were. Directions are rows, in whitened coordinates.
"""

import math
from collections.abc import Callable

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Design, DesignBatch, FittedRows, Totals
from lineal.inference.bread import Bread


def lone_rows(bread: Bread, totals: Totals, batch: DesignBatch, residuals: Array) -> Array:
    """The directions of the rows whose leverage is 1. Only a tiny residual can hide such a row."""
    roots = np.sqrt(batch.used_weights())
    bound = (1e-5 * totals.residual_norm + totals.rounding) / roots
    suspects = np.flatnonzero(np.abs(residuals) <= bound)
    if len(suspects):
        suspects = suspects[bread.leverage(batch.part(suspects)) == 1]
    if not len(suspects):
        return np.empty((0, bread.whitener.shape[1]))
    rows = _core.transform(batch.rows.take(suspects), *bread)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _base_indicators(design: Design, kept: Array) -> Array:
    """Each category's base level, which has no column, as a combination of the kept ones."""
    combinations = [np.empty((len(kept), 0))]
    for term, columns, positions in design.layout if design.levels else ():
        is_own = (kept > columns.start) & (kept <= columns.stop)
        has_base = len(term) == 1 and (positions < 0).any() and design.formula.intercept
        if has_base and is_own.sum() == len(columns):
            combinations.append((kept == 0) - 1.0 * is_own)
    return np.column_stack(combinations)


def lone_clusters(
    bread: Bread, rows: FittedRows, scores: Array, weigh: Callable[[], Array]
) -> Array:
    """Orthonormal directions: columns that live in one cluster, and clusters with their own mean.

    `scores` has each cluster's sum of weight * residual * (1, row - centre). `weigh` makes a pass
    for the same sums without the residual, which is needed only if some score is zero.
    """
    totals, design, nothing = rows.totals, rows.data.design, np.empty((0, bread.whitener.shape[1]))
    assert design is not None
    tolerance = 1e-9 * totals.residual_norm + 1e-12 * totals.total_norm
    if tolerance > 0.01 * totals.residual_norm / math.sqrt(totals.counts.n):
        return nothing  # the fit is as good as exact, so every score looks like zero

    precisions = np.linalg.norm(bread.whitener, axis=1)
    kept = np.flatnonzero(precisions)
    shifts, bases = np.append(0, bread.centre)[kept], _base_indicators(design, kept)

    def of_candidates(sums: Array) -> Array:
        uncentred = sums + np.outer(sums[:, :1], shifts)
        return np.hstack([uncentred, uncentred @ bases])

    precisions = np.append(precisions[kept], np.full(bases.shape[1], precisions[0]))
    is_silent = np.abs(of_candidates(scores[:, kept])).max(axis=0) * precisions <= tolerance
    is_balanced = np.abs(scores[:, 0]) <= tolerance * math.sqrt(totals.weight / len(scores))
    if not is_silent.any() and not is_balanced.any():
        return nothing

    sums, columns = weigh(), nothing.T
    if is_silent.any():
        masses = np.abs(of_candidates(sums[:, kept]))
        is_lone = is_silent & ((masses > 1e-9 * masses.max(axis=0)).sum(axis=0) <= 1)
        coordinates = of_candidates(np.linalg.inv(bread.whitener[kept]))[:, is_lone]
        # Two categories can single out the same rows, so the candidates may be dependent.
        columns = _orthonormal((coordinates / np.linalg.norm(coordinates, axis=0)).T).T
    # A cluster's indicator is a combination of the columns if its projection keeps all its length.
    indicators = sums[is_balanced] @ bread.whitener / np.sqrt(sums[is_balanced, :1])
    indicators = indicators[np.linalg.norm(indicators, axis=1) > 1 - 1e-9]
    indicators -= indicators @ columns @ columns.T
    return np.vstack([columns.T, _orthonormal(indicators)])


def _orthonormal(vectors: Array) -> Array:
    """A basis of the span of some rows of length at most 1, less what is only rounding error."""
    from scipy.linalg import qr

    if not vectors.size:
        return vectors[:0]
    basis, triangle, _ = qr(vectors.T, mode="economic", pivoting=True)
    return basis[:, np.abs(triangle.diagonal()) > 1e-6].T
