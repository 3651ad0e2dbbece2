"""Finds the header among a file's first records, or that there is none."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from lineal.errors import DataError, Hint, option
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.sample import Record
from lineal.sources.text import spelling

_ROWS_BELOW = 20  # that a record is compared with
_NAMES_A_ROW = re.compile(r"id|name|label|key|index|row|no\.?", re.IGNORECASE)


class Header(NamedTuple):
    """The names of the fields, and which record the rows start with."""

    names: list[str]
    first_row: int
    looks_like_data: bool = False  # though it is taken for a header, for want of other names


def header_option(has_header: bool) -> Hint:
    """The hint to say whether there is one."""
    return Hint(f"header={has_header}", "--header" if has_header else "--no-header")


def find_header(
    records: list[Record], width: int, separator: str, options: CsvOptions, name: str
) -> Header:
    """`width` is the number of fields in most records, and `name` the file's."""
    top, has_header = 0, options.header
    if options.skip is None and has_header is not None and not has_header:
        top = next(number for number, own in enumerate(records) if len(own.cells) == width)
    elif options.skip is None:
        top = _below_titles(records, width) or _top_of_table(records, width, separator)
    record, below = records[top], _below(records, top)
    names = _fitted_to_rows(record, below, separator)
    is_data = _is_data(record, below, options.na) if len(names) == len(record.cells) else False
    if has_header is None and options.names is not None:
        if is_data is None:
            line = record.last_line + (options.skip or 0)
            problem = f"line {line} of {name} could be a header or a row. Say which with "
            raise DataError(problem, header_option(True), " or ", header_option(False))
        has_header = not is_data
    if has_header is not None and not has_header:
        names = [f"x{j}" for j in range(len(record.cells))]
    given = options.names
    if given is not None and len(given) not in (len(names), width):
        if len(given) != len(record.cells) or len(given) != len(names) - 1:
            raise DataError(option("names"), f" lists {len(given)} columns, but {name} has {width}")
        given = (*given, "") if names[:-1] == record.cells else ("", *given)
    is_doubtful = has_header is None and bool(is_data)
    return Header(list(given or names), top + (has_header is None or bool(has_header)), is_doubtful)


def _below(records: list[Record], number: int) -> list[Record]:
    return records[number + 1 : number + 1 + _ROWS_BELOW]


def _below_titles(records: list[Record], width: int) -> int | None:
    """A header that an empty line or a comment sets apart from titles as wide as itself."""
    num_with_values = 0
    for number, (above, record, following) in enumerate(zip(records, records[1:], records[2:]), 1):
        if (num_with_values := num_with_values + sum(above.values())) > 1:
            break  # those above may be a table
        is_apart = record.last_line > above.last_line + 1 or above.cells[0].startswith("# ")
        is_apart |= above.cells[0] == "#"
        is_full = len(record.filled()) == len(following.cells) == width > 1
        if is_apart and is_full and not any(record.values()) and any(following.values()):
            has_names = not any(map(spelling.is_gap, record.cells))
            is_new = all(own.cells != record.cells for own in records[:number])
            are_rows = _is_data(record, _below(records, number), ())
            if has_names and is_new and not are_rows and not _heads_rows(records[:number], width):
                return number
    return None


def _heads_rows(records: list[Record], width: int) -> bool:
    """Whether these could be a header and its first row, rather than titles."""
    full = [record for record in records if len(record.filled()) == width]
    return len(full) == 2 and not any(full[0].values()) and any(full[1].values())


