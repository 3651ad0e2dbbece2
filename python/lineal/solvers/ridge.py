"""Ridge in the coordinates where it is diagonal, so that more alphas cost almost nothing."""

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import LinearPredictor
from lineal.solvers.problems import PenalizedProblem
from lineal.solvers.scaling import Scaling
from lineal.solvers.svd import significant_svd

_LEAST_ROOM = 1e-8  # a row whose leverage is nearer to 1 has lost its digits to the division


class _Refit(PenalizedProblem):
    """Some of the rows, on the scale of all of them."""

    def __init__(self, factor: _core.Factor, whole: Scaling) -> None:
        self.scaling, root = whole, factor.triangle
        if not whole.intercept:
            root = np.vstack([root, factor.means_high * np.sqrt(factor.weights[0])])
        self.root = root * (whole.multipliers / whole.weight**0.5)


class RidgeSvd:
    """Unpenalised columns are projected out first, and their directions are never shrunk."""

    def __init__(self, problem: PenalizedProblem, penalty_factors: Array) -> None:
        self._scaling = scaling = problem.scaling
        self._factors = penalty_factors
        matrix, response = problem.root[:, :-1], problem.root[:, -1]
        offsets, is_free = (scaling.centre * scaling.multipliers)[:-1], penalty_factors == 0
        roots = 1 / np.sqrt(penalty_factors[~is_free])
        penalised = matrix if (penalty_factors == 1).all() else matrix[:, ~is_free] * roots
        free_basis, free_values, free_directions = significant_svd(
            matrix[:, is_free], offsets[is_free]
        )
        overlap, self._num_free = free_basis.T @ penalised, len(free_values)
        if self._num_free:
            penalised = penalised - free_basis @ overlap
        noise = np.hypot(offsets[~is_free] * roots, 16 * np.abs(overlap).sum(axis=0))
        basis, self._values, directions = significant_svd(penalised, noise)

        # Row k holds the slopes whose fitted values are the k-th of the orthonormal directions.
        self._effects = np.append(response @ free_basis, response @ basis)
        free_slopes = free_directions / free_values[:, None]
        directions /= self._values[:, None]
        self._slopes = np.zeros((len(self._effects), len(is_free)))
        self._slopes[self._num_free :, ~is_free] = directions * roots
        self._slopes[:, is_free] = np.vstack([free_slopes, -directions @ overlap.T @ free_slopes])

    def _shares(self, alphas: Array) -> tuple[Array, Array]:
        """How much of each direction each alpha keeps, and how much it takes away."""
        squares = np.append(np.ones(self._num_free), self._values**2)
        penalties = np.outer(alphas, np.arange(len(squares)) >= self._num_free)
        return squares / (squares + penalties), penalties / (squares + penalties)

    def default_alphas(self, count: int) -> Array:
        """From shrinking everything to shrinking nothing."""
        squares = self._values**2 if len(self._values) else np.ones(1)
        return np.geomspace(100 * squares.max(), 1e-4 * squares.min(), count)

    def slopes(self, alphas: Array) -> Array:
        """Scaled slopes, one row per alpha."""
        kept, _ = self._shares(alphas)
        return (kept * self._effects) @ self._slopes

    def leave_one_out(
        self, rows: _core.Rows, alphas: Array, per_row: bool = False
    ) -> tuple[Array, Array]:
        """Each alpha's weighted mean squared error and, if asked, the errors: rows by alphas.

        They are exact for fits that keep the whole data's scaling and total penalty. A row that
        unpenalised columns fit exactly cannot be predicted without itself, and is left out.
        """
        scaling, rank = self._scaling, len(self._effects)
        rotation = np.zeros((rows.width + 1, rank + 1))
        rotation[0, 0] = scaling.intercept
        rotation[1:-1, 1:] = (self._slopes * scaling.multipliers[:-1]).T
        shares = np.zeros((rank + 1, len(alphas) + 1))
        shares[:, 0], shares[1:, 1:] = 1, self._shares(alphas)[1].T
        coefficients = np.append(0, self._effects)[:, None] * shares
        # With as many directions as rows, least squares fits every row that does not repeat.
        least_room = 0.25 if rank + scaling.intercept >= len(rows) else 1e-11
        matrices = rotation, coefficients, shares / scaling.weight
        fits = _core.DiagonalFits(scaling.centre, *matrices, least_room, 1 + self._num_free)
        sums, errors, room = _core.leave_one_out(rows, fits, per_row)
        if room < _LEAST_ROOM and least_room < _LEAST_ROOM:
            leverage = _core.squared_norms(rows, scaling.centre, rotation) * rows.weights()
            risky = np.flatnonzero(leverage / scaling.weight > 1 - _LEAST_ROOM)
            if refits := self._refit(rows, risky, alphas):
                far, exact = list(refits), np.array(list(refits.values()))
                near = rows.take(np.delete(np.arange(len(rows)), far))
                sums = _core.leave_one_out(near, fits, False)[0]
                sums += rows.weights()[far] @ np.column_stack([np.ones(len(far)), exact**2])
                if per_row:
                    errors[far] = exact
        return ratio(sums[1:], sums[0]), errors

    def _refit(self, rows: _core.Rows, risky: Array, alphas: Array) -> dict[int, Array]:
        """The held-out errors of those risky rows that are only far out, and not wholly alone."""
        intercept, rank = self._scaling.intercept, len(self._effects) + self._scaling.intercept
        others = _core.factorize(rows.take(np.delete(np.arange(len(rows)), risky)), True)
        if _core.solve(others, intercept, 0).rank() + len(risky) <= rank:
            return {}
        errors = {}
        for row in risky.tolist():
            rest = _core.factorize(rows.take(risky[risky != row]), True)
            train = _core.Factors([others, rest]).total(0)
            if _core.solve(train, intercept, 0).rank() >= rank:
                scaled = RidgeSvd(_Refit(train, self._scaling), self._factors).slopes(alphas)
                slopes = scaled * self._scaling.multipliers[:-1]
                path = LinearPredictor(train.means_high[0] * intercept, slopes)
                errors[row] = path.project_residuals(rows.take(np.array([row])))[0][0]
        return errors
