"""Ridge, the lasso and the elastic net. The intercept is never penalised."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TypedDict, Unpack

import numpy as np

from lineal.common import Array, Side, Vector, frozen
from lineal.design import ModelData
from lineal.design.roles import choose_folds
from lineal.errors import DataError, check_choice, check_number, option
from lineal.factors import read_matrix
from lineal.factors.matrix import MAX_FACTOR_WIDTH, require_folds
from lineal.habits import takes_habits
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.results.model import FittedModel
from lineal.results.penalized import Path, PenalizedFit
from lineal.solvers import Constraints, PenalizedProblem, PenalizedSolver, Penalty, SolverSummary
from lineal.solvers.bounds import Ranges
from lineal.solvers.penalized import MAX_SWEEPS, TOLERANCE, Solved, factors_by_name
from lineal.solvers.ridge import RidgeSvd
from lineal.solvers.tuning import alpha_grid, score_folds, score_further
from lineal.sources import SparseSource


class Keywords(TypedDict, total=False):
    """Those of `elastic_net`, which `ridge` and `lasso` share."""

    alphas: int | Vector
    folds: int | Side
    rule: str
    seed: int
    standardize: bool
    penalty_factor: Vector | None
    positive: bool
    bounds: Ranges
    tol: float
    max_iter: int
    intercept: bool
    degree: int
    weights: Side
    counts: Side
    missing: str
    threads: int | None
    progress: bool | None


@takes_habits
def elastic_net(
    X: Predictors,
    y: Responses = None,
    *,
    alpha: float | None = None,
    l1_ratio: float = 0.5,
    alphas: int | Vector = 100,
    folds: int | Side = None,
    rule: str = "min",
    seed: int = 0,
    standardize: bool = True,
    penalty_factor: Vector | None = None,
    positive: bool = False,
    bounds: Ranges = None,
    tol: float = TOLERANCE,
    max_iter: int = MAX_SWEEPS,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2).

    Parameters
    ----------
    X, y
        As in `ols`. A sparse X is used as it is, and X may have more columns than rows.
    alpha : float, optional
        The penalty. By default it is chosen by cross-validation.
    l1_ratio : float, default 0.5
        The lasso's share of the penalty.
    alphas : int or array-like, default 100
        The candidates, or their number. A grid that is given by its number goes on below its
        usual end for as long as a smaller alpha may do better.
    folds : int, str or array-like, optional
        The number of folds, 10 by default, or each row's fold, or the name of their column.
    rule : {"min", "1se"}, default "min"
        The alpha of least error, or the largest within one standard error of that.
    seed : int, default 0
        For dealing the rows to folds.
    standardize : bool, default True
        Penalise columns scaled to unit deviation. Coefficients are in the data's units either way.
    penalty_factor : array-like, optional
        One multiplier per slope, in order or by name. Zero leaves a slope free.
    positive : bool, default False
        Allow no negative slope.
    bounds : dict or tuple, optional
        As in `ols`, but the intercept stays free.
    tol : float, default 1e-8
        The bound on the duality gap over TSS / n.
    max_iter : int, default 100000
        The most sweeps for one alpha.
    intercept, degree, weights, counts, missing, threads, progress
        As in `ols`.

    Returns
    -------
    PenalizedFit
        If any solve falls short of `tol`, in a fold too, `converged` is false and it warns.

    Examples
    --------
    >>> lineal.elastic_net("mpg ~ weight + year", auto, alpha=1).slopes.round(3)
    array([-0.004,  0.528])
    """
    check_choice("rule", rule, ("min", "1se"))
    is_ridge = l1_ratio == 0 and not positive and bounds is None
    is_loo = isinstance(folds, str) and folds == "loo"
    ids = choose_folds(None if is_loo else folds, seed) if alpha is None else None
    data = model_data(
        X, y, intercept, degree, weights, counts, missing, threads, progress, folds=ids
    )
    is_dense = data.source.in_memory and not isinstance(data.source, SparseSource)
    leaves_one_out = is_ridge and is_dense and rule == "min" and (folds is None or is_loo)
    if leaves_one_out:
        data = data._replace(roles=data.roles._replace(folds=None))
    elif is_loo:
        raise ValueError(
            'folds="loo" is only for ridge on dense rows in memory, with rule="min" and no bounds'
        )
    problem = read_problem(data, standardize, is_ridge)
    design = problem.matrix.design
    penalty = Penalty.checked(design.width, l1_ratio, factors_by_name(penalty_factor, design))
    solver = PenalizedSolver(
        penalty, Constraints.of(positive, bounds, design), tol, max_iter
    ).checked()
    if alpha is None:
        fit = _fit_by_validation(data, problem, solver, alphas, rule, leaves_one_out)
    else:
        fit = fit_at(data, problem, solver, check_number("alpha", alpha))
    fit.solver.warn_if_short(tol)
    return fit


