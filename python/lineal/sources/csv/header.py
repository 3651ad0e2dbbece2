"""Finds the header among a file's first records, or that there is none."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from lineal.errors import DataError, Hint, option
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.sample import Record
from lineal.sources.text import spelling

_ROWS_BELOW = 20  # that a record is compared with


class Header(NamedTuple):
    """The names of the fields, and which record the rows start with."""

    names: list[str]
    first_row: int
    looks_like_data: bool = False  # though it is taken for a header, for want of other names


def find_header(records: list[Record], width: int, options: CsvOptions, name: str) -> Header:
    """`width` is the number of fields in most records, and `name` the file's."""
    top = 0 if options.skip is not None else _top_of_table(records, width)
    record, below = records[top], records[top + 1 : top + 1 + _ROWS_BELOW]
    names = _fitted_to_rows(record, below)
    is_data = _is_data(record, below, options.na) if len(names) == len(record.cells) else False
    has_header = options.header
    if has_header is None and options.names is not None:
        if is_data is None:
            raise DataError(
                f"line {record.last_line + (options.skip or 0)} of {name} could be a header or a "
                "row. Say which with ",
                *(header_option(True), " or ", header_option(False)),
            )
        has_header = not is_data
    if has_header is not None and not has_header:
        names = [f"x{j}" for j in range(len(record.cells))]
        return Header(_renamed(names, names, options, name), top)
    is_doubtful = has_header is None and bool(is_data)
    return Header(_renamed(names, record.cells, options, name), top + 1, is_doubtful)


def header_option(has_header: bool) -> Hint:
    """The hint to say whether there is one."""
    return Hint(f"header={has_header}", "--header" if has_header else "--no-header")


def _renamed(names: list[str], written: list[str], options: CsvOptions, file: str) -> list[str]:
    given = options.names
    if given is None or len(given) == len(names):
        return list(given or names)
    if len(given) == len(written) == len(names) - 1:
        return [*given, ""] if names[:-1] == written else ["", *given]
    raise DataError(option("names"), f" lists {len(given)} columns, but {file} has {len(names)}")


def _top_of_table(records: list[Record], width: int) -> int:
    """The first full-width record, unless that or something above it looks like data."""
    for number, (record, following) in enumerate(itertools.pairwise(records)):
        below = records[number + 1 : number + 1 + _ROWS_BELOW]
        is_full = len(record.cells) == width and 2 * len(record.filled()) > width
        if is_full and _is_run_of_names(record, below):
            return number
        values = record.values()
        if not any(values) and len(_fitted_to_rows(record, below)) == width != len(record.cells):
            return number
        if any(values) and (values == following.values() if is_full else sum(values) > 1):
            if is_full and all(len(own.filled()) <= width // 2 for own in records[:number]):
                # Above it there are only titles, unless one is a header with few names.
                return next(
                    (i for i in range(number) if _is_sparse_header(records[i], width)), number
                )
            break
        if is_full and (width > 1 or len(record.filled()) == len(following.filled())):
            # A numbered first row would be lost if it were mistaken for the header.
            if number > 0 and any(values) and len(records[number - 1].cells) == width:
                break
            return number
    return next((i for i, record in enumerate(records[:20]) if len(record.filled()) > 1), 0)


def _is_sparse_header(record: Record, width: int) -> bool:
    is_padded_title = len(record.filled()) == 1 and bool(record.cells[0]) and width > 2
    return (len(record.cells) == width and not is_padded_title) or width <= 2


def _fitted_to_rows(header: Record, below: Sequence[Record]) -> list[str]:
    """A name for each field of the rows, where the header has one more or one less."""
    names, width = header.cells, len(header.cells)
    rows = list(itertools.takewhile(lambda row: len(row.cells) == len(below[0].cells), below))
    if not rows or not any(rows[0].values()) or len(rows) < min(3, len(below)):
        return names
    if len(rows[0].cells) == width - 1 and not names[-1]:
        return names[:-1]
    if len(rows[0].cells) != width + 1 or any(header.values()):
        return names
    if not any(row.cells[-1] for row in rows):  # each ends with a separator
        return [*names, ""]
    # R writes row names and no name for them. Anything else may be a stray separator.
    labels = [row.cells[0] for row in rows]
    is_numbered = labels == [str(number + 1) for number in range(len(rows))]
    is_text = not any(map(spelling.is_value, labels))
    is_quoted = header.num_quoted == width and all(row.num_quoted for row in rows)
    are_row_names = is_quoted or (width > 1 and (is_numbered or is_text))
    return ["", *names] if are_row_names and len(set(labels)) == len(rows) else names


def _is_run_of_names(record: Record, below: Sequence[Record]) -> bool:
    """Whether its numbers name the columns: years in order, or pandas' 0, 1, 2."""
    places = [j for j, is_value in enumerate(record.values()) if is_value]
    cells = [record.cells[j] for j in places]
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        return False
    numbers = list(map(int, cells))
    under = [row.cells[j] for row in below for j in places if j < len(row.cells) and row.cells[j]]
    if len(numbers) > 2 and numbers == list(range(len(numbers))):
        return not all(cell.lstrip("-").isdecimal() for cell in under)
    is_ordered = sorted(set(numbers)) in (numbers, numbers[::-1])
    return is_ordered and all(map(_is_year, cells)) and not all(map(_is_year, under))


def _is_year(cell: str) -> bool:
    return cell.isdecimal() and len(cell) == 4 and 1700 <= int(cell) <= 2200


def _is_data(record: Record, below: Sequence[Record], na: Sequence[str]) -> bool | None:
    """Whether it looks like the rows below it. None if some columns say yes and others no."""
    values = record.values()
    if _is_run_of_names(record, below):
        return False
    rows = [row.cells for row in below if len(row.cells) == len(values)]
    columns = list(zip(record.cells, values, *rows))
    if not any(values):
        return len(rows) > 0 and all(cell in others for cell, _, *others in columns)
    for cell, is_value, *others in columns:
        if not is_value and not spelling.is_gap(cell, na):
            if 2 * sum(map(spelling.is_value, others)) > len(others):
                return None
    return True
