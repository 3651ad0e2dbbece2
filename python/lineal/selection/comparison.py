"""Least-squares fits of one response, side by side."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from lineal.common import Table, ratio
from lineal.errors import DataError, FormulaError, warn
from lineal.formula import Expression, Variable
from lineal.formula.functions.arithmetic import AsIs
from lineal.inference import f_p
from lineal.inference.combinations import f_test
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.restricted import RestrictedFit
from lineal.selection.nesting import added_directions, have_one_response


def _test(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    """F and p for what the larger fit adds, under its covariance."""
    if isinstance(small, RestrictedFit) or isinstance(large, RestrictedFit):
        return _test_with_constraints(small, large)
    if set(small.model.design.formula.offsets) != set(large.model.design.formula.offsets):
        return _test_with_offsets(small, large)
    if _effects_of(small) != _effects_of(large):
        return _test_with_effects(small, large)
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
    return _classical_test(small, large)


def _classical_test(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    count = large.rank - small.rank
    f = float(ratio(max(small.rss - large.rss, 0) / count, large.sigma**2))
    return f, float(f_p(f, count, large.df_resid))


def _test_with_constraints(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    """Only equalities have an F test, against the same model without them."""
    if isinstance(small, RestrictedFit) and not isinstance(large, RestrictedFit):
        if small.formula == large.formula and small.constraints and not small.binding:
            with contextlib.suppress(FormulaError):
                statistic, _, p = large.test(small.constraints)
                return statistic, p
    return math.nan, math.nan


def _test_with_offsets(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    """The fits nest if the larger has each term, and as a term each offset that only one has."""
    inner, outer = (fit.model.design.formula for fit in (small, large))
    mains = {_bare(term[0]) for term in outer.terms if len(term) == 1}
    is_nested = set(map(frozenset, inner.terms)) <= set(map(frozenset, outer.terms))
    is_nested &= set(map(_bare, set(inner.offsets) ^ set(outer.offsets))) <= mains
    is_classical = small.model.estimate.covariance is None is large.model.estimate.covariance
    is_alike = _effects_of(small) == _effects_of(large) and inner.intercept <= outer.intercept
    if is_nested and is_classical and is_alike and small.rank < large.rank:
        return _classical_test(small, large)
    return math.nan, math.nan


def _bare(variable: Variable) -> Expression:
    expression = variable.expression
    return expression.arguments[0] if isinstance(expression, AsIs) else expression


def _effects_of(fit: LeastSquaresFit) -> set[frozenset[Variable]]:
    return set(map(frozenset, fit.model.design.formula.absorbed))


def _has_spare_levels(fit: LeastSquaresFit) -> bool:
    """Whether its rank counts some levels twice."""
    effects = fit.model.effects
    return effects is not None and len(effects.levels) > 2 and bool(effects.sets)


def _test_with_effects(small: LeastSquaresFit, large: LeastSquaresFit) -> tuple[float, float]:
    """The fits nest if the larger has each term, and each effect or a finer one."""
    inner, outer = (fit.model.design.formula for fit in (small, large))
    has_terms = set(map(frozenset, inner.terms)) <= set(map(frozenset, outer.terms))
    has_effects = all(any(map(own.issubset, _effects_of(large))) for own in _effects_of(small))
    if not has_terms or not has_effects or small.rank == large.rank:
        return math.nan, math.nan
    if _has_spare_levels(small) or _has_spare_levels(large):
        warn(
            "among three or more absorbed effects, some are nested in others or fall apart, so the "
            "test's degrees of freedom are not known. Write the effects as C() terms for it"
        )
        return math.nan, math.nan
    if small.model.estimate.covariance is None is large.model.estimate.covariance:
        return _classical_test(small, large)
    warn(
        "absorbed effects have no robust covariance, so fits that absorb different ones are not "
        "tested. Fit both with classical errors for the F test"
    )
    return math.nan, math.nan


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
    if any(fit.model.design.formula.instrumented for fit in fits):
        raise TypeError(
            "compare goes by sums of squares, which iv does not make least. Use the larger fit's "
            "test()"
        )
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        if fit.n != first.n:
            problem = f"fit 1 used {first.n:,} rows and fit {number} used {fit.n:,}"
            cause = ", but absorbed effects leave out singletons" * any(map(_effects_of, fits))
            raise DataError(f"{problem}; they must match{cause}")
        if not have_one_response(first.model, fit.model):
            raise DataError(f"fits 1 and {number} differ in their response, rows or weights")
    changes = np.full((len(fits), 2), np.nan)
    for row, pair in enumerate(zip(fits, fits[1:]), 1):
        changes[row] = _test(*sorted(pair, key=lambda fit: fit.rank))
    names = ("df_resid", "rss", "r2", "adj_r2", "aic", "bic", "f", "rmse")
    columns = {name: np.array([getattr(fit, name) for fit in fits]) for name in names}
    tests = {"f_change": changes[:, 0], "p_change": changes[:, 1]}
    return first.model.table({"model": [fit.formula for fit in fits], **columns, **tests})
