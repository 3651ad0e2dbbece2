"""Analysis of variance and variance inflation, from the factor alone."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.errors import check_choice, warn
from lineal.formula import Variable, term_name
from lineal.inference.combinations import f_test, linear_combination
from lineal.inference.distributions import f_p
from lineal.inference.estimate import Estimate
from lineal.inference.marginal_terms import component_rows, components_by_term

Truths = Collection[Variable]  # the numeric variables that are true or false


def _places(solution: _core.Solution, columns: range) -> slice:
    """Where some adjacent columns are among the kept ones."""
    return slice(*np.searchsorted(solution.kept(), [columns.start, columns.stop]))


def _contrasts(estimate: Estimate, before: list[int], own: Sequence[int]) -> Array:
    """Orthonormal combinations of the coefficients: what `own` adds to the columns `before`."""
    solution, width, first = estimate.solution, estimate.design.width, int(estimate.intercept)
    if isinstance(own, range) and before == list(range(own.start)):  # as the fit itself took them
        return estimate.slope_whitener[_places(solution, own)]
    later, count = sorted(set(range(width)) - set(before)), len(before) + len(own)
    factor = estimate.factor.select([*before, *own, *later])
    solution = _core.solve_leading(factor, count, estimate.intercept, 0)
    effects = solution.all_effects()[_places(solution, range(len(before), count))]
    contrasts = np.zeros((len(effects), first + width))
    contrasts[:, first + np.array(later, int)] = effects
    return contrasts


def _last_contrasts(estimate: Estimate, own: range, containing: list[int]) -> tuple[Array, Array]:
    """What a term adds to all that do not contain it, and then what those that do add."""
    first, width = int(estimate.intercept), estimate.design.width
    involved = set(estimate.dependence.involved) if estimate.dependence else set()
    places = [first + column for column in (*containing, *own)]
    if not involved.isdisjoint(places):  # an aliased column may then take the place of another
        before = sorted(set(range(width)).difference(own, containing))
        added = _contrasts(estimate, before, own)
        return added, _contrasts(estimate, [*before, *own], containing) if containing else added[:0]
    # A coefficient's direction is orthogonal to all other columns, so no new fit is needed.
    directions = np.linalg.qr(estimate.unwhitener[places, first:].T).Q.T
    contrasts = directions @ estimate.slope_whitener
    return contrasts[len(containing) :], contrasts[: len(containing)]


def _wald_f(estimate: Estimate, contrasts: Array, containing: Array) -> float:
    """As in car: what a term adds to Wald's statistic for the terms that contain it."""
    total, part = (
        linear_combination(estimate, rows).f_test().statistic * len(rows) if len(rows) else 0.0
        for rows in (np.vstack([contrasts, containing]), containing)
    )
    return float(ratio(total - part, len(contrasts)))


class _Line(NamedTuple):
    df: int
    squares: float
    wald_f: float = math.nan  # under a robust covariance


def _line(estimate: Estimate, contrasts: Array, containing: Array | None = None) -> _Line:
    """Of orthonormal contrasts."""
    values = linear_combination(estimate, contrasts).value
    line = _Line(len(values), float(values @ values) if len(values) else math.nan)
    if estimate.covariance is None or containing is None:
        return line
    return line._replace(wald_f=_wald_f(estimate, contrasts, containing))


def _marginal_line(
    estimate: Estimate, components: list[frozenset[Variable]], truths: Truths
) -> _Line:
    if not components:
        return _Line(0, math.nan)
    rows = np.vstack([component_rows(estimate.design, own, truths) for own in components])
    combination = linear_combination(estimate, rows)
    if not combination.is_estimable.all():
        return _Line(len(rows), math.nan)
    directions, departure = combination.orthonormal()
    return _Line(
        len(rows), float(departure @ departure), f_test(estimate, directions, departure).statistic
    )


def _lines(estimate: Estimate, kind: int, truths: Truths) -> dict[str, _Line]:
    layout, lines = estimate.design.layout, {}
    if kind == 1:
        for term, columns, _ in layout:
            if len(contrasts := _contrasts(estimate, list(range(columns.start)), columns)):
                lines[term_name(term)] = _line(estimate, contrasts)
        return lines
    components = components_by_term(estimate.design) if kind == 3 else {}
    if kind == 3 and estimate.intercept:
        lines["Intercept"] = _marginal_line(estimate, components[()], truths)
    interactions = [part for part in layout if len(part.term) > 1]
    for term, columns, _ in layout:
        wider = [j for part in interactions if set(term) < set(part.term) for j in part.columns]
        # Without an intercept, the first category stands for the mean, which all others move.
        if kind == 3 and (wider or frozenset() in components[term]):
            lines[term_name(term)] = _marginal_line(estimate, components[term], truths)
        else:
            lines[term_name(term)] = _line(estimate, *_last_contrasts(estimate, columns, wider))
    return lines


def anova(estimate: Estimate, kind: int | str, truths: Truths) -> dict[str, Any]:
    """Type 1 adds the terms in order, as R's `anova`. Types 2 and 3 are those of `car::Anova`."""
    kind = {"I": 1, "II": 2, "III": 3}.get(kind, kind)  # type: ignore[arg-type]
    check_choice("type", kind, (1, 2, 3))
    solution, is_wald = estimate.solution, estimate.covariance is not None and kind != 1
    if estimate.covariance is not None and kind == 1:
        warn(
            "sequential sums of squares give classical tests, which ignore this fit's covariance "
            f"({estimate.covariance.label}). For tests that follow it, use anova(2)"
        )
    lines = _lines(estimate, int(kind), truths)
    df, squares, wald_f = np.reshape(list(lines.values()), (-1, 3)).T
    f = ratio(ratio(squares, df), solution.sigma() ** 2 if solution.total_norm else np.nan)
    f, df_tests = (wald_f, estimate.df) if is_wald else (f, estimate.df_resid)
    return {
        "term": [*lines, "Residuals"],
        "df": np.append(df.astype(int), estimate.df_resid),
        "sum_sq": np.append(squares, solution.residual_norm**2),
        "f": np.append(f, np.nan),
        "p": np.append(f_p(f, df, df_tests), np.nan),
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
