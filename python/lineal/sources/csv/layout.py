"""Finds a file's separator, header and conventions from its first lines."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from lineal import _core
from lineal.errors import DataError
from lineal.sources.csv.header import Header, find_header
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.sample import FEWEST_RECORDS, Record, all_records, first_records
from lineal.sources.text import spelling
from lineal.sources.text.meaning import Conventions

BLANKS = " "  # as a separator, it stands for any run of spaces and tabs
MISPLACED_QUOTE = 'has a misplaced quote. Inside quotes, one is written as "" and not as \\"'
_SEPARATORS = "\t;|,"  # in a tie the first wins, since commas also occur inside values
_VALUE_KINDS: tuple[spelling.Kind, ...] = "number", "date"
_COMMA_NUMBERS = re.compile(r"(?:(?:-?\d++(?:,\d++)?)?\r?\n)++")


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
    separator = separator or (";" if _is_one_comma_column(text, options) else None)
    separator, records = (separator, first_records(text, separator)) if separator else _split(text)
    if not records:
        raise DataError(f"{name} is empty")
    header = find_header(records, _usual_width(records)[0], separator, options, name)
    num_lines = records[header.first_row - 1].last_line if header.first_row else int(bool(hint))
    if len(header.names) == 1 and '\\"' in header.names[0]:  # no row could be split
        raise DataError(f"line {num_lines + (options.skip or 0)} of {name} {MISPLACED_QUOTE}")
    top = head.removesuffix(head.split("\n", num_lines)[-1])
    return _with_rows(separator, header, top, records[header.first_row :], options)


def _with_rows(
    separator: str, header: Header, top: str, records: list[Record], options: CsvOptions
) -> Layout:
    rows = [row for row in records[: options.rows] if len(row.cells) == len(header.names)]
    conventions = _conventions(rows, separator, options)
    return Layout(separator, header, top, conventions, [row.cells for row in rows])


def _is_one_comma_column(head: str, options: CsvOptions) -> bool:
    """Whether its only commas are decimal marks."""
    first, _, rest = head.partition("\n")
    if "," not in rest or len(options.names or ()) > 1 or not _COMMA_NUMBERS.fullmatch(rest):
        return False
    if "," not in first and options.header is not False:
        return True
    return options.decimal == "," and _COMMA_NUMBERS.fullmatch(first + "\n") is not None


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
        return 2 * count > len(spaced) and any(row.values()) and _has_columns(spaced, row, rivals)
    return sum(row.values()) + (count > rival_count) > sum(rival_row.values())


def _has_columns(spaced: list[Record], row: Record, lines: list[Record]) -> bool:
    """Whether records like `row` are not one column of "Under 18", "18 to 24" or "1 234"."""
    texts = [line.cells[0] for line in lines[len(lines) // 2 :]]
    if any(not _core.read_texts(texts, spelling.core_spelling(kind))[1] for kind in _VALUE_KINDS):
        return False
    if all(row.values()):
        return True
    above = list(itertools.takewhile(lambda record: not any(record.values()), spaced))
    num_unnamed = len(row.cells) - len(above[-1].cells) if above else 0
    may_have_row_names = len(row.cells) > 2 or row.num_quoted > 0
    if num_unnamed not in (0, may_have_row_names):
        return False
    values = list(itertools.compress(row.cells, row.values()))
    is_aligned = all("  " in text for text in texts)
    return is_aligned or row.num_quoted > 0 or len(values) > 1 or "." in values[0]


def _conventions(rows: list[Record], separator: str, options: CsvOptions) -> Conventions:
    return Conventions(
        decimal=options.decimal,
        shown_decimal=spelling.decimal_mark_shown(cell for row in rows for cell in row.cells),
        separator=separator,
        quotes_only_text=any(row.num_quoted < len(row.filled()) for row in rows),
        na=options.na,
        date_format=options.date_format,
    )
