"""Cuts a file into blocks of whole rows, and knows the line that each row is on."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, T
from lineal.errors import DataError, Message, option
from lineal.sources.csv.ending import count_notes, ends_plainly, find_subtotal, find_total
from lineal.sources.csv.file import CsvFile
from lineal.sources.csv.layout import MISPLACED_QUOTE
from lineal.sources.csv.sample import MAX_RECORDS, all_records
from lineal.text import plural, quote
from lineal.threads import overlapped

MAX_RECORD_BYTES = 16 << 20
ONE_BLOCK_BYTES = 8 << 20  # a file up to this size comes in one batch, and so has its fit refined
BLOCK_BYTES = 4 << 20
TASK_BYTES = 0  # of one thread's share of a block. Zero leaves it to the core
TAIL_BYTES = 1 << 16  # the most that notes may take. So much is held back until the file ends
_WORKERS = 2  # that each have a block, and their share of the threads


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


class Block(NamedTuple):
    """Its records and text are reused once the next block is asked for."""

    records: _core.Records
    text: memoryview
    lines: Lines
    first_row: int  # the number of rows in earlier blocks
    fraction: float | None


class _Piece(NamedTuple):
    """Some lines, which are likely to be whole records."""

    text: memoryview
    records: _core.Records  # to be split into
    fraction: float | None
    is_last: bool


def read_blocks(
    file: CsvFile,
    new_parser: Callable[[], Callable[[_core.Records], T]],
    num_columns: int,
    threads: int,
    allows_total: bool,
) -> Iterator[tuple[Block, T]]:
    """At least one block, each with what a parser has made of its `num_columns` columns.

    Parsers run ahead on other threads, and again on any block whose rows prove to be others.
    """

    def work(piece: _Piece, parse: Callable[[_core.Records], T]) -> tuple[_Piece, T]:
        piece.records.split(piece.text)
        return piece, parse(piece.records)

    threads = threads or _core.default_threads()
    # Decompression is the slowest step, so it keeps a thread to itself.
    is_threaded, threads = threads > 1, max(1, threads - file.opened.is_compressed)
    workers = min(_WORKERS, threads) if is_threaded else 0
    jobs = (
        functools.partial(work, piece, new_parser())
        for piece in _pieces(file, num_columns, threads, workers)
    )
    line, num_rows, rest = file.lines_above + 1, 0, b""
    with contextlib.closing(overlapped(jobs, workers)) as results:
        for piece, parsed in results:
            if rest:  # the piece before ended inside quotes
                whole = piece._replace(text=memoryview(rest + piece.text))
                piece, parsed = work(whole, new_parser())
            text, records, num_parsed = piece.text, piece.records, piece.records.num_rows
            lines = Lines(file.name, line, records.extra_lines())
            block = Block(records, text, lines, num_rows, piece.fraction)
            is_last = _end_table(file, block, piece.is_last, allows_total)
            line += records.num_rows + len(lines.extra_lines)
            num_rows += records.num_rows
            rest = b"" if is_last else bytes(text[records.end :])
            yield block, parsed if records.num_rows == num_parsed else new_parser()(records)
            if is_last:
                return


def _pieces(file: CsvFile, num_columns: int, threads: int, workers: int) -> Iterator[_Piece]:
    separator, width = file.layout.separator, len(file.layout.header.names)
    # What a batch costs beyond its rows grows with the square of its columns.
    size = BLOCK_BYTES * min(1 + num_columns // 128, 4)
    length = file.opened.size if file.is_plain else file.stream.look_ahead(ONE_BLOCK_BYTES + 1)
    if length is not None and length <= ONE_BLOCK_BYTES:
        size = length + 1

    # Fresh memory for each piece would cost more than the reading.
    buffers = [memoryview(b"")] * (workers + 1)
    records: dict[int, _core.Records] = {}
    pool: list[Array] = []
    rest = b""
    for slot in itertools.cycle(range(workers + 1)):
        end = len(rest) + size + TAIL_BYTES
        if len(buffers[slot]) <= end:
            buffers[slot] = np.empty(end + 2 * TAIL_BYTES + 1, np.uint8).data
        buffer = buffers[slot]
        buffer[: len(rest)] = rest
        count = len(rest) + file.stream.readinto(buffer[len(rest) : end])
        if slot not in records:
            share = threads if count < end else -(-threads // max(workers, 1))
            records[slot] = _core.Records(separator, width, share, TASK_BYTES, pool)
        if count < end:
            file.opened.check_whole()
            yield _Piece(_with_last_line_end(buffer, count), records[slot], 1.0, True)
            return
        body = buffer[: end - TAIL_BYTES]
        cut = _core.likely_start(body, max(0, len(body) - TAIL_BYTES), separator, width)
        rest = bytes(buffer[cut:end])
        yield _Piece(buffer[:cut], records[slot], file.opened.fraction_read(), False)


def _with_last_line_end(buffer: memoryview, size: int) -> memoryview:
    """Blank lines at the end are no rows, even in a file of one column."""
    tail = bytes(buffer[max(0, size - TAIL_BYTES) : size])
    blank = tail[len(tail.rstrip()) :]
    if b"\n" in blank:
        size -= len(blank) - blank.find(b"\n")
    buffer[size] = ord("\n")
    return buffer[: size + bool(size)]


def _end_table(file: CsvFile, block: Block, is_file_end: bool, allows_total: bool) -> bool:
    """Whether the table ends in this block, which is then left with only the table's rows."""
    records, limit = block.records, file.options.rows
    if limit is not None and block.first_row + records.num_rows >= limit:
        records.keep_rows(limit - block.first_row)
        return True
    if len(block.text) - records.end > MAX_RECORD_BYTES and records.flaw == "unfinished":
        raise DataError(
            f"the record at {block.lines.locate(records.num_rows)} is longer than the limit of "
            f"{MAX_RECORD_BYTES >> 20} MB. It may have a quote that is never closed"
        )
    if is_file_end:
        _drop_notes(file, block, allows_total)
    elif records.flaw not in ("", "unfinished"):
        raise _flaw(file, block)
    return is_file_end


