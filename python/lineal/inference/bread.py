"""The coordinates in which the fitted rows are orthonormal."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import DesignBatch


class Bread(NamedTuple):
    """`whitener` takes (1, row - centre) to coordinates in which the bread is the identity."""

    centre: Array
    whitener: Array  # its last row, for the response, is zero

    def leverage(self, batch: DesignBatch) -> Array:
        """Of each used row; with counts, of one of its repeats."""
        leverage = _core.squared_norms(batch.rows, self.centre, self.whitener)
        if batch.weights is not None:
            leverage *= batch.used_weights()
        leverage[leverage > 1 - 1e-10] = 1  # the row alone determines its fitted value
        return leverage

    def sums(self, rows: _core.Rows, scales: Array) -> Array:
        """The sum of the whitened rows, each times its scale."""
        (total,) = _core.group_sums(rows, self.centre, scales, None, 1)
        return np.einsum("j,jk", total, self.whitener)

    def scatter(self, rows: _core.Rows, scales: Array) -> Array:
        """The sum of their outer products, each times its scale squared."""
        return _core.scatter(rows, self.centre, self.whitener, scales)
