"""Quantile and Huber regression. Both hold their rows in memory."""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen
from lineal.errors import ConvergenceWarning, DataError, check_number, check_whole, warn
from lineal.fitting.digest import Snapshot, gather
from lineal.fitting.held import HeldRows
from lineal.fitting.observations import Observations
from lineal.fitting.options import make_options
from lineal.fitting.plane import Plane, Totals, deviations_of, weighted_norm
from lineal.inference.estimate import Estimate
from lineal.inference.quantiles import quantiles
from lineal.models.least_squares import solve_digest, warn_aliased
from lineal.results.robust import HuberFit, QuantileFit


class _Solved(NamedTuple):
    start: Estimate  # the least-squares fit
    rows: _core.Rows
    weights: Array
    counts: Array
    residuals: Array
    scale: float
    attributes: State


def _solve(
    data: Observations | Snapshot,
    solver: Callable[..., Any],
    parameter: float,
    tol: float,
    max_iter: int,
) -> _Solved:
    if isinstance(data, Snapshot):
        raise DataError("a robust fit needs the rows, which an accumulator does not keep")
    check_number("tol", tol)
    held = HeldRows.read(data)
    found, rows = held.digest, held.rows()
    start = Estimate(found.design, solve_digest(found, found.design))
    coef, residuals, iterations, remaining, scale = solver(
        rows, start.solution, parameter, tol, check_whole("max_iter", max_iter, 1)
    )
    if not remaining <= tol:
        warn(
            f"the solver stopped after {iterations} iterations at a relative error of "
            f"{remaining:.1e}, above tol={tol:g}. Raise max_iter= or tol=",
            ConvergenceWarning,
        )
    centre, slopes = start.plane.centre, np.nan_to_num(coef[int(start.intercept) :])
    level = coef[0] + centre[:-1] @ slopes if start.intercept else 0
    plane, factor = Plane(np.append(centre[:-1], level), slopes), start.factor
    weights, counts = held.per_row("weights"), held.per_row("counts")
    total_norm = start.solution.total_norm
    totals = Totals(
        *found.counts,
        weighted_norm(residuals, weights * counts, total_norm or 1),
        total_norm,
        plane.rounding(factor.weights[0], deviations_of(factor)),
    )
    attributes = {"_design": found.design, "_plane": plane, "_totals": totals, "_data": found.data}
    attributes |= {"coef": frozen(coef), "df_resid": start.df_resid, "iterations": iterations}
    return _Solved(start, rows, weights, counts, residuals, scale, attributes)


def _deviation(values: Array, counts: Array) -> float:
    mean = np.average(values, weights=counts)
    return weighted_norm(values - mean, counts) / math.sqrt(counts.sum() - 1)


def _kernel_errors(solved: _Solved, q: float) -> Array:
    """Powell's sandwich with the Hall-Sheather bandwidth, as `summary.rq(se="ker")` in R."""
    start, counts, normal = solved.start, solved.counts, NormalDist()
    undefined = np.full(len(start.unwhitener), np.nan)
    if start.df_resid <= 0 or not start.solution.rank():
        return undefined
    x, residuals = normal.inv_cdf(q), solved.weights * solved.residuals
    h = (
        normal.inv_cdf(0.975) ** 2 * 1.5 * normal.pdf(x) ** 2 / (2 * x * x + 1) / counts.sum()
    ) ** (1 / 3)
    while not 0 < q - h < q + h < 1:
        h /= 2
    low, high = quantiles(
        residuals, None if (counts == 1).all() else counts, np.array([0.25, 0.75])
    )
    spread = min(_deviation(residuals, counts), (high - low) / 1.34)
    if spread <= 0:
        return undefined
    width = (normal.inv_cdf(q + h) - normal.inv_cdf(q - h)) * spread
    densities = np.exp(-0.5 * (residuals / width) ** 2) / math.sqrt(2 * math.pi)
    bread, meat = (
        _core.scatter(
            solved.rows, start.plane.centre, start.whitener, solved.weights * np.sqrt(scales)
        )
        for scales in (counts * densities, counts)
    )
    root = start.unwhitener @ np.linalg.pinv(bread, hermitian=True)
    errors = width * np.sqrt(q * (1 - q) * np.maximum(np.einsum("jk,jk->j", root @ meat, root), 0))
    return np.where(np.isnan(solved.attributes["coef"]), np.nan, errors)


def quantile(
    X: Any,
    y: Any = None,
    *,
    q: float = 0.5,
    tol: float = 1e-11,
    max_iter: int = 200,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> QuantileFit:
    """Fit the conditional quantile `q`. At 0.5 this minimises the absolute errors."""
    q = check_number("q", q, 0, 1, strict=True)
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress)
    )
    solved = _solve(data, _core.fit_quantile, q, tol, max_iter)
    losses = (
        solved.weights * solved.counts * (q * solved.residuals - np.minimum(solved.residuals, 0))
    )
    fit = QuantileFit(
        **solved.attributes, se=frozen(_kernel_errors(solved, q)), q=q, loss=float(losses.sum())
    )
    warn_aliased(fit)
    return fit


def _huber_errors(solved: _Solved, k: float) -> Array:
    """With Huber's small-sample correction, as `summary.rlm` in R."""
    start, counts, bound = solved.start, solved.counts, k * solved.scale
    residuals, n = np.sqrt(solved.weights) * solved.residuals, counts.sum()
    is_inside = (np.abs(residuals) <= bound).astype(float)
    share = np.average(is_inside, weights=counts)
    if start.df_resid <= 0 or not share:
        return start.solution.unit_errors() * np.nan
    correction = 1 + start.solution.rank() * _deviation(is_inside, counts) ** 2 / (n * share**2)
    sigma = weighted_norm(np.clip(residuals, -bound, bound), counts) / math.sqrt(start.df_resid)
    return start.solution.unit_errors() * (sigma * correction / share)


def huber(
    X: Any,
    y: Any = None,
    *,
    k: float = 1.345,
    tol: float = 1e-10,
    max_iter: int = 1000,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> HuberFit:
    """Huber's M-estimate, as `MASS::rlm`: residuals past `k` robust deviations count linearly."""
    k = check_number("k", k, strict=True)
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress)
    )
    solved = _solve(data, _core.fit_huber, k, tol, max_iter)
    fit = HuberFit(
        **solved.attributes, se=frozen(_huber_errors(solved, k)), k=k, scale=solved.scale
    )
    warn_aliased(fit)
    return fit
