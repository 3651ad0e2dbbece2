"""Wald tests of linear hypotheses, written as text such as "a = b, 2 * c = 1"."""

import math
import re
from collections.abc import Sequence

import numpy as np

from lineal.common import Array
from lineal.errors import FormulaError
from lineal.inference.combinations import f_test, linear_combination
from lineal.inference.distributions import TestResult
from lineal.inference.estimate import Estimate
from lineal.text import quote, quote_all

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])"


def overall_f(estimate: Estimate) -> float:
    """Tests that every slope is zero, which is to say that every effect is."""
    solution, first = estimate.solution, int(estimate.intercept)
    effects, sigma = solution.effects(), solution.sigma()
    if not len(effects) or solution.total_norm == 0:
        return math.nan
    if estimate.covariance is not None:
        return f_test(estimate, np.eye(solution.rank())[first:], effects).statistic
    return float(np.mean((effects / sigma) ** 2)) if sigma else math.inf


def wald_test(estimate: Estimate, text: str) -> TestResult:
    """The F test of the restrictions in `text`."""
    names = estimate.design.names
    equations = _parse(text, names)
    matrix, constants = equations[:, :-1], equations[:, -1]
    combination = linear_combination(estimate, matrix)
    is_aliased = matrix.any(axis=0) & np.isnan(estimate.solution.coefficients())
    if is_aliased.any() and not combination.is_estimable.all():
        aliased = quote_all(names[j] for j in np.flatnonzero(is_aliased))
        raise FormulaError(f"{aliased} is aliased, so it cannot be tested")
    if np.linalg.matrix_rank(matrix[:, ~is_aliased]) < len(matrix):
        raise FormulaError(f"the restrictions in {quote(text)} repeat or contradict each other")
    return combination.f_test(-constants)


def names_in(text: str, names: Sequence[str]) -> list[str]:
    """Those that a hypothesis restricts."""
    return [names[j] for j in np.flatnonzero(_parse(text, names)[:, :-1].any(axis=0)).tolist()]


def _parse(text: str, names: Sequence[str]) -> Array:
    """One row per equation: each coefficient's multiple, then a constant. Each sums to zero."""
    compact = re.sub(r"[\s`]", "", text)
    slot = {re.sub(r"[\s`]", "", name): number for number, name in enumerate(names)}
    name = "|".join(map(re.escape, sorted(slot, key=len, reverse=True))) or "(?!)"
    piece = re.compile(
        rf"([-+]?)(?:(?:({_NUMBER})\*)?({name})|({_NUMBER}))([,=]|==|(?=[-+])|$)(?!=)"
    )
    equations: list[Array] = []
    row, side, position = np.zeros(len(names) + 1), 1, 0
    while position < len(compact) or not equations or row.any() or side < 0:
        match = piece.match(compact, position)
        if not match or (side < 0 and match[5].startswith("=")):
            raise FormulaError(
                f"cannot read the hypothesis at {quote(compact[position:])}. Write it like "
                f"'a = b, 2*c = 1', with the names {quote_all(names, 20)}"
            )
        sign, multiple, term, constant, ending = match.groups()
        row[slot[term] if term else -1] += side * float(sign + (multiple or constant or "1"))
        position = match.end()
        if ending.startswith("="):
            side = -1
        elif ending == "," or position == len(compact):
            equations.append(row)
            row, side = np.zeros(len(names) + 1), 1
    return np.array(equations)
