"""Reads linear combinations of coefficients, written as text such as "a = b, (c + d) / 2 = 1"."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from lineal.common import Array, Frame, Vector
from lineal.errors import FormulaError
from lineal.formula.limits import MAX_DEPTH
from lineal.formula.parser import IGNORED_IN_NAMES, as_named, compact
from lineal.sources import is_instance, is_table
from lineal.text import quote, quote_all

Combinations: TypeAlias = "str | Sequence[str] | Vector | Frame"  # as text, or as rows of multiples
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_ARITHMETIC = re.compile(r"[^([]*[-+*/][^([]*")
_ENDINGS = "+-*/=,)"


class Equations(NamedTuple):
    """Each says that its multiples of the coefficients and its constant sum to zero."""

    labels: list[str]
    multiples: Array
    constants: Array


def read_equations(given: Combinations, names: Sequence[str]) -> Equations:
    """From a text, a list of texts, a matrix with a column for each name, or multiples by name."""
    if is_table(given) or (
        is_instance(given, "pandas", "Series") and given.index.dtype.kind == "O"
    ):
        given = _by_name(given, names)
    items = np.atleast_1d(np.asarray(given, object))
    if items.size and all(isinstance(item, str) for item in items.flat):
        reader = _Reader(names)
        labels, rows = zip(*(pair for text in items.flat for pair in reader.equations(text)))
        return Equations(list(labels), np.array(rows)[:, :-1], np.array(rows)[:, -1])
    is_matrix = items.ndim <= 2 and items.shape[-1] == len(names) and items.size
    if not is_matrix or not np.isfinite(matrix := np.atleast_2d(items.astype(float))).all():
        raise FormulaError(
            f"pass text such as 'a = b', a list of those, or rows of {len(names):,} finite numbers"
        )
    return Equations([f"row {k}" for k in range(len(matrix))], matrix, np.zeros(len(matrix)))


def _by_name(given: Any, names: Sequence[str]) -> Array:
    labels = list(given.keys() if hasattr(given, "keys") else given.columns)
    matrix = np.zeros((max([np.size(given[label]) for label in labels], default=0), len(names)))
    for label in labels:
        if (name := as_named(label, names)) not in names:
            raise FormulaError(f"{quote(label)} is not among the names {quote_all(names, 20)}")
        matrix[:, names.index(name)] = given[label]
    return matrix


class _Reader:
    """A value is a row: each coefficient's multiple, and then a constant."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._places.setdefault(compact(name), []).append(place)
        self._lengths = sorted(set(map(len, self._places)) - {0}, reverse=True)

    def equations(self, text: str) -> list[tuple[str, Array]]:
        self._given, self._text, self._at = text, compact(text), 0
        origins = [k for k, character in enumerate(text) if not IGNORED_IN_NAMES.match(character)]
        equations: list[tuple[str, Array]] = []
        while not equations or self._accept(","):
            start, sides = self._at, [self._sum(0)]
            while self._accept("==") or self._accept("="):
                sides.append(self._sum(0))
            first = origins[start - 1] + 1 if start else 0
            label = text[first : origins[self._at] if self._at < len(origins) else None].strip()
            equations += [(label, row) for row in -np.diff(sides, axis=0)] or [(label, sides[0])]
        if self._at < len(self._text):
            self._refuse()
        return equations

    def _refuse(self, problem: str = "cannot read the hypothesis") -> NoReturn:
        raise FormulaError(
            f"{problem} at {quote(self._text[self._at :])}. Write it like 'a = b, 2*c = 1', with "
            f"the names {quote_all(self._names, 20)}"
        )

    def _accept(self, sign: str) -> bool:
        is_next = self._text.startswith(sign, self._at)
        self._at += len(sign) * is_next
        return is_next

    def _sum(self, depth: int) -> Array:
        total = self._product(depth)
        while self._text.startswith(("+", "-"), self._at):
            total = total + self._product(depth)
        return total

    def _product(self, depth: int) -> Array:
        start, value = self._at, self._factor(depth)
        while (is_product := self._accept("*")) or self._accept("/"):
            other = self._factor(depth)
            if is_product and not value[:-1].any():
                value, other = other, value
            if other[:-1].any() or not (is_product or other[-1]):
                self._at = start
                self._refuse("the hypothesis is not linear in the coefficients")
            value = value * other[-1] if is_product else value / other[-1]
        return value

    def _factor(self, depth: int) -> Array:
        row, number = np.zeros(len(self._names) + 1), _NUMBER.match(self._text, self._at)
        is_multiple = number and self._text.startswith("*", number.end())
        if not is_multiple and (place := self._name()) is not None:
            row[place] = 1
        elif number and np.isfinite(float(number[0])):
            row[-1], self._at = float(number[0]), number.end()
        elif depth < MAX_DEPTH and ((is_negative := self._accept("-")) or self._accept("+")):
            row = self._factor(depth + 1) * (-1 if is_negative else 1)
        elif depth < MAX_DEPTH and self._accept("("):
            row = self._sum(depth + 1)
            if not self._accept(")"):
                self._refuse()
        else:
            self._refuse()
        return row

    def _name(self) -> int | None:
        """The place of the longest name that comes next."""
        for end in (self._at + length for length in self._lengths):
            text = self._text[self._at : end]
            places = self._places.get(text, [])
            if places and _ARITHMETIC.fullmatch(text):  # a - b is not the column a-b
                places = [place for place in places if self._names[place] in self._given]
            if places and end <= len(self._text) and self._text[end : end + 1] in _ENDINGS:
                if len(places) > 1:  # they differ only in their spaces
                    places = [place for place in places if self._names[place] in self._given]
                if len(places) != 1:
                    self._refuse("several coefficients have the name")
                self._at = end
                return places[0]
        return None
