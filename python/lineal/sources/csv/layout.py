"""Finds a file's separator, header and conventions from its first lines."""

import re
from collections import Counter
from typing import NamedTuple

from lineal.errors import DataError
from lineal.sources.csv.header import Header, find_header
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.sample import FEWEST_RECORDS, Record, all_records, first_records
from lineal.sources.text import spelling
from lineal.sources.text.meaning import Conventions

BLANKS = " "  # as a separator, it stands for any run of spaces and tabs
_SEPARATORS = "\t;|,"  # in a tie the first wins, since commas also occur inside values


class Layout(NamedTuple):
    """All that the first lines say."""

    separator: str
    header: Header
    top: str  # the lines above the rows, but for those that the user said to skip
    conventions: Conventions
    sample: list[list[str]]  # the first rows


def find_layout(head: str, options: CsvOptions, name: str, like: Layout | None) -> Layout:
    """`head` is the first whole lines of the file, less any that the user said to skip.

    If it has the same titles and header as a file that is laid out `like`, that holds for it too.
    """
    if like is not None and like.header.first_row and head.startswith(like.top):
        rows = all_records(head[len(like.top) :], like.separator, FEWEST_RECORDS)
        return _with_rows(like.separator, like.header, like.top, rows, options)
    if head.startswith("PK\x03\x04"):
        raise DataError(f"{name} is not a text file. Save a spreadsheet as CSV first")
    separator = options.separator
    text = head
    if hint := re.match(r'"?sep=(.)"?\r?\n', head):  # Excel's own way to say it
        text = "\n" + head[hint.end() :]
        separator = separator or (hint[1] if hint[1].isascii() and hint[1] not in '"\r' else None)
    separator, records = (separator, first_records(text, separator)) if separator else _split(text)
    if not records:
        raise DataError(f"{name} is empty")
    header = find_header(records, _usual_width(records)[0], options, name)
    num_lines = records[header.first_row - 1].last_line if header.first_row else int(bool(hint))
    top = head.removesuffix(head.split("\n", num_lines)[-1])
    return _with_rows(separator, header, top, records[header.first_row :], options)


def _with_rows(
    separator: str, header: Header, top: str, records: list[Record], options: CsvOptions
) -> Layout:
    rows = [row for row in records[: options.rows] if len(row.cells) == len(header.names)]
    conventions = _conventions(rows, separator, options)
    return Layout(separator, header, top, conventions, [row.cells for row in rows])


def _split(head: str) -> tuple[str, list[Record]]:
    """The separator that makes the most records alike, and those records."""
    samples = {mark: first_records(head, mark) for mark in _SEPARATORS if mark in head}
    samples = samples or {",": first_records(head, ",")}
    separator = max(samples, key=lambda mark: _regularity(samples[mark]))
    records = samples[separator]
    if " " in head and not _has_names(records):
        spaced = first_records(head, BLANKS)
        if _is_spaced(spaced, records, separator):
            return BLANKS, spaced
    return separator, records


def _usual_width(records: list[Record]) -> tuple[int, int]:
    """The commonest number of fields, titles and notes aside, and how many records have it."""
    widths = [len(record.cells) for record in records]
    places = [place for place, width in enumerate(widths) if width > 1]
    if len(places) > 2:
        widths = widths[places[0] : places[-1] + 1]
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))


def _regularity(records: list[Record]) -> float:
    width, count = _usual_width(records)
    if width > 1:
        return count / len(records)
    return -1 + sum(len(record.cells) > 1 for record in records[:1]) / 2


def _has_names(records: list[Record]) -> bool:
    """Whether the first record of a table with several columns is made of words."""
    width = _usual_width(records)[0]
    full = [record for record in records if len(record.cells) == width]
    if width < 2 or any(full[0].values()):
        return False
    words = " ".join(full[0].cells).split()
    return 2 * sum(map(spelling.is_value, words)) <= len(words)


def _is_spaced(spaced: list[Record], rivals: list[Record], rival: str) -> bool:
    """Whether runs of blanks part the fields, and not the `rival` that made the other records."""
    width, count = _usual_width(spaced)
    rival_width, rival_count = _usual_width(rivals)
    if width < 2 or (rival_width > 1 and count < rival_count):
        return False
    row = [record for record in spaced if len(record.cells) == width][count // 2]
    rival_row = [record for record in rivals if len(record.cells) == rival_width][rival_count // 2]
    if any(cell.startswith(rival) or cell.endswith(rival) for cell in row.cells):
        return False
    if rival_width == 1:
        # One column may hold 1 234, or a date and a time. Then its header is no wider than it.
        is_value = any(rival_row.values()) and not any(rivals[0].values())
        is_alone = is_value and len(spaced[0].cells) != width
        return any(row.values()) and 2 * count > len(spaced) and not is_alone
    return sum(row.values()) + (count > rival_count) > sum(rival_row.values())


def _conventions(rows: list[Record], separator: str, options: CsvOptions) -> Conventions:
    cells = [cell for row in rows for cell in row.cells]
    text = "\n".join(cells)
    shown, is_european = None, separator == ";"
    if "," in text or is_european:
        shown = spelling.decimal_mark_shown(cells)
    elif re.search(r"\.\d", text):
        shown = "."
    return Conventions(
        decimal=options.decimal,
        shown_decimal=shown,
        points_may_group=is_european,
        quotes_only_text=any(row.num_quoted < len(row.filled()) for row in rows),
        na=options.na,
        date_format=options.date_format,
    )
