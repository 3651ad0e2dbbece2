"""Cuts UTF-8 text into blocks of whole records, each with the right number of fields."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lineal import _core
from lineal.errors import DataError, option
from lineal.text import plural

MAX_RECORD_BYTES = 16 << 20


@dataclass(frozen=True)
class RecordBlock:
    text: bytes
    blank: list[int]  # starts and ends of the empty records in it
    count: int  # of the others
    first_line: int
    separator: str
    name: str

    def filled_records(self) -> bytes:
        edges = [0, *self.blank, len(self.text)]
        return b"".join(self.text[start:end] for start, end in zip(edges[::2], edges[1::2]))

    def locate(self, row: int) -> str:
        lines = _core.record_lines(self.text, self.separator)
        offset = lines[row] if len(lines) == self.count else row  # one column keeps empty lines
        return f"line {self.first_line + offset} of {self.name}"


def record_blocks(
    chunks: Iterator[bytes], separator: str, num_fields: int, line: int, name: str
) -> Iterator[RecordBlock]:
    """`line` is the number of the first line in `chunks`."""
    rest = b""
    for chunk, following in itertools.pairwise(itertools.chain(filter(None, chunks), [b""])):
        if not following and not chunk.endswith(b"\n"):
            chunk += b"\n"
        cut = chunk.rfind(b"\n") + 1
        text = b"".join([rest, memoryview(chunk)[:cut]]) if cut else b""
        rest = chunk[cut:] if cut else rest + chunk
        if num_fields == 1:  # an empty line is then a missing value, unless nothing follows it
            end = text.find(b"\n", len(text.rstrip())) + 1 if text.strip() else 0
            text, rest = text[:end], text[end:] + rest
        scan = _core.scan_records(text, separator, num_fields)
        if scan.has_stray_quote:
            text, unfinished = _requote(text, separator, line, name)
            scan, rest = _core.scan_records(text, separator, num_fields), unfinished + rest
        if scan.ragged:
            offset, count = scan.ragged
            raise DataError(
                f"line {line + offset} of {name} has {plural(count, 'field')}, but the header has "
                f"{num_fields}. If the file was misread, set ",
                *(option("separator"), " or ", option("skip")),
            )
        text, rest = text[: scan.end], text[scan.end :] + rest
        if num_fields == 1 and scan.blank:
            edges = [0, *scan.blank, len(text)]
            filled = b'""\n'.join(text[start:end] for start, end in zip(edges[::2], edges[1::2]))
            count = scan.num_records + len(scan.blank) // 2
            yield RecordBlock(filled, [], count, line, separator, name)
        elif scan.num_records:
            yield RecordBlock(text, scan.blank, scan.num_records, line, separator, name)
        line += scan.num_lines
        if len(rest) > MAX_RECORD_BYTES:
            raise DataError(
                f"the record at line {line} of {name} is longer than the limit of "
                f"{MAX_RECORD_BYTES >> 20} MB. It may have a quote that is never closed"
            )
    if rest.strip():
        raise DataError(f"line {line} of {name} opens a quote that is never closed")


def _requote(text: bytes, separator: str, line: int, name: str) -> tuple[bytes, bytes]:
    """Rewrite hand-typed quoting, as in `5" pipe` or `a, "b"`, in the standard way.

    Also returns a last record whose quote is still open.
    """
    tidy = re.sub(f'" +(?=[{re.escape(separator)}\r\n])', '"', text.decode())
    lines = io.StringIO(tidy, newline="\n").readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    out, done = io.StringIO(), 0
    writer = csv.writer(out, delimiter=separator, lineterminator="\n")
    try:
        for record in reader:
            writer.writerow(record)
            done = reader.line_num
    except csv.Error as error:
        if "end of data" not in str(error):
            raise DataError(f"line {line + done} of {name} has a misplaced quote") from None
    return out.getvalue().encode(), "".join(lines[done:]).encode()
