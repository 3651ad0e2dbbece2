"""A sparse X as a design matrix. Nothing here fills in its zeros."""

from __future__ import annotations

import numpy as np

from lineal import _core
from lineal.common import Array, Number, Sparse, lazy
from lineal.design.assembly import plain_rows
from lineal.design.batch import DesignBatch, Input
from lineal.design.design import Design
from lineal.design.matrix import DesignMatrix, Moments
from lineal.design.missing import without_gaps
from lineal.design.model_data import ModelData
from lineal.design.predictor import LinearPredictor
from lineal.sources import SparseSource, matrix_batch


class SparseMatrix(DesignMatrix):
    """`stored` is a SciPy matrix of the columns less their `origin`."""

    def __init__(
        self, design: Design, stored: Sparse, response: Array, weights: Array, origin: Number = 0.0
    ) -> None:
        self.design, self.stored, self.response, self.weights = design, stored, response, weights
        self.origin = origin
        self.batch: DesignBatch | None = None

    @classmethod
    def read(cls, data: ModelData, source: SparseSource) -> SparseMatrix:
        """The used rows of a source, with no copy if all of them are."""
        stored = source.matrix
        raw = matrix_batch(np.empty((stored.shape[0], 0)), source.response, source.index)
        data.check_sides(raw.count)
        batch = data.read(raw)
        inputs = dict(batch.inputs)
        # Only columns with a bad value are made dense, so that they meet the usual rules.
        if not (is_finite := np.isfinite(stored.data)).all():
            for j in np.unique(stored.tocoo().col[~is_finite]).tolist():
                inputs[f"x{j}"] = Input(stored[:, [j]].toarray()[:, 0])
        batch = without_gaps(batch._replace(inputs=inputs), data.drops_missing)
        if batch.kept is not None:
            stored = stored.tocsr()[batch.kept]
        weights = np.full(batch.num_used(), batch.total_weights())
        design = Design.numeric(data.formula)
        matrix = cls(design, stored.astype(float, copy=False), batch.used_response(), weights)
        if data.formula.intercept and len(matrix):
            matrix = matrix._without_offsets()
        matrix.batch = batch
        return matrix

    def _without_offsets(self) -> SparseMatrix:
        """A column far from zero, such as Unix times, has no zeros to keep, and is centred now.

        Solvers subtract the means only after their products, which would cancel its digits.
        """
        _, means, deviations = self.stored_moments
        origin = np.where(np.abs(means) > 30 * deviations, means, 0)
        if not len(far := np.flatnonzero(origin[:-1])):
            return self
        rows, columns = np.arange(len(self)).repeat(len(far)), np.tile(far, len(self))
        shifts = type(self.stored)((origin[columns], (rows, columns)), shape=self.stored.shape)
        stored = self.stored - shifts
        return SparseMatrix(self.design, stored, self.response - origin[-1], self.weights, origin)

    @lazy
    def by_column(self) -> Sparse:
        """`stored` as compressed columns."""
        return self.stored.tocsc()

    @lazy
    def by_row(self) -> Sparse:
        """`stored` as compressed rows."""
        return self.stored.tocsr()

    @lazy
    def stored_moments(self) -> Moments:
        """Of the columns as they are stored."""
        matrix, weights = self.by_column, self.weights
        total, mean, square = _core.column_moments(plain_rows(self.response, weights=weights))
        lengths = np.diff(matrix.indptr)

        def sums(values: Array) -> Array:
            return weights @ type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape)

        means = sums(matrix.data) / total
        squares = sums((matrix.data - np.repeat(means, lengths)) ** 2)
        weight_of_zeros = np.maximum(total - sums(np.ones(matrix.nnz)), 0)
        squares += weight_of_zeros * (lengths < len(self)) * means**2
        return Moments.from_squares(total, np.append(means, mean), np.append(squares, square))

    def values_per_row(self) -> float:
        return max(1, self.stored.nnz / len(self))

    def moments(self) -> Moments:
        return self.stored_moments._replace(means=self.stored_moments.means + self.origin)

    def residuals(self, predictor: LinearPredictor) -> Array:
        moved = predictor._replace(centre=predictor.centre - self.origin)
        return (self.response - moved.project_sparse(self.stored).T).T

    def group_sums(self, centre: Array, scales: Array, groups: Array, count: int) -> Array:
        summing = type(self.by_row)((scales, (groups, np.arange(len(self)))), (count, len(self)))
        sums = np.column_stack([(summing @ self.by_row).toarray(), summing @ self.response])
        return sums - np.outer(np.bincount(groups, scales, count), centre - self.origin)

    def take(self, rows: Array) -> SparseMatrix:
        stored, response = self.by_row[rows], self.response[rows]
        return SparseMatrix(self.design, stored, response, self.weights[rows], self.origin)
