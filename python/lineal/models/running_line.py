"""Simple regression on a stream."""

import math

import numpy as np

from lineal import _core
from lineal.fitting.arguments import observe
from lineal.fitting.options import Options
from lineal.models.accumulator import Accumulator


class RunningLine(Accumulator):
    """Simple regression in constant memory. `add(x, y)` takes scalars or arrays.

    A value that the rows so far do not determine is NaN.
    """

    kind = "running_line"

    def __init__(
        self, *, half_life: float | None = None, missing: str = "raise", threads: int | None = None
    ) -> None:
        super().__init__(half_life=half_life, missing=missing, threads=threads)
        self._formula = observe(np.empty(0), np.empty(0), True, 1, Options()).reader.formula

    def _line(self) -> tuple[float, float, float]:
        ledger = self._ledger()
        if ledger is None or ledger.is_empty:
            return math.nan, math.nan, math.nan
        solution = _core.solve(ledger.factors[0], True, 1)
        intercept, slope = solution.coefficients().tolist()
        if math.isnan(slope):
            return math.nan, math.nan, math.nan
        explained = abs(float(solution.effects()[0]))
        correlation = min(explained / solution.total_norm, 1) if solution.total_norm else math.nan
        return intercept, slope, math.copysign(correlation, slope)

    @property
    def intercept(self) -> float:
        return self._line()[0]

    @property
    def slope(self) -> float:
        return self._line()[1]

    @property
    def correlation(self) -> float:
        return self._line()[2]
