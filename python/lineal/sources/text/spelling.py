"""How numbers, dates and gaps are written, and what some cells show of their column's way."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, TypeAlias

from lineal import _core

Kind: TypeAlias = Literal["number", "date", "truth", "text"]

# Among numbers and dates, in any letter case.
GAP_WORDS = frozenset({"none", "nil", "missing"})
GAPS_OR_CODES = GAP_WORDS | {"?", "-", "--", ".", "–", "—"}
GAPS = GAPS_OR_CODES | {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "\\n"}
GAPS |= {"nan", "-nan", "+nan"}
# Among labels these may be a gap or a label, such as North America.
GAPS_OR_LABELS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"})
GAPS_OR_LABELS |= {"\\N"}
TRUTHS = {"true": 1.0, "false": 0.0}

SPACES = " \t\r\u00a0\u202f\u2009"
PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
YEAR_LAST = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)(?!\d)")

_GROUP_SPACES = " '’\u00a0\u202f\u2009"
_SYMBOL = r"(?:[A-Z]{0,3}[$¢-¥\u20a0-\u20c0]|%)"
_DIGITS = rf"[.,]?\d(?:[\d.,]|[{_GROUP_SPACES}]\d)*(?:[eE][-+]?\d+)?"
_NUMBER_LIKE = re.compile(
    rf"[-+−(]?(?:{_SYMBOL}\s*)?[-+−(]?{_DIGITS}\s?{_SYMBOL}?[)-]?|[-+]?(?i:inf(?:inity)?)"
    rf"|(?!%){_SYMBOL}\s*-"
)
_WITH_UNIT = re.compile(rf"(?:[<>~≤≥]|[A-Z]{{3}}\s)?\s?[-+−]?{_DIGITS}\s?[^\d\s]{{0,5}}")
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}\.?"
_DATE_LIKE = re.compile(
    rf"(?:{YEAR_LAST.pattern}|\d{{4}}([/.-])\d\d?\5\d\d?|\d\d?[ /.-]{_MONTH}[ /.-](?:\d\d){{1,2}}"
    rf"|{_MONTH}[ -](?:\d\d?,?[ -])?\d{{4}})(?:(?:T|,? )\d\d?:\d\d.*)?"
    r"|(?:1[6-9]|2[01])\d\d[/-](?:0[1-9]|1[0-2])"
)
_SEASON = re.compile(r"\d\d(\d\d)[/-](\d\d)")
_BETWEEN_NUMBERS = r"\s()%$¢-¥\u20a0-\u20c0+−-"  # what may stand next to a number in its cell


@functools.lru_cache(maxsize=256)
def core_spelling(
    kind: Kind | None,
    decimal: str | None = ".",
    has_groups: bool = False,
    symbol: str = "",
    is_day_first: bool | None = None,
    na: tuple[str, ...] = (),
) -> _core.Spelling:
    """What the core may read. Of any kind but numbers and dates, it reads only the gaps."""
    return _core.Spelling(kind or "", decimal or "", has_groups, symbol, is_day_first, na, [*GAPS])


def is_gap(cell: str, na: Collection[str] = ()) -> bool:
    """Whether it is missing in a column of numbers, dates or truths."""
    return cell in na or cell.lower() in GAPS


def is_value(cell: str) -> bool:
    """Whether it looks like a number or a date, in any style."""
    return bool(_NUMBER_LIKE.fullmatch(cell) or _DATE_LIKE.fullmatch(cell))


def kind_of(cells: Sequence[str]) -> Kind | None:
    """What a column with these distinct cells holds, none of which is a gap.

    A majority decides, so that a few bad cells are reported instead of making a category.
    """
    if not cells:
        return None
    if not _core.read_texts(cells, core_spelling("number"))[1]:
        return "number"
    if all(cell.lower() in TRUTHS for cell in cells):
        return "truth"
    if 2 * sum(bool(_DATE_LIKE.fullmatch(cell)) for cell in cells) > len(cells):
        return "text" if len(cells) > 1 and all(map(_is_season, cells)) else "date"
    numbers = sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells)
    if len(cells) > 20:
        numbers = max(numbers, sum(bool(_WITH_UNIT.fullmatch(cell)) for cell in cells))
    return "number" if 2 * numbers >= len(cells) else "text"


def _is_season(cell: str) -> bool:
    """As 2009-10 is, beside 2010-11."""
    match = _SEASON.fullmatch(cell)
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def symbol_of(cell: str) -> str:
    """The currency or per cent sign on a number, if it has one."""
    match = _NUMBER_LIKE.fullmatch(cell) and re.search(_SYMBOL, cell)
    return match[0] if match else ""


def usual_symbol(cells: Sequence[str]) -> str:
    """The symbol that at least half of these numbers have, if any. Zero needs none."""
    if not re.search(_SYMBOL, "".join(cells)):
        return ""
    counts = Counter(symbol_of(cell) for cell in cells if cell.strip("0.,"))
    return max(counts, key=lambda symbol: (counts[symbol], symbol))


def _alone(number: str) -> re.Pattern[str]:
    """Finds such numbers among cells that are joined by line feeds."""
    return re.compile(rf"(?<![^{_BETWEEN_NUMBERS}])(?:{number})(?![^{_BETWEEN_NUMBERS}])")


def _one_group(mark: str) -> str:
    return rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def has_unclear_mark(text: str, marks: str) -> bool:
    """Whether it has a number such as 1,234, whose mark could be a decimal or a thousands mark."""
    return _alone(_one_group(marks)).search(text) is not None


def shows_groups(cells: Iterable[str], mark: str) -> bool:
    """Whether some cell can only have `mark` between thousands, as in 1,234.5 or 1,234,567."""
    other = ".,".replace(mark, "")
    middle = rf"(?:[{mark}]\d{{2,3}})"
    pattern = rf"[1-9]\d{{0,2}}(?:{middle}+[{mark}]\d{{3}}|{middle}*[{mark}]\d{{3}}[{other}]\d*)"
    return _alone(pattern).search("\n".join(cells)) is not None


def decimal_mark_shown(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the cells which can be read in only one way use."""
    votes = {".": 0, ",": 0}
    for cell in (cell for cell in cells if "." in cell or "," in cell):
        for mark in votes:
            votes[mark] += mark in cell and _with_decimal(mark).fullmatch(cell) is not None
        if abs(votes["."] - votes[","]) >= 20:
            break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


