"""Functions of one value at a time."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from lineal.common import Number
from lineal.errors import FormulaError
from lineal.formula.functions.arithmetic import Constant
from lineal.formula.functions.base import Arguments, Expression, Options, Scope


class _NumPyFunction(Expression):
    """The NumPy function of the same name. `undo` is its inverse, where responses use it."""

    modules = ("np", "numpy")
    undo: ClassVar[Callable[..., Number] | None] = None

    def evaluate(self, scope: Scope) -> Number:
        return getattr(np, self.name)(self.arguments[0].evaluate(scope))

    def inverse(self, values: Number) -> Number:
        undo = type(self).undo
        return self.arguments[0].inverse(undo(values)) if undo else values


class Log(_NumPyFunction):
    name, undo = "log", np.exp


class Log1p(_NumPyFunction):
    name, undo = "log1p", np.expm1


class Log2(_NumPyFunction):
    name, undo = "log2", np.exp2


class Log10(_NumPyFunction):
    name, undo = "log10", lambda values: np.power(10.0, values)


class Sqrt(_NumPyFunction):
    name, undo = "sqrt", lambda values: np.maximum(values, 0) ** 2


class Exp(_NumPyFunction):
    name = "exp"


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

    def inverse(self, values: Number) -> Number:
        power = self.number
        logs = np.log1p(np.maximum(power * values, -1)) / power if power else values
        return self.arguments[0].inverse(np.exp(logs))


class Fill(_WithNumber):
    """A number in place of a gap in the data, but not of a result such as log(-1)."""

    name, keyword = "fill", "value"

    def required_inputs(self) -> list[str]:
        return []

    def evaluate(self, scope: Scope) -> Number:
        inner = self.arguments[0]
        gaps = [np.isnan(scope.column(name)) for name in inner.required_inputs()]
        return np.where(np.any(gaps, axis=0), self.number, inner.evaluate(scope))
