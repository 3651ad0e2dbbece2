"""`poly()`: orthogonal polynomials as in R, or with `raw=True` plain powers and products."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from lineal.common import Array, Number
from lineal.errors import FormulaError
from lineal.formula.functions.arithmetic import Constant
from lineal.formula.functions.base import (
    Arguments,
    Constants,
    Expression,
    Options,
    Product,
    Scope,
    whole_option,
)
from lineal.formula.limits import MAX_COLUMNS, MAX_DEGREE
from lineal.formula.polynomial import Polynomial
from lineal.formula.spread import Spread


@dataclass(frozen=True)
class Poly(Expression):
    """Degrees 1, 2 and so on of one column, orthonormal on the fitted rows."""

    degree: int

    name = "poly"
    is_single_number = False

    @property
    def learns(self) -> bool:
        return True

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        if arguments and isinstance(last := arguments[-1], Constant) and "degree" not in options:
            arguments, options["degree"] = arguments[:-1], last.value
        degree, is_raw = options.pop("degree", 1), options.pop("raw", False)
        has_columns = arguments and all(argument.inputs() for argument in arguments)
        if options or not has_columns or not isinstance(is_raw, bool):
            raise FormulaError("write poly(x, 2), poly(x, 2, raw=True) or poly(a, b, 2, raw=True)")
        degree = whole_option("the degree", degree, 1, MAX_DEGREE)
        if len(arguments) > 1 and not is_raw:
            raise FormulaError("a polynomial in several columns needs raw=True")
        if math.comb(len(arguments) + degree, len(arguments)) > MAX_COLUMNS:
            raise FormulaError(f"it has more than the limit of {MAX_COLUMNS:,} columns")
        return RawPoly(arguments, degree) if is_raw else cls(arguments, degree)

    def measure(self, values: Array, counts: Array | None) -> Spread:
        return Spread.of(values, counts, self.degree)

    def learn(self, spread: Spread) -> list[float]:
        centres, scales = spread.recurrence(required_degree=self.degree)
        return [*centres[:-1], *scales, spread.size]

    def _basis(self, x: Number | Polynomial, constants: list[float]) -> list[Any]:
        """By the three-term recurrence, in the type of `x`."""
        centres, scales = constants[: self.degree], constants[self.degree : -1]
        basis: list[Any] = [0.0, 1 / math.sqrt(constants[-1])]
        for centre, previous_scale, scale in zip(centres, [0.0, *scales], scales):
            basis.append(((x - centre) * basis[-1] - basis[-2] * previous_scale) / scale)
        return basis[2:]

    def columns(self, scope: Scope) -> list[Product]:
        x = self.arguments[0].evaluate(scope)
        return [(values,) for values in self._basis(x, scope.constants[self])]

    def names(self, label: str) -> list[str]:
        return [f"{label}[{power + 1}]" for power in range(self.degree)]

    def expanded(self, constants: Constants) -> list[Polynomial]:
        return self._basis(self.arguments[0].expanded(constants)[0], constants[self])

    def sizes(self, constants: Constants) -> dict[str, float]:
        mean, deviation = constants[self][0], constants[self][self.degree]
        return {self.arguments[0].written(constants): abs(mean) + 3 * deviation}


@dataclass(frozen=True)
class RawPoly(Expression):
    """All powers and products of its arguments up to a degree."""

    degree: int

    is_single_number = False

    def _choices(self) -> list[tuple[int, ...]]:
        """The arguments multiplied in each column, in R's order: the first varies fastest."""
        numbers = range(len(self.arguments))
        choices: list[tuple[int, ...]] = []
        for size in range(1, self.degree + 1):
            choices += itertools.combinations_with_replacement(numbers, size)
        return sorted(choices, key=lambda choice: choice[::-1])

    def columns(self, scope: Scope) -> list[Product]:
        bases = [argument.factors(scope) for argument in self.arguments]
        return [sum((bases[k] for k in choice), ()) for choice in self._choices()]

    def names(self, label: str) -> list[str]:
        return [f"{label}[{part}]" for part in range(len(self._choices()))]

    def expanded(self, constants: Constants) -> list[Polynomial]:
        bases = [argument.expanded(constants)[0] for argument in self.arguments]
        one = Polynomial({(): 1.0})
        return [math.prod((bases[k] for k in choice), start=one) for choice in self._choices()]
