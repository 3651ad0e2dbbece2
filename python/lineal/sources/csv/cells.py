"""Turns a column of CSV text into numbers or labels, or says which cell is in the way."""

import datetime
import re
from collections.abc import Callable, Iterable
from typing import NoReturn

import numpy as np
import polars as pl

from lineal.common import Array
from lineal.errors import DataError, Message, option
from lineal.sources.batch import Labels, Role
from lineal.sources.csv import spelling
from lineal.sources.csv.options import CsvOptions
from lineal.sources.values import encode_text, label_of, make_labels, number_of
from lineal.text import quote

Locate = Callable[[int], str]
_SAMPLE = 1000
_NO_OPTIONS = CsvOptions(None, None, None, None, None, None, None)
_WHICH_MARK = Message(
    "which could have a decimal mark or a thousands mark. Say which is the decimal mark: ",
    *(option("decimal", '"."'), " or ", option("decimal", '","')),
)
_WHICH_FORM = Message(
    "which is not a date in the form 2020-04-03. Give its form, as in ",
    option("date_format", '"%d/%m/%Y"'),
)


class ColumnParser:
    """Reads one column in one role, block after block. Its first values settle its kind."""

    def __init__(
        self,
        name: str,
        role: Role,
        decimal: str | None,
        point_may_group: bool = False,
        options: CsvOptions = _NO_OPTIONS,
    ) -> None:
        self._name = name
        self._role = role
        self._options = options
        self._point_may_group = point_may_group and not options.decimal
        self._na = frozenset(options.na or ())
        self.decimal = options.decimal or decimal
        self.kind: str | None = "text" if role == "raw" else None
        self._gaps: frozenset[str] = frozenset()  # the spellings of missing met so far
        self._needs_repair = bool(self._na) or self._point_may_group

    def direct_gap(self, text: bytes) -> str | None:
        """If Polars can be left to parse this block's numbers, its one spelling of missing."""
        if self.kind != "number" or self._role == "label" or self._needs_repair:
            return None
        if len(self._gaps) > 1 or (self.decimal == "," and b"." in text):
            return None
        return next(iter(self._gaps), "")

    def parse(self, cells: pl.Series, locate: Locate) -> Array | Labels | pl.Series:
        if self._role == "raw":
            return cells
        if self.kind is None:
            self.settle_kind(cells.drop_nulls().unique(maintain_order=True).head(_SAMPLE))
        if self.kind == "number" and self._role != "label":
            return self._numbers(cells, locate)
        codes, distinct = encode_text(cells)
        values = [cell.strip(spelling.SPACES) for cell in distinct]

        def refuse(cell: str, problem: str) -> NoReturn:
            row = int(np.isin(codes, [i for i, v in enumerate(values) if v == cell]).argmax())
            self._refuse(locate(row), cell, problem)

        if self._role == "label" or self.kind == "text":
            return self._labels(codes, values, refuse)
        numbers = [self._date_or_truth(value, refuse) for value in values]
        return np.array([*numbers, np.nan]).take(codes)

    def _refuse(self, place: str, cell: str, problem: str) -> NoReturn:
        error = DataError(f"column {quote(self._name)} has {quote(cell)} at {place}, ", problem)
        error.column = self._name
        raise error

    def _is_gap(self, cell: str) -> bool:
        return cell in self._na or cell.lower() in spelling.MISSING

    def settle_kind(self, cells: Iterable[str]) -> None:
        """From some of the column's cells, unless they are all missing."""
        values = [cell.strip(spelling.SPACES) for cell in dict.fromkeys(cells)]
        values = [cell for cell in values if not self._is_gap(cell)]
        if self.kind is None and (kind := spelling.kind_of(values)):
            if self._options.date_format and self._formatted_date(values[0]) is not None:
                kind = "date"
            self.kind = "number" if kind == "text" and self._role == "number" else kind

    def _numbers(self, cells: pl.Series, locate: Locate) -> Array:
        text = cells.str.strip_chars(spelling.SPACES)
        if self._na:
            text = text.set(text.is_in(list(self._na)).fill_null(False), None)
        values = text.cast(pl.Float64, strict=False)
        is_suspect = values.is_null() & text.is_not_null()
        if self.decimal == "," or self._point_may_group:
            is_suspect |= text.str.contains(".", literal=True).fill_null(False)
        numbers = values.to_numpy(writable=True)
        rows = is_suspect.arg_true().to_numpy()
        odd = text.gather(rows)
        is_gap = odd.str.to_lowercase().is_in(list(spelling.MISSING))
        self._gaps |= set(odd.filter(is_gap).unique()) - {""}
        rows, odd = rows[~is_gap.to_numpy()], odd.filter(~is_gap)
        if len(rows):
            numbers[rows] = self._respelled(odd, lambda row: locate(int(rows[row])))
        return numbers

    def _respelled(self, cells: pl.Series, locate: Locate) -> Array:
        """Numbers with a decimal comma, a thousands mark or a typographic minus."""

        def matches(pattern: str) -> pl.Series:
            return text.str.contains(f"^(?:{pattern})$")

        text = cells.str.replace("−", "-", literal=True)
        decimal = self.decimal = self.decimal or spelling.decimal_mark_shown(text.head(_SAMPLE))
        is_comma = decimal == ","
        point, group = (",", ".") if is_comma or self._point_may_group else (".", ",")
        if not self._options.decimal:
            unsure = matches(spelling.one_group(group))
            if decimal is None:
                unsure |= matches(spelling.one_group(point))
            # A column that holds 1,234.5 or 1,234,567 has shown what its mark means.
            is_settled = (matches(spelling.grouped(f"[{group}]", point)) & ~unsure).any()
            if unsure.any() and not is_settled:
                row = int(unsure.arg_true()[0])
                self._refuse(locate(row), cells[row], _WHICH_MARK)
        mark = f"(?:[{group}]|{spelling.GROUP_SPACES})"
        text = text.str.replace_all(mark, "").zip_with(matches(spelling.grouped(mark, point)), text)
        if is_comma:
            text = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
        values = text.cast(pl.Float64, strict=False)
        if values.has_nulls():
            row = int(values.is_null().arg_true()[0])
            self._refuse(locate(row), cells[row], self._not_a("number", cells[row]))
        return values.to_numpy()

    def _not_a(self, kind: str, cell: str) -> str:
        if kind == "number" and re.fullmatch(r"[-+]?\d*[.,]\d+", cell):
            problem = f"but the file's decimal mark is {quote(self.decimal)}. Correct it, or set "
            return Message(problem, option("decimal"))
        name = self._name if self._name.isidentifier() else f"`{self._name}`"
        return Message(
            f"which is not a {kind}. If it means missing, pass ",
            option("na", quote(cell)),
            f"; if the column is a category, write C({name})" if self._role == "auto" else "",
        )

    def _formatted_date(self, cell: str) -> float | None:
        try:
            return number_of(datetime.datetime.strptime(cell, self._options.date_format or ""))
        except ValueError:
            return None

    def _date_or_truth(self, cell: str, refuse: Callable[[str, str], NoReturn]) -> float:
        if self._is_gap(cell):
            return np.nan
        if self.kind == "truth":
            if cell.lower() not in spelling.TRUTH:
                refuse(cell, self._not_a("true or false value", cell))
            return spelling.TRUTH[cell.lower()]
        number = self._formatted_date(cell) if self._options.date_format else None
        if number is None and (number := number_of(cell)) is None:
            refuse(cell, _WHICH_FORM)
        return number

    def _labels(
        self, codes: Array, cells: list[str], refuse: Callable[[str, str], NoReturn]
    ) -> Labels:
        if self.kind != "text":
            values = [None if self._is_gap(cell) else self._code(cell) for cell in cells]
            is_numeric = all(v is None or re.fullmatch(spelling.PLAIN_NUMBER, v) for v in values)
            return make_labels(codes, [*values, None], "number" if is_numeric else "text")
        if self._role == "auto" and len(cells) > 20 and spelling.kind_of(cells[:250]) == "number":
            word = next((c for c in cells if not spelling.is_number_like(c)), cells[0])
            refuse(word, self._not_a("number", word))
        if self._options.na is None and (unsure := spelling.MISSING_OR_LABEL.intersection(cells)):
            cell = min(unsure)
            # Among codes such as EU and APAC, NA is one more.
            if unsure != {"NA"} or not all(c.isupper() and len(c) <= 5 for c in cells if c):
                doubt = "which could be a category or a missing value. If it is missing, pass "
                as_gap, as_label = option("na", quote(cell)), option("na", '""')
                refuse(cell, Message(doubt, as_gap, "; if it is a category, pass ", as_label))
        return make_labels(codes, [*(c if c and c not in self._na else None for c in cells), None])

    def _code(self, cell: str) -> str:
        """The label that this cell would have in a typed table. Leading zeros are kept."""
        if self.kind == "truth":
            return cell.capitalize()
        number = cell.replace(",", ".") if self.decimal == "," else cell
        if re.fullmatch(r"[-+]?(?:0|[1-9]\d{0,14})\.\d+", number):
            return label_of(float(number))
        return cell
