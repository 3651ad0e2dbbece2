"""A fitted hyperplane, and passes over the rows it was fitted to."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, T
from lineal.errors import DataError
from lineal.fitting.block import Block
from lineal.fitting.observations import Observations


class Plane(NamedTuple):
    """y - centre[-1] = offset + (x - centre[:-1]) . slopes, which survives large offsets in x."""

    centre: Array
    slopes: Array
    offset: float = 0.0

    @classmethod
    def through_means(cls, factor: _core.Factor, slopes: Array, intercept: bool) -> "Plane":
        if not intercept:
            return cls(np.zeros(factor.width), slopes)
        low = factor.means_low[0]
        return cls(np.array(factor.means_high[0]), slopes, float(low[-1] - low[:-1] @ slopes))

    @property
    def level(self) -> float:
        """The prediction at the centre."""
        return float(self.centre[-1] + self.offset)

    @property
    def intercept(self) -> float:
        return self.level - float(self.centre[:-1] @ self.slopes)

    def predict(self, rows: _core.Rows) -> tuple[Array, bool]:
        """For rows without a response. Also says whether every value is finite."""
        return _core.project(rows, self.centre[:-1], np.append(self.level, self.slopes))

    def residuals(self, rows: _core.Rows) -> tuple[Array, bool]:
        return _core.project(rows, self.centre, np.concatenate([[-self.offset], -self.slopes, [1]]))

    def residual_norm(self, factor: _core.Factor) -> float:
        """The weighted norm of the residuals of a factor's rows."""
        triangle, means = (
            factor.triangle,
            (factor.means_high[0] - self.centre) + factor.means_low[0],
        )
        bias = (means[-1] - means[:-1] @ self.slopes - self.offset) * math.sqrt(factor.weights[0])
        return math.hypot(bias, *(triangle[:, -1] - triangle[:, :-1] @ self.slopes).tolist())

    def rounding(self, weight: float, deviations: Array) -> float:
        """A bound on the norm of the rounding error in the residuals."""
        sizes = np.abs(self.centre) + deviations
        return float(
            64
            * EPSILON
            * math.sqrt(weight)
            * (sizes[-1] + (sizes[:-1] * np.abs(self.slopes)).sum())
        )


class Totals(NamedTuple):
    """What every fit knows about its rows. Norms are weighted."""

    n: int
    n_dropped: int
    dropped: Mapping[str, int]
    residual_norm: float
    total_norm: float
    rounding: float


def deviations_of(factor: _core.Factor) -> Array:
    return _core.column_norms(factor.triangle) / math.sqrt(factor.weights[0])


def weighted_norm(values: Array, weights: Any, unit: float = 1.0) -> float:
    """Measured in `unit`s on the way, so that the squares stay in range."""
    scaled = values if 1e-100 < unit < 1e100 else values / unit
    weighted = scaled * weights if np.ndim(weights) else scaled
    return math.sqrt(np.einsum("i,i", weighted, scaled)) * (1 if scaled is values else unit)


def residual_norm(plane: Plane, block: Block) -> float:
    return weighted_norm(plane.residuals(block.rows)[0], block.used_weights() * block.used_counts())


class FittedRows(NamedTuple):
    """Reads a fit's rows again, and makes sure that they are still the same."""

    data: Observations
    plane: Plane
    totals: Totals

    def reduce(self, step: Callable[[Block, Array], T], merge: Callable[[T, T], T]) -> T:
        """`step` gets each block and its residuals."""
        plane, totals = self.plane, self.totals

        def measured(block: Block) -> tuple[float, float, T]:
            residuals, is_finite = plane.residuals(block.rows)
            if not is_finite:
                block.explain_overflow()
            counts = block.used_counts()
            norm = weighted_norm(residuals, block.used_weights() * counts, totals.total_norm or 1)
            count = counts.sum() if np.ndim(counts) else len(residuals)
            return count, norm, step(block, residuals)

        def merged(a: Any, b: Any) -> tuple[float, float, T]:
            return a[0] + b[0], math.hypot(a[1], b[1]), merge(a[2], b[2])

        count, norm, result = self.data.reduce(measured, merged)
        if count != totals.n:
            problem = f"there are {count:,.0f} of them, not {totals.n:,}"
        elif abs(norm - totals.residual_norm) > 1e-9 * norm + totals.rounding:
            problem = (
                "their values, weights or counts differ. Weights and counts that were arrays go in "
                "data=(X, y, weights, counts), with y None for a table"
            )
        else:
            return result
        raise DataError(f"these rows are no longer those that were fitted: {problem}")

    def collect(self, step: Callable[[Block, Array], T]) -> list[T]:
        return self.reduce(lambda block, residuals: [step(block, residuals)], list.__add__)
