"""Chooses the source for whatever a user passes as data."""

import glob
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from lineal.data.chain import ChainSource
from lineal.data.csv.options import CsvOptions
from lineal.data.frames import LazySource, TableSource, is_table
from lineal.data.source import Source
from lineal.data.values import is_instance
from lineal.errors import DataError
from lineal.text import quote


def is_source(data: object) -> bool:
    """True for data with named columns, as opposed to a matrix or a row."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if isinstance(data, list | tuple):
        return bool(data) and (is_table(data[0]) or isinstance(data[0], os.PathLike | Source))
    return (
        is_table(data)
        or isinstance(data, Source | str | os.PathLike)
        or is_instance(data, "polars", "LazyFrame")
        or is_instance(data, "dask.dataframe", "DataFrame")
        or hasattr(data, "__next__")
    )


def open_source(data: Any) -> Source:
    if isinstance(data, Source):
        return data
    if is_table(data):
        return TableSource(data)
    if isinstance(data, list) and data and _is_record(data[0]):
        names = dict.fromkeys(name for record in data for name in record)
        return TableSource({name: [record.get(name) for record in data] for name in names})
    if isinstance(data, str | os.PathLike) or hasattr(data, "readinto") or data is sys.stdin:
        return csv(data)
    if is_instance(data, "polars", "LazyFrame"):
        return LazySource(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from lineal.data.distributed import DaskSource

        return DaskSource(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return TableSource({name: data[name] for name in data.dtype.names})
    if hasattr(data, "readline") and hasattr(data, "encoding"):
        return csv(data)
    if isinstance(data, Iterable) and not isinstance(data, np.ndarray | bytes):
        return ChainSource(data, open_source)
    raise DataError(
        "the data must have named columns: a table, a dict of arrays, a path or an iterable of "
        f"those; got {type(data).__name__}"
    )


def _is_record(item: object) -> bool:
    return isinstance(item, Mapping) and all(np.ndim(value) == 0 for value in item.values())


def csv(
    path: Any,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na: str | Iterable[str] | None = None,
    skip: int | None = None,
    *,
    date_format: str | None = None,
    names: Iterable[str] | None = None,
) -> Source:
    """A CSV file, a glob of them, an open file or "-" for standard input, to pass as data.

    Each option settles something that is otherwise taken from the file. `na` lists further
    spellings of a missing value, `skip` is the number of lines above the header, `date_format`
    is a strptime format, and `names` replace those in the header.
    """
    from lineal.data.csv.reader import CsvSource

    options = CsvOptions.checked(separator, decimal, encoding, na, skip, date_format, names)
    if not isinstance(path, str | os.PathLike):
        return CsvSource(path, options)
    if (name := os.fspath(path)) == "-":
        return CsvSource(sys.stdin, options)

    def open_file(file: str) -> Source:
        if not _is_parquet(file):
            return CsvSource(file, options)
        import polars as pl

        return LazySource(pl.scan_parquet(os.path.abspath(file), glob=False), file)

    return _open_path(os.path.expanduser(name), open_file)


def _open_path(path: str, open_file: Callable[[str], Source]) -> Source:
    if os.path.isdir(path):
        example = quote(os.path.join(path, "*.csv"))
        raise DataError(f"{quote(path)} is a folder; name its files with a pattern like {example}")
    if os.path.exists(path) or not re.search(r"[*?[]", path):
        return open_file(path)
    files = [file for file in glob.glob(path, recursive=True) if os.path.isfile(file)]
    if not files:
        raise FileNotFoundError(2, "No file matches", path)
    # Numbers in names sort by value, so that part-2 comes before part-10.
    files.sort(key=lambda file: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), file), file))
    return ChainSource(files, open_file)


def _is_parquet(path: str) -> bool:
    os.stat(path)  # a missing file is reported now, by name
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(5) == b"PAR1\x15" or path.lower().endswith((".parquet", ".pq"))
