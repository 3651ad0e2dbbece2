"""Simple regression on a stream."""

import math

from lineal import _core
from lineal.formula import matrix_formula
from lineal.models.accumulator import Accumulator


class RunningLine(Accumulator):
    """Simple regression in constant memory. `add(x, y)` takes scalars or arrays.

    A value that the rows so far do not determine is NaN.

    Parameters
    ----------
    half_life, missing, threads
        As in `Accumulator`.

    Examples
    --------
    >>> line = lineal.RunningLine().add(1, 3).add([2, 3], [5, 7])
    >>> round(line.intercept, 9), round(line.slope, 9)
    (1.0, 2.0)
    """

    _kind = "running_line"

    def __init__(
        self, *, half_life: float | None = None, missing: str = "raise", threads: int | None = None
    ) -> None:
        super().__init__(half_life=half_life, missing=missing, threads=threads)
        self._formula = matrix_formula(1, True, 1)

    def _line(self) -> tuple[float, float, float]:
        factor = self._stream.total()
        if factor is None or not factor.counts.n:
            return math.nan, math.nan, math.nan
        solution = _core.solve(factor.factors[0], True, 1)
        intercept, slope = solution.coefficients().tolist()
        if math.isnan(slope):
            return math.nan, math.nan, math.nan
        explained = abs(float(solution.effects()[0]))
        correlation = min(explained / solution.total_norm, 1) if solution.total_norm else math.nan
        return intercept, slope, math.copysign(correlation, slope)

    @property
    def intercept(self) -> float:
        """The line's value at zero."""
        return self._line()[0]

    @property
    def slope(self) -> float:
        """The line's slope."""
        return self._line()[1]

    @property
    def correlation(self) -> float:
        """Pearson's correlation of x and y."""
        return self._line()[2]
