"""Least squares under bounds and linear equalities. The core's active-set method solves it."""

import math

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import FormulaError
from lineal.factors.parts import uncentred_norms
from lineal.solvers.bounds import Bounds
from lineal.solvers.summary import SolverSummary

_TOLERANCE = 1e-9


def solve_restricted(
    factor: _core.Factor, intercept: bool, bounds: Bounds, equalities: Array
) -> tuple[_core.RestrictedSolution, SolverSummary]:
    """`equalities` has a row for each: the multiples of the coefficients, and then their sum."""
    solved = _core.solve_restricted(factor, intercept, *bounds, equalities, None)
    if solved is None and (start := _feasible(factor, intercept, bounds, equalities)) is not None:
        solved = _core.solve_restricted(factor, intercept, *bounds, equalities, start)
    if solved is None:
        raise FormulaError("no coefficients meet all the constraints and bounds at once")
    gap = solved.gap
    return solved, SolverSummary("active set", gap <= _TOLERANCE, solved.num_solves, gap)


def _feasible(
    factor: _core.Factor, intercept: bool, bounds: Bounds, equalities: Array
) -> Array | None:
    """Any coefficients that meet them all, by linear programming."""
    from scipy.optimize import linprog

    # Its tolerances are absolute, so each coefficient is measured by what it does to the fit.
    norms = np.append([math.sqrt(factor.weights[0])] * intercept, uncentred_norms(factor))
    norms[norms == 0] = 1
    units = norms[-1] / norms
    rows = equalities * units
    rows /= np.abs(rows).max(axis=1, keepdims=True).clip(1e-300)
    ranges = np.divide(bounds, units[:-1]).T
    found = linprog(np.zeros(len(ranges)), A_eq=rows[:, :-1], b_eq=rows[:, -1], bounds=ranges)
    return found.x * units[:-1] if found.success else None
