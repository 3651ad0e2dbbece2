"""The one rule by which the columns of a penalised or iterative fit are centred and scaled."""

import math

import numpy as np

from lineal.common import EPSILON, Array, lazy
from lineal.design import LinearPredictor, Moments, RowCounts, Totals


class Scaling:
    """Of the columns and, last, the response."""

    def __init__(self, moments: Moments, intercept: bool, standardize: bool) -> None:
        self.moments, self.intercept, self.standardize = moments, intercept, standardize
        self.weight, self._means, deviations = moments
        self.centre = self._means if intercept else np.zeros_like(self._means)
        # A deviation that is only rounding error counts as zero.
        self._spreads = deviations * (deviations > 4 * EPSILON * np.abs(self._means))

    @lazy
    def multipliers(self) -> Array:
        """What gives each centred column the scale that is penalised: zero if nothing is left."""
        sizes = self._spreads
        if not self.intercept:
            sizes = np.where(sizes > 0, sizes, np.abs(self._means))
        scales = np.sign(sizes)
        if self.standardize:
            np.divide(1, sizes[:-1], out=scales[:-1], where=sizes[:-1] > 0)
        return scales

    @lazy
    def sizes(self) -> Array:
        """The root mean square of each centred column."""
        return np.hypot(self._spreads, self._means - self.centre)

    @property
    def penalised_sizes(self) -> Array:
        """The `sizes` of the predictors on the scale that is penalised."""
        return (self.sizes * self.multipliers)[:-1]

    @lazy
    def unit_scales(self) -> Array:
        """What gives each centred column a mean square of one, whatever the penalty applies to."""
        return np.divide(1, self.sizes, out=np.zeros_like(self.sizes), where=self.sizes > 0)

    def totals(self, counts: RowCounts, predictor: LinearPredictor, norm: float) -> Totals:
        """Of a fit to these rows, whose residuals have this norm."""
        total_norm = float(self.sizes[-1]) * math.sqrt(self.weight)
        rounding = Totals.rounding_of(predictor, self.moments)
        return Totals(counts, norm, total_norm, rounding, self.weight)
