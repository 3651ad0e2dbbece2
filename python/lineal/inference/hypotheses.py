"""Wald tests of linear hypotheses, written as text such as "a = b, 2 * c = 1"."""

import math
import re
from collections.abc import Sequence

import numpy as np

from lineal.common import Array, ratio
from lineal.errors import FormulaError
from lineal.inference.distributions import TestResult, f_p
from lineal.inference.estimate import Estimate
from lineal.text import quote, quote_all

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])"


def wald_f(departure: Array, covariance: Array) -> float:
    """NaN if the covariance is singular, as it is with fewer clusters than restrictions."""
    scales = np.sqrt(np.diag(covariance))
    if not len(departure) or not (scales > 0).all():
        return math.nan
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    if values[0] <= 1e-14 * values[-1]:
        return math.nan
    return float(np.mean((departure / scales @ vectors) ** 2 / values))


def overall_f(estimate: Estimate, meat: Array | None) -> float:
    """Tests that every slope is zero."""
    solution = estimate.solution
    effects = solution.effects()
    if not len(effects) or solution.total_norm == 0:
        return math.nan
    if meat is None:
        return (
            float(np.mean(ratio(effects, solution.sigma()) ** 2)) if solution.sigma() else math.inf
        )
    return wald_f(effects, meat[int(estimate.intercept) :, int(estimate.intercept) :])


def wald_test(estimate: Estimate, meat: Array | None, text: str) -> TestResult:
    names, coefficients = estimate.design.names, estimate.solution.coefficients()
    equations = _parse(text, names)
    matrix, constants = equations[:, :-1], equations[:, -1]
    if aliased := [names[j] for j in np.flatnonzero(matrix.any(axis=0) & np.isnan(coefficients))]:
        raise FormulaError(f"{quote_all(aliased)} is aliased, so it cannot be tested")
    if np.linalg.matrix_rank(matrix) < len(matrix):
        raise FormulaError(f"the restrictions in {quote(text)} repeat or contradict each other")
    # In an orthonormal basis of the restrictions, correlated coefficients lose no digits.
    basis, triangle = np.linalg.qr((matrix @ estimate.unwhitener).T)
    departure = np.linalg.solve(triangle.T, matrix @ np.nan_to_num(coefficients) + constants)
    sigma = estimate.solution.sigma()
    inner = sigma**2 * np.eye(len(matrix)) if meat is None else basis.T @ meat @ basis
    statistic, df = wald_f(departure, inner), (len(matrix), estimate.df_resid)
    return TestResult(statistic, df, float(f_p(statistic, *df)))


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
        sign, multiple, found, constant, ending = match.groups()
        row[slot[found] if found else -1] += side * float(sign + (multiple or constant or "1"))
        position = match.end()
        if ending.startswith("="):
            side = -1
        elif ending == "," or position == len(compact):
            equations.append(row)
            row, side = np.zeros(len(names) + 1), 1
    return np.array(equations)
