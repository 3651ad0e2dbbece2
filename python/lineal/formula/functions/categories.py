"""`C()`, which makes a category of anything, and `cut()`, which makes one of ranges."""

import bisect
import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np

from lineal.common import Number, lazy
from lineal.errors import FormulaError
from lineal.formula.functions.arithmetic import Column
from lineal.formula.functions.base import (
    FUNCTIONS,
    Arguments,
    Constants,
    Expression,
    Options,
    Scope,
    as_number,
    as_written,
)
from lineal.sources.batch import MISSING_LEVEL, Labels, Request
from lineal.sources.columns import read_column
from lineal.sources.values import label_of

CONTRASTS = "treatment", "sum", "poly"


def _coding(options: Options) -> tuple[str | None, str]:
    """Takes the base level and the contrasts out of a call's options."""
    base, contrasts = options.pop("base", None), options.pop("contrasts", "treatment")
    if contrasts not in CONTRASTS or isinstance(base, tuple):
        raise FormulaError('contrasts= is "treatment", "sum" or "poly", and base= is one level')
    if contrasts == "poly" and base is not None:
        raise FormulaError("polynomial contrasts have no base level")
    return None if base is None else label_of(base), str(contrasts)


@dataclass(frozen=True)
class Category(Expression):
    """Its argument's distinct values as levels."""

    base: str | None = None  # the level that has no column, if not the usual one
    contrasts: str = "treatment"
    has_missing_level: bool = False

    name, positional = "C", ("contrasts",)
    is_single_number = False

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        coding, missing = _coding(options), options.pop("missing", None)
        if len(arguments) != 1 or options or missing not in (None, "level"):
            raise FormulaError(
                'C() takes one column, and the options base=, contrasts= and missing="level"'
            )
        return cls(arguments, *coding, missing == "level")

    @lazy
    def column(self) -> str | None:
        """The column whose labels are its levels, unless those are computed."""
        inner = self.arguments[0]
        return inner.column if isinstance(inner, Column) else None

    def required_inputs(self) -> list[str]:
        return [] if self.has_missing_level else super().required_inputs()

    def requests(self) -> list[Request]:
        return super().requests() if self.column is None else [Request(self.column, "label")]

    def columns(self, scope: Scope) -> Labels:
        if self.column is None:
            labels = read_column(self.arguments[0].evaluate(scope), "C()", "label")
        else:
            labels = scope.labels(self.column)
        if not self.has_missing_level:
            return labels
        names = list(dict.fromkeys([*labels.names, MISSING_LEVEL]))
        codes = labels.recoded(range(len(labels.names)), names.index(MISSING_LEVEL))
        values = labels.values and [*labels.values, None][: len(names)]
        return Labels(codes, names, labels.order, values)

    def level_at_row(self, scope: Scope) -> str | None:
        """That of one row, if it has one."""
        if self.column is None:
            value = float(self.arguments[0].evaluate(scope))
            label = None if math.isnan(value) else label_of(value)
        else:
            label = scope.labels(self.column)
        return MISSING_LEVEL if label is None and self.has_missing_level else label

    def written(self, constants: Constants) -> str:
        return self.arguments[0].written(constants)


FUNCTIONS["factor"] = FUNCTIONS["as.factor"] = Category


@dataclass(frozen=True)
class Cut(Category):
    """A level for each range between two edges, which holds its upper edge as in R."""

    edges: tuple[float | str, ...] = ()  # a date stays text, for the labels
    is_right: bool = True
    includes_end: bool = False  # the one outer edge that no range would hold

    name, positional = "cut", ("breaks",)
    failure = "has no range (let its edges run from -inf to inf) for the value"
    column = None

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        coding, edges = _coding(options), options.pop("breaks", None)
        is_right = options.pop("right", True)
        includes_end = options.pop("include_lowest", False) or options.pop("include.lowest", False)
        if len(arguments) != 1 or options or not isinstance(edges, tuple):
            raise FormulaError(
                "cut() takes one column and its edges, as in cut(age, [0, 18, 65, inf]), and the "
                "options right=, include_lowest=, base= and contrasts="
            )
        if len(set(map(as_number, edges))) < max(len(edges), 2):
            raise FormulaError("cut() needs at least two edges, all different")
        ordered = tuple(sorted(edges, key=as_number))
        return cls(arguments, *coding, False, ordered, bool(is_right), bool(includes_end))

    @lazy
    def _numbers(self) -> list[float]:
        return [as_number(edge) for edge in self.edges]

    @lazy
    def _tops(self) -> list[float]:
        """The greatest value below the first range, and the greatest in each."""
        tops = np.array(self._numbers)
        is_open = np.full(len(tops), not self.is_right)
        is_open[0 if self.is_right else -1] ^= self.includes_end
        return np.where(is_open, np.nextafter(tops, -np.inf), tops).tolist()

    @lazy
    def _names(self) -> list[str]:
        texts = [edge if isinstance(edge, str) else label_of(edge) for edge in self.edges]
        opening, closing = "(]" if self.is_right else "[)"
        names = [f"{opening}{low},{high}{closing}" for low, high in itertools.pairwise(texts)]
        if self.includes_end:
            end = 0 if self.is_right else -1
            names[end] = f"[{names[end][1:-1]}]"
        return names

    def _values(self, scope: Scope) -> Number:
        return functools.reduce(as_written, self._numbers, self.arguments[0].evaluate(scope))

    def columns(self, scope: Scope) -> Labels:
        x = np.asarray(self._values(scope))
        codes = np.searchsorted(self._tops, x).astype(np.int32) - 1  # NaN sorts last
        codes[codes == len(self._names)] = -1
        return Labels(codes, self._names, "declared")

    def level_at_row(self, scope: Scope) -> str | None:
        x = float(self._values(scope))
        is_inside = self._tops[0] < x <= self._tops[-1]
        return self._names[bisect.bisect_left(self._tops, x) - 1] if is_inside else None
