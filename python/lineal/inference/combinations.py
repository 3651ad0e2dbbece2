"""Linear combinations of the coefficients. Tests, intervals and ANOVA are all questions of this."""

import math

import numpy as np

from lineal import _core
from lineal.common import Array, Number, lazy
from lineal.design import DesignBatch, Moments
from lineal.inference.distributions import TestResult, f_p
from lineal.inference.estimate import Estimate


class LinearCombination:
    """One value for each row of L, worked out when it is asked for."""

    def __init__(self, estimate: Estimate, rows: Array | DesignBatch) -> None:
        self._estimate, self._rows = estimate, rows

    @lazy
    def value(self) -> Array:
        """L @ coef, with an aliased coefficient taken as zero."""
        if isinstance(self._rows, DesignBatch):
            return self._estimate.predictor.predict(self._rows)
        return self._rows @ np.nan_to_num(self._estimate.solution.coefficients())

    @lazy
    def se(self) -> Array:
        """Under the estimate's covariance."""
        root, scale = self._estimate.error_root
        return np.where(np.isnan(self.value), np.nan, self._norms(root) * scale)

    @lazy
    def is_estimable(self) -> Array:
        """Whether the value would be the same whichever dependent columns were left out."""
        deviations = Moments.of(self._estimate.factor).deviations[:-1]
        sizes = np.append(1, np.where(deviations > 0, deviations, 1))
        null_space = np.pad(self._estimate.null_space, [(1, 0), (0, 0)])
        null_space /= np.abs(null_space).T @ sizes
        return self._norms(null_space) <= 1e-7 * self._norms(np.diag(1 / sizes))

    def _norms(self, matrix: Array) -> Array:
        """|(1, row - centre) @ matrix|, where a row of L may have any weight on the intercept."""
        centre = self._estimate.predictor.centre[:-1]
        if isinstance(self._rows, DesignBatch):
            return np.sqrt(_core.squared_norms(self._rows.rows, centre, matrix))
        rows = self._rows if self._estimate.intercept else np.pad(self._rows, [(0, 0), (1, 0)])
        return np.linalg.norm((rows - np.outer(rows[:, 0], np.append(0, centre))) @ matrix, axis=1)

    def f_test(self, targets: Number = 0.0) -> TestResult:
        """Wald's test that all the values equal their targets. The rows must be independent."""
        assert not isinstance(self._rows, DesignBatch)
        # In an orthonormal basis of the restrictions, correlated coefficients lose no digits.
        basis, triangle = np.linalg.qr((self._rows @ self._estimate.unwhitener).T)
        departure = np.linalg.solve(triangle.T, self.value - targets)
        statistic = wald_f(departure, self._estimate.covariance_of(basis.T))
        df = len(departure), self._estimate.df
        return TestResult(statistic, df, float(f_p(statistic, *df)))


def linear_combination(estimate: Estimate, L: Array | DesignBatch) -> LinearCombination:
    """`L` has a column per coefficient, or is a grid of new rows that the design has encoded."""
    return LinearCombination(estimate, L)


def wald_f(departure: Array, covariance: Array) -> float:
    """NaN if the covariance is singular, as it is with fewer clusters than restrictions."""
    scales = np.sqrt(np.diag(covariance))
    if not len(departure) or not (scales > 0).all():
        return math.nan
    values, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    if values[0] <= 1e-14 * values[-1]:
        return math.nan
    return float(np.mean((departure / scales @ vectors) ** 2 / values))
