"""Training and test rows."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Matrix
from lineal.errors import DataError, check_number, check_whole, option
from lineal.sources import (
    Data,
    FilteredSource,
    Witness,
    common_index,
    is_source,
    is_table,
    open_source,
)
from lineal.sources.alignment import count_rows, is_indexed
from lineal.sources.opening import is_records
from lineal.sources.values import is_instance, is_sparse

_RUN = 64


def take_rows(data: object, rows: Array) -> Any:
    """Some rows of any table, matrix or list, as the same kind of object."""
    if isinstance(data, Mapping) and not is_sparse(data):
        return {name: take_rows(column, rows) for name, column in data.items()}
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows.tolist()]
    arrow_types = "Table", "RecordBatch", "Array", "ChunkedArray"
    if is_indexed(data) or is_instance(data, "pyarrow", *arrow_types):
        return data.take(rows)
    if type(data) is np.ndarray and data.flags.c_contiguous:
        return data.take(rows, axis=0)
    indexable: Any = data.tocsr() if is_sparse(data) else data
    return indexable[rows]


def _is_stream(data: object) -> bool:
    is_held = is_table(data) or isinstance(data, np.ndarray) or is_records(data)
    return not is_held and is_source(data)


def _common_length(parts: list[Any]) -> int:
    lengths = [
        _common_length(list(part.values()))
        if isinstance(part, Mapping) and is_table(part)
        else count_rows(part)
        for part in parts
    ]
    if len(set(lengths)) != 1:
        raise DataError(f"the data to split must have one length; got {lengths}")
    return lengths[0]


def train_test_split(*data: Matrix | Data, test_size: float = 0.2, seed: int = 0) -> list[Any]:
    """Split rows at random into a training part and a test part.

    Parameters
    ----------
    *data : array-like, table, or one path or lazy source
        What to split. All must have the same number of rows.
    test_size : float or int, default 0.2
        The share of test rows or, in memory, their number.
    seed : int, default 0
        In memory, the rows are those of scikit-learn's `random_state`.

    Returns
    -------
    list
        Each argument's training part and then its test part. A file, a query or a list of tables
        gives two lazy sources.

    Examples
    --------
    >>> train, test = lineal.train_test_split(auto, test_size=0.25)
    >>> lineal.ols("mpg ~ weight", train).evaluate(test).n
    97
    """
    check_whole("seed", seed, 0, 2**32 - 1)
    if any(map(_is_stream, data)):
        if len(data) > 1:
            raise DataError("a file, a query or a stream is split alone, with all its columns")
        return _split_stream(data[0], check_number("test_size", test_size, 0, 1, strict=True), seed)
    count = _common_length(list(data))
    common_index({f"argument {number}": part for number, part in enumerate(data, 1)})
    if isinstance(test_size, int | np.integer):
        num_test = int(test_size)
    else:
        num_test = math.ceil(check_number("test_size", test_size, 0, 1, strict=True) * count)
    if not 0 < num_test < count:
        problem = f" leaves no training or no test rows among {count:,}"
        raise DataError(option("test_size", str(test_size)), problem)
    order = np.random.RandomState(seed).permutation(count)
    return [take_rows(part, rows) for part in data for rows in (order[num_test:], order[:num_test])]


def _split_stream(data: object, share: float, seed: int) -> list[Any]:
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return list(data.random_split([1 - share, share], random_state=seed))

    def is_test(start: int, count: int) -> Array:
        # Rows are shuffled within short runs and then taken at even steps, which keeps the share.
        places = np.arange(start, start + count) // _RUN * _RUN
        places += _core.deal_folds(start, count, _RUN, seed)
        return np.floor((places + 1) * share) > np.floor(places * share)

    source = open_source(data)
    source.require_repeatable("splitting")
    witness = Witness()
    return [
        FilteredSource(source, lambda batch: ~is_test(batch.start, batch.count), witness),
        FilteredSource(source, lambda batch: is_test(batch.start, batch.count), witness),
    ]
