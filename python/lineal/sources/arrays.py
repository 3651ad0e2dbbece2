"""Predictors given as one matrix, dense or sparse."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from lineal.common import Array, Sparse
from lineal.errors import DataError
from lineal.sources.alignment import check_aligned
from lineal.sources.batch import Batch, Request, located
from lineal.sources.columns import from_numpy, read_column
from lineal.sources.reading import PLAIN_READING, Reading
from lineal.sources.source import MissingColumn, Source, numbered
from lineal.sources.values import as_array, is_instance, is_sparse

if TYPE_CHECKING:
    import pandas as pd

RESPONSE = "y"
_VALUES_PER_DENSE_BLOCK = 1 << 21


def column_names(width: int) -> list[str]:
    """What the columns of a matrix are called."""
    return [f"x{j}" for j in range(width)]


def is_plain(values: object) -> TypeGuard[Array]:
    """Whether it is an array of real numbers that the core can read as it is."""
    return type(values) is np.ndarray and values.dtype.kind in "fiub" and values.dtype.isnative


def as_matrix(values: object) -> Array:
    """X as a 2-D numeric array, with no copy if it already is one."""
    if is_sparse(values):
        values = values.toarray()
    if type(values) is not np.ndarray:
        if is_instance(values, "pandas", "Series") or is_instance(values, "polars", "Series"):
            values = read_column(values, "X", "number")
        values = as_array(values, "X")
    if values.ndim != 2:
        if values.ndim > 2 or (values.ndim == 0 and values.dtype.kind == "O"):
            raise DataError(f"X must be a 1-D or 2-D array, but has shape {values.shape}")
        values = values.reshape(-1, 1)
    if is_plain(values):
        return values
    columns = [from_numpy(column, f"column 'x{j}'", "number") for j, column in enumerate(values.T)]
    return np.array(columns).reshape(values.shape[::-1]).T


class _MatrixColumns(dict[Request, Array]):
    """Views of single columns, made only when asked for."""

    def __init__(self, matrix: Array, response: Array | None) -> None:
        self._matrix = matrix
        if response is not None:
            self[Request(RESPONSE, "number")] = response

    def __missing__(self, request: Request) -> Array:
        if request.name == RESPONSE:
            raise MissingColumn(RESPONSE, column_names(self._matrix.shape[1]))
        column = self[request] = read_column(self._matrix[:, int(request.name[1:])], *request)
        return column


def matrix_batch(matrix: Array, response: Array | None, index: "pd.Index | None") -> Batch:
    """All the rows of a dense matrix."""
    return Batch(_MatrixColumns(matrix, response), len(matrix), matrix=matrix, index=index)


class MatrixSource(Source):
    """A dense matrix, whose columns are `x0`, `x1` and so on, and its response `y`."""

    in_memory = True
    is_matrix = True
    index: "pd.Index | None" = None  # the row labels that X or y came with

    def __init__(self, matrix: "Array | Sparse", response: Array | None) -> None:
        if response is not None and len(response) != matrix.shape[0]:
            check_aligned({"X": matrix, "y": response})
        self.matrix: Any = matrix
        self.response = response

    def names(self) -> list[str]:
        return column_names(self.matrix.shape[1])

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        yield matrix_batch(self.matrix, self.response, self.index)


class SparseSource(MatrixSource):
    """Solvers that exploit sparsity use `matrix`. All others see it a dense block at a time."""

    def __init__(self, matrix: "Sparse", response: Array | None) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiub":
            raise DataError("a sparse X must be a 2-D matrix of real numbers")
        if matrix.format not in ("csr", "csc") or not matrix.has_canonical_format:
            matrix = matrix.tocsr(copy=True)
            matrix.sum_duplicates()
        super().__init__(matrix, response)

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        return numbered(self._dense_blocks(requests))

    def _dense_blocks(self, requests: Sequence[Request]) -> Iterator[Batch]:
        matrix = self.matrix.tocsr()
        step = max(16, _VALUES_PER_DENSE_BLOCK // max(1, matrix.shape[1]))
        for start in range(0, max(1, matrix.shape[0]), step):
            rows = slice(start, start + step)
            response = None if self.response is None else self.response[rows]
            index = None if self.index is None else self.index[rows]
            batch = matrix_batch(matrix[rows].toarray(), response, index)
            if requests:
                batch.columns = {request: batch.columns[request] for request in requests}
            yield located(batch, start)
