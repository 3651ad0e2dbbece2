"""How the columns of a penalised or iterative fit are centred and scaled."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, lazy
from lineal.fitting.plane import Plane, Totals, deviations_of


@dataclass
class Scaling:
    """Of the columns and, last, the response."""

    weight: float
    means: Array
    deviations: Array
    intercept: bool
    standardize: bool

    @classmethod
    def of(cls, factor: _core.Factor, intercept: bool, standardize: bool) -> "Scaling":
        means = factor.means_high[0].copy()
        return cls(float(factor.weights[0]), means, deviations_of(factor), intercept, standardize)

    @lazy
    def centre(self) -> Array:
        return self.means if self.intercept else np.zeros_like(self.means)

    @lazy
    def spreads(self) -> Array:
        """The deviations, with zero where one is only rounding error."""
        return self.deviations * (self.deviations > 4 * EPSILON * np.abs(self.means))

    @lazy
    def multipliers(self) -> Array:
        """What each centred column is multiplied by: zero if nothing is left of it."""
        sizes = self.spreads
        if not self.intercept:
            sizes = np.where(sizes > 0, sizes, np.abs(self.means))
        scales = np.sign(sizes)
        if self.standardize:
            np.divide(1, sizes[:-1], out=scales[:-1], where=sizes[:-1] > 0)
        return scales

    @lazy
    def unit_scales(self) -> Array:
        """What gives each centred column a mean square of one, whatever the penalty applies to."""
        sizes = np.hypot(self.spreads, self.means - self.centre)
        return np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)

    def pooled(self, other: "Scaling") -> "Scaling":
        weight = self.weight + other.weight
        share, gaps = other.weight / weight, other.means - self.means
        variances = (1 - share) * (
            self.deviations**2 + share * gaps**2
        ) + share * other.deviations**2
        return replace(
            self, weight=weight, means=self.means + share * gaps, deviations=np.sqrt(variances)
        )

    def total_norm(self) -> float:
        return math.hypot(self.spreads[-1], self.means[-1] - self.centre[-1]) * self.weight**0.5

    def totals(self, counts: Any, plane: Plane, residual_norm: float) -> Totals:
        n, n_dropped, dropped = counts
        rounding = plane.rounding(self.weight, self.deviations)
        return Totals(n, n_dropped, dropped, residual_norm, self.total_norm(), rounding)