@takes_habits
def lasso(
    X: Predictors, y: Responses = None, *, alpha: float | None = None, **keywords: Unpack[Keywords]
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * |b|_1, which sets some slopes to zero.

    Parameters
    ----------
    X, y, alpha, **keywords
        As in `elastic_net`.

    Returns
    -------
    PenalizedFit

    Examples
    --------
    >>> lineal.lasso("mpg ~ weight + acceleration", auto, alpha=2).slopes.round(4)
    array([-0.0053,  0.    ])
    """
    return elastic_net(X, y, alpha=alpha, l1_ratio=1, **keywords)


@takes_habits
def ridge(
    X: Predictors, y: Responses = None, *, alpha: float | None = None, **keywords: Unpack[Keywords]
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * |b|^2 / 2.

    Parameters
    ----------
    X, y, alpha, **keywords
        As in `elastic_net`. For dense rows in memory, alpha is chosen by exact leave-one-out
        unless `folds` is given.

    Returns
    -------
    PenalizedFit

    Examples
    --------
    >>> lineal.ridge([-1, 0, 1], [8, 10, 12], alpha=1).coef
    array([10.,  1.])
    """
    return elastic_net(X, y, alpha=alpha, l1_ratio=0, **keywords)


@takes_habits
def lasso_path(
    X: Predictors,
    y: Responses = None,
    *,
    alphas: int | Vector = 100,
    l1_ratio: float = 1,
    standardize: bool = True,
    penalty_factor: Vector | None = None,
    positive: bool = False,
    bounds: Ranges = None,
    tol: float = TOLERANCE,
    max_iter: int = MAX_SWEEPS,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    """Fit the lasso at each of several alphas, from the largest down.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`.
    alphas : int or array-like, default 100
        The values, or their number: from the largest useful one down to 1e-3 of it, or to 1e-2
        unless there are more rows than columns.
    l1_ratio, standardize, penalty_factor, positive, bounds, tol, max_iter
        As in `elastic_net`.

    Returns
    -------
    Path
        `alphas`, `intercepts`, `slopes`, `converged` and `iterations`.

    Examples
    --------
    >>> path = lineal.lasso_path("mpg ~ weight + year + acceleration", auto, alphas=3)
    >>> np.count_nonzero(path.slopes, axis=1)
    array([0, 3, 3])
    """
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    problem = read_problem(data, standardize)
    design = problem.matrix.design
    penalty = Penalty.checked(design.width, l1_ratio, factors_by_name(penalty_factor, design))
    solver = PenalizedSolver(
        penalty, Constraints.of(positive, bounds, design), tol, max_iter
    ).checked()
    grid = alpha_grid(problem, solver, alphas)
    solved = solver.solve(problem, grid)
    solved.summary.warn_if_short(tol)
    return _path(problem, grid, solved)


def read_problem(data: ModelData, standardize: bool, is_ridge: bool = False) -> PenalizedProblem:
    """Ridge has a closed form in the factor, and so prefers it at any width."""
    matrix = read_matrix(data, math.inf if is_ridge else MAX_FACTOR_WIDTH)
    return PenalizedProblem.of(matrix, standardize, data.threads)


def _path(problem: PenalizedProblem, alphas: Array, solved: Solved) -> Path:
    arrays = frozen(alphas), frozen(solved.predictor.intercept), frozen(solved.predictor.slopes)
    names = list(problem.matrix.design.column_names)
    _, converged, iterations, _ = solved.summary
    deviations = frozen(problem.scaling.moments.deviations[:-1])
    return Path(*arrays, names, None, None, converged, iterations, deviations)


def fit_at(
    data: ModelData, problem: PenalizedProblem, solver: PenalizedSolver, alpha: float
) -> PenalizedFit:
    """The fit at one alpha."""
    solved = solver.solve(problem, np.array([alpha]))
    return _one_fit(data, problem, solver.penalty.l1_ratio, alpha, solved)


def _one_fit(
    data: ModelData,
    problem: PenalizedProblem,
    l1_ratio: float,
    alpha: float,
    solved: Solved,
    row: int = 0,
) -> PenalizedFit:
    matrix = problem.matrix
    predictor = solved.predictor._replace(slopes=solved.predictor.slopes[row] + 0.0)
    if not math.isfinite(norm := matrix.residual_norm(predictor)):
        raise DataError("the values are too large for floating point. Rescale the largest columns")
    totals = problem.scaling.totals(matrix.row_counts(), predictor, norm)
    model = FittedModel(data, matrix.design, predictor, totals)
    model.factor, model.moments = problem.factor, problem.scaling.moments
    gap, sweeps = solved.gaps[row], solved.iterations[row]
    return PenalizedFit(model, solved.summary, alpha, l1_ratio, gap, sweeps)


def _fit_by_validation(
    data: ModelData,
    problem: PenalizedProblem,
    solver: PenalizedSolver,
    candidates: int | Vector,
    rule: str,
    leaves_one_out: bool,
) -> PenalizedFit:
    matrix, summaries = problem.matrix, []
    if matrix.row_counts().n < 3:
        raise DataError("choosing alpha takes at least 3 rows; give ", option("alpha"))
    svd = RidgeSvd(problem, solver.penalty.factors) if solver.is_direct(problem) else None
    alphas = alpha_grid(problem, solver, candidates, svd)
    if leaves_one_out and svd and (rows := matrix.encoded_rows()) is not None:
        mse, _ = svd.leave_one_out(rows, alphas)
        se, method = None, "leave-one-out cross-validation"
    else:
        require_folds(data, splits := matrix.splits())
        if svd or not isinstance(candidates, int | np.integer):
            scores = score_folds(problem, solver, alphas, splits, data.threads)
        else:
            alphas, scores = score_further(problem, solver, alphas, splits, data.threads)
        mse, se = scores.mean(), scores.standard_error()
        method = f"{len(splits)}-fold cross-validation"
        summaries.append(scores.summary)
    best = int(np.argmin(np.where(np.isnan(mse), np.inf, mse)))
    if rule == "1se" and se is not None:
        best = int(np.argmax(mse <= mse[best] + se[best]))
        method += ", one-standard-error rule"
    solved = solver.solve(problem, alphas, svd)
    solved = solved._replace(summary=SolverSummary.worst([*summaries, solved.summary]))
    path = _path(problem, alphas, solved)._replace(
        cv_mse=frozen(mse), cv_se=None if se is None else frozen(se)
    )
    fit = _one_fit(data, problem, solver.penalty.l1_ratio, float(alphas[best]), solved, best)
    return replace(fit, path=path, chosen_by=method)
