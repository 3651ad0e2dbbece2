"""The coordinates in which the fitted rows are orthonormal."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import DesignBatch


def rounded_leverage(leverage: Array) -> Array:
    """The same array, with exactly 1 for each row that alone determines its fitted value."""
    leverage[leverage > 1 - 1e-10] = 1
    return leverage


class Bread(NamedTuple):
    """`whitener` takes (1, row - centre) to coordinates in which the bread is the identity."""

    centre: Array
    whitener: Array  # its last row, for the response, is zero
    unabsorbed: Unabsorbed | None = None

    @classmethod
    def of(cls, solution: _core.Solution, factor: _core.Factor, intercept: bool) -> Bread:
        """For a solution and its factor."""
        whitener = np.zeros((factor.width + 1, solution.rank()))
        kept = solution.kept() if solution.num_aliased() else slice(factor.width - 1)
        whitener[1:][kept, int(intercept) :] = solution.inverse()
        if not intercept:
            return cls(np.zeros(factor.width), whitener)
        whitener[0, 0] = 1 / math.sqrt(factor.weights[0])
        return cls(np.array(factor.means_high[0]), whitener)

    def with_unabsorbed(self, within: _core.Factor, raw: _core.Factor) -> Bread:
        """From the factors of the rows without their absorbed effects, and with them."""
        bread, triangle = Bread.of(_core.solve(raw, True, 0), raw, True), within.triangle
        link = (triangle @ bread.whitener[1:]).T @ (triangle @ self.whitener[1:])
        return self._replace(unabsorbed=Unabsorbed(bread, link))

    def whiten(self, rows: _core.Rows) -> Array:
        """The rows in these coordinates."""
        return _core.transform(rows, self.centre, self.whitener)

    def leverage(self, batch: DesignBatch) -> Array:
        """Of each used row; with counts, of one of its repeats."""
        leverage = _core.squared_norms(batch.rows, self.centre, self.whitener)
        if batch.weights is not None:
            leverage *= batch.used_weights()
        return rounded_leverage(leverage)

    def sums(self, rows: _core.Rows, scales: Array) -> Array:
        """The sum of the whitened rows, each times its scale."""
        (total,) = _core.group_sums(rows, self.centre, scales, None, 1)
        return np.einsum("j,jk", total, self.whitener)

    def scatter(self, rows: _core.Rows, scales: Array) -> Array:
        """The sum of their outer products, each times its scale squared."""
        return _core.scatter(rows, self.centre, self.whitener, scales)


class Unabsorbed(NamedTuple):
    """The columns as they were before any effects were taken out, with an intercept."""

    bread: Bread
    link: Array  # takes a direction among them to what the effects leave of it
