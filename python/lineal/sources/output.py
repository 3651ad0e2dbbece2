"""Tables for results, and files that are written whole or not at all."""

from __future__ import annotations

import contextlib
import gzip
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from typing import IO, TYPE_CHECKING

from lineal.common import Array, FilePath, Table
from lineal.text import printable

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

# A spreadsheet runs a cell that starts with one of these, unless it is a number.
_FORMULA_START = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[-+][\d.,]*(?:[eE][-+]?\d+)?$"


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
    return pd.DataFrame(whole, index=index, copy=False) if as_pandas else pl.DataFrame(whole)


def is_same_file(data: object, out: object) -> bool:
    """Whether writing to `out` would overwrite the file that `data` reads."""
    path = getattr(data, "path", data)
    if not isinstance(path, str | os.PathLike) or not isinstance(out, str | os.PathLike):
        return False
    return os.path.isfile(path) and os.path.isfile(out) and os.path.samefile(path, out)


@contextlib.contextmanager
def atomic_file(path: FilePath) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete and on disk."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # a pipe or a device must not be replaced
            yield device
        return
    target = os.path.realpath(os.path.expanduser(path))
    temporary = os.path.join(os.path.dirname(target), f".lineal-{secrets.token_hex(8)}.tmp")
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


def write_frames(frames: Iterator[pl.DataFrame], out: FilePath | IO[bytes]) -> None:
    """Write Polars frames as one file, in the format that its name shows."""
    if not isinstance(out, str | os.PathLike):
        return _write_csv(frames, out)
    name = os.fspath(out).lower()
    with atomic_file(out) as file:
        if name.endswith((".parquet", ".pq")):
            return _write_parquet(frames, file)
        return _write_csv(frames, file, "\t" if ".tsv" in name[-7:] else ",", name.endswith(".gz"))


def _write_csv(
    frames: Iterator[pl.DataFrame], file: IO[bytes], separator: str = ",", compressed: bool = False
) -> None:
    """Text stays text in a spreadsheet."""
    import polars as pl

    def defused(series: pl.Series) -> pl.Series:
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return series
        text = series.cast(pl.String)
        if file.isatty():
            text = pl.Series([cell and printable(cell) for cell in text], dtype=pl.String)
        is_formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_SIGNED_NUMBER)
        return ("'" + text).zip_with(is_formula.fill_null(False), text)

    for number, frame in enumerate(frames):
        names = defused(pl.Series(frame.columns))
        safe = pl.DataFrame({name: defused(series) for name, series in zip(names, frame)})
        text = safe.write_csv(include_header=number == 0, separator=separator)
        if safe.width == 1:  # most readers would skip an empty line, and so lose its row
            text = re.sub(r"(?m)^\n", "NaN\n", text) if safe.to_series().has_nulls() else text
        rest = memoryview(gzip.compress(text.encode(), 3) if compressed else text.encode())
        while rest:  # an unbuffered pipe may take only a part
            rest = rest[file.write(rest) :]


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    from polars.io.plugins import register_io_source

    first = next(frames)
    failures: list[BaseException] = []

    def stream(*_: object) -> Iterator[pl.DataFrame]:
        yield first
        try:
            for frame in frames:
                yield frame.cast(first.schema)
        except BaseException as failure:  # Polars would hide its type
            failures.append(failure)

    register_io_source(stream, schema=first.schema).sink_parquet(file)
    if failures:
        raise failures[0]
