"""The Box-Cox power of the response, with the likelihood of `MASS::boxcox`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Side, Table
from lineal.design import DesignBatch, ModelData, RowCounts, refuse_overflow
from lineal.errors import DataError, FormulaError, check_number
from lineal.factors import read_factor
from lineal.formula import Variable
from lineal.formula.functions import elementwise
from lineal.formula.functions.arithmetic import Arithmetic, Constant
from lineal.habits import takes_habits
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.sources import make_table
from lineal.text import number


class BoxCox(NamedTuple):
    """The result of `lineal.boxcox`.

    Attributes
    ----------
    power : float
        The one of greatest likelihood.
    interval : tuple of float
        Its confidence interval.
    loglik : float
        The log-likelihood there, as `MASS::boxcox` has it.
    profile : table
        `power` and `loglik` over the range that was searched.

    Examples
    --------
    >>> lineal.boxcox("mpg ~ weight", auto).profile.shape
    (81, 2)
    """

    power: float
    interval: tuple[float, float]
    loglik: float
    profile: Table

    def __repr__(self) -> str:
        low, high = (number(end, 3) for end in self.interval)
        return f"Box-Cox power {number(self.power, 3)}, interval {low} to {high}"


def _log_range(data: ModelData) -> tuple[float, float]:
    """The mean of the response's logarithms, and their greatest distance from it."""

    def step(batch: DesignBatch) -> Array:
        if not np.isfinite(response := batch.used_response()).all():
            refuse_overflow(batch)
        if (response <= 0).any():
            place = batch.locate(int(np.argmax(response <= 0)))
            raise DataError(f"Box-Cox needs a positive response, but it is zero or less at {place}")
        logs = np.log(response)
        sums = batch.row_counts().n, (logs * batch.used_counts()).sum()
        return np.array([*sums, logs.min(initial=np.inf), logs.max(initial=-np.inf)])

    counts, totals, lows, highs = np.transpose(data.collect(step))
    n, total, low, high = counts.sum(), totals.sum(), lows.min(), highs.max()
    RowCounts(n).require_some()
    if low == high:
        raise DataError("Box-Cox needs a response that varies")
    return total / n, max(total / n - low, high - total / n)


def _likelihood(data: ModelData) -> tuple[Callable[[float], float], float]:
    """The profile likelihood, and the largest size of power at which it holds.

    The transform is smooth in its power, so one factor of its values at Chebyshev points gives
    the fit at any power to rounding, with no further read.
    """
    mean_log, reach = _log_range(data)
    limit = min(2, 20 / reach)
    count = 14 + math.ceil(2.5 * limit * reach)
    points = np.cos(np.pi * (np.arange(count) + 0.5) / count)
    formula = data.formula
    scaled = Arithmetic((formula.response.expression, Constant((), math.exp(mean_log))), "/")
    extra = []
    for j, point in enumerate(points):
        transform = elementwise.BoxCox((scaled,), limit * point)
        extra.append((Variable(f"boxcox({formula.response.name}) {j}", transform, ""),))
    widened = read_factor(
        data._replace(formula=replace(formula, listed=formula.terms + extra)), True
    )
    factor, width = widened.select(), widened.design.width - count
    to_weights = np.linalg.inv(np.polynomial.chebyshev.chebvander(points, count - 1))

    def loglik(power: float) -> float:
        weights = np.polynomial.chebyshev.chebvander(power / limit, count - 1)[0] @ to_weights

        def combined(matrix: Array) -> Array:
            return np.column_stack([matrix[:, :width], matrix[:, width:-1] @ weights])

        rows = combined(factor.triangle)
        rows[width, width] = np.linalg.norm(rows[width:, width])
        means = combined(factor.means_high), combined(factor.means_low)
        at_power = _core.Factor.from_parts(
            factor.tally, factor.weights, *means, rows[: width + 1], factor.epsilons[: width + 1]
        )
        norm = _core.solve(at_power, formula.intercept, 0).residual_norm
        return -factor.observations * math.log(max(norm, 1e-300))

    return loglik, limit


@takes_habits
def boxcox(
    X: Predictors,
    y: Responses,
    *,
    level: float = 0.95,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> BoxCox:
    """Find the power of the response that best fits the model, in two passes.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`. The response must be positive.
    level : float, default 0.95
        That of the interval.

    Returns
    -------
    BoxCox
        The search runs from -2 to 2, or less far if the response spans many orders of magnitude.

    Examples
    --------
    >>> round(lineal.boxcox("mpg ~ weight", auto).power, 1)
    -0.3
    """
    from scipy.optimize import brentq, minimize_scalar
    from scipy.special import chdtri

    drop = chdtri(1, 1 - check_number("level", level, 0, 1, strict=True)) / 2
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    data.source.require_repeatable("boxcox")
    if data.formula.offsets:
        raise FormulaError(
            "boxcox takes no offset, since each power would need one in its own units"
        )
    loglik, limit = _likelihood(data)
    powers = np.arange(-40, 41) / 40 * limit
    profile = np.array([loglik(power) for power in powers])
    best = int(profile.argmax())
    bounds = powers[max(best - 1, 0)], powers[min(best + 1, 80)]
    power = minimize_scalar(lambda x: -loglik(x), bounds=bounds, options={"xatol": 1e-10}).x
    peak = loglik(power)

    def bound(end: float) -> float:
        if loglik(end) > peak - drop:
            return end
        return brentq(lambda x: loglik(x) - peak + drop, power, end)

    table = make_table({"power": powers, "loglik": profile}, data.source.is_pandas)
    return BoxCox(float(power), (bound(-limit), bound(limit)), peak, table)
