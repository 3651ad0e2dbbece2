"""Functions of one value at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from lineal.common import Number
from lineal.errors import FormulaError
from lineal.formula.functions.base import Arguments, Constants, Expression, Options, Scope, Undone


class _NumPyFunction(Expression):
    """The NumPy function of the same name. `undo` is its inverse, with its derivative."""

    modules = ("np", "numpy")
    undo: ClassVar[Callable[[Number], tuple[Number, Number]] | None] = None

    def evaluate(self, scope: Scope) -> Number:
        return getattr(np, self.name)(self.arguments[0].evaluate(scope))

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        if (undo := type(self).undo) is None:
            return super().inverse(undone, constants)
        return self.arguments[0].inverse(undone.then(*undo(undone.values)), constants)


def _power_of(base: float, exponents: Number) -> tuple[Number, Number]:
    powers = np.power(base, exponents)
    return powers, powers * np.log(base)


class Log(_NumPyFunction):
    name, undo = "log", lambda values: (np.exp(values),) * 2


class Log1p(_NumPyFunction):
    name, undo = "log1p", lambda values: (np.expm1(values), np.exp(values))


class Log2(_NumPyFunction):
    name, undo = "log2", lambda values: _power_of(2.0, values)


class Log10(_NumPyFunction):
    name, undo = "log10", lambda values: _power_of(10.0, values)


class Sqrt(_NumPyFunction):
    name, undo = "sqrt", lambda values: (np.maximum(values, 0) ** 2, 2 * np.maximum(values, 0))


class Exp(_NumPyFunction):
    name, undo = "exp", lambda values: (np.log(np.maximum(values, 0)), 1 / np.abs(values))


class Abs(_NumPyFunction):
    name = "abs"


class Sin(_NumPyFunction):
    name = "sin"


class Cos(_NumPyFunction):
    name = "cos"


@dataclass(frozen=True)
class BoxCox(Expression):
    """(x ** power - 1) / power, and log(x) at a power of zero."""

    power: float

    name, positional = "boxcox", ("power",)

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        power = options.pop("power", None)
        if options or len(arguments) != 1 or not isinstance(power, float):
            raise FormulaError("boxcox() takes one column and one number, its power")
        return cls(arguments, power)

    def evaluate(self, scope: Scope) -> Number:
        logs, power = np.log(self.arguments[0].evaluate(scope)), self.power
        return np.expm1(power * logs) / power if power else logs

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        power, values = self.power, undone.values
        logs = np.log1p(np.maximum(power * values, -1)) / power if power else values
        originals = np.exp(logs)
        return self.arguments[0].inverse(
            undone.then(originals, originals ** (1 - power)), constants
        )

    def written(self, constants: Constants) -> str:
        return f"boxcox({self.arguments[0].written(constants)}, {self.power:.15g})"
