"""The one way from design rows to predictions and residuals."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Sparse
from lineal.design.batch import DesignBatch
from lineal.design.missing import refuse_overflow, without_gaps
from lineal.metrics import ErrorSums


class LinearPredictor(NamedTuple):
    """y - centre[-1] = offset + (x - centre[:-1]) . slopes, which survives large offsets in x.

    For the fits along a path, `slopes` has a row for each.
    """

    centre: Array
    slopes: Array
    offset: float = 0.0

    @classmethod
    def through_means(
        cls, factor: _core.Factor, slopes: Array, intercept: bool
    ) -> "LinearPredictor":
        """Through the means of a factor's rows, or with no intercept through the origin."""
        if not intercept:
            return cls(np.zeros(factor.width), slopes)
        low = factor.means_low[0]
        return cls(np.array(factor.means_high[0]), slopes, float(low[-1] - low[:-1] @ slopes))

    @property
    def level(self) -> float:
        """The prediction at the centre."""
        return float(self.centre[-1] + self.offset)

    @property
    def intercept(self) -> Array:
        """The prediction at zero."""
        return self.level - np.add.reduce(self.slopes * self.centre[:-1], axis=-1)

    def project(self, rows: _core.Rows) -> tuple[Array, bool]:
        """Predictions for rows without a response, and whether all of them are finite."""
        return _core.project(rows, self.centre[:-1], np.concatenate([[self.level], self.slopes]))

    def project_sparse(self, matrix: "Sparse") -> Array:
        """Predictions for a sparse matrix, which centring would fill in."""
        return matrix @ self.slopes.T + self.intercept

    def project_residuals(self, rows: _core.Rows) -> tuple[Array, bool]:
        """Residuals for rows that end with the response, and whether all of them are finite."""
        if self.slopes.ndim == 1:
            coefficients = np.concatenate([[-self.offset], -self.slopes, [1]])
            return _core.project(rows, self.centre, coefficients)
        ones = np.ones(len(self.slopes))
        matrix = np.vstack([-self.offset * ones, -self.slopes.T, ones])
        return _core.transform(rows, self.centre, matrix), True

    def predict(self, batch: DesignBatch) -> Array:
        """For each used row. A gap in a matrix makes its own prediction NaN."""
        values, is_finite = self.project(batch.rows)
        if not is_finite:
            is_explained = batch.gaps is None and without_gaps(batch, may_drop=True).gaps
            if not is_explained:
                refuse_overflow(batch)
        if batch.offsets:
            values += batch.used_offset()
        return values if batch.effect_values is None else values + batch.used(batch.effect_values)

    def residuals(self, batch: DesignBatch) -> Array:
        """For each used row."""
        values, is_finite = self.project_residuals(batch.rows)
        if not is_finite:
            refuse_overflow(batch)
        return values if batch.effect_values is None else values - batch.used(batch.effect_values)

    def errors(self, batch: DesignBatch, on_original_scale: bool = False) -> ErrorSums:
        """The sums that score the predictions for the used rows."""
        return batch.error_sums(self.residuals(batch), on_original_scale)
