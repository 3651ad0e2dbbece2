"""The covariances of quantile and Huber fits. `start` is least squares on the same rows.

Each is a matrix in the whitened coordinates of `start`, and a scale whose square multiplies it.
"""

import math
from statistics import NormalDist

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.matrix import weighted_norm
from lineal.inference.covariance import Covariance
from lineal.inference.estimate import Estimate
from lineal.inference.quantiles import quantiles

Scaled = tuple[Array, float]


def scaled_estimate(start: Estimate, coefficients: Array, scaled: Scaled) -> tuple[Estimate, Array]:
    """The estimate that has these coefficients and this covariance, and its standard errors."""
    # With no residual norm, no variance is mistaken for rounding beside that of an outlier.
    solution = _core.Solution.restore(start.factor, start.intercept, coefficients, 0, 1)
    matrix, scale = scaled
    unit = Covariance("robust", matrix, start.df_resid, matrix[:0])
    errors = scale * Estimate(start.design, solution, unit).errors
    with np.errstate(all="ignore"):
        return Estimate(start.design, solution, unit._replace(meat=matrix * scale * scale)), errors


def _deviation(values: Array, counts: Array) -> float:
    mean = np.average(values, weights=counts)
    return weighted_norm(values - mean, counts) / math.sqrt(counts.sum() - 1)


def kernel_covariance(start: Estimate, rows: _core.Rows, residuals: Array, q: float) -> Scaled:
    """Powell's sandwich with the Hall-Sheather bandwidth, as `summary.rq(se="ker")` in R."""
    weights, counts, normal = rows.weights(), rows.counts(), NormalDist()
    undefined = np.eye(start.solution.rank()), math.nan
    if start.df_resid <= 0 or not start.solution.rank():
        return undefined
    x, residuals = normal.inv_cdf(q), weights * residuals
    h = normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(x) ** 2 / (2 * x * x + 1)
    h = (h / counts.sum()) ** (1 / 3)
    while not 0 < q - h < q + h < 1:
        h /= 2
    _, low, _, high, _ = quantiles(residuals, None if (counts == 1).all() else counts)
    spread = min(_deviation(residuals, counts), (high - low) / 1.34)
    if spread <= 0:
        return undefined
    width = (normal.inv_cdf(q + h) - normal.inv_cdf(q - h)) * spread
    densities = np.exp(-0.5 * np.clip(residuals / width, -99, 99) ** 2) / math.sqrt(2 * math.pi)
    hessian = start.bread.scatter(rows, weights * np.sqrt(counts * densities))
    meat = start.bread.scatter(rows, weights * np.sqrt(counts))
    inverse = np.linalg.pinv(hessian, hermitian=True)
    return inverse @ meat @ inverse, width * math.sqrt(q * (1 - q))


def huber_covariance(start: Estimate, rows: _core.Rows, residuals: Array, bound: float) -> Scaled:
    """With Huber's small-sample correction, as `summary.rlm` in R. `bound` is k times the scale."""
    counts, residuals = rows.counts(), np.sqrt(rows.weights()) * residuals
    is_inside = (np.abs(residuals) <= bound).astype(float)
    share = np.average(is_inside, weights=counts)
    if start.df_resid <= 0 or not share:
        return np.eye(start.solution.rank()), math.nan
    spread = _deviation(is_inside, counts) ** 2 / (counts.sum() * share**2)
    sigma = weighted_norm(np.clip(residuals, -bound, bound), counts) / math.sqrt(start.df_resid)
    return np.eye(start.solution.rank()), sigma * (1 + start.solution.rank() * spread) / share
