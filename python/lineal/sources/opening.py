"""Chooses the source for whatever a user passes as data."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import IO, Any, TypeGuard

import numpy as np

from lineal.common import FilePath
from lineal.errors import DataError
from lineal.sources.chain import ChainSource
from lineal.sources.csv.options import CsvOptions, listed_gaps
from lineal.sources.csv.reader import CsvSource
from lineal.sources.frames import TableSource, is_table
from lineal.sources.parquet import ParquetSource
from lineal.sources.queries import ArrowStream, DatasetSource, LazySource
from lineal.sources.source import Source
from lineal.sources.values import is_instance, is_sparse
from lineal.text import quote

_FILE_NAME = re.compile(r"\.(?:csv|tsv|txt|gz|zst|parquet|pq)$", re.IGNORECASE)


def is_source(data: object) -> bool:
    """True for data with named columns, as opposed to a matrix or a row."""
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    if is_table(data) or isinstance(data, Source | str | os.PathLike) or _is_query(data):
        return True
    if hasattr(data, "__array__") or is_sparse(data):
        return False
    if not isinstance(data, Collection):
        return isinstance(data, Iterable) or is_instance(data, "pyarrow.dataset", "Dataset")
    first = next(iter(data), None)
    if isinstance(first, str):  # which may be a path or a label
        return all(isinstance(own, str) and _is_path(own) for own in data)
    return is_table(first) or isinstance(first, Source | os.PathLike) or _is_query(first)


def _is_path(text: str) -> bool:
    return bool(_FILE_NAME.search(text)) or os.path.isfile(os.path.expanduser(text))


def _is_query(data: object) -> bool:
    """Whether an engine produces its rows on demand, in an order of its own choosing."""
    if hasattr(type(data), "__arrow_c_stream__"):
        is_column = is_instance(data, "pandas", "Series") or is_instance(data, "polars", "Series")
        return not (is_table(data) or is_column or is_instance(data, "pyarrow", "ChunkedArray"))
    is_lazy = is_instance(data, "polars", "LazyFrame")
    return is_lazy or is_instance(data, "dask.dataframe", "DataFrame")


def open_source(data: object) -> Source:
    """The source that reads `data`."""
    if isinstance(data, Source):
        return data
    if is_table(data):
        return TableSource(data)
    if is_records(data):
        names = dict.fromkeys(name for record in data for name in record)
        return TableSource({name: [record.get(name) for record in data] for name in names})
    if isinstance(data, str | os.PathLike) or _is_open_file(data):
        return csv(data)
    if is_instance(data, "polars", "LazyFrame"):
        return LazySource(data)
    if is_instance(data, "dask.dataframe", "DataFrame"):
        from lineal.sources.distributed import DaskSource

        return DaskSource(data)
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return DatasetSource(data)
    if _is_query(data) and not hasattr(data, "__next__"):
        return ChainSource(ArrowStream(data), open_source, has_stable_order=False)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return TableSource({name: data[name] for name in data.dtype.names})
    if (
        isinstance(data, Iterable)
        and not isinstance(data, np.ndarray | bytes)
        and not is_sparse(data)
    ):
        is_stable = isinstance(data, Sequence) and not any(map(_is_query, data))
        return ChainSource(data, open_source, is_stable)
    raise DataError(
        "the data must have named columns: a table, a dict of arrays, a path or an iterable of "
        f"those; got {type(data).__name__}"
    )


def _is_open_file(data: object) -> TypeGuard[IO[Any]]:
    is_text = hasattr(data, "readline") and hasattr(data, "encoding")
    return is_text or hasattr(data, "readinto") or data is sys.stdin


def is_records(data: object) -> TypeGuard[Sequence[Mapping[str, object]]]:
    """Whether it is a list of rows, each a mapping."""
    if not isinstance(data, list | tuple) or not data or not isinstance(data[0], Mapping):
        return False
    first = next(filter(None, data), data[0])  # an empty one could be a row or a table
    return all(np.ndim(value) == 0 for value in first.values())


def csv(
    path: FilePath | IO[Any],
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    na: str | float | Iterable[str | float] | None = None,
    skip: int | None = None,
    *,
    date_format: str | None = None,
    names: Iterable[str] | None = None,
    header: bool | None = None,
    rows: int | None = None,
) -> Source:
    """A CSV file, a glob of them, an open file or "-" for standard input, to pass as data.

    Each option settles something that is otherwise taken from the file.

    Parameters
    ----------
    path : str, path-like or file
        What to read. A Parquet file or a folder of them is recognised, and takes no options.
    separator : str, optional
        The one character between fields. A space stands for any run of spaces and tabs.
    decimal : {".", ","}, optional
        The decimal mark.
    encoding : str, optional
        The name of the text encoding.
    na : str, number or list of those, optional
        Further spellings of a missing value. Numbers match by value.
    skip : int, optional
        The number of lines above the header.
    date_format : str, optional
        A `strptime` format, for dates whose form is unusual or in doubt.
    names : list of str, optional
        The names of the columns. They replace the header's, and a first row that looks like
        data is then kept as data.
    header : bool, optional
        Whether the first row names the columns. If not, and without `names`, they are called
        `x0`, `x1` and so on.
    rows : int, optional
        Read only so many rows of each file, and nothing that follows them.

    Returns
    -------
    Source
        An object to pass as `data`. Nothing is read until a function uses it.

    Examples
    --------
    >>> import io
    >>> text = io.StringIO("size;price\\n50;1,5\\n70;k.A.\\n90;2,5\\n")
    >>> lineal.ols("price ~ size", lineal.csv(text, na="k.A."), missing="drop").n
    2
    """
    listed = None if names is None else tuple(names)
    options = CsvOptions(
        separator, decimal, encoding, listed_gaps(na), skip, date_format, listed, header, rows
    ).checked()
    if not isinstance(path, str | os.PathLike):
        return CsvSource(path, options)
    if (name := os.fspath(path)) == "-":
        return CsvSource(sys.stdin, options)

    def open_file(file: str) -> Source:
        return ParquetSource(file) if _is_parquet(file) else CsvSource(file, options)

    return _open_path(os.path.expanduser(name), open_file)


def _open_path(path: str, open_file: Callable[[str], Source]) -> Source:
    if os.path.isdir(path):
        if parts := _parquet_parts(path):
            return ParquetSource(path, parts)
        example = quote(os.path.join(path, "*.csv"))
        raise DataError(f"{quote(path)} is a folder; name its files with a pattern like {example}")
    if os.path.exists(path) or not re.search(r"[*?[]", path):
        return open_file(path)
    files = [file for file in glob.glob(path, recursive=True) if os.path.isfile(file)]
    if not files:
        raise FileNotFoundError(2, "No file matches", path)
    return ChainSource(sorted(files, key=_natural_order), open_file)


def _natural_order(file: str) -> tuple[str, str]:
    """Numbers in names sort by value, so that part-2 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file), file


def _parquet_parts(folder: str) -> list[str]:
    """Its files, if all are Parquet. Writers keep their own notes in names with _ or . first."""
    parts = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
        for path in (os.path.join(parent, name) for name in names if name[0] not in "._"):
            if not _is_parquet(path):
                return []
            parts.append(path)
    return sorted(parts, key=_natural_order)


def _is_parquet(path: str) -> bool:
    os.stat(path)  # a missing file is reported now, by name
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(5) == b"PAR1\x15" or path.lower().endswith((".parquet", ".pq"))