def _top_of_table(records: list[Record], width: int, separator: str) -> int:
    """The first full-width record, unless that or something above it looks like data."""
    for number, (record, following) in enumerate(itertools.pairwise(records)):
        below, values = _below(records, number), record.values()
        is_full = len(record.cells) == width and 2 * len(record.filled()) > width
        if is_full and _is_run_of_years(record, below):
            return number
        if len(record.cells) != width and len(_fitted_to_rows(record, below, separator)) == width:
            return number
        if any(values) and (values == following.values() if is_full else sum(values) > 1):
            if is_full and all(len(own.filled()) <= width // 2 for own in records[:number]):
                # Only titles are above it, unless one has a field for each column.
                return next((i for i in range(number) if not _is_title(records[i], width)), number)
            break
        if is_full and (width > 1 or len(record.filled()) == len(following.filled())):
            # A numbered first row would be lost if it were mistaken for the header.
            if number > 0 and any(values) and len(records[number - 1].cells) == width:
                break
            return number
    return next((i for i, record in enumerate(records[:20]) if len(record.filled()) > 1), 0)


def _is_title(record: Record, width: int) -> bool:
    """For a record with few cells filled. In a narrow file, it is more likely a broken header."""
    is_padded = len(record.filled()) == 1 and bool(record.cells[0]) and not any(record.values())
    return width > 2 and (len(record.cells) != width or is_padded)


def _fitted_to_rows(header: Record, below: Sequence[Record], separator: str) -> list[str]:
    """A name for each field of the rows, where the header has one more or one less."""
    names, width = header.cells, len(header.cells)
    rows = list(itertools.takewhile(lambda row: len(row.cells) == len(below[0].cells), below))
    if not rows or not any(rows[0].values()) or len(rows) < min(3, len(below)):
        return names
    if len(rows[0].cells) == width - 1 and (not names[-1] or names[0] == "#"):
        return names[1:] if names[-1] else names[:-1]
    if len(rows[0].cells) != width + 1 or any(header.values()):
        return names
    if not any(row.cells[-1] for row in rows):  # each ends with a separator
        return [*names, ""]
    # R writes row names and no name for them. An unquoted comma could be part of a number.
    labels = [row.cells[0] for row in rows]
    is_quoted = header.num_quoted == width and all(row.num_quoted for row in rows)
    is_numbered = labels == [str(number + 1) for number in range(len(rows))]
    is_bare = separator != "," and width > 1 and not _NAMES_A_ROW.fullmatch(names[0])
    is_bare &= is_numbered or not any(map(spelling.is_value, labels))
    return ["", *names] if (is_quoted or is_bare) and len(set(labels)) == len(rows) else names


def _is_run_of_years(record: Record, below: Sequence[Record]) -> bool:
    """Whether its numbers are years in order, above columns of other things."""
    places = [j for j, is_value in enumerate(record.values()) if is_value]
    if len(places) < 2 or not all(_is_year(record.cells[j]) for j in places):
        return False
    steps = [int(record.cells[b]) - int(record.cells[a]) for a, b in itertools.pairwise(places)]
    if not (all(0 < step <= 20 for step in steps) or all(0 < -step <= 20 for step in steps)):
        return False
    rows = [row.cells for row in below if len(row.cells) == len(record.cells)]
    return 2 * sum(all(_is_year(row[j]) for row in rows) for j in places) < len(places)


def _is_year(cell: str) -> bool:
    return cell.isdecimal() and len(cell) == 4 and 1700 <= int(cell) <= 2200


def _is_data(record: Record, below: Sequence[Record], na: Sequence[str]) -> bool | None:
    """Whether it looks like the rows below it. None if it could as well be a header."""
    cells, values = record.cells, record.values()
    numbered = list(map(str, range(len(cells))))  # as pandas names columns that have no names
    if _is_run_of_years(record, below) or (len(cells) > 2 and cells == ["", *numbered[:-1]]):
        return False
    rows = [row.cells for row in below if len(row.cells) == len(cells)]
    columns = list(zip(cells, *rows))
    above_values = [
        cell for cell, *others in columns if 2 * sum(map(spelling.is_value, others)) > len(others)
    ]
    if any(not spelling.is_value(cell) and not spelling.is_gap(cell, na) for cell in above_values):
        return None if any(values) else False
    if any(values) or any(above_values):
        has_decimals = any("." in cell for row in rows for cell in row)
        return None if len(cells) > 1 and cells == numbered and has_decimals else True
    return len(rows) > 0 and all(cell in others for cell, *others in columns)
