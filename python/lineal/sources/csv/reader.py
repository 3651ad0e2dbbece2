"""A CSV file or stream as a source."""

import contextlib
import functools
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from lineal.common import Array, lazy
from lineal.errors import DataError, option
from lineal.sources.batch import Batch, Labels, Request
from lineal.sources.csv.blocks import Block, read_blocks
from lineal.sources.csv.columns import Column, Parsed, cells_of, code_field, new_parser
from lineal.sources.csv.file import CsvFile
from lineal.sources.csv.header import Header, header_option
from lineal.sources.csv.options import CsvOptions
from lineal.sources.reading import PLAIN_READING, Reading, Schema
from lineal.sources.source import MissingColumn, Source, numbered
from lineal.sources.text.meaning import Cells
from lineal.text import quote


class CsvSource(Source):
    """The core finds and converts the cells. What they mean is settled here, once."""

    def __init__(self, file: str | IO[Any], options: CsvOptions) -> None:
        self.path = os.path.abspath(file) if isinstance(file, str) else file
        self._name = quote(os.path.basename(file)) if isinstance(file, str) else "the input"
        self._options = options
        self.is_repeatable = isinstance(file, str) and os.path.isfile(file)
        self._unread: list[CsvFile] = []
        self._schema = Schema()

    def _open(self, schema: Schema) -> CsvFile:
        """The first file of a source lends its layout to the others."""
        first, like = schema.layouts.get(self._options, (None, None))
        file = CsvFile(self.path, self._name, self._options, None if first == self.path else like)
        schema.layouts.setdefault(self._options, (self.path, file.layout))
        return file

    @lazy
    def _header(self) -> Header:
        opened = self._open(self._schema)
        if self.is_repeatable:
            opened.close()
        else:
            self._unread.append(opened)
        return opened.layout.header

    def names(self) -> list[str]:
        # A column with no name holds the row labels that pandas and R write.
        return [name for name in self._header.names if name]

    @lazy
    def _known(self) -> set[str]:
        return set(self._header.names)

    def find(self, name: str) -> str | None:
        if name in self._known:
            return name
        fields = _fields_called(name, self._header.names)
        if not fields and self._header.looks_like_data:
            raise self._lacks_header(f"there is no column {quote(name)}, and")
        return self._header.names[fields[0]] if fields else None

    def _lacks_header(self, lead: str) -> DataError:
        return DataError(
            f"{lead} the first row of {self._name} looks like data. If it has no header, name the "
            "columns with ",
            *(option("names"), ", or call them x0, x1 and so on with ", header_option(False)),
            *(". If that row is the header, pass ", header_option(True)),
        )

    def files(self) -> list[str | int]:
        if isinstance(self.path, str):
            return [self.path]
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it is not on a disk
            return [self.path.fileno()]
        return []

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        if not self.is_repeatable and not (self._header and self._unread):
            self.require_repeatable("this")
        return numbered(self._read(requests, reading))

    def _read(self, requests: Sequence[Request], reading: Reading) -> Iterator[Batch]:
        schema = reading.schema or self._schema
        file = self._unread.pop() if self._unread else self._open(schema)
        file.is_one_of_many = reading.schema is not None
        with contextlib.closing(file):
            # To name a column by the first row is to say that it is the header.
            if file.layout.header.looks_like_data and reading.doubts is not None:
                raise self._lacks_header("all the columns are wanted, but")
            columns = []
            for request, field in zip(requests, self._fields(file, [name for name, _ in requests])):
                meaning = schema.meaning(request.name)
                survey = functools.partial(reading.survey or self.survey, request.name)
                columns.append(Column(request, field, file, reading, meaning, survey))
            # With one column, an empty line is how a missing value is written.
            keeps_empty = reading.is_per_row or len(file.layout.header.names) == 1
            parser, threads = functools.partial(new_parser, columns), reading.threads
            blocks = read_blocks(file, parser, len(columns), threads, reading.is_per_row)
            for block, parsed in blocks:
                yield _batch(block, parsed, columns, keeps_empty)
            for column in columns:
                column.check_earlier_files()

    def survey(self, name: str) -> Iterator[Iterable[Cells]]:
        if self.is_repeatable:
            yield self._all_cells(name)

    def _all_cells(self, name: str) -> Iterator[Cells]:
        with contextlib.closing(self._open(self._schema)) as file:
            (field,) = self._fields(file, [name])
            code = functools.partial(code_field, field=field)
            for block, coded in read_blocks(file, lambda: code, 1, 0, allows_total=True):
                yield cells_of(block, field, file, coded)

    def _fields(self, file: CsvFile, names: Sequence[str]) -> Iterator[int]:
        header = file.layout.header.names
        unique = {name: j for j, name in enumerate(header)}
        repeated = {name for j, name in enumerate(header) if unique[name] != j}
        for name in names:
            is_plain = name in unique and name not in repeated
            fields = [unique[name]] if is_plain else _fields_called(name, header)
            if not fields and file.layout.header.looks_like_data:
                raise self._lacks_header(f"there is no column {quote(name)}, and")
            if not fields:
                raise MissingColumn(name, header)
            if len(fields) > 1:
                raise DataError(
                    f"columns {fields[0] + 1} and {fields[1] + 1} are both called {quote(name)} at "
                    f"line {file.lines_above} of {self._name}. Rename one, or list every "
                    "column's name with ",
                    option("names"),
                )
            yield fields[0]


def _fields_called(name: str, header: list[str]) -> list[int]:
    """The fields with this name, or else with it in another case or form, or in a comment."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFC", text).casefold().removeprefix("# ")

    exact = [j for j, known in enumerate(header) if known == name]
    return exact or [j for j, known in enumerate(header) if folded(known) == folded(name)]


def _batch(block: Block, parsed: Parsed, columns: list[Column], keeps_empty: bool) -> Batch:
    values = {column.request: column.finish(block, parsed) for column in columns}
    batch = Batch(values, block.records.num_rows, block.lines.locate, fraction=block.fraction)
    if keeps_empty and len(places := block.records.empty_records()):
        return _with_gaps(batch, places, block)
    batch.finite, batch.kind_of = parsed.finite, {own.request.name: own.kind for own in columns}.get
    return batch


def _with_gaps(batch: Batch, places: Array, block: Block) -> Batch:
    """With a row of missing values before each of some rows."""
    rows, lines = np.insert(np.arange(batch.count), places, -1), block.lines

    def padded(values: Any) -> Any:
        if isinstance(values, Labels):
            return Labels(np.insert(values.codes, places, -1), values.names, values.order)
        if isinstance(values, np.ndarray):
            return np.insert(values, places, np.nan)
        return values.extend_constant(None, 1).gather(rows)

    def locate(row: int) -> str:
        earlier = np.flatnonzero(rows[: row + 1] >= 0)
        line = lines.of(rows[earlier[-1]]) - earlier[-1] if len(earlier) else lines.first_line
        return f"line {line + row} of {lines.name}"

    columns = {request: padded(values) for request, values in batch.columns.items()}
    return Batch(columns, len(rows), locate, fraction=batch.fraction)
