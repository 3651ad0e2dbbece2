"""Finds where a table ends: before any notes, and before a total, which must not pass for a row."""

import re
from collections.abc import Sequence

from lineal.sources.csv.sample import Record
from lineal.sources.text import spelling

_NOTE_START = re.compile(r"[#*†] |©|-{3}|(?:\w+ )?\w+ ?: ")
_SOURCE = re.compile(r"(?:data )?(?:sources?|notes?): |©", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:(?:grand|sub|overall|eind)[ -]?)?(?:totals?|totale|totaal|(?:ins)?gesamt\w*|summe?)"
    r"(?: g[eé]n[eé]ral| geral| complessivo| \d{4}| \(.*\))? ?:?"
    r"|(?:общий )?итого?|всего|[合总總][计計]",
    re.IGNORECASE,
)
_STATISTIC = re.compile(r"(?:average|mean|median|count|min|max|sd|std\w*):?", re.IGNORECASE)
_WORDS_OF_PROSE = 5
_REPEATS_OF_LEVEL = 3


def ends_plainly(records: Sequence[Record]) -> bool:
    """Whether the last of these, which has all its fields, is neither a note nor a total."""
    if not records:
        return True
    is_summary = any(_TOTAL.fullmatch(c) or _STATISTIC.fullmatch(c) for c in records[-1].cells)
    return any(records[-1].values()) and not is_summary and not _SOURCE.match(records[-1].cells[0])


def count_notes(records: Sequence[Record], sample: Sequence[Sequence[str]], width: int) -> int:
    """How many of a file's last records are notes. `sample` is the table's first rows.

    They start at a record that cannot be a row, and no record after it looks like data.
    """
    start = len(records)
    while start and not _has_data(records[start - 1], width):
        start -= 1
    rows = [*sample[:20], *(own.cells for own in records[:start] if len(own.cells) == width)]
    first_cells = [row[0] for row in rows if any(map(spelling.is_value, row))]
    for number in range(start, len(records)):
        record = records[number]
        own_lines = 1 + "".join(record.cells).count("\n")
        is_apart = number > 0 and record.last_line - own_lines > records[number - 1].last_line
        if _starts_notes(record, is_apart, first_cells, width):
            return len(records) - number
    return 0


def _has_data(record: Record, width: int) -> bool:
    num_values, filled = sum(record.values()), record.filled()
    if len(record.cells) == width:
        is_source = _SOURCE.match(filled[0]) and num_values < 2
        return (num_values > 0 or len(filled) > 1) and not is_source
    is_note = _NOTE_START.match(filled[0]) or len(filled[0].split()) >= _WORDS_OF_PROSE
    return num_values > 0 and not is_note


def _starts_notes(record: Record, is_apart: bool, first_cells: Sequence[str], width: int) -> bool:
    """A row that was cut short must not be taken for a note, nor must a label with no numbers."""
    text, is_full = record.cells[0], len(record.cells) == width
    if spelling.is_gap(text) or (is_full and not first_cells):
        return False
    if _NOTE_START.match(text):
        may_be_label = is_full and text[0].isalnum() and not is_apart and not _SOURCE.match(text)
        return not may_be_label and not any(map(_NOTE_START.match, first_cells))
    num_words = len(text.split())
    is_wordier = all(num_words > len(cell.split()) for cell in first_cells)
    is_misfit = spelling.kind_of(first_cells) in ("number", "date")
    if is_full:
        return width > 1 and num_words > 2 and is_wordier and (is_apart or is_misfit)
    is_prose = num_words >= _WORDS_OF_PROSE and is_wordier
    return is_apart or (len(record.cells) == 1 and (is_misfit or is_prose))


def find_subtotal(rows: Sequence[Record]) -> str | None:
    """A cell such as `East Total` in the last row, below one that is `East`."""
    for field, cell in enumerate(rows[-1].cells if rows else ()):
        labels = {row.cells[field] for row in rows[:-1] if field < len(row.cells)}
        label = " ".join(word for word in cell.split(" ") if not _TOTAL.fullmatch(word))
        if label and label != cell and label in labels:
            return cell
    return None


def find_total(rows: Sequence[Record], sample: Sequence[Sequence[str]]) -> tuple[int, str] | None:
    """How many of the last rows sum up the others, and the cell that calls the first a total."""
    for number in reversed(range(len(rows))):
        for field, cell in enumerate(rows[number].cells):
            if _TOTAL.fullmatch(cell):
                has_it = [row.cells[field : field + 1] == [cell] for row in rows[:number]]
                repeats = max(sum(has_it), sum(cell in row for row in sample[:-1]))
                is_level = repeats >= _REPEATS_OF_LEVEL or has_it[-1:] == [True]
                if not is_level:
                    return len(rows) - number, cell
        if not any(map(_STATISTIC.fullmatch, rows[number].cells)):
            break
    return None