@functools.cache
def _with_decimal(mark: str) -> re.Pattern[str]:
    other, around = ".,".replace(mark, ""), rf"(?:{_SYMBOL}|[{_BETWEEN_NUMBERS}]){{0,6}}"
    whole = rf"\d*|\d{{1,3}}(?:[{other}{_GROUP_SPACES}]\d{{3}})+"
    number = rf"(?!{_one_group(mark)}(?![\deE]))(?:{whole})[{mark}]\d+(?:[eE][-+]?\d+)?"
    return re.compile(around + number + around)


def day_first_shown(cells: Iterable[str]) -> bool | None:
    """Whether the day comes before the month, by the first date that can be read only one way."""
    for cell in cells:
        if (match := YEAR_LAST.match(cell)) and (int(match[1]) > 12) != (int(match[3]) > 12):
            return int(match[1]) > 12
    return None


def may_start_with_year(cells: Iterable[str]) -> bool:
    """Whether they are like 19-03-04, or like 19/03/04 and vary more at their end, as days do."""
    short = [m for m in map(YEAR_LAST.match, cells) if m and len(m[1]) == len(m[4]) == 2]
    if not short or any(int(match[3]) > 12 for match in short):
        return False
    return short[0][2] == "-" or len({m[4] for m in short}) > len({m[1] for m in short})
