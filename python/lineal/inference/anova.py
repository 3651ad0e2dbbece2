"""Analysis of variance and variance inflation, from the factor alone."""

from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.errors import check_choice
from lineal.formula import term_name
from lineal.inference.combinations import linear_combination
from lineal.inference.distributions import f_p
from lineal.inference.estimate import Estimate


def _places(solution: _core.Solution, columns: range) -> slice:
    """Where some adjacent columns are among the kept ones."""
    return slice(*np.searchsorted(solution.kept(), [columns.start, columns.stop]))


def _contrasts(estimate: Estimate, before: list[int], own: range) -> Array:
    """Orthonormal combinations of the coefficients: what `own` adds to the columns `before`."""
    solution, width, first = estimate.solution, estimate.design.width, int(estimate.intercept)
    if before == list(range(own.start)):  # as the fit itself took them
        later, effects = solution.kept(), solution.triangle()[_places(solution, own)]
    else:
        later, count = sorted(set(range(width)) - set(before)), len(before) + len(own)
        factor = estimate.factor.select([*before, *own, *later])
        solution = _core.solve_leading(factor, count, estimate.intercept, 0)
        effects = solution.all_effects()[_places(solution, range(len(before), count))]
    contrasts = np.zeros((len(effects), first + width))
    contrasts[:, first + np.array(later, int)] = effects
    return contrasts


def anova(estimate: Estimate, kind: int) -> dict[str, Array | list[str]]:
    """Type 1 adds the terms in order, as R's `anova`. Type 2 is that of `car::Anova`."""
    check_choice("type", kind, (1, 2))
    solution, layout = estimate.solution, estimate.design.layout
    effects = {}
    for term, columns, _ in layout:
        before = list(range(columns.start))
        if kind == 2:  # every term that does not contain this one
            others = [other for other in layout if not set(term) <= set(other.term)]
            before = [j for other in others for j in other.columns]
        contrasts = _contrasts(estimate, before, columns)
        if len(contrasts) or kind == 2:
            effects[term_name(term)] = linear_combination(estimate, contrasts).value
    df = np.array([len(values) for values in effects.values()], int)
    squares = np.array([values @ values if len(values) else np.nan for values in effects.values()])
    f = ratio(ratio(squares, df), solution.sigma() ** 2 if solution.total_norm else np.nan)
    return {
        "term": [*effects, "Residuals"],
        "df": np.append(df, estimate.df_resid),
        "sum_sq": np.append(squares, solution.residual_norm**2),
        "f": np.append(f, np.nan),
        "p": np.append(f_p(f, df, estimate.df_resid), np.nan),
    }


def _log_volume(vectors: Array) -> float:
    """The logarithm of the determinant of the columns' Gram matrix."""
    return 2 * float(np.log(np.abs(np.diag(np.linalg.qr(vectors, mode="r")))).sum())


def vif(estimate: Estimate) -> dict[str, Any]:
    """Fox and Monette's generalised VIF. That of a wholly aliased term is infinite."""
    solution, layout = estimate.solution, estimate.design.layout
    triangle, inverse = solution.triangle(), solution.inverse()
    places = [_places(solution, part.columns) for part in layout]
    logs = [_log_volume(triangle[:, place]) + _log_volume(inverse[place].T) for place in places]
    df = np.array([place.stop - place.start for place in places], int)
    with np.errstate(over="ignore"):
        values = np.where(df > 0, np.maximum(np.exp(logs), 1), np.inf)
    terms = [term_name(part.term) for part in layout]
    return {"term": terms, "vif": values, "df": df, "tolerance": 1 / values}
