"""What a fit knows about its rows, and further passes over them."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from lineal.common import EPSILON, Array, T
from lineal.design.batch import DesignBatch, RowCounts
from lineal.design.matrix import Moments, weighted_norm
from lineal.design.model_data import ModelData
from lineal.design.predictor import LinearPredictor
from lineal.sources.checksums import changed_rows


class Totals(NamedTuple):
    """Norms are weighted."""

    counts: RowCounts
    residual_norm: float
    total_norm: float
    rounding: float  # a bound on the norm of the rounding error in the residuals
    weight: float  # of all the rows

    def r2(self) -> float:
        """NaN if the response is constant."""
        return 1 - (self.residual_norm / self.total_norm) ** 2 if self.total_norm else math.nan

    @staticmethod
    def rounding_of(predictor: LinearPredictor, moments: Moments) -> float:
        """For rows with these moments."""
        sizes = np.abs(moments.means) + moments.deviations
        largest = sizes[-1] + np.add.reduce(sizes[:-1] * np.abs(predictor.slopes))
        return float(64 * EPSILON * math.sqrt(moments.weight) * largest)


class ResidualRule(Protocol):
    """What gives the residuals of encoded rows, as a `LinearPredictor` does."""

    def residuals(self, batch: DesignBatch) -> Array:
        """For each used row."""


class FittedRows(NamedTuple):
    """Reads a fit's rows again, and makes sure that they are still the same."""

    data: ModelData
    predictor: ResidualRule
    totals: Totals

    def in_order(self) -> "FittedRows":
        """For work that goes wrong unless the rows come in the order that they were fitted in."""
        return self._replace(data=self.data._replace(needs_order=True))

    def with_places(self) -> "FittedRows":
        """For work that uses each row's place in the source."""
        return self._replace(data=self.data._replace(needs_start=True))

    def reduce(
        self,
        step: Callable[[DesignBatch, Array], T],
        merge: Callable[[T, T], T],
        least_rows: int = 0,
    ) -> T:
        """One pass, in which `step` gets each batch and its residuals, which it may overwrite."""

        def measured(batch: DesignBatch) -> tuple[int, float, T]:
            residuals = self.predictor.residuals(batch)
            return batch.row_counts().n, self._norm(batch, residuals), step(batch, residuals)

        def merged(a: tuple[int, float, T], b: tuple[int, float, T]) -> tuple[int, float, T]:
            return a[0] + b[0], math.hypot(a[1], b[1]), merge(a[2], b[2])

        count, norm, result = self.data.reduce(measured, merged, lambda: least_rows)
        self._require_same(count, norm)
        return result

    def verified(self, batches: Iterable[DesignBatch]) -> Iterator[DesignBatch]:
        """Passes on a whole read of the rows, and raises at its end if they have changed."""
        count, norm = 0, 0.0
        for batch in batches:
            count += batch.row_counts().n
            norm = math.hypot(norm, self._norm(batch, self.predictor.residuals(batch)))
            yield batch
        self._require_same(count, norm)

    def _norm(self, batch: DesignBatch, residuals: Array) -> float:
        return weighted_norm(residuals, batch.total_weights(), self.totals.total_norm or 1)

    def _require_same(self, count: int, norm: float) -> None:
        totals = self.totals
        if count != totals.counts.n:
            problem = f"there are {count:,} of them, not {totals.counts.n:,}"
        elif abs(norm - totals.residual_norm) > 1e-9 * norm + totals.rounding:
            problem = (
                "their values, weights or counts differ. Weights and counts that were arrays go in "
                "data=(X, y, weights, counts), with y None for a table"
            )
        else:
            return
        raise changed_rows(problem)

    def collect(self, step: Callable[[DesignBatch, Array], T]) -> list[T]:
        """One pass, with a result for each batch."""
        return self.in_order().reduce(
            lambda batch, residuals: [step(batch, residuals)], list.__add__
        )
