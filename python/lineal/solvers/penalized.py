"""Solves a penalised problem at one alpha or along a path, by the method that suits it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Vector, ratio
from lineal.design import Design, LinearPredictor
from lineal.design.one_row import is_named_row
from lineal.errors import check_number, check_whole
from lineal.solvers.bounds import Bounds, Ranges
from lineal.solvers.problems import PenalizedProblem, SparseProblem
from lineal.solvers.ridge import RidgeSvd
from lineal.solvers.scaling import Scaling
from lineal.solvers.summary import SolverSummary
from lineal.text import quote_all

TOLERANCE = 1e-8
MAX_SWEEPS = 100_000
DIRECT = SolverSummary("direct", True, 0, 0.0)


class Penalty(NamedTuple):
    """alpha * sum(factors * (l1_ratio * |s| + (1 - l1_ratio) * s^2 / 2))."""

    l1_ratio: float
    factors: Array

    @classmethod
    def checked(cls, width: int, l1_ratio: float, factors: Vector | None = None) -> Penalty:
        """From what a user passed."""
        values = np.ones(width) if factors is None else np.array(factors, float)
        if factors is not None and (values.shape != (width,) or not are_penalties(values)):
            raise ValueError(f"penalty_factor must be {width} finite numbers of at least 0")
        return cls(check_number("l1_ratio", l1_ratio, 0, 1), values)


def factors_by_name(factors: Vector | None, design: Design) -> Vector | None:
    """A Series that is labelled with names matches by them."""
    if not is_named_row(factors):
        return factors
    if absent := [name for name in design.column_names if name not in factors]:
        raise ValueError(f"penalty_factor has no entry for {quote_all(absent)}")
    return np.array([factors[name] for name in design.column_names])


def are_penalties(values: Array) -> bool:
    """Whether all are finite, and none is negative."""
    return bool(((values >= 0) & (values < np.inf)).all())


class Constraints(NamedTuple):
    """What the slopes must satisfy."""

    positive: bool = False
    bounds: Bounds | None = None

    @classmethod
    def of(cls, positive: bool, ranges: Ranges, design: Design) -> Constraints:
        """From what a user passed."""
        bounds = Bounds.of(ranges, design)
        if positive and bounds and (bounds.upper < 0).any():
            raise ValueError("positive=True contradicts a negative upper bound")
        return cls(positive, bounds and bounds.of_slopes(design))

    def limits(self, width: int) -> Bounds:
        """Both kinds as one."""
        lower, upper = self.bounds or (np.full(width, -np.inf), np.full(width, np.inf))
        return Bounds(np.maximum(lower, 0) if self.positive else lower, upper)


class Solved(NamedTuple):
    """For each alpha: a row of slopes, in the data's units, the gap reached and the iterations."""

    predictor: LinearPredictor
    gaps: list[float]
    iterations: list[int]
    summary: SolverSummary  # of the worst


