"""Sources that another engine streams: Polars queries, and Arrow streams and datasets."""

from __future__ import annotations

import contextlib
import importlib.util
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from lineal.common import Frame, lazy
from lineal.errors import DataError
from lineal.sources.batch import Batch, Request, located
from lineal.sources.engine import require_polars, unstable
from lineal.sources.frames import TableSource, without_row_labels
from lineal.sources.reading import PLAIN_READING, Reading, Schema
from lineal.sources.source import MissingColumn, Source, numbered

if TYPE_CHECKING:
    import polars as pl
    import pyarrow.dataset as ds

_VALUES_PER_BATCH = 1 << 21


class _StreamedSource(Source):
    """A subclass lists its columns, and delivers some of them as tables."""

    _name = "the query"
    _where = ""
    _all_names: list[str]
    _pandas_metadata: str | bytes | None = None
    _total: int | None = None

    def _tables(self, names: list[str], size: int) -> Iterator[Frame]:
        """At least one, of about `size` rows each."""
        raise NotImplementedError

    def _unreadable(self, problem: object) -> DataError:
        return DataError(f"cannot read {self._name}: {problem}")

    @lazy
    def _known(self) -> set[str]:
        return set(self._all_names)

    @lazy
    def _schema(self) -> Schema:
        return Schema()

    def names(self) -> list[str]:
        return without_row_labels(self._all_names, self._pandas_metadata)

    def find(self, name: str) -> str | None:
        return name if name in self._known else None

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        return numbered(self._read(requests, reading.schema or self._schema))

    def _read(self, requests: Sequence[Request], schema: Schema) -> Iterator[Batch]:
        names = list(dict.fromkeys(request.name for request in requests)) or self._all_names[:1]
        if absent := set(names).difference(self._known):
            raise MissingColumn(min(absent), self._all_names)
        done = 0
        for table in self._tables(names, max(4096, _VALUES_PER_BATCH // (len(names) + 4))):
            batch = TableSource(table, first_row=done).batch(requests, schema)
            located(batch, done, self._where)
            done += batch.count
            batch.fraction = done / self._total if self._total else None
            yield batch


def select_by_place(query: pl.LazyFrame, all_names: list[str], names: list[str]) -> pl.LazyFrame:
    """Since Polars takes some names for patterns."""
    import polars as pl

    place_of = {name: place for place, name in enumerate(all_names)}
    return query.select(pl.nth([place_of[name] for name in names]))


class PolarsSource(_StreamedSource):
    """One that Polars reads."""

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        import polars as pl

        require_polars()
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._unreadable(error) from None


class LazySource(PolarsSource):
    """A Polars LazyFrame."""

    has_stable_order = False  # a join or a grouping promises none

    def __init__(self, query: pl.LazyFrame) -> None:
        self._query = query

    @lazy
    def _all_names(self) -> list[str]:
        with self._reporting():
            return list(self._query.collect_schema().names())

    def _tables(self, names: list[str], size: int) -> Iterator[Frame]:
        import polars as pl

        # After some failures Polars' stream just ends, so a last row marks the true end.
        query = select_by_place(self._query, self._all_names, names)
        mark, is_whole = max(names, key=len) + "_", False
        with self._reporting():
            rows, end = query.with_columns(**{mark: False}), query.clear(1)
            marked = pl.concat([rows, end.with_columns(**{mark: True})])
            for frame in unstable(marked, "collect_batches")(chunk_size=size):
                is_whole = frame[mark].any()
                yield frame.head(len(frame) - is_whole)
        if not is_whole:
            raise self._unreadable("it stopped before its end. A file may be damaged")


class DatasetSource(_StreamedSource):
    """A pyarrow dataset."""

    _name = "the dataset"

    def __init__(self, dataset: ds.Dataset) -> None:
        self._dataset, self._all_names = dataset, dataset.schema.names
        self._pandas_metadata = (dataset.schema.metadata or {}).get(b"pandas")

    def files(self) -> list[str | int] | None:
        return getattr(self._dataset, "files", None)

    def _tables(self, names: list[str], size: int) -> Iterator[Frame]:
        import pyarrow as pa

        try:
            yield self._dataset.schema.empty_table()
            yield from self._dataset.to_batches(columns=names, batch_size=size)
        except pa.ArrowException as error:
            raise self._unreadable(error) from None


class ArrowStream:
    """The tables of anything that has `__arrow_c_stream__`, such as a DuckDB relation."""

    def __init__(self, stream: object) -> None:
        self._stream = stream

    def __iter__(self) -> Iterator[Frame]:
        if importlib.util.find_spec("pyarrow") is None:  # Polars can only take all of it at once
            import polars as pl

            require_polars()
            yield pl.DataFrame(self._stream)  # type: ignore[arg-type]
            return
        import pyarrow as pa

        with pa.RecordBatchReader.from_stream(self._stream) as reader:
            yield reader.schema.empty_table()
            yield from reader
