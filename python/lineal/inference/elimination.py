"""R's coefficients for a model with one wide category, in time that follows its levels.

The other columns are fitted within its levels, as if it were absorbed. A level's coefficient is
then its mean response less what those columns' means explain. The level means and the whitened
slopes are independent, so each coefficient is a short combination of such coordinates.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, lazy, ratio
from lineal.design import Dependence, Design, LinearPredictor, Moments
from lineal.design.indexes import LevelIndex
from lineal.factors import LabelledFactor
from lineal.factors.parts import factor_like, noise_of
from lineal.formula import Key, Variable
from lineal.inference.aliasing import cell_columns, null_space, probe_of
from lineal.inference.estimate import Estimate


def levelled_factor(
    labelled: LabelledFactor, keys: Sequence[Key], levels: Sequence[str]
) -> _core.Factor:
    """Of some columns, with the widest category still as levels, and those in this order."""
    factor, columns = labelled.pooled, labelled.columns
    numbers = np.array([columns.column_of.get(key, -1) for key in keys])
    order = LevelIndex(columns.widest_levels).find(levels)
    zeros = np.zeros((1, factor.width))
    parts = factor.tally, np.ones(1), zeros, zeros, factor.triangle, factor.epsilons
    within = _core.Factor.from_parts(*parts).select(numbers.tolist())
    high, low = (
        own.take(order, 0).take(numbers, 1) for own in (factor.means_high, factor.means_low)
    )
    high[:, numbers < 0] = low[:, numbers < 0] = 0
    return _core.Factor.from_parts(
        factor.tally, factor.weights[order], high, low, within.triangle, within.epsilons
    )


def dense_factor(design: Design, category: Variable, levelled: _core.Factor) -> _core.Factor:
    """With a column for each dummy, which takes the square of their number."""
    _, columns, positions = design.columns_of((category,))
    numbers = np.arange(levelled.width)
    levels = levelled.width + np.flatnonzero(positions >= 0)
    return levelled.select(np.insert(numbers, columns.start, levels).tolist())


class Loadings(NamedTuple):
    """Each coefficient as a combination of coordinates that are orthonormal under the weights."""

    shared: Array  # on the whitened slopes, and then on the `special` levels
    special: Array  # the levels that many coefficients rest on: the base, and any aliased ones
    own: Array  # on its own level, if it is a dummy of the category
    levels: Array  # which that is

    def lengths(self) -> Array:
        """The standard errors at sigma = 1."""
        return np.hypot(_core.column_norms(self.shared.T), self.own)


class Elimination:
    """Vectors run over the coefficients and then, if the category has one, its base level.

    The base level's dummy is thus the last column, and is aliased as R would alias it.
    """

    def __init__(
        self, design: Design, category: Variable, levelled: _core.Factor, threads: int
    ) -> None:
        self.design, self.category, self.levelled = design, category, levelled
        self.others = design.without((category,))
        self._first = int(design.formula.intercept)
        self._size = self._first + design.width
        _, columns, positions = design.columns_of((category,))
        self._level_rows = np.where(positions >= 0, self._first + positions, self._size)
        self._other_rows = self._first + np.delete(np.arange(design.width), columns)
        self._base = int(positions.argmin()) if self._first else None
        self.weights, high = levelled.weights, levelled.means_high
        weight = float(self.weights.sum())
        self.centre = np.einsum("l,lj", self.weights / weight, high)
        self.offsets = high - self.centre  # of each level's means
        self.offsets += levelled.means_low
        between = _core.column_norms(self.offsets * np.sqrt(self.weights)[:, None])
        norms = np.hypot(_core.column_norms(levelled.triangle), between)
        self._moments = Moments(weight, self.centre, norms / math.sqrt(weight))
        sizes = np.hypot(norms, self.centre * math.sqrt(weight))
        self._noise = noise_of(levelled.epsilons, sizes)
        count, observations, log_weights = levelled.tally
        tally = count - len(high), observations - len(high), log_weights
        factor = factor_like(weight, tally, levelled.triangle, self._noise)
        self.within = Estimate(self.others, _core.solve(factor, False, threads), None, len(high))
        self._directions, self._aliased = self._null_directions(self.within.solution, slice(None))

    def _expanded(self, matrix: Array) -> Array:
        """With the changes in the levels' coefficients that keep their mean residuals.

        Each column of the matrix changes the other slopes, and in any last row the response.
        """
        result = np.zeros((self._size + 1, matrix.shape[1]))
        result[self._other_rows] = matrix[: len(self._other_rows)]
        effects = self.offsets[:, : len(matrix)] @ -matrix
        constant = self.centre[: len(matrix)] @ -matrix
        if self._base is None:
            effects += constant
        else:
            result[0] = effects[self._base] + constant
            effects -= effects[self._base].copy()
        result[self._level_rows] = effects
        return result

    def _null_directions(
        self, solution: _core.Solution, columns: slice | Array
    ) -> tuple[Array, list[int]]:
        """Changes of the coefficients that move no fitted value, for a fit of some of the others.

        Each has a 1 at one aliased coefficient, which is the last that it changes, and a 0 at the
        other aliased ones.
        """
        own = -null_space(solution, False)
        within = np.zeros((self.others.width, own.shape[1]))
        within[columns] = own
        directions = np.asfortranarray(self._expanded(within))
        noise = 20 * self._noise[:-1] @ np.abs(within)
        # A change in a coefficient is real if that moves the fit by more than rounding does.
        sizes = np.full(self._size + 1, math.sqrt(self._moments.weight))
        sizes[self._level_rows] = np.sqrt(self.weights)
        sizes[self._other_rows[columns]] = np.nan_to_num(1 / solution.unit_errors(), nan=1e300)

        def clean(j: int) -> int:
            with np.errstate(over="ignore"):
                directions[np.abs(directions[:, j]) * sizes <= noise[j], j] = 0
            return int(np.flatnonzero(directions[:, j])[-1])

        lasts, aliased = np.array([clean(j) for j in range(len(noise))], int), [0] * len(noise)
        for _ in range(len(noise)):
            row = int(lasts.max())
            clarity = np.abs(ratio(directions[row], noise + 1e-300))
            pivot = int(np.argmax(np.where(lasts == row, clarity, -1)))
            noise[pivot] /= abs(directions[row, pivot])
            directions[:, pivot] /= directions[row, pivot]
            lasts[pivot], aliased[pivot] = -1, row
            for j in np.flatnonzero(directions[row]).tolist():
                if j != pivot:
                    noise[j] += abs(directions[row, j]) * noise[pivot]
                    directions[:, j] -= directions[row, j] * directions[:, pivot]
                    lasts[j] = clean(j) if lasts[j] >= 0 else -1
        return directions, aliased

    def _without_aliased(self, matrix: Array) -> Array:
        """The same fitted values, from coefficients that are zero where R aliases them."""
        if self._aliased:
            matrix -= self._directions @ matrix[self._aliased]
        return matrix[: self._size]

    @lazy
    def is_aliased(self) -> Array:
        """For each coefficient."""
        return np.isin(np.arange(self._size), self._aliased)

    @lazy
    def coefficients(self) -> Array:
        """NaN where aliased."""
        values = self._without_aliased(self._expanded(np.append(self.within.slopes, -1)[:, None]))
        return np.where(self.is_aliased, np.nan, values[:, 0] + 0.0)

    @lazy
    def loadings(self) -> Loadings:
        """Of the coefficients."""
        is_special = np.isin(self._level_rows, [*self._aliased, self._size])
        special, roots = np.flatnonzero(is_special), np.sqrt(self.weights)
        on_special = np.zeros((self._size + 1, len(special)))
        on_special[self._level_rows[special], np.arange(len(special))] = 1
        if self._base is not None:
            place = int(np.searchsorted(special, self._base))
            on_special[self._level_rows, place] -= 1
            on_special[0, place] = 1
        on_slopes = self._expanded(self.within.bread.whitener[1:-1])
        shared = self._without_aliased(np.hstack([on_slopes, on_special / roots[special]]))
        own, levels = np.zeros(self._size + 1), np.zeros(self._size + 1, int)
        own[self._level_rows], levels[self._level_rows] = ~is_special / roots, np.arange(len(roots))
        return Loadings(shared, special, own[:-1], levels[:-1])

    @lazy
    def unit_errors(self) -> Array:
        """At sigma = 1. NaN where aliased."""
        return np.where(self.is_aliased, np.nan, self.loadings.lengths())

    def _by_column(self, of_others: Array, of_levels: Array) -> Array:
        """Values for the design's columns and the response."""
        values = np.zeros(self._size + 1)
        values[self._level_rows] = of_levels
        values[np.append(self._other_rows, self._size)] = of_others
        return values[self._first :]

    @lazy
    def moments(self) -> Moments:
        """Of the design's columns and the response."""
        weight, means, deviations = self._moments
        shares = self.weights / weight
        spreads = np.sqrt(shares * (1 - shares))
        return Moments(weight, self._by_column(means, shares), self._by_column(deviations, spreads))

    def total_norm(self) -> float:
        """Of the response, centred if there is an intercept."""
        weight, means, deviations = self._moments
        if not self._first:
            return math.hypot(means[-1], deviations[-1]) * math.sqrt(weight)
        is_level = not np.ptp(self.offsets[:, -1])  # the centre's own rounding is no variation
        is_constant = is_level and deviations[-1] <= 4 * EPSILON * abs(means[-1])
        return 0.0 if is_constant else float(deviations[-1]) * math.sqrt(weight)

    def predictor(self) -> LinearPredictor:
        """The fitted plane."""
        slopes = np.nan_to_num(self.coefficients[self._first :])
        if not self._first:
            return LinearPredictor(np.zeros(len(slopes) + 1), slopes)
        rest = np.einsum("l,lj", self.weights / self._moments.weight, self.offsets)
        offset = rest[-1] - rest[:-1] @ slopes[self._other_rows - 1]
        return LinearPredictor(self.moments.means, slopes, float(offset))

    def dependence(self) -> Dependence | None:
        """None unless some coefficient is aliased."""
        if not self.is_aliased.any():
            return None
        probe, is_involved = self._probe(self._directions, self._aliased)
        cell_probe = np.zeros(len(probe))
        if len(self.design.levels) > 1:
            cells = cell_columns(self.others, self._moments)
            of_cells = _core.solve(
                self.within.factor.select([*cells.tolist(), self.others.width]), False, 0
            )
            cell_probe = self._probe(*self._null_directions(of_cells, cells))[0]
        centre = self.moments.means[:-1] * self._first
        return Dependence(centre, probe, cell_probe, np.flatnonzero(is_involved).tolist())

    def _probe(self, directions: Array, aliased: list[int]) -> tuple[Array, Array]:
        directions = directions[self._first : self._size, np.less(aliased, self._size)]
        epsilons = self._by_column(self.levelled.epsilons, np.zeros(len(self.weights)))
        return probe_of(directions, self.moments, epsilons, self.unit_errors, bool(self._first))
