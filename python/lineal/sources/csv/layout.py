"""Finds a file's separator and header from its first lines."""

import csv
import io
import itertools
import re
from collections import Counter
from typing import NamedTuple

from lineal.errors import DataError, option
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.spelling import SPACES, decimal_mark_shown, is_number_like, one_group

_SEPARATORS = "\t;|,"  # in a tie the first wins, since commas also occur inside values
_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 20_000


class Layout(NamedTuple):
    separator: str
    names: list[str]
    header_line: int  # the last line of the header, counted from 1
    decimal: str | None  # as the first rows show it
    point_may_group: bool  # as in a European file where every point is like that in 3.504
    sample: list[list[str]]  # the first rows


class _Record(NamedTuple):
    cells: list[str]
    last_line: int

    def num_filled(self) -> int:
        return sum(map(bool, self.cells))

    def numbers(self) -> list[bool]:
        return [is_number_like(cell) for cell in self.cells]


def find_layout(head: str, options: CsvOptions, name: str) -> Layout:
    """`head` is the start of the file, less any lines that the user said to skip."""
    if "\0" in head[:4096] or head.startswith("PK\x03\x04"):
        raise DataError(f"{name} is not a text file. Save a spreadsheet as CSV first")
    hint = re.match(r'"?sep=(.)"?\r?\n', head)  # Excel's own way to say it
    given = options.separator or (hint[1] if hint and hint[1].isascii() else None)
    candidates = given or [mark for mark in _SEPARATORS if mark in head] or ","
    samples = {mark: _first_records(head, mark)[bool(hint) :] for mark in candidates}
    separator = max(samples, key=lambda mark: _regularity(samples[mark]))
    records = samples[separator]
    if not records:
        raise DataError(f"{name} is empty, or its first line has a quote that is never closed")
    header = 0 if options.skip is not None else _find_header(records)
    names = records[header].cells
    if options.names is not None and len(options.names) != len(names):
        problem = f" lists {len(options.names)} columns, but {name} has {len(names)}"
        raise DataError(option("names"), problem)
    cells = [cell for record in records[header + 1 :] for cell in record.cells]
    decimal = decimal_mark_shown(cells)
    could_group = separator == ";" and any(re.fullmatch(one_group("."), cell) for cell in cells)
    return Layout(
        separator,
        list(options.names or names),
        records[header].last_line,
        decimal,
        decimal is None and could_group,
        [record.cells for record in records[header + 1 :] if len(record.cells) == len(names)],
    )


def _first_records(head: str, separator: str) -> list[_Record]:
    lines = io.StringIO(head, newline="\n")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    records: list[_Record] = []
    try:
        for cells in reader:
            if any(cells := [cell.strip(SPACES) for cell in cells]):
                records.append(_Record(cells, reader.line_num))
            if len(records) >= min(_SAMPLE_RECORDS, 20 + _SAMPLE_CELLS // (len(cells) + 1)):
                break
    except csv.Error:
        pass  # the full read reports it, with its line
    return records


def _usual_width(records: list[_Record]) -> tuple[int, int]:
    widths = Counter(len(record.cells) for record in records)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def _regularity(records: list[_Record]) -> float:
    if _usual_width(records)[0] > 1:
        return _usual_width(records)[1] / len(records)
    return -1 + sum(len(record.cells) > 1 for record in records[:1]) / 2


def _find_header(records: list[_Record]) -> int:
    """The first full-width record, unless that or something above it looks like data."""
    width = _usual_width(records)[0]
    for number, (record, following) in enumerate(itertools.pairwise(records)):
        is_full = len(record.cells) == width and 2 * record.num_filled() > width
        numbers = record.numbers()
        if any(numbers) and (numbers == following.numbers() if is_full else sum(numbers) > 1):
            break
        if is_full and (width > 1 or record.num_filled() == following.num_filled()):
            # A numbered first row would be lost if it were mistaken for the header.
            if number > 0 and any(numbers) and len(records[number - 1].cells) == width:
                break
            return number
    return next((i for i, record in enumerate(records[:20]) if record.num_filled() > 1), 0)
