"""Ridge in the coordinates where it is diagonal, so that more alphas cost almost nothing."""

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array
from lineal.fitting.block import Block
from lineal.models.problems import Problem


class Spectrum:
    """Unpenalised columns are projected out first, and their directions are never shrunk."""

    def __init__(self, problem: Problem, penalty_factors: Array) -> None:
        self._scaling = problem.scaling
        matrix, response = problem.matrix[:, :-1], problem.matrix[:, -1]
        self._is_free = is_free = penalty_factors == 0
        self._roots = 1 / np.sqrt(penalty_factors[~is_free])
        penalised = matrix if (penalty_factors == 1).all() else matrix[:, ~is_free] * self._roots
        free_basis, free_values, free_directions = _svd(matrix[:, is_free])
        self._free_directions = free_directions.T / free_values
        self._overlap = free_basis.T @ penalised
        if is_free.any():
            penalised = penalised - free_basis @ self._overlap
        self._dual = penalised if penalised.shape[1] > len(penalised) > 64 else None
        if self._dual is None:
            basis, values, directions = _svd(penalised)
            self._directions = directions.T
        else:  # wide data is decomposed through its small Gram matrix of rows
            squares, basis = np.linalg.eigh(penalised @ penalised.T)
            is_kept = squares > 1e-13 * squares[-1]
            values, basis = np.sqrt(squares[is_kept]), basis[:, is_kept]
            self._directions = basis / values
        self.squares = values**2
        self._products = np.append(response @ free_basis, response @ basis * values)

    def _shrinkage(self, alphas: Array) -> Array:
        """One column per alpha."""
        free = np.ones((len(self._overlap), len(alphas)))
        return np.vstack([free, 1 / (self.squares[:, None] + alphas)])

    def _to_slopes(self, coordinates: Array) -> Array:
        num_free = len(self._overlap)
        penalised = self._directions @ coordinates[num_free:]
        if self._dual is not None:
            penalised = self._dual.T @ penalised
        slopes = np.empty((len(self._is_free), coordinates.shape[1]))
        slopes[~self._is_free] = penalised * self._roots[:, None]
        free = coordinates[:num_free] - self._overlap @ penalised
        slopes[self._is_free] = self._free_directions @ free
        return slopes

    def default_alphas(self, count: int) -> Array:
        """From shrinking everything to shrinking nothing."""
        squares = self.squares if len(self.squares) else np.ones(1)
        return np.geomspace(
            100 * squares.max(), 1e-4 * max(squares.min(), 1e-16 * squares.max()), count
        )

    def slopes(self, alphas: Array) -> Array:
        """Scaled slopes, one row per alpha."""
        return self._to_slopes(self._products[:, None] * self._shrinkage(alphas)).T

    def _diagonal_form(self, alphas: Array) -> tuple[Array, Array, Array]:
        scaling, rank = self._scaling, len(self._products)
        rotation = np.zeros((len(scaling.means) + 1, rank + 1))
        rotation[0, 0] = scaling.intercept
        rotation[1:-1, 1:] = self._to_slopes(np.eye(rank)) * scaling.multipliers[:-1, None]
        shrinkage = np.vstack([np.ones(len(alphas)), self._shrinkage(alphas)])
        return (
            rotation,
            np.append(0, self._products)[:, None] * shrinkage,
            shrinkage / scaling.weight,
        )

    def leave_one_out_rss(self, block: Block, alphas: Array) -> Array:
        """Exact for fits that keep the whole data's scaling and total penalty."""
        return _core.leave_one_out_errors(
            block.rows, self._scaling.centre, *self._diagonal_form(alphas)
        )

    def leave_one_out_residuals(self, block: Block, alphas: Array) -> Array:
        """The same errors one by one: rows by alphas."""
        rotation, coefficients, shrinkage = self._diagonal_form(alphas)
        centre = self._scaling.centre
        rotated = _core.transform(block.rows, centre, rotation)
        residuals = (block.used_response() - centre[-1])[:, None] - rotated @ coefficients
        return residuals / (
            1 - np.reshape(block.used_weights(), (-1, 1)) * (rotated**2 @ shrinkage)
        )


def _svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Without the directions that are only rounding error."""
    basis, values, directions = np.linalg.svd(matrix, full_matrices=False)
    rank = np.count_nonzero(values > 16 * EPSILON * values.max(initial=0))
    return basis[:, :rank], values[:rank], directions[:rank]
