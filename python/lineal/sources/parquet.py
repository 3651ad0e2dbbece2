"""Parquet files, and folders of them."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lineal.common import Frame, lazy
from lineal.errors import DataError
from lineal.sources.columns import as_periods
from lineal.sources.engine import changed_polars, unstable
from lineal.sources.queries import PolarsSource, select_by_place
from lineal.text import quote

if TYPE_CHECKING:
    import polars as pl

_PADDED_KEY = re.compile(r"([^/\\=]+)=0\d+(?=[/\\])")


class ParquetSource(PolarsSource):
    """One Parquet file, or those of a folder, whose `name=value` folders are columns too."""

    def __init__(self, path: str, parts: Sequence[str] = ()) -> None:
        self._path, self._files = os.path.abspath(path), list(map(os.path.abspath, parts or [path]))
        self._name = quote(path)
        self._where = f" of {self._name}"

    @lazy
    def _key_types(self) -> dict[str, pl.DataType] | None:
        """Of the columns that folders name. Codes such as 01 are labels."""
        import polars as pl

        if "=" not in os.path.dirname(self._files[0])[len(self._path) :]:
            return None
        types = pl.scan_parquet(self._files, glob=False, hive_partitioning=True).collect_schema()
        stored = pl.read_parquet_schema(self._files[0])
        padded = set(_PADDED_KEY.findall("\n".join(self._files))).difference(stored)
        return {name: pl.Categorical() if name in padded else own for name, own in types.items()}

    def _scan(self, files: list[str]) -> pl.LazyFrame:
        import polars as pl

        keys = self._key_types
        query = pl.scan_parquet(files, glob=False, hive_partitioning=bool(keys), hive_schema=keys)
        codes = [name for name, own in (keys or {}).items() if own == pl.Categorical]
        if any(query.collect_schema().get(name, pl.String()).is_integer() for name in codes):
            raise changed_polars("hive_schema")
        return query

    @lazy
    def _frequencies(self) -> dict[str, str]:
        """Of the columns that pandas stored as periods."""
        columns = json.loads(self._pandas_metadata or "{}").get("columns", [])
        types = {own["name"]: str(own.get("numpy_type")) for own in columns}
        return {name: own[7:-1] for name, own in types.items() if own.startswith("period[")}

    def _with_periods(self, frame: pl.DataFrame) -> Frame:
        """Before version 2, Polars gives them as bare counts."""
        periods = {
            name: as_periods(frame[name], frequency)
            for name, frequency in self._frequencies.items()
            if name in frame.columns and frame.schema[name].is_integer()
        }
        return frame.to_dict() | periods if periods else frame

    def _stamps(self) -> list[tuple[int, int, int]]:
        return [(own.st_ino, own.st_size, own.st_mtime_ns) for own in map(os.stat, self._files)]

    @lazy
    def _all_names(self) -> list[str]:
        with self._reporting():
            return list(self._scan(self._files[:1]).collect_schema().names())

    @lazy
    def _pandas_metadata(self) -> str | None:  # type: ignore[override]
        import polars as pl

        with self._reporting():
            return unstable(pl, "read_parquet_metadata")(self._files[0]).get("pandas")

    def files(self) -> list[str | int]:
        return list(self._files)

    def _runs(self, names: list[str]) -> list[pl.LazyFrame]:
        """A scan for each run of files with the same types, since one scan allows no others."""
        import polars as pl

        groups = [self._files]
        if len(self._files) > 1:
            groups = [
                list(own) for _, own in itertools.groupby(self._files, pl.read_parquet_schema)
            ]
        runs = []
        for files in groups:
            query = self._scan(files)
            if absent := set(names).difference(own := query.collect_schema().names()):
                file = os.path.basename(self._path) + files[0].removeprefix(self._path)
                raise DataError(f"there is no column {quote(min(absent))} in {quote(file)}")
            runs.append(select_by_place(query, own, names))
        return runs

    def _tables(self, names: list[str], size: int) -> Iterator[Frame]:
        import polars as pl

        stamps, done = self._stamps(), 0
        with self._reporting():
            runs = self._runs(names)  # a scan keeps the layout that it found, so each pass scans
            self._total = total = sum(run.select(pl.len()).collect().item() for run in runs)
            for run in runs:
                for frame in unstable(run, "collect_batches")(chunk_size=size):
                    done += len(frame)
                    yield self._with_periods(frame)
            if self._stamps() != stamps:
                raise self._unreadable("it changed while it was being read")
            if done != total:  # after some failures Polars' stream just ends
                raise self._unreadable(f"only {done:,} of its {total:,} rows could be read")
            if not done:
                yield runs[0].clear().collect()
