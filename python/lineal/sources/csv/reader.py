"""A CSV file or stream as a source. Polars parses; lineal decides the types and checks the rows."""

import contextlib
import io
import itertools
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import polars as pl

from lineal.common import lazy
from lineal.errors import DataError, option
from lineal.sources.batch import Batch, Request
from lineal.sources.csv.cells import ColumnParser
from lineal.sources.csv.decoding import stream_chunks
from lineal.sources.csv.layout import Layout, find_layout
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.records import MAX_RECORD_BYTES, RecordBlock, record_blocks
from lineal.sources.source import MissingColumn, Source, numbered
from lineal.text import quote

_BLOCKS_IN_FLIGHT = 3
_HEAD_BYTES = 1 << 16


class _OpenFile:
    """One reading of a file: its layout, and then its records."""

    def __init__(self, file: str | IO[Any], name: str, options: CsvOptions) -> None:
        self._name = name
        self._closer = contextlib.ExitStack()
        self._size = os.path.getsize(file) if isinstance(file, str) else 0
        if isinstance(file, str):
            file = self._closer.enter_context(open(file, "rb"))  # noqa: SIM115
        self._file = file.buffer if file is sys.stdin and hasattr(file, "buffer") else file
        try:
            self._chunks = stream_chunks(self._file, name, options.encoding)
            self._read_layout(options)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closer.close()

    __del__ = close

    def _read_layout(self, options: CsvOptions) -> None:
        first = next(self._chunks, b"").removeprefix("\ufeff".encode())
        self._chunks = itertools.chain([first], self._chunks)
        if b"\n" not in first[:_HEAD_BYTES] and b"\r" in first[: _HEAD_BYTES - 1]:
            self._chunks = (chunk.replace(b"\r", b"\n") for chunk in self._chunks)
        self._skip_lines(options.skip or 0)
        head = next(self._chunks, b"")
        self._chunks = itertools.chain([head], self._chunks)
        # Enough for a few lines, however wide they are.
        size = max(_HEAD_BYTES, 8 * head.find(b"\n"))
        if b"\n" not in head and len(head) >= MAX_RECORD_BYTES // 2:
            raise DataError(f"the first line of {self._name} is longer than the limit of 8 MB")
        if len(head) > size:
            head = head[: head.rfind(b"\n", 0, size) + 1 or None]
        self.layout = find_layout(head.decode(errors="replace"), options, self._name)
        self._skip_lines(self.layout.header_line)
        self.header_line = (options.skip or 0) + self.layout.header_line

    def _skip_lines(self, count: int) -> None:
        while count and (chunk := next(self._chunks, None)) is not None:
            lines = io.BytesIO(chunk)
            while count and lines.readline().endswith(b"\n"):
                count -= 1
            if not count:
                self._chunks = itertools.chain([lines.read()], self._chunks)

    def blocks(self) -> Iterator[RecordBlock]:
        separator, names = self.layout.separator, self.layout.names
        return record_blocks(self._chunks, separator, len(names), self.header_line + 1, self._name)

    def fraction_read(self) -> float | None:
        return self._file.tell() / self._size if self._size else None


class _BlockParser:
    def __init__(self, layout: Layout, fields: dict[Request, int], options: CsvOptions) -> None:
        self._layout = layout
        self._fields = fields
        marks = layout.decimal, layout.point_may_group
        self._parsers = {request: ColumnParser(*request, *marks, options) for request in fields}
        for request, parser in self._parsers.items():
            parser.settle_kind(row[fields[request]] for row in layout.sample)
        self._failures = 0

    def is_settled(self) -> bool:
        return all(parser.kind for parser in self._parsers.values())

    def parse(self, block: RecordBlock) -> Batch:
        text = block.filled_records()
        gaps = {request: parser.direct_gap(text) for request, parser in self._parsers.items()}
        as_text = {self._fields[request] for request, gap in gaps.items() if gap is None}
        direct = {self._fields[r]: gap for r, gap in gaps.items() if self._fields[r] not in as_text}
        try:
            frame = self._read(text, direct if self._failures < 8 else {}, block)
        except DataError:
            self._failures += 1
            frame = self._read(text, {}, block)
        columns = {}
        for request, parser in self._parsers.items():
            cells = frame[str(self._fields[request])]
            is_parsed = cells.dtype == pl.Float64
            columns[request] = cells.to_numpy() if is_parsed else parser.parse(cells, block.locate)
        return Batch(columns, block.count, block.locate)

    def empty(self) -> Batch:
        cells = pl.Series(dtype=pl.String)
        return Batch({request: p.parse(cells, str) for request, p in self._parsers.items()}, 0)

    def _read(
        self, text: bytes, numeric: Mapping[int, str | None], block: RecordBlock
    ) -> pl.DataFrame:
        """`numeric` maps the fields that Polars should parse to their spelling of missing."""
        if not self._fields:
            return pl.DataFrame()
        fields = range(len(self._layout.names))
        has_comma = any(parser.decimal == "," for parser in self._parsers.values())
        try:
            frame = pl.read_csv(
                text,
                has_header=False,
                separator=self._layout.separator,
                schema={str(j): pl.Float64 if j in numeric else pl.String for j in fields},
                columns=sorted(set(self._fields.values())),
                null_values={str(j): gap for j, gap in numeric.items() if gap} or None,
                decimal_comma=has_comma and bool(numeric),
            )
        except (pl.exceptions.PolarsError, OSError) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"cannot read the rows from {block.locate(0)}: {reason}") from None
        if len(frame) != block.count:
            raise DataError(f"the quotes or line ends after {block.locate(0)} are inconsistent")
        return frame


