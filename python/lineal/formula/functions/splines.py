"""`bs()` and `ns()`, as in R's splines package. The core evaluates them."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from lineal import _core
from lineal.common import Number
from lineal.errors import DataError, FormulaError
from lineal.formula.functions.base import (
    Arguments,
    BasisColumn,
    Constants,
    Expression,
    Options,
    OptionValue,
    Product,
    Scope,
    as_number,
    whole_option,
)
from lineal.formula.limits import MAX_DEGREE, MAX_SPLINE_COLUMNS
from lineal.formula.polynomial import Polynomial
from lineal.formula.quantiles import Quantiles

_basis_of = lru_cache(maxsize=256)(_core.SplineBasis)


def _sorted_numbers(option: OptionValue) -> tuple[float, ...]:
    numbers = sorted(map(as_number, option if isinstance(option, tuple) else [option]))
    if not all(map(math.isfinite, numbers)):
        raise FormulaError("knots must be finite")
    return tuple(numbers)


def _stray_knot(knots: tuple[float, ...], low: float, high: float) -> str:
    strays = [knot for knot in knots if not low < knot < high]
    return f"the knot {strays[0]:g}, which is not between {low:g} and {high:g}" if strays else ""


@dataclass(frozen=True)
class Spline(Expression):
    """What it learns is all its knots, with the boundary at both ends."""

    degree: int
    width: int
    knots: tuple[float, ...] | None  # the inner ones, unless they are at quantiles
    boundary: tuple[float, ...] | None  # unless it is the range of the data

    is_single_number = False
    is_natural: ClassVar[bool]

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        df, knots = options.pop("df", None), options.pop("knots", None)
        ends = options.pop("boundary", None) or options.pop("Boundary.knots", None)
        degree = 3 if cls.is_natural else options.pop("degree", 3)
        if options or len(arguments) != 1:
            own = "" if cls.is_natural else "degree=, "
            raise FormulaError(f"{cls.name}() takes one column, df= or knots=, {own}and boundary=")
        degree = whole_option("the degree", degree, 1, MAX_DEGREE)
        least = 1 if cls.is_natural else degree
        inner = None if knots is None else _sorted_numbers(knots)
        width = least + len(inner or ())
        if inner is not None and df not in (None, width):
            raise FormulaError(f"those knots make {width} columns, so leave out df=")
        width = whole_option("df", width if df is None else df, least, MAX_SPLINE_COLUMNS)
        boundary = None if ends is None else _sorted_numbers(ends)
        if boundary is not None:
            if len(boundary) != 2 or boundary[0] == boundary[1]:
                raise FormulaError("the boundary is two different numbers, as in [0, 100]")
            if stray := _stray_knot(inner or (), *boundary):
                raise FormulaError(f"it has {stray}")
        return cls(arguments, degree, width, () if width == least else inner, boundary)

    @property
    def learns(self) -> bool:
        return self.knots is None or self.boundary is None

    @property
    def num_quantiles(self) -> int:
        return self.width - (1 if self.is_natural else self.degree) if self.knots is None else 0

    def learned_values(self, scope: Scope) -> Number:
        x = super().learned_values(scope)
        if self.boundary is None:
            return x
        return np.where((x >= self.boundary[0]) & (x <= self.boundary[1]), x, np.nan)

    def learn_quantiles(self, quantiles: Quantiles) -> list[float]:
        low, high = self.boundary or (quantiles.low, quantiles.high)
        if low == high:
            raise DataError("needs at least 2 distinct values")
        if self.knots is not None:
            if stray := _stray_knot(self.knots, low, high):
                raise DataError(f"has {stray}, the ends of the data. Move it, or give boundary=")
            return [low, *self.knots, high]
        inside = [knot for knot in quantiles.inner if low < knot < high]
        if not inside:
            raise DataError("has all its quantiles at the ends of its range, so give it knots=")
        # As in R, knots that tie with the boundary move an eighth of the way to the next one.
        moved = {low: low + (inside[0] - low) / 8, high: high - (high - inside[-1]) / 8}
        return [low, *(moved.get(knot, knot) for knot in quantiles.inner), high]

    def _basis(self, constants: Constants) -> _core.SplineBasis:
        if self.knots is None or self.boundary is None:
            knots = tuple(constants[self])
        else:
            knots = self.boundary[0], *self.knots, self.boundary[1]
        return _basis_of(knots, self.degree, self.is_natural)

    def columns(self, scope: Scope) -> list[Product]:
        x, basis = np.asarray(self.arguments[0].evaluate(scope)), self._basis(scope.constants)
        return [(BasisColumn(x, basis, number),) for number in range(self.width)]

    def at_row(self, scope: Scope) -> list[float]:
        return self._basis(scope.constants).at(float(self.arguments[0].evaluate(scope)))

    def names(self, label: str) -> list[str]:
        return [f"{label}[{number + 1}]" for number in range(self.width)]

    def expanded(self, constants: Constants) -> list[Polynomial]:
        """The lowest piece, and from each knot on the powers by which the next piece differs."""
        basis, x = self._basis(constants), self.arguments[0].written(constants)
        edges, knots = basis.edges(), constants.get(self) or [*(self.knots or ())]
        shifted = [f"{x} {'+' if edge < 0 else '-'} {abs(edge):.15g}" for edge in edges]
        parts = {
            (f"({shifted[0]})",) * power: basis.piece(0)[power]
            for power in range(1, self.degree + 1)
        }
        parts[()] = basis.piece(0)[0]
        for number, edge in enumerate(edges):
            is_end = number in (0, len(edges) - 1)
            num_changes = int(self.is_natural) if is_end else knots.count(edge)
            before, step = basis.piece(number), edge - edges[max(number - 1, 0)]
            for power in range(max(self.degree + 1 - num_changes, 0), self.degree + 1):
                higher = range(power, self.degree + 1)
                carried = sum(before[k] * math.comb(k, power) * step ** (k - power) for k in higher)
                names = (f"max({shifted[number]}, 0)",) * power or (f"({shifted[number]} >= 0)",)
                parts[names] = basis.piece(number + 1)[power] - carried
        return [
            Polynomial({names: float(row[j]) for names, row in parts.items() if row.any()})
            for j in range(self.width)
        ]

    def sizes(self, constants: Constants) -> dict[str, float]:
        low, *_, high = self._basis(constants).edges()
        return {name: high - low for product in self.expanded(constants)[0] for name in product}


class BSpline(Spline):
    """Pieces of a polynomial that join smoothly. The end pieces go on past the boundary."""

    name, positional, is_natural = "bs", ("df", "knots", "degree"), False


class NaturalSpline(Spline):
    """Cubic pieces, and straight lines past the boundary."""

    name, positional, is_natural = "ns", ("df", "knots"), True
