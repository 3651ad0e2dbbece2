"""Quantile and Huber regression. Both hold their rows in memory."""

from __future__ import annotations

import numpy as np

from lineal import _core
from lineal.common import Side, frozen
from lineal.design import DenseMatrix, LinearPredictor, ModelData, Moments, Totals
from lineal.design.matrix import weighted_norm
from lineal.errors import check_number
from lineal.factors import hold_rows
from lineal.habits import takes_habits
from lineal.inference import Estimate
from lineal.inference.robust_errors import huber_covariance, kernel_covariance
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.results.robust import HuberFit, QuantileFit, RobustModel
from lineal.results.with_errors import warn_aliased
from lineal.solvers.robust import RobustSolution, RobustSolver


def _solve(
    data: ModelData, solver: RobustSolver
) -> tuple[RobustModel, RobustSolution, Estimate, DenseMatrix]:
    """Also returns the least-squares estimate that it started from, and the rows."""
    factor, batches = hold_rows(data)
    design, matrix = factor.design, DenseMatrix.of(factor.design, batches)
    intercept = design.formula.intercept
    least_squares = _core.solve(factor.select(), intercept, data.threads).refined(matrix.rows)
    start = Estimate(design, least_squares)
    solution = solver.solve(matrix.rows, start.solution)
    solution.summary.warn_if_short(solver.tol)
    # The mean response may be far from the plane, so the centre is moved onto that.
    centre = start.predictor.centre.copy()
    slopes = np.nan_to_num(solution.coefficients[int(intercept) :])
    centre[-1] = solution.coefficients[0] + centre[:-1] @ slopes if intercept else 0
    predictor, total_norm = LinearPredictor(centre, slopes), start.solution.total_norm
    norm = weighted_norm(solution.residuals, matrix.weights, total_norm or 1)
    rounding = Totals.rounding_of(predictor, Moments.of(start.factor))
    totals = Totals(factor.counts, norm, total_norm, rounding, matrix.total_weight())
    model = RobustModel(data, design, predictor, totals)
    model.dependence, model.moments = start.dependence, Moments.of(start.factor)
    model.coefficients = frozen(solution.coefficients)
    return model, solution, start, matrix


@takes_habits
def quantile(
    X: Predictors,
    y: Responses = None,
    *,
    q: float = 0.5,
    tol: float = 1e-11,
    max_iter: int = 200,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> QuantileFit:
    """Fit a conditional quantile exactly. The median minimises the absolute errors.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`, but for an accumulator.
    q : float, default 0.5
        The quantile.
    tol : float, default 1e-11
        The bound on the relative duality gap.
    max_iter : int, default 200
        The most interior-point steps.

    Returns
    -------
    QuantileFit

    Examples
    --------
    >>> lineal.quantile([1, 2, 3, 4, 5], [3, 5, 900, 9, 11]).coef
    array([1., 2.])
    """
    q = check_number("q", q, 0, 1, strict=True)
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    solver = RobustSolver("interior point", _core.fit_quantile, q, tol, max_iter)
    model, (_, residuals, _, summary), start, matrix = _solve(data, solver)
    errors = model.take_covariance(start, kernel_covariance(start, matrix.rows, residuals, q))
    loss = float(np.sum(matrix.weights * (q * residuals - np.minimum(residuals, 0))))
    fit = QuantileFit(model, summary, errors, start.df_resid, q, loss)
    warn_aliased(fit)
    return fit


@takes_habits
def huber(
    X: Predictors,
    y: Responses = None,
    *,
    k: float = 1.345,
    tol: float = 1e-10,
    max_iter: int = 1000,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> HuberFit:
    """Fit Huber's M-estimate, as R's `MASS::rlm` run to convergence.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`, but for an accumulator.
    k : float, default 1.345
        Residuals past this many robust deviations count linearly.
    tol : float, default 1e-10
        The bound on the last change in the fitted values, in robust deviations.
    max_iter : int, default 1000
        The most reweightings.

    Returns
    -------
    HuberFit

    Examples
    --------
    >>> lineal.huber("mpg ~ horsepower", auto).coef.round(2)
    array([39.49, -0.16])
    """
    k = check_number("k", k, strict=True)
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    solver = RobustSolver("reweighting", _core.fit_huber, k, tol, max_iter)
    model, (_, residuals, scale, summary), start, matrix = _solve(data, solver)
    errors = model.take_covariance(
        start, huber_covariance(start, matrix.rows, residuals, k * scale)
    )
    fit = HuberFit(model, summary, errors, start.df_resid, k, scale)
    warn_aliased(fit)
    return fit
