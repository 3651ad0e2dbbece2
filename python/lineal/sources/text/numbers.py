"""Reads text as numbers, dates or truths. The core does it; this settles what it may assume."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from lineal import _core
from lineal.common import Array
from lineal.errors import Hint, option
from lineal.sources.text import spelling
from lineal.sources.text.marks import WHICH_MARK, DecimalMark
from lineal.sources.text.meaning import (
    BadCell,
    Conventions,
    Meaning,
    Survey,
    blocks_like,
    formatted_date,
)
from lineal.sources.text.spelling import Kind
from lineal.sources.values import number_of
from lineal.text import quote

Finding = TypeVar("Finding")
# Formats whose dates the core reads as `strptime` does.
_CORE_FORMAT = re.compile(r"(%d([/.-])%m\2|%m([/.-])%d\3)%[Yy]( %H:%M(:%S)?| %I:%M(:%S)? %p)?")


class NumberReader:
    """One column of one file or table. `spelling` only ever widens, so what was read stays right.

    `way_out` ends the message about a cell that is no number.
    """

    def __init__(
        self, meaning: Meaning, conventions: Conventions, survey: Survey, way_out: str = ""
    ) -> None:
        self._meaning, self._conventions, self._survey = meaning, conventions, survey
        self._way_out = way_out
        self._habits = meaning.habits(conventions)
        self.mark = DecimalMark(meaning, conventions, survey)
        self._has_groups = conventions.decimal is not None

    def _kind(self) -> Kind | None:
        """Text that must be numbers is read as numbers, and so refused."""
        return "number" if self._meaning.kind == "text" else self._meaning.kind

    def spelling(self) -> _core.Spelling:
        """All that is settled so far."""
        kind, symbol, is_day_first = self._kind(), self._meaning.symbol, self._habits.is_day_first
        if kind == "date" and (date_format := self._conventions.date_format) is not None:
            is_day_first = date_format.startswith("%d")
            kind = kind if _CORE_FORMAT.fullmatch(date_format) else None
        # Money has two decimals or none, so a mark before three digits groups them.
        has_groups = self._has_groups or symbol not in ("", "%")
        na = self._conventions.na
        return spelling.core_spelling(kind, self.mark.value, has_groups, symbol, is_day_first, na)

    def read(self, texts: Sequence[str], neighbours: Sequence[str]) -> Array:
        """The values of some distinct texts. `neighbours` are all those of their batch."""
        while True:
            self._meaning.settle(texts, self._conventions)
            values, unread = _core.read_texts(texts, self.spelling())
            if not unread or not self._widen(texts[unread[0]], neighbours):
                break
        for place in unread:
            values[place] = self._other_value(texts[place])
        return values

    def _find(
        self, show: Callable[[Sequence[str]], Finding], texts: Sequence[str]
    ) -> Finding | None:
        """The first thing that these cells show, or else any others in files like theirs."""
        others = (cells.texts for cells in blocks_like(self._conventions, self._survey))
        findings = map(show, itertools.chain([texts], others))
        return next((finding for finding in findings if finding is not None), None)

    def _widen(self, cell: str, neighbours: Sequence[str]) -> bool:
        """Settle what is in the way of this cell. False if the column does not show it."""
        if self._kind() == "date":
            return self._settle_day_order(cell, neighbours)
        if self._kind() != "number" or not spelling.is_value(cell):
            return False
        if self.mark.value is None and ("." in cell or "," in cell):
            self.mark.settle(cell, neighbours, self._is_point_likely(cell))
            return self.mark.value is not None
        group_mark = "." if self.mark.value == "," else ","
        if self._has_groups or not spelling.has_unclear_mark(cell, group_mark):
            return False
        shown = self._find(lambda own: spelling.shows_groups(own, group_mark) or None, neighbours)
        self._has_groups = bool(shown)
        return self._has_groups

    def _is_point_likely(self, cell: str) -> bool:
        """With semicolons or on money, a point before three digits may well group them."""
        symbols = ("$", "US$", "£") if "," in cell else ("", "%")
        return self._conventions.separator != ";" and self._meaning.symbol in symbols

    def _settle_day_order(self, cell: str, neighbours: Sequence[str]) -> bool:
        habits = self._habits
        is_settled = habits.is_day_first is not None or self._conventions.date_format
        if is_settled or not spelling.YEAR_LAST.match(cell):
            return False
        if not spelling.may_start_with_year(neighbours):
            habits.is_day_first = self._find(spelling.day_first_shown, neighbours)
        return habits.is_day_first is not None

    def _other_value(self, cell: str) -> float:
        """Of a cell that the core has left unread."""
        if self._kind() == "truth":
            if cell.lower() not in spelling.TRUTHS:
                raise BadCell(cell, *self.not_a("true or false value", cell))
            return spelling.TRUTHS[cell.lower()]
        if self._kind() == "date":
            number = number_of(formatted_date(cell, self._conventions.date_format) or cell)
            if number is None:
                raise BadCell(cell, *self._date_problem(cell))
            return number
        raise BadCell(cell, *self._number_problem(cell))

    def _number_problem(self, cell: str) -> list[str | Hint]:
        symbol, as_gap = self._meaning.symbol, self._conventions.na_option(cell)
        if spelling.is_value(cell) and (own := spelling.symbol_of(cell)) != symbol:
            if own or symbol == "%":
                usual = f"the symbol {quote(symbol)}" if symbol else "no symbol"
                return [f"but its other numbers have {usual}. Correct it, or pass ", as_gap]
        if spelling.is_value(cell) and spelling.has_unclear_mark(cell, ".,"):
            return [WHICH_MARK]
        if (mark := self.mark.value) and spelling.decimal_mark_shown([cell]) not in (None, mark):
            problem = f"but the file's decimal mark is {quote(mark)}. Correct it, or set "
            return [problem, option("decimal"), ". If it means missing, pass ", as_gap]
        return self.not_a("number", cell)

    def _date_problem(self, cell: str) -> list[str | Hint]:
        given, match = self._conventions.date_format, spelling.YEAR_LAST.match(cell)
        if given is not None:
            return self.not_a(f"date in the form {quote(given)}", cell)
        if match is None:
            example = option("date_format", '"%d %B %y"')
            return [*self.not_a("date", cell), ". Another form can be given, as in ", example]
        mark, year = match[2], "%Y" if len(match[4]) == 4 else "%y"
        clock = ["", " %H:%M", " %H:%M:%S"][min(cell.count(":"), 2)]
        clock += ".%f" * bool(re.search(r":\d\d\.\d", cell))
        if half_day := re.search(r"(?i)( ?)[AP]M$", cell):
            clock = f"{clock.replace('%H', '%I')}{half_day[1]}%p"
        orders = [["%d", "%m", year], ["%m", "%d", year], *[["%y", "%m", "%d"]] * (year == "%y")]
        forms = [mark.join(order) + clock for order in orders]
        forms = [form for form in forms if formatted_date(cell, form)]
        if self._habits.is_day_first is not None and (year == "%Y" or not forms):
            return self.not_a("date like the column's others", cell)
        forms = forms or [mark.join(orders[0])]
        parts: list[str | Hint] = ["whose day, month and year are in doubt. Give its form: "]
        for form in forms:
            parts += [option("date_format", f'"{form}"'), " or "]
        return parts[:-1]

    def not_a(self, kind: str, cell: str) -> list[str | Hint]:
        """The end of the message about a cell that is not what its column holds."""
        as_gap = self._conventions.na_option(cell)
        return [f"which is not a {kind}. If it means missing, pass ", as_gap, self._way_out]
