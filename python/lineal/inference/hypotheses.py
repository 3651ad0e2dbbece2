"""Wald tests of linear hypotheses."""

import math

import numpy as np

from lineal.errors import FormulaError
from lineal.inference.combinations import f_test, linear_combination
from lineal.inference.distributions import TestResult
from lineal.inference.estimate import Estimate
from lineal.inference.restrictions import Equations
from lineal.text import quote_all


def overall_f(estimate: Estimate) -> float:
    """Tests that every slope is zero, which is to say that every effect is."""
    solution, first = estimate.solution, int(estimate.intercept)
    effects, sigma = solution.effects(), solution.sigma()
    if not len(effects) or solution.total_norm == 0:
        return math.nan
    if estimate.covariance is not None:
        return f_test(estimate, np.eye(solution.rank())[first:], effects).statistic
    return float(np.mean((effects / sigma) ** 2)) if sigma else math.inf


def wald_test(estimate: Estimate, equations: Equations) -> TestResult:
    """The F test that all the equations hold."""
    labels, matrix, constants = equations
    combination, names = linear_combination(estimate, matrix), estimate.design.names
    is_aliased = matrix.any(axis=0) & np.isnan(estimate.coefficients)
    if is_aliased.any() and not combination.is_estimable.all():
        aliased = quote_all(names[j] for j in np.flatnonzero(is_aliased))
        raise FormulaError(f"{aliased} is aliased, so it cannot be tested")
    if not (free := estimate.free_part(matrix)).any() or np.linalg.matrix_rank(free) < len(free):
        raise FormulaError(
            f"the restrictions {quote_all(labels)} repeat or contradict each other, or the "
            "fit's own"
        )
    return combination.f_test(-constants)
