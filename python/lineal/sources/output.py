"""Tables for results, and files that are written whole or not at all."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from typing import IO, TYPE_CHECKING

from lineal.common import Array, FilePath, Table
from lineal.errors import DataError
from lineal.sources.opening import open_source
from lineal.sources.printing import pandas_table, polars_table
from lineal.sources.source import Source
from lineal.text import quote

if TYPE_CHECKING:
    import pandas as pd


def make_table(
    columns: Mapping[str, object], as_pandas: bool, index: pd.Index | None = None
) -> Table:
    """A column may be a pair (values, rows), which repeats text without converting each copy."""
    if as_pandas:
        import pandas as pd

        def taken(values: Array, rows: Array) -> object:
            return pd.Series(values).array.take(rows)

    else:
        import polars as pl

        def taken(values: Array, rows: Array) -> object:
            return pl.Series(values.tolist() if values.dtype == object else values).gather(rows)

    whole = {name: taken(*c) if type(c) is tuple else c for name, c in columns.items()}
    return pandas_table()(whole, index=index, copy=False) if as_pandas else polars_table()(whole)


def refuse_overwriting(
    source: Source, out: object, work: str, results: Collection[str] = ()
) -> None:
    """Refuse to write to a file that the source reads. `results` are columns that it may lose."""
    if not isinstance(out, str | os.PathLike) or not os.path.isfile(os.path.expanduser(out)):
        return
    target, files = os.stat(os.path.expanduser(out)), source.files()
    for file in files or ():
        with contextlib.suppress(OSError):
            if os.path.samestat(os.stat(file), target):
                raise DataError(f"{work} would overwrite the data; write to another file")
    if files is not None:
        return
    # A query or an iterator does not say what it reads, so the file is judged by its columns.
    try:
        names = set(open_source(out).names())
    except DataError:
        return
    if names.difference(results) if results else names.intersection(source.names()):
        raise DataError(
            f"{work} would overwrite {quote(out)}, which has other columns and may be what the "
            "data is read from. Write to another file, or delete that one first"
        )


@contextlib.contextmanager
def atomic_file(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # a pipe or a device must not be replaced
            yield device
        return
    target = os.path.realpath(os.path.expanduser(path))
    temporary = os.path.join(os.path.dirname(target), f".lineal-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if os.path.exists(target):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            error.filename = os.fspath(path)
        raise
