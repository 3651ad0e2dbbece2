"""Least squares under bounds and linear equalities, from the factor alone.

An active-set method: some coefficients are held at a bound, one more for each equality is
eliminated, and what is left is an ordinary fit. Bold steps hold and release many at once, and
usually end in a few solves. Where one does not lower the residual, a step of Lawson and Hanson's
is taken, which always does.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, lazy
from lineal.errors import FormulaError
from lineal.factors.parts import column_noise, factor_like, triangle_of, uncentred_norms
from lineal.solvers.bounds import Bounds
from lineal.solvers.summary import SolverSummary

_CANCELLED = 1e-12  # of its parts: a sum that is smaller is zero


class Subspace(NamedTuple):
    """The coefficients `origin + basis @ free`. The first free one may be the intercept itself."""

    origin: Array
    basis: Array
    free: Array  # the places of the coefficients that the columns of `basis` stand for
    has_free_intercept: bool


class Point(NamedTuple):
    """The least squares with some coefficients held."""

    values: Array
    is_held: Array
    subspace: Subspace
    solution: _core.Solution  # for the free ones
    equalities: Array  # solved for their pivots
    pivots: list[int]


def without_rounding(total: Array, parts: Array) -> Array:
    """With zero for each sum that is only the rounding error of parts of this size."""
    return np.where(np.abs(total) <= _CANCELLED * parts, 0.0, total)


class RestrictedProblem:
    """`equalities` has a row for each: the multiples of the coefficients, and then their sum."""

    def __init__(
        self, factor: _core.Factor, intercept: bool, bounds: Bounds, equalities: Array
    ) -> None:
        self.factor, self.bounds, self._first = factor, bounds, int(intercept)
        self.num_solves = 0
        self._nearest_zero = np.clip(0, *bounds)
        self._is_pinned = bounds.lower == bounds.upper
        rows, pivots = self._eliminated(equalities, self._is_pinned)
        is_spare = np.array(pivots, int) < 0
        self._equalities, spare = rows[~is_spare], rows[is_spare]
        values = np.append(self._nearest_zero, -1)
        if without_rounding(spare @ values, np.abs(spare) @ np.abs(values)).any():
            raise _infeasible()

    @lazy
    def _sizes(self) -> Array:
        """What a unit of each coefficient does to the fitted values."""
        norms = _core.column_norms(self.factor.triangle) if self._first else 0
        norms = np.where(norms, norms, uncentred_norms(self.factor))[:-1]
        return np.append([math.sqrt(self.factor.weights[0])] * self._first, norms + (norms == 0))

    def _eliminated(self, rows: Array, is_held: Array) -> tuple[Array, list[int]]:
        """Each equality solved for the coefficient that it moves most cheaply, or -1 for none."""
        pivots = []
        for k in range(len(rows)):
            strengths = np.abs(rows[k, :-1]) / self._sizes * ~is_held
            pivots.append(pivot := int(strengths.argmax()) if strengths.any() else -1)
            if pivot >= 0:
                unit = rows[k] / rows[k, pivot]
                change = np.outer(rows[:, pivot], unit)
                rows = without_rounding(rows - change, np.abs(change))
                rows[k] = unit
        return rows, pivots

    def least(self, values: Array, is_held: Array) -> Point | None:
        """With those held at their values. None if that leaves an equality no room."""
        rows, pivots = self._eliminated(self._equalities, is_held)
        if -1 in pivots:
            return None
        # A column that proves aliased stays at its origin, so that is within its bounds.
        origin, is_free = np.where(is_held, values, self._nearest_zero), ~is_held
        origin[pivots], is_free[pivots] = 0, False
        parts = np.append(-origin, 1)
        origin[pivots] = without_rounding(rows @ parts, np.abs(rows) @ np.abs(parts))
        free = np.flatnonzero(is_free)
        basis = np.zeros((len(origin), len(free)))
        basis[free, np.arange(len(free))], basis[pivots] = 1, -rows[:, free]
        is_apart = bool(self._first and is_free[0] and not rows[:, 0].any())
        subspace = Subspace(origin, basis, free, is_apart)
        solution = _core.solve(self._reduced(subspace), is_apart, 0)
        self.num_solves += 1
        values = origin + basis @ np.nan_to_num(solution.coefficients())
        return Point(self.bounds.touched(values), is_held, subspace, solution, rows, pivots)

    def _reduced(self, subspace: Subspace) -> _core.Factor:
        """The factor of the free coefficients' columns, and of what the origin leaves."""
        factor, (origin, basis, _, has_free_intercept) = self.factor, subspace
        columns = np.column_stack([basis[:, int(has_free_intercept) :], -origin])
        matrix = np.vstack([columns[self._first :], np.arange(columns.shape[1])[::-1] == 0])
        high = factor.means_high @ matrix + columns[0] * self._first
        triangle = triangle_of(factor.triangle @ matrix)
        noise, means = column_noise(factor) @ np.abs(matrix), (high, factor.means_low @ matrix)
        return factor_like(factor.weights[0], factor.tally, triangle, noise, means)

    def pulls(self, point: Point) -> Array:
        """How far each held coefficient would move the fit inwards, in units of rounding error."""
        factor, first, values = self.factor, self._first, point.values
        weights = np.append(-values[first:], 1)
        gradient = np.append([0] * first, (factor.triangle @ weights) @ factor.triangle[:, :-1])
        norms = _core.column_norms(factor.triangle)
        if not point.subspace.has_free_intercept:
            means, norms = factor.means_high[0], uncentred_norms(factor)
            excess = (means + factor.means_low[0]) @ weights - values[0] * first
            gradient += factor.weights[0] * excess * np.append([1] * first, means[:-1])
        sizes = np.append(self._sizes[:first], norms[:-1])
        multiples = point.equalities[:, :-1]
        gradient -= gradient[point.pivots] @ multiples
        noise = (sizes + sizes[point.pivots] @ np.abs(multiples)) * (norms @ np.abs(weights))
        inwards = np.where(values == self.bounds.lower, gradient, -gradient)
        pulls = inwards / np.maximum(16 * EPSILON * noise, 1e-300)
        return np.where(self._is_pinned, -np.inf, pulls * point.is_held)

    def _bold_step(self, values: Array, is_held: Array) -> Point | None:
        """Hold all that pass a bound, until none does."""
        while point := self.least(values, is_held):
            values = np.clip(point.values, *self.bounds)
            if not ((is_outside := values != point.values) & ~is_held).any():
                break
            is_held = is_held | is_outside
        return point

    def _safe_step(self, values: Array, is_held: Array) -> Point | None:
        """Go towards the least squares, and hold each coefficient that meets a bound on the way."""
        while point := self.least(values, is_held):
            ends = np.clip(point.values, *self.bounds)
            if not len(outside := np.flatnonzero((ends != point.values) & ~is_held)):
                break
            shares = (ends - values)[outside] / (point.values - values)[outside]
            values = np.clip(values + shares.min() * (point.values - values), *self.bounds)
            blocker, is_held = outside[shares.argmin()], is_held.copy()
            values[blocker], is_held[blocker] = ends[blocker], True
        return point

    def _start(self) -> Point:
        if point := self._bold_step(self._nearest_zero, self._is_pinned):
            return point
        from scipy.optimize import linprog

        # Its tolerances are absolute, so each coefficient is measured by what it does to the fit.
        units = (uncentred_norms(self.factor)[-1] or 1) / self._sizes
        rows = self._equalities * np.append(units, 1)
        rows /= np.abs(rows[:, :-1]).max(axis=1, keepdims=True)
        ranges = np.divide(self.bounds, units).T
        found = linprog(np.zeros(len(units)), A_eq=rows[:, :-1], b_eq=rows[:, -1], bounds=ranges)
        if found.success:
            if point := self._safe_step(np.clip(found.x * units, *self.bounds), self._is_pinned):
                return point
        raise _infeasible()

    def solve(self) -> tuple[Point, SolverSummary]:
        """The gap is the largest pull that is left, as a share of the size of its parts."""
        point = self._start()
        is_futile = np.zeros(len(point.values), bool)  # its release was tried, and moved nothing
        for _ in range(100 + 10 * len(is_futile)):
            pulls = self.pulls(point)
            if not (is_pulled := (pulls > 1) & ~is_futile).any():
                break
            bold = self._bold_step(point.values, point.is_held & ~is_pulled)
            if bold and bold.solution.residual_norm < point.solution.residual_norm * (1 - 1e-12):
                point, is_futile[:] = bold, False
                continue
            is_strongest = np.arange(len(pulls)) == np.argmax(np.where(is_pulled, pulls, 0))
            safe = self._safe_step(point.values, point.is_held & ~is_strongest) or point
            is_futile = (is_futile | is_strongest) & (safe.is_held == point.is_held).all()
            point = safe
        gap = 16 * EPSILON * max(float(self.pulls(point).max(initial=0)), 0)
        return point, SolverSummary("active set", gap <= 1e-9, self.num_solves, gap)


def _infeasible() -> FormulaError:
    return FormulaError("no coefficients meet all the constraints and bounds at once")
