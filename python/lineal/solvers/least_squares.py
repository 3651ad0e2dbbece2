"""Least squares from a labelled factor."""

from lineal import _core
from lineal.design import Design
from lineal.factors import LabelledFactor


def solve_least_squares(factor: LabelledFactor, design: Design) -> _core.Solution:
    """For the factor's design or a sub-model of it, refined if the rows are at hand."""
    solution = _core.solve(factor.select(design), design.formula.intercept, factor.threads)
    if factor.batch is not None and solution.needs_refinement(design.formula.has_splines):
        return solution.refined(design.encode(factor.batch).rows)
    return solution
