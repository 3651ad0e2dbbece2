"""Columns, numbers, the operators between them, and `I()`, which encloses them."""

import math
from dataclasses import dataclass

import numpy as np

from lineal.common import Array, Number
from lineal.errors import FormulaError
from lineal.formula.functions.base import (
    Arguments,
    Constants,
    Expression,
    Options,
    Scope,
    Undone,
    as_written,
)
from lineal.formula.limits import MAX_DEGREE
from lineal.formula.parser import spelled
from lineal.formula.polynomial import Polynomial
from lineal.sources.batch import Labels, Request


@dataclass(frozen=True)
class Column(Expression):
    """A column of the data."""

    column: str

    def inputs(self) -> list[str]:
        return [self.column]

    required_inputs = inputs

    def requests(self) -> list[Request]:
        return [Request(self.column, "number")]

    def evaluate(self, scope: Scope) -> Number:
        values = scope.column(self.column)
        return values if type(values) is float else np.asarray(values, np.float64)

    def factors(self, scope: Scope) -> tuple[Array, ...]:
        return (scope.column(self.column),)  # as stored, since the core reads any dtype

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        return undone

    def written(self, constants: Constants) -> str:
        return spelled(self.column)


@dataclass(frozen=True)
class Constant(Expression):
    """A number."""

    value: float

    def evaluate(self, scope: Scope) -> Number:
        return self.value

    def written(self, constants: Constants) -> str:
        return f"{self.value:.15g}" if self.value >= 0 else f"({self.value:.15g})"


class Pi(Constant):
    """`pi`, which is saved as `pi()` so that no column can take its place."""

    name = "pi"

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        if arguments or options:
            raise FormulaError("pi is a number; write 2 * pi * x")
        return cls((), math.pi)

    def written(self, constants: Constants) -> str:
        return "pi"


class Negation(Expression):
    """A minus sign."""

    @classmethod
    def of(cls, inner: Expression) -> Expression:
        """A negative number stays a number."""
        return Constant((), -inner.value) if isinstance(inner, Constant) else cls((inner,))

    def evaluate(self, scope: Scope) -> Number:
        return -self.arguments[0].evaluate(scope)

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        return self.arguments[0].inverse(undone.then(-undone.values, -1.0), constants)

    def written(self, constants: Constants) -> str:
        return f"(-{self.arguments[0].written(constants)})"


COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
COMPARISONS |= {"==": np.equal, "!=": np.not_equal}
OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
OPERATORS |= {"%": np.mod, "**": np.power, **COMPARISONS}


def _undo(sign: str, is_left: bool, values: Array, number: np.float64) -> tuple[Number, Number]:
    """The operand that gives `values` with `number`, and its derivative by them."""
    if sign == "+":
        return values - number, 1.0
    if sign == "-":
        return (values + number, 1.0) if is_left else (number - values, -1.0)
    if sign == "*":
        return values / number, 1 / number
    if sign == "/":
        return (values * number, number) if is_left else (number / values, -number / values**2)
    if sign == "**" and not is_left:
        return np.log(np.maximum(values, 0)) / np.log(number), 1 / (abs(values) * np.log(number))
    if sign == "**" and number % 2:  # an even power has lost the sign
        signs = np.sign(values) if number % 2 == 1 else 1.0
        sizes = np.abs(values) if number % 2 == 1 else np.maximum(values, 0)
        return signs * sizes ** (1 / number), sizes ** (1 / number - 1) / number
    raise FormulaError("it has no inverse")


@dataclass(frozen=True)
class Arithmetic(Expression):
    """An operator between two arguments."""

    sign: str

    def evaluate(self, scope: Scope) -> Number:
        left, right = (argument.evaluate(scope) for argument in self.arguments)
        if self.sign in COMPARISONS and isinstance(edge := self.arguments[1], Constant):
            left = as_written(left, edge.value)
        elif self.sign in COMPARISONS and isinstance(edge := self.arguments[0], Constant):
            right = as_written(right, edge.value)
        values = OPERATORS[self.sign](left, right)
        if self.sign == "**" or self.sign in COMPARISONS:
            # NaN ** 0 is one and NaN > 0 is false, which would hide a missing value.
            return np.where(np.isnan(left) | np.isnan(right), np.nan, values)
        return values

    def _whole_power(self) -> int:
        """The exponent of a power that is a repeated product, and otherwise zero."""
        exponent = self.arguments[1]
        if self.sign == "**" and isinstance(exponent, Constant):
            return int(exponent.value) if exponent.value in range(MAX_DEGREE + 1) else 0
        return 0

    def factors(self, scope: Scope) -> tuple[Array, ...]:
        left, right = self.arguments
        if self.sign == "*" and left.inputs() and right.inputs():
            return left.factors(scope) + right.factors(scope)
        if power := self._whole_power():
            if len(factors := left.factors(scope)) * power <= MAX_DEGREE:
                return factors * power
        return super().factors(scope)

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        left, right = self.arguments
        is_left = bool(left.inputs())
        if is_left and right.inputs():
            raise FormulaError("it is made of more than one column")
        inner, other = (left, right) if is_left else (right, left)
        number = np.float64(other.evaluate(Scope(float, str, constants)))
        step = _undo(self.sign, is_left, np.asarray(undone.values), number)
        return inner.inverse(undone.then(*step), constants)

    def written(self, constants: Constants) -> str:
        left, right = (argument.written(constants) for argument in self.arguments)
        return f"({left} {self.sign} {right})"

    def expanded(self, constants: Constants) -> list[Polynomial]:
        base = self.arguments[0]
        if self._whole_power() and (isinstance(base, Column) or base.learns):
            return [base.expanded(constants)[0] ** self._whole_power()]
        return super().expanded(constants)


@dataclass(frozen=True)
class LabelIs(Expression):
    """1 where a column has a label and 0 elsewhere, or with "!=" the reverse."""

    column: str
    sign: str
    label: str

    def inputs(self) -> list[str]:
        return [self.column]

    required_inputs = inputs

    def requests(self) -> list[Request]:
        return [Request(self.column, "label")]

    def evaluate(self, scope: Scope) -> Number:
        labels, is_wanted = scope.labels(self.column), self.sign == "=="
        if not isinstance(labels, Labels):
            return math.nan if labels is None else float((labels == self.label) == is_wanted)
        by_code = [(name == self.label) == is_wanted for name in labels.names]
        return np.append(by_code, np.nan)[labels.codes]

    def written(self, constants: Constants) -> str:
        return f"({spelled(self.column)} {self.sign} {self.label!r})"


class AsIs(Expression):
    """`I(...)`: within it, operators are arithmetic."""

    name = "I"

    def evaluate(self, scope: Scope) -> Number:
        return self.arguments[0].evaluate(scope)

    def factors(self, scope: Scope) -> tuple[Array, ...]:
        return self.arguments[0].factors(scope)

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        return self.arguments[0].inverse(undone, constants)

    def written(self, constants: Constants) -> str:
        return self.arguments[0].written(constants)

    def expanded(self, constants: Constants) -> list[Polynomial]:
        return self.arguments[0].expanded(constants)


class Offset(AsIs):
    """`offset(...)`: a term whose coefficient is 1."""

    name = "offset"
