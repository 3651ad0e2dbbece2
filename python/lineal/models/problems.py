"""The data of a penalised fit in scaled form: minimise |b - A s|^2 / 2 plus a penalty on s.

Tall data comes as its factor, so one read serves a whole path and all its folds. Wide and sparse
data is used in place.
"""

from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, lazy
from lineal.fitting.block import Block
from lineal.fitting.held import SparseRows
from lineal.models.scaling import Scaling


class Problem:
    scaling: Scaling
    columns: _core.Columns
    matrix: Array  # [A b], or any matrix with the same Gram matrix
    factor: _core.Factor | None = None
    sparse: SparseRows | None = None


class FactorProblem(Problem):
    def __init__(self, factor: _core.Factor, intercept: bool, standardize: bool) -> None:
        self.factor = factor
        self.scaling = scaling = Scaling.of(factor, intercept, standardize)
        matrix = factor.triangle * (scaling.multipliers / scaling.weight**0.5)
        self.matrix = (
            matrix if intercept else np.vstack([matrix, scaling.means * scaling.multipliers])
        )

    @lazy
    def columns(self) -> _core.Columns:
        return _core.Columns.dense(self.matrix, 1)


class RowsProblem(Problem):
    def __init__(
        self, block: Block, used: Array | None, intercept: bool, standardize: bool
    ) -> None:
        self._rows = block.rows if used is None else block.part(used).rows
        weights = block.total_weights()
        self._weights = weights if used is None else weights[used]
        self.columns, means, deviations = _core.Columns.screened(self._rows, intercept, standardize)
        if not np.isfinite(deviations).all():
            block.explain_overflow()
        self.scaling = Scaling(
            float(self._weights.sum()), means, deviations, intercept, standardize
        )

    @lazy
    def matrix(self) -> Array:
        matrix = _core.transform(self._rows, self.scaling.centre, None)
        matrix *= self.scaling.multipliers
        matrix *= np.sqrt(self._weights / self.scaling.weight)[:, None]
        return matrix


class SparseProblem(Problem):
    def __init__(self, rows: SparseRows, intercept: bool, standardize: bool, threads: int) -> None:
        self.sparse = rows = rows._replace(matrix=rows.matrix.tocsc())
        self._threads = threads
        weight, means, squares = rows.moments()
        self.scaling = Scaling(weight, means, np.sqrt(squares / weight), intercept, standardize)

    @lazy
    def parts(self) -> tuple[Any, Array, Array, Array]:
        """A = matrix - outer(unit, means), and b, as (matrix, means, b, unit)."""
        assert self.sparse is not None
        matrix, scales = self.sparse.matrix, self.scaling.multipliers
        centre, unit = self.scaling.centre, np.sqrt(self.sparse.weights / self.scaling.weight)
        values = np.repeat(scales[:-1], np.diff(matrix.indptr))
        values *= matrix.data
        values *= unit.take(matrix.indices) if np.ptp(unit) else unit[0]
        scaled = type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        response = (self.sparse.response - centre[-1]) * unit * scales[-1]
        return scaled, (centre * scales)[:-1], response, unit * self.scaling.intercept

    @lazy
    def columns(self) -> _core.Columns:
        scaled, *vectors = self.parts
        stored = _core.Sparse(scaled.indptr, scaled.indices, scaled.data)
        return _core.Columns.sparse(stored, vectors[0], vectors[1], vectors[2], self._threads)

    @lazy
    def matrix(self) -> Array:
        """A root of the Gram matrix, which sparse products give far sooner than a QR would."""
        scaled, means, response, _ = self.parts
        products = scaled.T @ response
        gram = (scaled.T @ scaled).toarray() - np.outer(means, means)
        norms = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        is_kept = values > 1e-12 * values.max(initial=0)
        roots, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept].T
        return np.column_stack(
            [roots[:, None] * vectors * norms, vectors @ (products / norms) / roots]
        )
