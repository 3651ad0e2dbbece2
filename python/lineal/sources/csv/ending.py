"""Finds where a table ends: before any notes, and before a total, which must not pass for a row."""

import re
from collections.abc import Sequence

from lineal.sources.csv.sample import Record
from lineal.sources.text import spelling

_NOTE_START = re.compile(r"[#*†©]|-{3}|(?:\w+ )?\w+ ?: ")
_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall)[ -]?)?(?:totals?|totale|totaal|gesamt|insgesamt|summe?|итого|всего)"
    r"(?: g[eé]n[eé]ral| geral)? ?:?|合计|合計",
    re.IGNORECASE,
)
_WORDS_OF_PROSE = 5


def ends_plainly(records: Sequence[Record]) -> bool:
    """Whether the last of these, which has all its fields, is neither a note nor a total."""
    last = records[-1:]
    return not last or (sum(last[0].values()) > 1 and total_label(last) is None)


def count_notes(records: Sequence[Record], sample: Sequence[Sequence[str]], width: int) -> int:
    """How many of a file's last records are notes. `sample` is the table's first rows.

    A row that was cut short must not be taken for one, and nor must a label with no numbers.
    """
    first_cells = [row[0] for row in sample if not spelling.is_gap(row[0])]
    starts_with_value = spelling.kind_of(first_cells) in ("number", "date")
    has_values = any(spelling.is_value(cell) for row in sample[:20] for cell in row)
    count = 0
    for number in reversed(range(len(records))):
        record, filled = records[number], records[number].filled()
        is_marked = _NOTE_START.match(filled[0]) is not None
        is_prose = len(filled[0].split()) >= _WORDS_OF_PROSE
        is_full, num_values = len(record.cells) == width, sum(record.values())
        if is_full and (not has_values or num_values > 1 or (num_values and width <= 2)):
            break
        if num_values and not is_marked and (num_values > 1 or not is_prose or is_full):
            break
        own_lines = 1 + "".join(record.cells).count("\n")
        is_apart = number > 0 and record.last_line - own_lines > records[number - 1].last_line
        if is_full and width > 1 and len(filled) > 1 and not is_marked:
            break
        # Notes start at the first of these. What lies between them needs only to be no data.
        if is_marked and (not is_full or len(filled) == 1) and not spelling.is_gap(filled[0]):
            count = len(records) - number
        elif width > 1 and not num_values and not spelling.is_gap(filled[0]):
            is_lone = len(filled) == 1 and record.cells[0]
            if is_apart or (is_lone and (starts_with_value or (is_prose and not is_full))):
                count = len(records) - number
        elif is_apart and is_prose:
            count = len(records) - number
    return count


def total_label(rows: Sequence[Record]) -> str | None:
    """The cell that calls the last of these rows a total, unless it is a level of its column."""
    for field, cell in enumerate(rows[-1].cells if rows else ()):
        if _TOTAL.fullmatch(cell) and all(
            row.cells[field : field + 1] != [cell] for row in rows[:-1]
        ):
            return cell
    return None
