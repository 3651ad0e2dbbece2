"""Measures of prediction error, each one pass in the core. With weights they are weighted means."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Vector
from lineal.errors import DataError, check_whole, warn
from lineal.sources import check_aligned, common_index, read_column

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
    ) -> ErrorSums:
        """In one pass. `with_relative` adds the sum behind the MAPE."""
        rows = _core.Rows([truth, predicted], len(truth), weights, counts, 0)
        n = len(truth) if counts is None else float(counts.sum(dtype=float))
        return cls(n, *_core.error_sums(rows, with_relative))

    def merge(self, other: ErrorSums) -> ErrorSums:
        """Of the rows of both."""
        if not self.weight or not other.weight:
            return self if self.weight else other
        parts = [(own.weight, np.array([own.mean]), np.array([own.tss])) for own in (self, other)]
        _, (mean,), (squares,) = _core.pool_moments(*parts)
        total = ErrorSums(*(a + b for a, b in zip(self, other)))
        return total._replace(mean=float(mean), tss=float(squares))

    def rmse(self) -> float:
        """The root of the mean squared error."""
        return math.sqrt(self.rss / self.weight) if self.weight else math.nan

    def mae(self) -> float:
        """The mean absolute error."""
        return self.absolute / self.weight if self.weight else math.nan

    def mape(self) -> float:
        """NaN if a true value is zero."""
        return self.relative / self.weight if self.weight and self.relative < math.inf else math.nan

    def r2(self) -> float:
        """NaN if the truth is constant."""
        return 1 - self.rss / self.tss if self.tss > 0 else math.nan


def _sums(
    y_true: Vector, y_pred: Vector, weights: Vector | None, with_relative: bool = False
) -> ErrorSums:
    given = {"y_true": y_true, "y_pred": y_pred} | ({} if weights is None else {"weights": weights})
    columns = {name: read_column(values, name, "number") for name, values in given.items()}
    check_aligned(columns)
    common_index(given)
    truth, predicted, scales = columns["y_true"], columns["y_pred"], columns.get("weights")
    if scales is not None and scales.min(initial=1) <= 0:
        if (scales < 0).any():
            raise DataError(f"weights has a negative value at row {np.argmax(scales < 0)}")
        truth, predicted, scales = (values[scales != 0] for values in (truth, predicted, scales))
    sums = ErrorSums.of(truth, predicted, scales, None, with_relative)
    if not math.isfinite(sums.rss):
        for name, values in columns.items():
            if (is_bad := ~np.isfinite(values)).any():
                raise DataError(f"{name} is missing or infinite at row {is_bad.argmax()}")
    if not sums.weight:
        raise DataError("there are no values to compare")
    return sums


def mae(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute the mean absolute error.

    Parameters
    ----------
    y_true, y_pred : array-like
        The true and the predicted values. A missing one is an error.
    weights : array-like, optional
        Makes it a weighted mean. Zero removes the row.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.mae([1, 2, 4, 5], [1, 2, 4, 7])
    0.5
    """
    return _sums(y_true, y_pred, weights).mae()


def mape(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute the mean of |error / truth|.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float
        A fraction. NaN, with a warning, if a true value is zero.

    Examples
    --------
    >>> lineal.metrics.mape([1, 2, 4, 5], [1, 2, 4, 7])
    0.1
    """
    if math.isnan(value := _sums(y_true, y_pred, weights, True).mape()):
        warn("MAPE is not defined where a true value is zero; use mae or rmse", RuntimeWarning)
    return value


def mse(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute the mean squared error.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.mse([1, 2, 4, 5], [1, 2, 4, 7])
    1.0
    """
    sums = _sums(y_true, y_pred, weights)
    return sums.rss / sums.weight


def rmse(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute the root of the mean squared error.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.rmse([1, 2, 4, 5], [1, 2, 4, 7])
    1.0
    """
    return _sums(y_true, y_pred, weights).rmse()


def rss(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute the sum of squared errors.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.rss([1, 2, 4, 5], [1, 2, 4, 7])
    4.0
    """
    return _sums(y_true, y_pred, weights).rss


def tss(y_true: Vector, y_pred: Vector | None = None, weights: Vector | None = None) -> float:
    """Compute the sum of squares of the truth about its mean. It does not depend on `y_pred`.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.tss([1, 2, 4, 5])
    10.0
    """
    return _sums(y_true, y_true if y_pred is None else y_pred, weights).tss


def _r2(sums: ErrorSums) -> float:
    if math.isnan(value := sums.r2()):
        warn("R² is not defined when the true values are all equal", RuntimeWarning)
    return value


def r2(y_true: Vector, y_pred: Vector, weights: Vector | None = None) -> float:
    """Compute R², which is 1 - RSS / TSS.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.

    Returns
    -------
    float
        NaN, with a warning, if the truth is constant.

    Examples
    --------
    >>> lineal.metrics.r2([1, 2, 4, 5], [1, 2, 4, 7])
    0.6
    """
    return _r2(_sums(y_true, y_pred, weights))


def adj_r2(
    y_true: Vector, y_pred: Vector, weights: Vector | None = None, *, n_predictors: int
) -> float:
    """Compute R² adjusted for the size of the model.

    Parameters
    ----------
    y_true, y_pred, weights
        As in `mae`.
    n_predictors : int
        The columns of the model, apart from its intercept.

    Returns
    -------
    float

    Examples
    --------
    >>> lineal.metrics.adj_r2([1, 2, 4, 5], [1, 2, 4, 5], n_predictors=1)
    1.0
    """
    sums = _sums(y_true, y_pred, weights)
    if (df := sums.n - check_whole("n_predictors", n_predictors, 0) - 1) <= 0:
        warn("adjusted R² is not defined without residual degrees of freedom", RuntimeWarning)
        return math.nan
    return 1 - (1 - _r2(sums)) * (sums.n - 1) / df
