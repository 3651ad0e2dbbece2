"""The data of a penalised fit in scaled form: minimise |b - A s|^2 / 2 plus a penalty on s.

Tall data comes as its factor, so one read serves a whole path and all its folds. Wide and sparse
data is used in place.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Sparse, lazy
from lineal.design import DenseMatrix, DesignMatrix, Moments, SparseMatrix
from lineal.factors import FactorMatrix
from lineal.solvers.scaling import Scaling

_MAX_SPARSE_ROOT = 1500  # columns


class PenalizedProblem:
    """Solvers see A only through `columns` or `root`."""

    matrix: DesignMatrix
    scaling: Scaling
    columns: _core.Columns
    root: Array  # [A b], or any matrix with the same Gram matrix
    has_root = True  # False where forming one would cost too much
    factor: _core.Factor | None = None  # if there is one, `root` starts with its triangle

    @staticmethod
    def of(matrix: DesignMatrix, standardize: bool, threads: int = 0) -> PenalizedProblem:
        """In the form that suits the matrix."""
        intercept = matrix.design.formula.intercept
        if isinstance(matrix, FactorMatrix):
            return _FactorProblem(matrix, intercept, standardize)
        if isinstance(matrix, SparseMatrix):
            return SparseProblem(matrix, intercept, standardize, threads)
        assert isinstance(matrix, DenseMatrix)
        return _DenseProblem(matrix, intercept, standardize)


class _FactorProblem(PenalizedProblem):
    def __init__(self, matrix: FactorMatrix, intercept: bool, standardize: bool) -> None:
        self.matrix, self.factor = matrix, matrix.factor
        self.scaling = scaling = Scaling(matrix.moments(), intercept, standardize)
        self.root = matrix.factor.triangle * (scaling.multipliers / scaling.weight**0.5)
        if not intercept:
            self.root = np.vstack([self.root, scaling.moments.means * scaling.multipliers])

    @lazy
    def columns(self) -> _core.Columns:
        return _core.Columns.dense(self.root)


class _DenseProblem(PenalizedProblem):
    matrix: DenseMatrix

    def __init__(self, matrix: DenseMatrix, intercept: bool, standardize: bool) -> None:
        self.matrix = matrix
        self.columns, sums = _core.Columns.screened(matrix.rows, intercept)
        self.scaling = Scaling(matrix.checked(Moments.from_squares(*sums)), intercept, standardize)
        self.columns.set_scales(self.scaling.multipliers)

    @lazy
    def root(self) -> Array:
        shares = self.matrix.weights / self.scaling.weight
        root = _core.transform(self.matrix.rows, self.scaling.centre, None)
        if self.scaling.intercept:  # at a large offset, the rounded means leave a trace
            root -= np.einsum("i,ij", shares, root)
        root *= self.scaling.multipliers
        root *= np.sqrt(shares)[:, None]
        return root


class SparseProblem(PenalizedProblem):
    """A = scaled - outer(unit, means), which is never formed."""

    def __init__(
        self, matrix: SparseMatrix, intercept: bool, standardize: bool, threads: int
    ) -> None:
        self.matrix, self._threads = matrix, threads
        self.scaling = Scaling(matrix.moments(), intercept, standardize)
        self.has_root = matrix.design.width <= _MAX_SPARSE_ROOT
        stored, scales = matrix.by_column, self.scaling.multipliers
        centre = matrix.stored_moments.means * intercept
        self.unit = unit = np.sqrt(matrix.weights / self.scaling.weight)
        values = np.repeat(scales[:-1], np.diff(stored.indptr))
        values *= stored.data
        values *= unit.take(stored.indices) if np.ptp(unit) else unit[0]
        self.scaled: Sparse = type(stored)((values, stored.indices, stored.indptr), stored.shape)
        self.means = (centre * scales)[:-1]
        self.response = (matrix.response - centre[-1]) * unit * scales[-1]

    def times(self, slopes: Array) -> Array:
        """A @ slopes."""
        return self.scaled @ slopes - self.unit * (self.means @ slopes)

    def transposed_times(self, values: Array) -> Array:
        """A.T @ values."""
        return self.scaled.T @ values - self.means * (self.unit @ values)

    @lazy
    def columns(self) -> _core.Columns:
        stored = _core.Sparse(self.scaled.indptr, self.scaled.indices, self.scaled.data)
        unit = self.unit * self.scaling.intercept
        return _core.Columns.sparse(stored, self.means, self.response, unit, self._threads)

    @lazy
    def root(self) -> Array:
        """From the Gram matrix, which sparse products give far sooner than a QR would."""
        if len(self.unit) <= 2 * len(self.means):  # with few rows they do not
            return self._root_by_blocks()
        gram = (self.scaled.T @ self.scaled).toarray() - np.outer(self.means, self.means)
        norms = np.sqrt(np.diag(gram))
        norms[norms == 0] = 1
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        is_kept = values > 1e-7 * values.max(initial=0)
        # The Gram matrix cannot tell a near dependence from an exact one, but the rows can.
        doubtful = vectors[:, ~is_kept] @ np.cos(np.arange(np.count_nonzero(~is_kept)))
        if np.linalg.norm(self.times(doubtful / norms)) > 1e-11 * np.linalg.norm(doubtful):
            return self._root_by_blocks()
        roots, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept].T
        effects = vectors @ (self.transposed_times(self.response) / norms) / roots
        return np.column_stack([roots[:, None] * vectors * norms, effects])

    def _root_by_blocks(self) -> Array:
        stored, step = self.scaled.tocsr(), max(4096, 2 * len(self.means))
        root: Any = np.empty((0, len(self.means) + 1))
        for start in range(0, len(self.unit), step):
            rows = slice(start, start + step)
            block = stored[rows].toarray() - np.outer(self.unit[rows], self.means)
            stacked = np.vstack([root, np.column_stack([block, self.response[rows]])])
            root = np.linalg.qr(stacked, mode="r")
        return root
