"""`fill()`, which puts a number in the gaps of a column."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal.common import Number, lazy
from lineal.errors import FormulaError
from lineal.formula.functions.base import Arguments, Constants, Expression, Options, Scope, Undone
from lineal.formula.quantiles import Quantiles
from lineal.formula.spread import Spread
from lineal.sources.batch import Labels, Request


@dataclass(frozen=True)
class Fill(Expression):
    """A number in place of a gap in the data, but not of a result such as log(-1)."""

    value: float | str  # or "mean" or "median"

    name, positional = "fill", ("value",)

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        value: Any = options.pop("value", None)
        is_known = isinstance(value, float) or value in ("mean", "median")
        if options or len(arguments) != 1 or not is_known:
            raise FormulaError(
                'fill() takes one column and one number, its value, or "mean" or "median". For '
                'the gaps of a category, write C(g, missing="level")'
            )
        return cls(arguments, value)

    @property
    def learns(self) -> bool:
        return isinstance(self.value, str)

    @property
    def num_quantiles(self) -> int | None:
        return 1 if self.value == "median" else None

    def learn(self, spread: Spread) -> list[float]:
        return spread.recurrence(required_degree=0)[0][:1]

    def learn_quantiles(self, quantiles: Quantiles) -> list[float]:
        return quantiles.inner

    def required_inputs(self) -> list[str]:
        return []

    def _filling(self, constants: Constants) -> float:
        return constants[self][0] if isinstance(self.value, str) else self.value

    @lazy
    def _needs(self) -> list[Request]:
        required = self.arguments[0].required_inputs()
        return [request for request in self.requests() if request.name in required]

    def evaluate(self, scope: Scope) -> Number:
        values, gaps = self.arguments[0].evaluate(scope), [_gaps(scope, own) for own in self._needs]
        is_gap = functools.reduce(operator.or_, gaps) if gaps else False
        if type(is_gap) is bool:
            return self._filling(scope.constants) if is_gap else values
        return np.where(is_gap, self._filling(scope.constants), values)

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        return self.arguments[0].inverse(undone, constants)

    def written(self, constants: Constants) -> str:
        return f"fill({self.arguments[0].written(constants)}, {self._filling(constants):.15g})"


def _gaps(scope: Scope, request: Request) -> Any:
    if request.role == "number":
        values = scope.column(request.name)
        return values != values
    labels = scope.labels(request.name)
    return labels.codes < 0 if isinstance(labels, Labels) else labels is None
