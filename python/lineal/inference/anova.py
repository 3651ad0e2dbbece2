"""Analysis of variance and variance inflation, from the factor alone."""

from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.errors import check_choice
from lineal.formula.formula import term_name
from lineal.inference.distributions import f_p
from lineal.inference.estimate import Estimate


def _places(solution: _core.Solution, columns: range) -> slice:
    """Where some adjacent columns are among the kept ones."""
    return slice(*np.searchsorted(solution.kept(), [columns.start, columns.stop]))


def _effects_after_others(estimate: Estimate, number: int) -> Array:
    """A term's effects once every term that does not contain it is in the model."""
    layout = estimate.design.layout
    own = layout[number]
    others = [j for term, columns, _ in layout if not set(own.term) <= set(term) for j in columns]
    if others == list(range(own.columns.start)):
        return estimate.solution.effects()[_places(estimate.solution, own.columns)]
    factor = estimate.factor.select([*others, *own.columns, estimate.design.width])
    solution = _core.solve(factor, estimate.intercept, 0)
    return solution.effects()[_places(solution, range(len(others), factor.width - 1))]


def anova(estimate: Estimate, kind: int) -> dict[str, Any]:
    """Type 1 adds the terms in order, as R's `anova`. Type 2 is that of `car::Anova`."""
    check_choice("type", kind, (1, 2))
    solution, layout = estimate.solution, estimate.design.layout
    if kind == 1:
        found = {
            term: solution.effects()[_places(solution, columns)] for term, columns, _ in layout
        }
        found = {term: effects for term, effects in found.items() if len(effects)}
    else:
        found = {part.term: _effects_after_others(estimate, j) for j, part in enumerate(layout)}
    df = np.array([len(effects) for effects in found.values()], int)
    squares = np.array(
        [effects @ effects if len(effects) else np.nan for effects in found.values()]
    )
    f = ratio(ratio(squares, df), solution.sigma() ** 2 if solution.total_norm else np.nan)
    return {
        "term": [*map(term_name, found), "Residuals"],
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
    logs = [
        _log_volume(triangle[:, place]) + _log_volume(inverse[place].T)
        if place.stop > place.start
        else np.inf
        for place in places
    ]
    with np.errstate(over="ignore"):
        values = np.maximum(np.exp(logs), 1)
    return {
        "term": [term_name(part.term) for part in layout],
        "vif": values,
        "df": np.array([place.stop - place.start for place in places], int),
        "tolerance": 1 / values,
    }
