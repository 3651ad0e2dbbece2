"""A least-squares solution, and the coordinates in which its design is orthonormal."""

import math
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, lazy
from lineal.fitting.block import Block
from lineal.fitting.plane import Plane
from lineal.formula.design import Design


class Estimate:
    def __init__(self, design: Design, solution: _core.Solution) -> None:
        self.design = design
        self.solution = solution

    @property
    def intercept(self) -> bool:
        return self.design.formula.intercept

    @lazy
    def factor(self) -> _core.Factor:
        return self.solution.factor()

    @lazy
    def df_resid(self) -> Any:
        df = self.solution.df_residual()
        return int(df) if df.is_integer() else df  # a fraction only under a half-life

    @lazy
    def plane(self) -> Plane:
        return Plane.through_means(self.factor, self.slopes(), self.intercept)

    def slopes(self) -> Array:
        slopes = self.solution.coefficients()[self.intercept :]
        return np.where(np.isnan(slopes), 0, slopes) if self.solution.num_aliased() else slopes

    def least_norm_plane(self) -> Plane:
        """The same fitted values, with the slopes shared among dependent columns."""
        kept, slopes = self.solution.kept(), self.slopes()
        aliased = sorted(set(range(len(slopes))) - set(kept))
        shared = _core.solve_leading(
            self.factor.select(kept + aliased), len(kept), self.intercept, 0
        )
        fits = map(shared.of_response, range(len(kept), len(slopes)))
        null_space = np.zeros((len(slopes), len(aliased)))
        null_space[kept] = np.nan_to_num([fit.coefficients()[self.intercept :] for fit in fits]).T
        null_space[aliased] = -np.eye(len(aliased))
        basis = np.linalg.qr(null_space)[0]
        return Plane.through_means(self.factor, slopes - basis @ (slopes @ basis), self.intercept)

    @lazy
    def whitener(self) -> Array:
        """Takes (1, row - centre) to coordinates that are orthonormal under the weights.

        Its last row, for the response, is zero.
        """
        whitener = np.zeros((self.design.width + 2, self.solution.rank()))
        kept = 1 + np.array(self.solution.kept(), int)
        whitener[kept, int(self.intercept) :] = self.solution.inverse()
        if self.intercept:
            whitener[0, 0] = 1 / math.sqrt(self.factor.weights[0])
        return whitener

    @lazy
    def unwhitener(self) -> Array:
        """Takes those coordinates to the coefficients. An aliased one has a row of zeros."""
        matrix = self.whitener[:-1].copy()
        matrix[0] -= np.einsum("j,jk", self.plane.centre[:-1], matrix[1:])
        return matrix[int(not self.intercept) :]

    def geometry(self) -> "Geometry":
        return Geometry(self.plane.centre, self.whitener)


class Geometry:
    """The part of an estimate that passes over rows need, and that can be sent to a worker."""

    def __init__(self, centre: Array, whitener: Array) -> None:
        self.centre = centre
        self.whitener = whitener

    def leverage(self, block: Block) -> Array:
        """Of each used row; with counts, of one of its repeats."""
        leverage = _core.squared_norms(block.rows, self.centre, self.whitener)
        if block.weights is not None:
            leverage *= block.used_weights()
        leverage[leverage > 1 - 1e-10] = 1  # the row alone determines its fitted value
        return leverage

    def project(self, rows: _core.Rows, values: Array) -> Array:
        """The sum of values_i z_i over the whitened rows z_i."""
        sums = _core.group_sums(rows, self.centre, values, None, 1)[0]
        return np.einsum("j,jk", sums, self.whitener)
