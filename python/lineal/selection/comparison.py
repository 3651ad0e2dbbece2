"""Least-squares fits of one response, side by side."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from lineal.common import Array, Table, joined, ratio
from lineal.design import DesignBatch, Moments
from lineal.errors import DataError
from lineal.inference import f_p
from lineal.results.least_squares import LeastSquaresFit


def _fingerprints(fit: LeastSquaresFit) -> Array:
    """For each column and the response: its mean, its deviation, and its covariance with y."""
    triangle, (weight, means, deviations) = fit.model.factor.triangle, Moments.of(fit.model.factor)
    direction = triangle[:, -1] / (deviations[-1] * weight or 1)
    return np.column_stack([means, deviations, direction @ triangle])


def _are_alike(prints: Array, one: Array) -> Array:
    return (np.abs(prints - one) <= 1e-9 * one[1] + 1e-14 * abs(one[0])).all(axis=-1)


def _is_nested(small: LeastSquaresFit, large: LeastSquaresFit) -> bool:
    prints = _fingerprints(large)
    has_columns = all(_are_alike(prints, one).any() for one in _fingerprints(small))
    if has_columns and small.model.estimate.intercept <= large.model.estimate.intercept:
        return True
    # Other columns can span the same space, as x does within poly(x, 2). Then the larger
    # model's residuals are orthogonal to the difference between the two fits.
    a, b = (_per_row(fit, _weighted_residuals) for fit in (small, large))
    if a is None or b is None:
        return False
    return abs(b @ (a - b)) <= 1e-9 * math.sqrt(large.rss * small.rss)


def _weighted_residuals(batch: DesignBatch, residuals: Array) -> Array:
    return residuals * np.sqrt(batch.total_weights())


def _per_row(fit: LeastSquaresFit, values: Callable[[DesignBatch, Array], Array]) -> Array | None:
    if not fit.model.data.source.is_repeatable:
        return None
    return joined(fit.model.fitted_rows(None, "compare").collect(values))


def _have_one_response(a: LeastSquaresFit, b: LeastSquaresFit) -> bool:
    if not math.isclose(a.model.factor.weights[0], b.model.factor.weights[0]):
        return False
    if not _are_alike(_fingerprints(a)[-1], _fingerprints(b)[-1]):
        return False
    left, right = (_per_row(fit, lambda batch, _: batch.used_response()) for fit in (a, b))
    if left is None or right is None:
        return a.model.design.formula.response == b.model.design.formula.response
    return left.shape == right.shape and np.allclose(left, right, 1e-12, 1e-12 * math.sqrt(a.tss))


def compare(*fits: LeastSquaresFit) -> Table:
    """Put least-squares fits of one response side by side.

    Parameters
    ----------
    *fits : LeastSquaresFit
        Fits to the same rows, with the same weights.

    Returns
    -------
    table
        A row of statistics for each fit. `f_change` and `p_change` test it against the one before,
        if one is nested in the other.

    Examples
    --------
    >>> line, curve = (lineal.ols(f"mpg ~ poly(horsepower, {d})", auto) for d in (1, 2))
    >>> round(lineal.compare(line, curve)["f_change"][1], 1)
    101.6
    """
    if not fits or not all(isinstance(fit, LeastSquaresFit) for fit in fits):
        raise TypeError("compare takes least-squares fits; judge other models by cross_validate")
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        if fit.n != first.n:
            problem = f"fit 1 used {first.n:,} rows and fit {number} used {fit.n:,}"
            raise DataError(f"{problem}; they must match")
        if not _have_one_response(first, fit):
            raise DataError(f"fits 1 and {number} differ in their response, rows or weights")
    changes = np.full((len(fits), 2), np.nan)
    for row, pair in enumerate(zip(fits, fits[1:]), 1):
        small, large = sorted(pair, key=lambda fit: fit.rank)
        if small.rank < large.rank and _is_nested(small, large):
            df = large.rank - small.rank
            f = ratio(max(small.rss - large.rss, 0) / df, large.sigma**2)
            changes[row] = f, f_p(f, df, large.df_resid)
    names = ("df_resid", "rss", "r2", "adj_r2", "aic", "bic", "f", "rmse")
    columns = {name: np.array([getattr(fit, name) for fit in fits]) for name in names}
    tests = {"f_change": changes[:, 0], "p_change": changes[:, 1]}
    return first.model.table({"model": [fit.formula for fit in fits], **columns, **tests})
