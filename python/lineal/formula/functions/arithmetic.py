"""Columns, numbers, the operators between them, and `I()`, which encloses them."""

from dataclasses import dataclass

import numpy as np

from lineal.common import Number
from lineal.formula.functions.base import Constants, Expression, Product, Scope
from lineal.formula.limits import MAX_DEGREE
from lineal.formula.parser import spelled
from lineal.formula.polynomial import Polynomial
from lineal.sources.batch import Labels, Role


@dataclass(frozen=True)
class Column(Expression):
    """A column of the data."""

    column: str

    def inputs(self) -> list[str]:
        return [self.column]

    required_inputs = inputs

    def input_role(self, is_category: bool | None) -> Role:
        if is_category is None:
            return "auto"
        return "label" if is_category else "number"

    def evaluate(self, scope: Scope) -> Number:
        return np.asarray(scope.column(self.column), np.float64)

    def factors(self, scope: Scope) -> Product:
        return (scope.column(self.column),)  # as stored, since the core reads any dtype

    def columns(self, scope: Scope) -> list[Product] | Labels:
        values = scope.column(self.column)
        return values if isinstance(values, Labels) else [(values,)]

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


class Negation(Expression):
    """A minus sign."""

    @classmethod
    def of(cls, inner: Expression) -> Expression:
        """A negative number stays a number."""
        return Constant((), -inner.value) if isinstance(inner, Constant) else cls((inner,))

    def evaluate(self, scope: Scope) -> Number:
        return -self.arguments[0].evaluate(scope)

    def written(self, constants: Constants) -> str:
        return f"(-{self.arguments[0].written(constants)})"


COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
COMPARISONS |= {"==": np.equal, "!=": np.not_equal}
OPERATORS: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
OPERATORS |= {"%": np.mod, "**": np.power, **COMPARISONS}


@dataclass(frozen=True)
class Arithmetic(Expression):
    """An operator between two arguments."""

    sign: str

    def evaluate(self, scope: Scope) -> Number:
        left, right = (argument.evaluate(scope) for argument in self.arguments)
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

    def factors(self, scope: Scope) -> Product:
        left, right = self.arguments
        if self.sign == "*" and left.inputs() and right.inputs():
            return left.factors(scope) + right.factors(scope)
        if power := self._whole_power():
            if len(factors := left.factors(scope)) * power <= MAX_DEGREE:
                return factors * power
        return super().factors(scope)

    def inverse(self, values: Number) -> Number:
        left, right = self.arguments
        if self.sign in ("+", "-") and isinstance(right, Constant):
            return left.inverse(values - right.value if self.sign == "+" else values + right.value)
        if self.sign == "+" and isinstance(left, Constant):
            return right.inverse(values - left.value)
        return values

    def written(self, constants: Constants) -> str:
        left, right = (argument.written(constants) for argument in self.arguments)
        return f"({left} {self.sign} {right})"

    def expanded(self, constants: Constants) -> list[Polynomial]:
        base = self.arguments[0]
        if self._whole_power() and (isinstance(base, Column) or base.learns):
            return [base.expanded(constants)[0] ** self._whole_power()]
        return super().expanded(constants)


class AsIs(Expression):
    """`I(...)`: within it, operators are arithmetic."""

    name = "I"

    def evaluate(self, scope: Scope) -> Number:
        return self.arguments[0].evaluate(scope)

    def factors(self, scope: Scope) -> Product:
        return self.arguments[0].factors(scope)

    def inverse(self, values: Number) -> Number:
        return self.arguments[0].inverse(values)

    def written(self, constants: Constants) -> str:
        return self.arguments[0].written(constants)

    def expanded(self, constants: Constants) -> list[Polynomial]:
        return self.arguments[0].expanded(constants)
