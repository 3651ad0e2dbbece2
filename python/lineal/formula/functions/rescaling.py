"""Functions that learn a shift and a scale from the data."""

import math

from lineal.common import Number
from lineal.formula.functions.base import Constants, Expression, Scope, Undone
from lineal.formula.polynomial import Polynomial
from lineal.formula.spread import Spread


class _Rescaling(Expression):
    """(x - shift) / scale."""

    @property
    def learns(self) -> bool:
        return True

    def evaluate(self, scope: Scope) -> Number:
        shift, scale = scope.constants[self]
        return (self.arguments[0].evaluate(scope) - shift) / scale

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        shift, scale = constants[self]
        step = undone.then(undone.values * scale + shift, scale)
        return self.arguments[0].inverse(step, constants)

    def written(self, constants: Constants) -> str:
        shift, scale = constants[self]
        return f"(({self.arguments[0].written(constants)} - {shift:.15g}) / {scale:.15g})"

    def expanded(self, constants: Constants) -> list[Polynomial]:
        shift, scale = constants[self]
        return [(self.arguments[0].expanded(constants)[0] - shift) / scale]

    def sizes(self, constants: Constants) -> dict[str, float]:
        shift, scale = constants[self]
        return {self.arguments[0].written(constants): abs(shift) + 3 * scale}


class Center(_Rescaling):
    """Less the mean."""

    name = "center"

    def learn(self, spread: Spread) -> list[float]:
        centres, _ = spread.recurrence(required_degree=0)
        return [centres[0], 1.0]


class Scale(_Rescaling):
    """Less the mean, and over the sample deviation."""

    name = "scale"

    def learn(self, spread: Spread) -> list[float]:
        centres, scales = spread.recurrence(required_degree=1)
        return [centres[0], scales[0] * math.sqrt(spread.size / (spread.size - 1))]


class MinMax(_Rescaling):
    """From 0 at the least value to 1 at the greatest."""

    name = "minmax"

    def learn(self, spread: Spread) -> list[float]:
        spread.recurrence(required_degree=1)  # refuses a constant
        return [spread.low, spread.high - spread.low]