class PenalizedSolver(NamedTuple):
    """`tol` bounds the duality gap over TSS / n. The solver goes on to `aim`, if that is less."""

    penalty: Penalty
    constraints: Constraints = Constraints()
    tol: float = TOLERANCE
    max_iter: int = MAX_SWEEPS
    aim: float = np.inf

    def checked(self) -> PenalizedSolver:
        """The same, or an error for limits that a user passed."""
        check_number("tol", self.tol)
        check_whole("max_iter", self.max_iter, 1)
        return self

    def is_direct(self, problem: PenalizedProblem) -> bool:
        """Whether the problem has a closed form that can be afforded."""
        return self.penalty.l1_ratio == 0 and not any(self.constraints) and problem.has_root

    def path_options(self, scaling: Scaling) -> _core.PathOptions:
        """For coordinate descent."""
        l1_ratio, factors = self.penalty
        # The gap bounds the square of the slopes' error, and ridge users expect all their digits.
        aim = min(self.tol, self.aim if l1_ratio else 1e-14)
        if not scaling.intercept:  # the response's mean is then in the TSS, and would hide the rest
            share = (scaling.moments.deviations[-1] * scaling.unit_scales[-1]) ** 2
            aim = min(aim, max(aim * share, 1e-14))
        lower = upper = np.empty(0)
        if any(self.constraints):
            scales = np.where(scaling.multipliers > 0, scaling.multipliers, 1)[:-1]
            lower, upper = np.divide(self.constraints.limits(len(factors)), scales)
        return _core.PathOptions(l1_ratio, factors, lower, upper, aim, self.max_iter)

    def solve(
        self, problem: PenalizedProblem, alphas: Array, svd: RidgeSvd | None = None
    ) -> Solved:
        """At each alpha, from the largest down. `svd` spares a decomposition that is at hand."""
        factors = self.penalty.factors
        method, gaps, counts = DIRECT.method, [0.0] * len(alphas), [0] * len(alphas)
        is_single = len(alphas) == 1
        is_triangle = problem.factor is not None and problem.scaling.intercept
        if not len(factors):
            slopes = np.empty((len(alphas), 0))
        elif is_single and alphas[0] == 0 and not any(self.constraints):
            slopes, (method, _, counts[0], gaps[0]) = self._unpenalised(problem)
        elif not self.is_direct(problem):
            options = self.path_options(problem.scaling)
            slopes, reached, sweeps = problem.columns.solve_path(options, alphas)
            method = "coordinate descent"
            gaps, counts = reached.tolist(), sweeps.astype(int).tolist()
        elif is_single and is_triangle and factors.all():
            slopes = _core.solve_ridge(problem.root, alphas[0] * factors)
        else:
            slopes = (svd or RidgeSvd(problem, factors)).slopes(alphas)
        slopes = np.atleast_2d(slopes) * problem.scaling.multipliers[:-1]
        if self.constraints.bounds:  # scaling back has rounded the slopes that rest on a bound
            slopes = self.constraints.limits(len(factors)).snapped(slopes)
        gap = math.nan if math.isnan(sum(gaps)) else max(gaps)
        summary = SolverSummary(method, gap <= self.tol, max(counts), gap)
        return Solved(LinearPredictor(problem.scaling.centre, slopes), gaps, counts, summary)

    def _unpenalised(self, problem: PenalizedProblem) -> tuple[Array, SolverSummary]:
        """Least squares; where that is not unique, the limit of ridge as alpha goes to zero."""
        scales, intercept = problem.scaling.multipliers[:-1], problem.scaling.intercept
        if problem.factor is not None:
            slopes = _core.solve(problem.factor, intercept, 0).coefficients()[int(intercept) :]
            if not np.isnan(slopes[scales > 0]).any():
                return np.where(scales > 0, ratio(slopes, scales), 0), DIRECT
        if isinstance(problem, SparseProblem) and not problem.has_root:
            return self._by_lsqr(problem)
        return RidgeSvd(problem, np.ones(len(scales))).slopes(np.zeros(1)), DIRECT

    def _by_lsqr(self, problem: SparseProblem) -> tuple[Array, SolverSummary]:
        """The gap is the residual's largest product with a unit column, over the norm of b."""
        from scipy.sparse.linalg import LinearOperator, lsqr

        sizes = problem.scaling.penalised_sizes
        units = np.where(sizes > 0, ratio(1, sizes), 0)
        slopes, residuals, iterations = np.zeros(len(sizes)), problem.response, 0
        # Only the given scales lead to the least norm, but they can hide the small columns.
        for scales in (np.ones(len(sizes)), units):
            operator = LinearOperator(
                problem.scaled.shape,
                lambda steps, scales=scales: problem.times(steps * scales),
                lambda values, scales=scales: problem.transposed_times(values) * scales,
            )
            limits = {"atol": 1e-12, "btol": 1e-12, "iter_lim": self.max_iter - iterations}
            steps, _, count, *_ = lsqr(operator, residuals, **limits)
            slopes, iterations = slopes + steps * scales, iterations + count
            residuals = problem.response - problem.times(slopes)
            pull = np.abs(problem.transposed_times(residuals) * units).max()
            gap = float(pull / (np.linalg.norm(problem.response) or 1))
            if gap <= self.tol or iterations >= self.max_iter:
                break
        return slopes, SolverSummary("LSQR", gap <= self.tol, iterations, gap)
