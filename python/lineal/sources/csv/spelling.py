"""How numbers, dates and gaps are written in CSV files. Patterns suit both `re` and Polars."""

import re
from collections.abc import Iterable

from lineal.sources.values import ISO_DATE

# In a numeric column, in any letter case.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "none", "nil", "missing"}
    | {"?", "-", "--", ".", "–", "—", "\\n"}
)
# In a text column these may be a gap or a label, such as North America.
MISSING_OR_LABEL = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
TRUTH = {"true": 1.0, "false": 0.0}

SPACES = " \t\r\u00a0\u202f\u2009"
GROUP_SPACES = "[ '’\u00a0\u202f\u2009]"
PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

_DIGITS = rf"[.,]?\d(?:[\d.,]|{GROUP_SPACES}\d)*(?:[eE][-+]?\d+)?"
_NUMBER_LIKE = re.compile(rf"[-+−(]?[$€£¥]?\s?[-+−]?{_DIGITS}\s?[%$€£¥)-]?|[-+]?(?i:inf(?:inity)?)")
_WITH_UNIT = re.compile(rf"(?:[<>~≤≥]|[A-Z]{{3}}\s)?\s?[-+−]?{_DIGITS}\s?[^\d\s]{{0,5}}")
_PLAIN_NUMBER = re.compile(PLAIN_NUMBER)
_ISO_DATE = re.compile(ISO_DATE)
_OTHER_DATE = re.compile(
    r"(?:\d{1,2}([/.-])\d{1,2}\1(?:\d\d){1,2}|\d{4}([/.-])\d{1,2}\2\d{1,2}"
    r"|\d{1,2}[ -][A-Za-z]{3,9}[ -](?:\d\d){1,2}|[A-Z][a-z]{2,8} \d{1,2}, \d{4})"
    r"(?:[T ]\d{1,2}:\d\d.*)?"
)


def one_group(mark: str) -> str:
    """The numbers, such as 1,234, in which `mark` could be a decimal mark or a thousands mark."""
    return rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def grouped(mark: str, decimal: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}(?:{mark}\d{{2,3}})*{mark}\d{{3}}(?:[{decimal}]\d*)?"


def is_number_like(cell: str) -> bool:
    return _NUMBER_LIKE.fullmatch(cell) is not None


def decimal_mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the cells which can be read in only one way use."""
    votes = {".": 0, ",": 0}
    patterns = {
        mark: re.compile(
            rf"(?!{one_group(mark)}$)[-−+]?(?:\d*|\d{{1,3}}(?:(?:[{other}]|{GROUP_SPACES})\d{{3}})+)"
            rf"[{mark}]\d+(?:[eE][-+]?\d+)?"
        )
        for mark, other in (".,", ",.")
    }
    for cell in cells:
        for mark, pattern in patterns.items():
            votes[mark] += mark in cell and pattern.fullmatch(cell) is not None
        if abs(votes["."] - votes[","]) >= 50:
            break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def kind_of(distinct: Iterable[str]) -> str | None:
    """Whether a column with these distinct values holds numbers, dates, truths or text.

    A majority decides, so that a few bad cells are reported instead of making a category.
    """
    cells = [cell for cell in distinct if cell.lower() not in MISSING]
    if not cells:
        return None
    if all(map(_PLAIN_NUMBER.fullmatch, cells)):
        return "number"
    if all(cell.lower() in TRUTH for cell in cells):
        return "truth"
    num_dates = sum(bool(_ISO_DATE.fullmatch(c) or _OTHER_DATE.fullmatch(c)) for c in cells)
    if 2 * num_dates > len(cells):
        return "date"
    numbers = sum(map(is_number_like, cells))
    if len(cells) > 20:
        numbers = max(numbers, sum(bool(_WITH_UNIT.fullmatch(cell)) for cell in cells))
    return "number" if 2 * numbers >= len(cells) else "text"
