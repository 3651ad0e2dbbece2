"""Measures of prediction error, each one pass in the core. With weights they are weighted means."""

import math
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError, check_whole, warn
from lineal.sources.columns import read_column

__all__ = ["adj_r2", "mae", "mape", "mse", "r2", "rmse", "rss", "tss"]


class ErrorSums(NamedTuple):
    """Weighted sums over rows. They merge, so they also serve streams and folds."""

    n: float = 0
    weight: float = 0
    mean: float = 0  # of the truth
    tss: float = 0
    rss: float = 0
    absolute: float = 0
    relative: float = 0

    @classmethod
    def of(
        cls,
        truth: Array,
        predicted: Array,
        weights: Array | None = None,
        counts: Array | None = None,
        with_relative: bool = True,
    ) -> "ErrorSums":
        rows = _core.Rows([truth, predicted], len(truth), weights, counts, 0)
        n = len(truth) if counts is None else float(counts.sum(dtype=float))
        return cls(n, *_core.error_sums(rows, with_relative))

    def merge(self, other: "ErrorSums") -> "ErrorSums":
        if not self.weight or not other.weight:
            return self if self.weight else other
        share, gap = other.weight / (self.weight + other.weight), other.mean - self.mean
        total = ErrorSums(*(a + b for a, b in zip(self, other)))
        return total._replace(
            mean=self.mean + share * gap, tss=total.tss + self.weight * share * gap**2
        )

    def mae(self) -> float:
        return self.absolute / self.weight if self.weight else math.nan

    def mape(self) -> float:
        return self.relative / self.weight if self.weight and self.relative < math.inf else math.nan

    def r2(self) -> float:
        return 1 - self.rss / self.tss if self.tss > 0 else math.nan


def _sums(y_true: Any, y_pred: Any, weights: Any, with_relative: bool = False) -> ErrorSums:
    given = {"y_true": y_true, "y_pred": y_pred} | ({} if weights is None else {"weights": weights})
    columns = {name: read_column(values, name, "number") for name, values in given.items()}
    for name, values in columns.items():
        if len(values) != len(columns["y_true"]):
            raise DataError(
                f"y_true has {len(columns['y_true']):,} values but {name} has {len(values):,}"
            )
    arrays = list(columns.values())
    if weights is not None and arrays[2].min(initial=1) <= 0:
        if (arrays[2] < 0).any():
            raise DataError(f"weights has a negative value at row {np.argmax(arrays[2] < 0)}")
        arrays = [values[arrays[2] != 0] for values in arrays]
    sums = ErrorSums.of(
        arrays[0], arrays[1], arrays[2] if arrays[2:] else None, None, with_relative
    )
    if not math.isfinite(sums.rss):
        for name, values in columns.items():
            if (is_bad := ~np.isfinite(values)).any():
                raise DataError(f"{name} is missing or infinite at row {is_bad.argmax()}")
    if not sums.weight:
        raise DataError("there are no values to compare")
    return sums


def mae(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """The mean absolute error."""
    return _sums(y_true, y_pred, weights).mae()


def mape(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """The mean of |error / truth|, as a fraction. NaN, with a warning, if a true value is zero."""
    if math.isnan(value := _sums(y_true, y_pred, weights, True).mape()):
        warn("MAPE is not defined where a true value is zero; use mae or rmse", RuntimeWarning)
    return value


def mse(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """The mean squared error."""
    sums = _sums(y_true, y_pred, weights)
    return sums.rss / sums.weight


def rmse(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """The root of the mean squared error."""
    return math.sqrt(mse(y_true, y_pred, weights))


def rss(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """The sum of squared errors."""
    return _sums(y_true, y_pred, weights).rss


def tss(y_true: Any, y_pred: Any = None, weights: Any = None) -> float:
    """The sum of squares of the truth about its mean. It does not depend on `y_pred`."""
    return _sums(y_true, y_true if y_pred is None else y_pred, weights).tss


def _r2(sums: ErrorSums) -> float:
    if math.isnan(value := sums.r2()):
        warn("R² is not defined when the true values are all equal", RuntimeWarning)
    return value


def r2(y_true: Any, y_pred: Any, weights: Any = None) -> float:
    """1 - RSS / TSS. NaN, with a warning, if the truth is constant."""
    return _r2(_sums(y_true, y_pred, weights))


def adj_r2(y_true: Any, y_pred: Any, weights: Any = None, *, n_predictors: int) -> float:
    """R² adjusted for a model with an intercept and `n_predictors` further columns."""
    sums = _sums(y_true, y_pred, weights)
    if (df := sums.n - check_whole("n_predictors", n_predictors, 0) - 1) <= 0:
        warn("adjusted R² is not defined without residual degrees of freedom", RuntimeWarning)
        return math.nan
    return 1 - (1 - _r2(sums)) * (sums.n - 1) / df
