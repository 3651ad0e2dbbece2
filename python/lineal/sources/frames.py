"""Tables in memory, and Polars queries that are streamed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from lineal.common import Array, Frame, lazy
from lineal.errors import DataError
from lineal.sources.alignment import check_aligned
from lineal.sources.batch import Batch, Request, located
from lineal.sources.columns import read_column
from lineal.sources.source import MissingColumn, Source, numbered
from lineal.sources.values import is_instance
from lineal.text import quote

if TYPE_CHECKING:
    import polars as pl

_VALUES_PER_BATCH = 1 << 21


def is_table(data: object) -> TypeGuard[Any]:
    """Whether it is a pandas, Polars or Arrow table, or a mapping of columns."""
    return (
        isinstance(data, Mapping)
        or is_instance(data, "pandas", "DataFrame")
        or is_instance(data, "polars", "DataFrame")
        or is_instance(data, "pyarrow", "Table", "RecordBatch")
    )


class TableSource(Source):
    """A pandas, Polars or Arrow table or a mapping of columns, with any `extra` columns."""

    in_memory = True

    def __init__(self, table: Frame, extra: Mapping[str, object] | None = None) -> None:
        self.table: Any = table  # its libraries share no base class
        self.extra = extra or {}
        self.is_pandas = is_instance(table, "pandas", "DataFrame")

    @lazy
    def _keys(self) -> list[object]:
        table = self.table
        if isinstance(table, Mapping):
            return list(table)
        return list(table.column_names if hasattr(type(table), "column_names") else table.columns)

    @lazy
    def _key_of(self) -> dict[str, object]:
        return {str(key): key for key in self._keys}

    def names(self) -> list[str]:
        return [str(key) for key in self._keys]

    def _column(self, name: str) -> object:
        if name in self.extra:
            return self.extra[name]
        if name not in self._key_of:
            raise MissingColumn(name, self.names())
        if len(self._key_of) < len(self._keys) and Counter(self.names())[name] > 1:
            raise DataError(f"more than one column is called {quote(name)}; rename one")
        return self.table[self._key_of[name]]

    def matrix(self) -> Array:
        """Every column as numbers, side by side."""
        batch = self.batch([Request(name, "number") for name in self.names()])
        return np.array(list(batch.columns.values())).reshape(len(batch.columns), batch.count).T

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        yield self.batch(requests)

    def batch(self, requests: Sequence[Request]) -> Batch:
        """All the rows."""
        columns = {
            Request(name, role): read_column(self._column(name), f"column {quote(name)}", role)
            for name, role in requests
        }
        parts = {f"column {quote(request.name)}": column for request, column in columns.items()}
        if not isinstance(self.table, Mapping):
            parts = {"the table": range(len(self.table))} | parts
        elif not parts:  # a model with no inputs still predicts once per row
            first: object = next(iter(self.table.values()), [])
            parts = {"the table": read_column(first, "the first column", "raw")}
        check_aligned(parts)
        batch = Batch(columns, len(next(iter(parts.values()))))
        if self.is_pandas:
            batch.index = self.table.index
        return batch


class LazySource(Source):
    """A Polars LazyFrame, which is also how Parquet is read."""

    def __init__(self, query: "pl.LazyFrame", path: str | None = None) -> None:
        self._query = query
        self.path = path
        self.has_stable_order = path is not None  # a join or a grouping promises no order

    def _unreadable(self, error: Exception) -> DataError:
        return DataError(f"cannot read {quote(self.path) if self.path else 'the query'}: {error}")

    @lazy
    def _names(self) -> list[str]:
        import polars as pl

        try:
            return list(self._query.collect_schema().names())
        except pl.exceptions.PolarsError as error:
            raise self._unreadable(error) from None

    def names(self) -> list[str]:
        return self._names

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        return numbered(self._read(requests))

    def _read(self, requests: Sequence[Request]) -> Iterator[Batch]:
        import polars as pl

        names = list(dict.fromkeys(request.name for request in requests)) or self._names[:1]
        if absent := set(names).difference(self._names):
            raise MissingColumn(min(absent), self._names)
        query = self._query.select(pl.nth([self._names.index(name) for name in names]))
        where, done = f" of {quote(self.path)}" if self.path else "", 0
        try:
            total = self._query.select(pl.len()).collect().item() if self.path else None
            size = max(4096, _VALUES_PER_BATCH // (len(names) + 4))
            for frame in query.collect_batches(chunk_size=size):
                batch = located(TableSource(frame).batch(requests), done, where)
                done += batch.count
                batch.fraction = done / total if total else None
                yield batch
            if done == 0:
                yield TableSource(query.clear().collect()).batch(requests)
        except pl.exceptions.PolarsError as error:
            raise self._unreadable(error) from None
