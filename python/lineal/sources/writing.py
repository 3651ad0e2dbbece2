"""Streams tables to one CSV or Parquet file."""

from __future__ import annotations

import functools
import io
import itertools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl
from polars.io import plugins
from zlib_ng import gzip_ng

from lineal.common import FilePath
from lineal.sources.engine import changed_polars, require_polars, unstable
from lineal.sources.output import atomic_file
from lineal.text import printable
from lineal.threads import overlapped

# A spreadsheet runs a cell that starts with one of these, unless it is a number.
_FORMULA_START = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[-+][\d.,]*(?:[eE][-+]?\d+)?$"


def write_frames(frames: Iterator[pl.DataFrame], out: FilePath | IO[bytes]) -> None:
    """Write Polars frames as one file, in the format that its name shows."""
    require_polars()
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

    def defused(series: pl.Series) -> pl.Series:
        series = _as_csv_holds_it(series)
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return series
        text = series.cast(pl.String)
        if file.isatty():
            text = pl.Series([cell and printable(cell) for cell in text], dtype=pl.String)
        is_formula = text.str.contains(_FORMULA_START) & ~text.str.contains(_SIGNED_NUMBER)
        return ("'" + text).zip_with(is_formula.fill_null(False), text)

    def encoded(frame: pl.DataFrame, has_header: bool) -> bytes:
        safe = pl.DataFrame({name: defused(series) for name, series in zip(names, frame)})
        buffer = io.BytesIO()
        safe.write_csv(buffer, include_header=has_header, separator=separator)
        text = buffer.getvalue()
        if safe.width == 1:  # most readers would skip an empty line, and so lose its row
            text = re.sub(rb"(?m)^\n", b"NaN\n", text) if safe.to_series().has_nulls() else text
        return gzip_ng.compress(text, 3) if compressed else text  # type: ignore[no-untyped-call]

    first = next(frames)
    names = defused(pl.Series(first.columns)).to_list()
    numbered = enumerate(itertools.chain([first], frames))
    jobs = (functools.partial(encoded, frame, number == 0) for number, frame in numbered)
    for text in overlapped(jobs, workers=1):
        rest = memoryview(text)
        while rest:  # an unbuffered pipe may take only a part
            rest = rest[file.write(rest) :]


def _as_csv_holds_it(series: pl.Series) -> pl.Series:
    if series.dtype == pl.Duration:
        return series.dt.to_string("iso")
    if series.dtype == pl.Binary:
        texts = [own and own.decode(errors="backslashreplace") for own in series.to_list()]
        return pl.Series([None if own is None else own or "" for own in texts], dtype=pl.String)
    if series.dtype.is_nested():
        texts = [None if own is None else json.dumps(own, default=str) for own in series.to_list()]
        return pl.Series(texts, dtype=pl.String)
    return series


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    """A file has one type per column. If a later frame needs another, it is written again."""
    following = _write_run(next(frames), frames, file)
    if following is None:
        return
    with tempfile.TemporaryDirectory(".tmp", ".lineal-", os.path.dirname(file.name)) as folder:
        file.flush()
        paths = [shutil.copyfile(file.name, os.path.join(folder, "0"))]
        while following is not None:
            paths.append(os.path.join(folder, str(len(paths))))
            with open(paths[-1], "wb") as part:
                following = _write_run(following, frames, part)
        runs = [pl.scan_parquet(path, glob=False, hive_partitioning=False) for path in paths]
        names = runs[0].collect_schema().names()
        types = [_common_type(runs, place) for place in range(len(names))]
        file.seek(0)
        file.truncate()
        columns = [pl.nth(place).cast(own) for place, own in enumerate(types)]
        pl.concat([run.select(columns) for run in runs]).sink_parquet(file)


def _write_run(
    first: pl.DataFrame, others: Iterator[pl.DataFrame], file: IO[bytes]
) -> pl.DataFrame | None:
    """Write frames for as long as they have the types of the first. Returns one that does not."""
    misfits: list[pl.DataFrame] = []
    failures: list[BaseException] = []

    def stream() -> Iterator[pl.DataFrame]:
        yield first
        try:
            for frame in others:
                if frame.schema != first.schema:
                    misfits.append(frame)
                    return
                yield frame
        except BaseException as failure:  # Polars would hide its type
            failures.append(failure)

    frames, register = stream(), unstable(plugins, "register_io_source")
    register(lambda *_: frames, schema=first.schema).sink_parquet(file)
    if failures:
        raise failures[0]
    if next(frames, None) is not None:  # rows would be lost
        raise changed_polars("register_io_source")
    return misfits[0] if misfits else None


def _common_type(runs: list[pl.LazyFrame], place: int) -> pl.DataType:
    """One that holds every value of a column. Text is the last resort."""
    columns = [run.select(value=pl.nth(place)) for run in runs]
    filled = [own for own in columns if own.select(pl.first().count()).collect().item()] or columns
    types = [own.collect_schema()["value"] for own in filled]
    if len(set(types)) == 1:
        return types[0]
    if not all(own.is_numeric() for own in types) and len({type(own) for own in types}) > 1:
        return pl.String()
    try:
        common = pl.concat(filled, how="vertical_relaxed").collect_schema()["value"]
    except pl.exceptions.PolarsError:
        return pl.String()
    for column, own in zip(filled, types):
        is_kept = pl.first().cast(common).cast(own, strict=False).eq_missing(pl.first()).all()
        if not column.select(is_kept).collect().item():
            return pl.String()
    return common
