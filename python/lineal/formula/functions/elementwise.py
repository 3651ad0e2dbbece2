"""Functions of one value at a time."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from lineal.common import Number
from lineal.errors import FormulaError
from lineal.formula.functions.arithmetic import Constant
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


class _WithNumber(Expression):
    """A function of a column and a number, which may be given by `keyword`."""

    keyword: ClassVar[str]

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        if isinstance(number := options.get(cls.keyword), float) and len(options) == 1:
            return cls.build((*arguments, Constant((), number)), {})
        if options or len(arguments) != 2 or not isinstance(arguments[1], Constant):
            raise FormulaError(f"{cls.name}() takes one column and one number, its {cls.keyword}")
        return cls(arguments)

    @property
    def number(self) -> float:
        assert isinstance(self.arguments[1], Constant)
        return self.arguments[1].value


class BoxCox(_WithNumber):
    """(x ** power - 1) / power, and log(x) at a power of zero."""

    name, keyword = "boxcox", "power"

    def evaluate(self, scope: Scope) -> Number:
        logs, power = np.log(self.arguments[0].evaluate(scope)), self.number
        return np.expm1(power * logs) / power if power else logs

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        power, values = self.number, undone.values
        logs = np.log1p(np.maximum(power * values, -1)) / power if power else values
        originals = np.exp(logs)
        return self.arguments[0].inverse(
            undone.then(originals, originals ** (1 - power)), constants
        )


class Fill(_WithNumber):
    """A number in place of a gap in the data, but not of a result such as log(-1)."""

    name, keyword = "fill", "value"

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        return self.arguments[0].inverse(undone, constants)

    def required_inputs(self) -> list[str]:
        return []

    def evaluate(self, scope: Scope) -> Number:
        inner = self.arguments[0]
        gaps = [np.isnan(scope.column(name)) for name in inner.required_inputs()]
        return np.where(np.any(gaps, axis=0), self.number, inner.evaluate(scope))
