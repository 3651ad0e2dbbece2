"""Linear combinations of the coefficients. Tests, intervals and ANOVA are all questions of this."""

import math

import numpy as np

from lineal import _core
from lineal.common import Array, Number, lazy
from lineal.design import DesignBatch, LinearPredictor
from lineal.inference.distributions import TestResult, f_p
from lineal.inference.estimate import Estimate
from lineal.threads import interruptibly


def combine(L: Array, coefficients: Array, predictor: LinearPredictor) -> Array:
    """L @ coef, about the origin or about the centre, whichever cancels fewer digits."""
    coefficients = np.nan_to_num(coefficients)
    if len(coefficients) == len(predictor.slopes) or not L[:, 0].any():
        return L @ coefficients
    moved = L - np.outer(L[:, 0], np.append(0, predictor.centre[:-1]))
    at_centre = np.append(predictor.level, predictor.slopes)
    is_nearer = np.abs(moved) @ np.abs(at_centre) < np.abs(L) @ np.abs(coefficients)
    return np.where(is_nearer, moved @ at_centre, L @ coefficients)


class LinearCombination:
    """One value for each row of L, worked out when it is asked for."""

    def __init__(self, estimate: Estimate, rows: Array | DesignBatch) -> None:
        self._estimate, self._rows = estimate, rows

    @lazy
    def value(self) -> Array:
        """L @ coef, with an aliased coefficient taken as zero."""
        if isinstance(self._rows, DesignBatch):
            return self._estimate.predictor.predict(self._rows)
        return combine(self._rows, self._estimate.coefficients, self._estimate.predictor)

    @lazy
    def se(self) -> Array:
        """Under the estimate's covariance. NaN where it is not estimable, or cannot be measured."""
        estimate, (root, scale) = self._estimate, self._estimate.error_root
        errors, is_unknown = self._norms(root) * scale, np.isnan(self.value)
        if estimate.dependence is not None:
            is_unknown |= ~self.is_estimable
        if estimate.covariance is not None and estimate.has_blind_spots:
            whitener, blind = estimate.bread.whitener[:-1], estimate.covariance.blind
            blind_lengths = self._norms(whitener @ blind.T) if len(blind) else np.zeros(len(errors))
            is_unknown |= estimate.is_unmeasured(errors**2, self._norms(whitener), blind_lengths)
        errors = np.where(is_unknown, np.nan, errors)
        return (
            errors
            if isinstance(self._rows, DesignBatch)
            else estimate.with_fixed(self._rows, errors)
        )

    @lazy
    def is_estimable(self) -> Array:
        """Whether the value would be the same whichever dependent columns were left out."""
        dependence = self._estimate.dependence
        if dependence is None:
            return np.ones(len(self.value), bool)
        if isinstance(self._rows, DesignBatch):
            return ~dependence.is_undetermined(self._rows)
        # A row of L has no natural scale, so its product is held against the size of its parts.
        probe = dependence.probe
        if self._estimate.intercept:
            probe = np.append(-dependence.centre @ probe, probe)
        rows, probe = self._rows[:, dependence.involved], probe[dependence.involved]
        return np.abs(rows @ probe) <= 1e-7 * (np.abs(rows) @ np.abs(probe))

    def _norms(self, matrix: Array) -> Array:
        """|(1, row - centre) @ matrix|, where a row of L may have any weight on the intercept."""
        centre = self._estimate.predictor.centre[:-1]
        if isinstance(self._rows, DesignBatch):
            return np.sqrt(_core.squared_norms(self._rows.rows, centre, matrix))
        rows = self._rows if self._estimate.intercept else np.pad(self._rows, [(0, 0), (1, 0)])
        return np.linalg.norm((rows - np.outer(rows[:, 0], np.append(0, centre))) @ matrix, axis=1)

    def f_test(self, targets: Number = 0.0) -> TestResult:
        """Wald's test that all the values equal their targets. The rows must be independent."""
        return f_test(self._estimate, *self.orthonormal(targets))

    def orthonormal(self, targets: Number = 0.0) -> tuple[Array, Array]:
        """A basis of the restrictions in whitened coordinates, and the departure along it.

        In that basis, correlated coefficients lose no digits.
        """
        assert not isinstance(self._rows, DesignBatch)
        basis, triangle = np.linalg.qr((self._rows @ self._estimate.unwhitener).T)
        return basis.T, np.linalg.solve(triangle.T, self.value - targets)


def linear_combination(estimate: Estimate, L: Array | DesignBatch) -> LinearCombination:
    """`L` has a column per coefficient, or is a grid of new rows that the design has encoded."""
    return LinearCombination(estimate, L)


def f_test(estimate: Estimate, directions: Array, departure: Array) -> TestResult:
    """Wald's test of a departure along some orthonormal directions, in whitened coordinates."""
    df = len(departure), estimate.df
    statistic = _wald(estimate, directions, departure) / df[0] if df[0] else math.nan
    return TestResult(statistic, df, float(f_p(statistic, *df)))


def _wald(estimate: Estimate, directions: Array, departure: Array) -> float:
    """NaN if the covariance is singular, as it is with fewer clusters than restrictions."""
    covariance = estimate.covariance_of(directions)
    variances = np.diag(covariance)
    if not (variances > 0).all():
        return math.nan
    if estimate.covariance is not None:
        blind = directions @ estimate.covariance.blind.T
        blind_length = np.linalg.norm(blind, 2) if blind.size else 0.0
        if estimate.is_unmeasured(variances, np.ones(1), np.array([blind_length])).any():
            return math.nan
    scales = np.sqrt(variances)
    values, vectors = interruptibly(np.linalg.eigh, covariance / np.outer(scales, scales))
    if values[0] <= 1e-14 * values[-1]:
        return math.nan
    return float(np.sum((departure / scales @ vectors) ** 2 / values))
