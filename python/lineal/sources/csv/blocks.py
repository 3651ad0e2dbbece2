"""Cuts a file into blocks of whole rows, and knows the line that each row is on."""

import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError, Hint, Message, option
from lineal.sources.csv.decoding import Decoder, with_line_feeds
from lineal.sources.csv.ending import count_notes, total_label
from lineal.sources.csv.layout import find_layout
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.sample import MAX_RECORDS, all_records
from lineal.sources.csv.streams import ByteStream, OpenFile
from lineal.text import plural, quote

MAX_RECORD_BYTES = 16 << 20
FIRST_BLOCK_BYTES = 8 << 20  # a file that comes in one batch has its fit refined
BLOCK_BYTES = 4 << 20
TASK_BYTES = 0  # of one thread's share of a block. Zero leaves it to the core
TAIL_BYTES = 1 << 16  # the most that notes may take. So much is held back until the file ends
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 8


@dataclass(frozen=True)
class Lines:
    """Where some rows are. It outlives their text."""

    name: str
    first_line: int
    extra_lines: Array  # for each line that starts no row, the number of rows that start before it

    def of(self, row: int) -> int:
        """The line that a row starts on."""
        return self.first_line + row + int(np.searchsorted(self.extra_lines, row, side="right"))

    def locate(self, row: int) -> str:
        """The same in words."""
        return f"line {self.of(row)} of {self.name}"


@dataclass(frozen=True)
class Block:
    """Its records and text are reused for the block after the next."""

    records: _core.Records
    text: memoryview
    lines: Lines
    first_row: int  # the number of rows in earlier blocks
    fraction: float | None
    is_last: bool


