"""The Box-Cox power of the response, with the likelihood of `MASS::boxcox`."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Table
from lineal.errors import DataError, check_number
from lineal.fitting.arguments import observe
from lineal.fitting.block import Block
from lineal.fitting.digest import digest, no_rows
from lineal.fitting.observations import Observations
from lineal.fitting.options import make_options
from lineal.formula.functions import elementwise
from lineal.formula.functions.arithmetic import Arithmetic, Constant
from lineal.formula.variable import Variable
from lineal.sources.output import make_table
from lineal.text import number


class BoxCox(NamedTuple):
    power: float
    interval: tuple[float, float]
    loglik: float
    profile: Table  # of `power` and `loglik`

    def __repr__(self) -> str:
        low, high = (number(end, 3) for end in self.interval)
        return f"Box-Cox power {number(self.power, 3)}, interval {low} to {high}"


def _log_range(data: Observations) -> tuple[float, float]:
    """The mean of the response's logarithms, and their greatest distance from it."""

    def step(block: Block) -> list[float]:
        block.check()
        if ((response := block.used_response()) <= 0).any():
            place = block.batch.locate(block.source_row(int(np.argmax(response <= 0))))
            raise DataError(f"Box-Cox needs a positive response, but it is zero or less at {place}")
        logs = np.log(response)
        total = (logs * block.used_counts()).sum()
        return [block.row_counts()[0], total, logs.min(initial=np.inf), logs.max(initial=-np.inf)]

    n, total, low, high = data.reduce(
        step, lambda a, b: [a[0] + b[0], a[1] + b[1], min(a[2], b[2]), max(a[3], b[3])]
    )
    if not n:
        raise no_rows({})
    if low == high:
        raise DataError("Box-Cox needs a response that varies")
    return total / n, max(total / n - low, high - total / n)


def _likelihood(data: Observations) -> tuple[Callable[[float], float], float]:
    """The profile likelihood, and the largest size of power at which it holds.

    The transform is smooth in its power, so one factor of its values at Chebyshev points gives
    the fit at any power to rounding, with no further read.
    """
    mean_log, reach = _log_range(data)
    limit = min(2, 20 / reach)
    count = 14 + math.ceil(2.5 * limit * reach)
    points = np.cos(np.pi * (np.arange(count) + 0.5) / count)
    formula = data.reader.formula
    scaled = Arithmetic((formula.response.expression, Constant((), math.exp(mean_log))), "/")
    nodes = [elementwise.BoxCox((scaled, Constant((), limit * point))) for point in points]
    extra = [
        (Variable(f"boxcox({formula.response.name}) {j}", node, ""),)
        for j, node in enumerate(nodes)
    ]
    found = digest(
        data.using(formula=formula.replace(terms=formula.terms + extra)), householder=True
    )
    factor, width = found.factor(), found.design.width - count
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


def boxcox(
    X: Any,
    y: Any,
    *,
    level: float = 0.95,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> BoxCox:
    """The power from -2 to 2 that makes the response best fit the model, and its interval."""
    from scipy.optimize import brentq, minimize_scalar
    from scipy.special import chdtri

    drop = chdtri(1, 1 - check_number("level", level, 0, 1, strict=True)) / 2
    data = observe(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress)
    )
    data.source.require_repeatable("boxcox")
    loglik, limit = _likelihood(data)
    powers = np.arange(-40, 41) / 40 * limit
    profile = np.array([loglik(power) for power in powers])
    best = int(profile.argmax())
    bounds = powers[max(best - 1, 0)], powers[min(best + 1, 80)]
    power = minimize_scalar(lambda x: -loglik(x), bounds=bounds, options={"xatol": 1e-10}).x
    peak = loglik(power)

    def bound(end: float) -> float:
        return (
            end
            if loglik(end) > peak - drop
            else brentq(lambda x: loglik(x) - peak + drop, power, end)
        )

    table = make_table({"power": powers, "loglik": profile}, data.source.is_pandas)
    return BoxCox(float(power), (bound(-limit), bound(limit)), peak, table)
