"""Tables in memory."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from lineal.common import Array, Frame, lazy
from lineal.errors import DataError
from lineal.sources.alignment import check_aligned, common_index
from lineal.sources.batch import Batch, Labels, Request
from lineal.sources.columns import kind_of_column, read_column
from lineal.sources.reading import PLAIN_READING, Reading, Schema
from lineal.sources.source import MissingColumn, Source
from lineal.sources.text.tables import TextColumn
from lineal.sources.values import UnreadableValue, is_instance, is_sparse
from lineal.text import quote

_UNNAMED_INDEXES = "__index_level_", "__null_dask_index__"


def is_table(data: object) -> TypeGuard[Any]:
    """Whether it is a pandas, Polars or Arrow table, or a mapping of columns."""
    if isinstance(data, Mapping):
        return type(data) is dict or not is_sparse(data)  # one sparse format is a dict
    return (
        is_instance(data, "pandas", "DataFrame")
        or is_instance(data, "polars", "DataFrame")
        or is_instance(data, "pyarrow", "Table", "RecordBatch")
    )


def without_row_labels(names: list[str], pandas_metadata: str | bytes | None) -> list[str]:
    """Less the columns in which pandas stored its index, in Arrow or Parquet."""
    stored = json.loads(pandas_metadata).get("index_columns", []) if pandas_metadata else []
    return [name for name in names if name not in stored and not name.startswith(_UNNAMED_INDEXES)]


class TableSource(Source):
    """A pandas, Polars or Arrow table or a mapping of columns, with any `extra` columns.

    `first_row` is the number that messages give its first row.
    """

    in_memory = True
    _labels: dict[str, Labels] | None = None  # those read so far, if it is to remember them

    def __init__(
        self, table: Frame, extra: Mapping[str, object] | None = None, first_row: int = 0
    ) -> None:
        self.table: Any = table  # its libraries share no base class
        self.extra = extra or {}
        self._first_row = first_row
        self.is_pandas = is_instance(table, "pandas", "DataFrame")
        self._is_arrow = hasattr(type(table), "column_names")
        schema: Any = self._is_arrow and getattr(table, "schema", None)
        self._pandas_metadata = (schema.metadata or {}).get(b"pandas") if self._is_arrow else None

    @lazy
    def _keys(self) -> list[object]:
        if isinstance(self.table, Mapping):
            return list(self.table)
        return list(self.table.column_names if self._is_arrow else self.table.columns)

    @lazy
    def _key_of(self) -> dict[str, object]:
        return {str(key): key for key in self._keys}

    def names(self) -> list[str]:
        return without_row_labels(list(map(str, self._keys)), self._pandas_metadata)

    def find(self, name: str) -> str | None:
        return name if name in self._key_of else None

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        self._labels = {}
        try:
            yield
        finally:
            self._labels = None

    def _read(self, request: Request, values: object, text: TextColumn | None) -> Any:
        if self._labels and request.role == "label" and request.name in self._labels:
            return self._labels[request.name]
        column = read_column(values, f"column {quote(request.name)}", request.role, text)
        if self._labels is not None and isinstance(column, Labels):
            self._labels[request.name] = column
        return column

    def _column(self, name: str) -> object:
        if name in self.extra:
            return self.extra[name]
        if name not in self._key_of:
            raise MissingColumn(name, self.names())
        if len(self._key_of) < len(self._keys) and Counter(self.names())[name] > 1:
            raise DataError(f"more than one column is called {quote(name)}; rename one")
        column = self.table[self._key_of[name]]
        if self._pandas_metadata and is_instance(column.type, "pyarrow", "DictionaryType"):
            import pyarrow as pa

            # The order of a pandas categorical is a declared one, even where it is not "ordered".
            return column.cast(pa.dictionary(column.type.index_type, column.type.value_type, True))
        return column

    def matrix(self) -> Array:
        """Every column as numbers, side by side."""
        batch = self.batch([Request(name, "number") for name in self.names()])
        return np.array(list(batch.columns.values())).reshape(len(batch.columns), batch.count).T

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        yield self.batch(requests, reading.schema)

    def batch(self, requests: Sequence[Request], schema: Schema | None = None) -> Batch:
        """All the rows. `schema` is that of the source that this table is a part of."""
        given, columns, lengths = {}, {}, {}
        is_mapping = isinstance(self.table, Mapping)
        if not is_mapping:
            given["X"], lengths["the table"] = self.table, range(len(self.table))
        elif not requests:  # a model with no inputs still predicts once per row
            first: Any = next(iter(self.table.values()), [])
            lengths["the table"] = range(len(first) if np.ndim(first) else 1)
        for request in requests:
            called, values = f"column {quote(request.name)}", self._column(request.name)
            text = None if schema is None else schema.text_column(request.name)
            try:
                columns[request] = lengths[called] = self._read(request, values, text)
            except UnreadableValue as error:
                raise error.placed(request.name, self._first_row) from None
            if is_mapping or request.name in self.extra:
                given["y" if request.name in self.extra else called] = values
        check_aligned(lengths)
        count = len(next(iter(lengths.values())))
        return Batch(columns, count, index=common_index(given), kind_of=self._kind_of)

    def _kind_of(self, name: str) -> str | None:
        return kind_of_column(self._column(name))
