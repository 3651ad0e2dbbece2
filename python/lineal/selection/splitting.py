"""Training and test rows."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError, check_number, check_whole
from lineal.sources.arrays import is_sparse
from lineal.sources.chain import FilteredSource
from lineal.sources.frames import is_table
from lineal.sources.opening import is_source, open_source
from lineal.sources.values import is_instance

_RUN = 64


def take_rows(data: Any, rows: Array) -> Any:
    if isinstance(data, Mapping):
        return {name: take_rows(column, rows) for name, column in data.items()}
    if isinstance(data, list | tuple | range):
        return [data[row] for row in rows.tolist()]
    if is_instance(data, "pandas", "DataFrame", "Series") or type(data).__module__.startswith(
        "pyarrow"
    ):
        return data.take(rows)
    if type(data) is np.ndarray and data.flags.c_contiguous:
        return data.take(rows, axis=0)
    return (data.tocsr() if is_sparse(data) else data)[rows]


def _length(data: Any) -> int:
    if isinstance(data, Mapping):
        return _common_length(list(data.values()))
    return data.shape[0] if is_sparse(data) else len(data)


def _common_length(parts: list[Any]) -> int:
    lengths = [_length(part) for part in parts]
    if len(set(lengths)) != 1:
        raise DataError(f"the data to split must have one length; got {lengths}")
    return lengths[0]


def train_test_split(*data: Any, test_size: float = 0.2, seed: int = 0) -> list[Any]:
    """Each argument's training part and then its test part, with scikit-learn's rows for `seed`.

    `test_size` is a share, or in memory a number of rows. A file gives two lazy sources.
    """
    check_whole("seed", seed, 0, 2**32 - 1)
    if (
        len(data) == 1
        and is_source(data[0])
        and not is_table(data[0])
        and not isinstance(data[0], list | np.ndarray)
    ):
        return _split_stream(data[0], check_number("test_size", test_size, 0, 1, strict=True), seed)
    count = _common_length(list(data))
    if isinstance(test_size, int | np.integer):
        num_test = int(test_size)
    else:
        num_test = math.ceil(check_number("test_size", test_size, 0, 1, strict=True) * count)
    if not 0 < num_test < count:
        raise DataError(f"test_size={test_size} leaves no training or no test rows among {count:,}")
    order = np.random.RandomState(seed).permutation(count)
    return [take_rows(part, rows) for part in data for rows in (order[num_test:], order[:num_test])]


def _split_stream(data: Any, share: float, seed: int) -> list[Any]:
    if is_instance(data, "dask.dataframe", "DataFrame"):
        return list(data.random_split([1 - share, share], random_state=seed))

    def is_test(start: int, count: int) -> Array:
        # Rows are shuffled within short runs and then taken at even steps, which keeps the share.
        places = np.arange(start, start + count) // _RUN * _RUN + _core.deal_folds(
            start, count, _RUN, seed
        )
        return np.floor((places + 1) * share) > np.floor(places * share)

    source = open_source(data)
    source.require_repeatable("splitting")
    return [
        FilteredSource(source, lambda batch: ~is_test(batch.start, batch.count)),
        FilteredSource(source, lambda batch: is_test(batch.start, batch.count)),
    ]
