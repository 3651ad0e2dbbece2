"""The quantile and Huber solvers, which start from least squares and revisit the rows."""

from collections.abc import Callable
from typing import NamedTuple

from lineal import _core
from lineal.common import Array
from lineal.errors import check_number, check_whole
from lineal.solvers.summary import SolverSummary


class RobustSolution(NamedTuple):
    """Coefficients are NaN where the least-squares ones are."""

    coefficients: Array
    residuals: Array
    scale: float
    summary: SolverSummary


class RobustSolver(NamedTuple):
    """`parameter` is the quantile, or Huber's threshold."""

    method: str
    run: "Callable[[_core.Rows, _core.Solution, float, float, int], _core.RobustFit]"
    parameter: float
    tol: float
    max_iter: int

    def solve(self, rows: _core.Rows, start: _core.Solution) -> RobustSolution:
        """`start` is the least-squares fit of the same rows."""
        tol, limit = check_number("tol", self.tol), check_whole("max_iter", self.max_iter, 1)
        reached = self.run(rows, start, self.parameter, tol, limit)
        coefficients, residuals, steps, gap, scale = reached
        summary = SolverSummary(self.method, gap <= tol, steps, gap)
        return RobustSolution(coefficients, residuals, scale, summary)