def _drop_notes(file: CsvFile, block: Block, allows_total: bool) -> None:
    """Anything else that follows the last row is refused."""
    layout, records, text, num_rows = file.layout, block.records, block.text, block.records.num_rows
    if len(text) - records.end > TAIL_BYTES:
        raise _flaw(file, block)
    for num_looked_at in 1, MAX_RECORDS:  # most files end plainly
        first = max(0, num_rows - num_looked_at)
        while first < num_rows - 2 and len(text) - records.start_of(first) > TAIL_BYTES:
            first = (first + num_rows) // 2
        tail = all_records(file.decoded(bytes(text[records.start_of(first) :])), layout.separator)
        if not records.flaw and ends_plainly(tail):
            return
    num_kept = len(tail) - count_notes(tail, layout.sample, len(layout.header.names))
    if records.flaw and first + num_kept > num_rows:
        raise _flaw(file, block)
    if num_kept < len(tail):
        records.keep_rows(first + num_kept)
    if not allows_total and (total := find_total(tail[:num_kept], layout.sample)) is not None:
        (num_summing, label), count = total, block.first_row + records.num_rows
        to_drop = Message("If it sums the others, pass ", file.rows_option(count - num_summing))
        if (subtotal := find_subtotal(tail[: num_kept - num_summing])) is not None:
            to_drop = Message(f"Remove it and the subtotals, such as {quote(subtotal)}")
        raise DataError(
            f"the table ends with a row labelled {quote(label)}, at "
            f"{block.lines.locate(records.num_rows - num_summing)}. ",
            *(to_drop, "; to keep it, pass ", file.rows_option(count)),
        )


def _flaw(file: CsvFile, block: Block) -> DataError:
    records, width = block.records, len(file.layout.header.names)
    found = plural(records.num_fields_found, "field")
    problem = {
        "field count": f"has {found}, but the header has {width}",
        "misplaced quote": MISPLACED_QUOTE,
        "unfinished": "opens a quote that is never closed",
    }[records.flaw]
    count = block.first_row + records.num_rows
    return DataError(
        f"{block.lines.locate(records.num_rows)} {problem}",
        Message(". If the table ends above it, pass ", file.rows_option(count)) if count else "",
        *(". If the file was misread, set ", option("separator"), ", ", option("skip")),
        *(" or ", option("names")),
    )