class CsvFile:
    """One reading of a file: its layout, and then its blocks."""

    def __init__(self, file: str | IO[Any], name: str, options: CsvOptions) -> None:
        self._file, self._options, self.name = OpenFile(file, name), options, name
        self.close = self._file.close
        try:
            self.decoder = Decoder(name, "utf-8" if self._file.is_text else options.encoding)
            self._stream = with_line_feeds(self.decoder.bytewise(self._file.stream), _HEAD_BYTES)
            self._skip_lines(options.skip or 0)
            self.layout = find_layout(self._decoded(self._head()), options, name)
            self._skip_lines(self.layout.lines_above)
        except BaseException:
            self.close()
            raise
        self.lines_above = (options.skip or 0) + self.layout.lines_above

    def _decoded(self, text: bytes) -> str:
        return self.decoder.decode([text], lambda: text, errors="replace")[0]

    def _skip_lines(self, count: int) -> None:
        while count and (chunk := self._stream.read(_HEAD_BYTES)):
            lines = io.BytesIO(chunk)
            while count and lines.readline().endswith(b"\n"):
                count -= 1
            self._stream.unread(lines.read())

    def _head(self) -> bytes:
        """A few whole lines, however wide they are."""
        size, limit = _HEAD_BYTES, MAX_RECORD_BYTES // 2
        while len(head := self._stream.peek(size)) == size:
            if head.count(b"\n") >= _HEAD_LINES or size >= limit:
                if b"\n" not in head:
                    raise DataError(
                        f"the first line of {self.name} is longer than the limit of 8 MB"
                    )
                return head[: head.rfind(b"\n") + 1]
            size *= 2
        return head + b"\n"

    def blocks(self, num_columns: int, threads: int, allows_total: bool) -> Iterator[Block]:
        """At least one. `num_columns` are to be read from each."""
        separator, width = self.layout.separator, len(self.layout.header.names)
        slots = itertools.cycle(
            [_Slot(_core.Records(separator, width, threads, TASK_BYTES)) for _ in range(2)]
        )
        # What a batch costs beyond its rows grows with the square of its columns.
        later_size = BLOCK_BYTES * min(1 + num_columns // 128, 4)
        size, rest = max(FIRST_BLOCK_BYTES, later_size), b""
        if (expected := self._file.expected_size()) is not None:
            size = min(size, expected + 1)
        line, num_rows, limit = self.lines_above + 1, 0, self._options.rows
        for slot in slots:
            text, is_last = slot.fill(rest, self._stream, max(size, len(rest)) + TAIL_BYTES)
            records = slot.records
            if is_last:
                self._file.check_whole()
            records.split(text if is_last else text[: len(text) - TAIL_BYTES])
            lines = Lines(self.name, line, records.extra_lines())
            if limit is not None and num_rows + records.num_rows >= limit:
                records.keep_rows(limit - num_rows)
                is_last = True
            elif is_last:
                self._drop_notes(records, text, lines, num_rows, allows_total)
            elif records.flaw not in ("", "unfinished"):
                raise self._flaw(records, lines, num_rows)
            rest = b"" if is_last else bytes(text[records.end :])
            if len(rest) > MAX_RECORD_BYTES + TAIL_BYTES:
                raise DataError(
                    f"the record at {lines.locate(records.num_rows)} is longer than the limit of "
                    f"{MAX_RECORD_BYTES >> 20} MB. It may have a quote that is never closed"
                )
            line, size = lines.of(records.num_rows), later_size
            block = Block(records, text, lines, num_rows, self._file.fraction_read(), is_last)
            num_rows += records.num_rows
            yield block
            if is_last:
                return

    def _drop_notes(
        self,
        records: _core.Records,
        text: memoryview,
        lines: Lines,
        num_before: int,
        allows_total: bool,
    ) -> None:
        """Leave the last block with only the table's rows, or refuse what follows them."""
        layout, num_rows = self.layout, records.num_rows
        if len(text) - records.end > TAIL_BYTES:
            raise self._flaw(records, lines, num_before)
        first = max(0, num_rows - MAX_RECORDS)
        while first < num_rows - 2 and len(text) - records.start_of(first) > TAIL_BYTES:
            first = (first + num_rows) // 2
        tail = all_records(self._decoded(bytes(text[records.start_of(first) :])), layout.separator)
        num_kept = len(tail) - count_notes(tail, layout.sample, len(layout.header.names))
        if records.flaw and first + num_kept > num_rows:
            raise self._flaw(records, lines, num_before)
        if num_kept < len(tail):
            records.keep_rows(first + num_kept)
        if not allows_total and (label := total_label(tail[:num_kept])) is not None:
            count = num_before + records.num_rows
            raise DataError(
                f"the last row, at {lines.locate(records.num_rows - 1)}, is labelled "
                f"{quote(label)}. If it sums the others, leave it out with ",
                *(rows_option(count - 1), "; to keep it, pass ", rows_option(count)),
            )

    def _flaw(self, records: _core.Records, lines: Lines, num_before: int) -> DataError:
        found, width = plural(records.num_fields_found, "field"), len(self.layout.header.names)
        problem = {
            "field count": f"has {found}, but the header has {width}",
            "misplaced quote": "has a misplaced quote",
            "unfinished": "opens a quote that is never closed",
        }[records.flaw]
        count = num_before + records.num_rows
        ending = Message(". If the table ends above it, pass ", rows_option(count)) if count else ""
        return DataError(
            f"{lines.locate(records.num_rows)} {problem}",
            ending,
            *(". If the file was misread, set ", option("separator"), " or ", option("skip")),
        )


def rows_option(count: int) -> Hint:
    """The hint to read only so many rows."""
    return option("rows", str(count))


class _Slot:
    """Memory for one block. Fresh memory would cost more than the reading."""

    def __init__(self, records: _core.Records) -> None:
        self.records = records
        self._buffer = memoryview(b"")

    def fill(self, rest: bytes, stream: ByteStream, size: int) -> tuple[memoryview, bool]:
        """`rest` and `size` more bytes, and whether the stream has ended with them."""
        end = len(rest) + size
        if len(self._buffer) <= end:
            self._buffer = np.empty(end + 2 * TAIL_BYTES + 1, np.uint8).data
        self._buffer[: len(rest)] = rest
        count = len(rest) + stream.readinto(self._buffer[len(rest) : end])
        if count == end:
            return self._buffer[:end], False
        # Blank lines at the end are no rows, even in a file of one column.
        tail = bytes(self._buffer[max(0, count - TAIL_BYTES) : count])
        blank = tail[len(tail.rstrip()) :]
        count -= len(blank) - blank.find(b"\n") if b"\n" in blank else 0
        self._buffer[count] = ord("\n")
        return self._buffer[: count + bool(count)], True