class CsvSource(Source):
    def __init__(self, file: str | IO[Any], options: CsvOptions) -> None:
        self.path = os.path.abspath(file) if isinstance(file, str) else file
        self._name = quote(os.path.basename(file)) if isinstance(file, str) else "the input"
        self._options = options
        self.is_repeatable = isinstance(file, str) and os.path.isfile(file)
        self._unread: list[_OpenFile] = []

    def _open(self) -> _OpenFile:
        return _OpenFile(self.path, self._name, self._options)

    @lazy
    def _header(self) -> list[str]:
        opened = self._open()
        if not self.is_repeatable:
            self._unread.append(opened)
        return opened.layout.names

    def names(self) -> list[str]:
        # A column with no name holds the row labels that pandas and R write.
        return [name for name in self._header if name]

    @lazy
    def _known(self) -> set[str]:
        return set(self._header)

    def find(self, name: str) -> str | None:
        if name in self._known:
            return name
        fields = _fields_called(name, self._header)
        return self._header[fields[0]] if fields else None

    def files(self) -> list[str | int]:
        if isinstance(self.path, str):
            return [self.path]
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it is not on a disk
            return [self.path.fileno()]
        return []

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        if not self.is_repeatable and not (self._header and self._unread):
            self.require_repeatable("this")
        return numbered(self._read(requests))

    def _read(self, requests: Sequence[Request]) -> Iterator[Batch]:
        opened = self._unread.pop() if self._unread else self._open()
        with contextlib.closing(opened), ThreadPoolExecutor(_BLOCKS_IN_FLIGHT) as pool:
            field_of = self._field_finder(opened)
            fields = {request: field_of(request.name) for request in requests}
            parser = _BlockParser(opened.layout, fields, self._options)
            waiting: deque[tuple[Future[Batch], float | None]] = deque()

            def oldest() -> Batch:
                future, fraction = waiting.popleft()
                batch = future.result()
                batch.fraction = fraction
                return batch

            is_empty = True
            for block in opened.blocks():
                is_empty = False
                waiting.append((pool.submit(parser.parse, block), opened.fraction_read()))
                # Blocks overlap only once no column's kind still depends on their order.
                while len(waiting) > (_BLOCKS_IN_FLIGHT if parser.is_settled() else 0):
                    yield oldest()
            while waiting:
                yield oldest()
            if is_empty:
                yield parser.empty()

    def _field_finder(self, opened: _OpenFile) -> Callable[[str], int]:
        header = opened.layout.names
        unique = {name: j for j, name in enumerate(header)}

        def field_of(name: str) -> int:
            if name in unique and len(unique) == len(header):
                return unique[name]
            fields = _fields_called(name, header)
            if not fields:
                raise MissingColumn(name, header)
            if len(fields) > 1:
                raise DataError(
                    f"columns {fields[0] + 1} and {fields[1] + 1} are both called {quote(name)} at "
                    f"line {opened.header_line} of {self._name}. Rename one, or list every "
                    "column's name with ",
                    option("names"),
                )
            return fields[0]

        return field_of


def _fields_called(name: str, header: list[str]) -> list[int]:
    """The fields with this name, or failing that with this name in another letter case."""
    exact = [j for j, known in enumerate(header) if known == name]
    return exact or [j for j, known in enumerate(header) if known.casefold() == name.casefold()]
