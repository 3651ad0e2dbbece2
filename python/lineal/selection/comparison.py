"""Least-squares fits of one response, side by side."""

from __future__ import annotations

import math

import numpy as np

from lineal.common import Table, ratio
from lineal.errors import DataError
from lineal.inference import f_p
from lineal.inference.combinations import f_test
from lineal.results.least_squares import LeastSquaresFit
from lineal.selection.nesting import added_directions, have_one_response


def _test(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    """F and p for what the larger fit adds, under its covariance."""
    directions = added_directions(small.model, large.model) if small.rank < large.rank else None
    if directions is None:
        return math.nan, math.nan
    estimate = large.model.estimate
    if estimate.covariance is not None:
        statistic, _, p = f_test(estimate, directions, directions @ estimate.whitened_coefficients)
        return statistic, p
    if (covariance := small.model.estimate.covariance) is not None:
        raise DataError(
            f"the test uses the covariance of the larger fit, which is classical where that of the "
            f"smaller is {covariance.label}. Fit both with the same one"
        )
    f = float(ratio(max(small.rss - large.rss, 0) / len(directions), large.sigma**2))
    return f, float(f_p(f, len(directions), large.df_resid))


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
        if one is nested in the other, under the covariance of the larger. Fits that lack their rows
        count as nested only if the larger has each column of the smaller.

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
        if not have_one_response(first.model, fit.model):
            raise DataError(f"fits 1 and {number} differ in their response, rows or weights")
    changes = np.full((len(fits), 2), np.nan)
    for row, pair in enumerate(zip(fits, fits[1:]), 1):
        changes[row] = _test(*sorted(pair, key=lambda fit: fit.rank))
    names = ("df_resid", "rss", "r2", "adj_r2", "aic", "bic", "f", "rmse")
    columns = {name: np.array([getattr(fit, name) for fit in fits]) for name in names}
    tests = {"f_change": changes[:, 0], "p_change": changes[:, 1]}
    return first.model.table({"model": [fit.formula for fit in fits], **columns, **tests})
