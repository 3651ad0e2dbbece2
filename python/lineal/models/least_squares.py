"""Ordinary and weighted least squares."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from lineal import _core
from lineal.common import Side
from lineal.design import Design, ModelData, RowCounts
from lineal.design.roles import Clusters
from lineal.errors import check_choice
from lineal.factors import LabelledFactor, read_factor
from lineal.formula import MAX_COLUMNS, MAX_DENSE_LEVELS, matrix_formula, term_name
from lineal.habits import takes_habits
from lineal.inference import Estimate
from lineal.inference.bread import Bread
from lineal.inference.covariance import Sandwich, choose_sandwich, kind_of, refuse_leverage
from lineal.inference.restrictions import Combinations
from lineal.models.arguments import Predictors, Responses, check_settings, model_data
from lineal.models.restricted import Restrictions
from lineal.results.absorbed import AbsorbedFit, AbsorbedModel
from lineal.results.least_squares import LeastSquaresFit, residual_quartiles
from lineal.results.model import LeastSquaresModel
from lineal.results.wide import WideFit, WideModel
from lineal.results.with_errors import warn_aliased
from lineal.solvers.absorption import absorb
from lineal.solvers.bounds import Ranges
from lineal.solvers.least_squares import solve_least_squares
from lineal.sources import MatrixSource, is_plain
from lineal.sources.checksums import Witness, sample_of

_Model = TypeVar("_Model", bound=LeastSquaresModel)


@takes_habits
def ols(
    X: Predictors,
    y: Responses = None,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    cov: str = "classical",
    lags: int | None = None,
    cluster: Clusters = None,
    bounds: Ranges = None,
    constraints: Combinations | None = None,
    method: str = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> LeastSquaresFit:
    """Fit by least squares: `ols(X, y)`, `ols(formula, data)` or `ols(accumulator)`.

    Parameters
    ----------
    X : array-like, sparse matrix, table, str or Accumulator
        The predictors, with one or two dimensions, or a formula such as "y ~ a + C(g)".
        Effects after a bar are absorbed, as in "y ~ a | firm + year".
    y : array-like, or any source
        The response. After a formula, its data: a table, a path, a list of those, a lazy or Dask
        frame, an iterator of tables, or an accumulator.
    intercept : bool, default True
        For `(X, y)`. In a formula, write `0 +` for none.
    degree : int, default 1
        For `(X, y)`: add all powers and products up to this degree.
    weights : str or array-like, optional
        Precision weights, or the name of their column. Zero removes the row.
    counts : str or array-like, optional
        Whole numbers, or the name of their column. The same as repeating the rows.
    missing : {"raise", "drop"}, default "raise"
        What a row with a missing value does. Infinity always raises.
    cov : {"classical", "HC0", "HC1", "HC2", "HC3", "HAC"}, default "classical"
        The covariance behind the standard errors. All but the first take a second pass.
    lags : int, optional
        Those of `cov="HAC"`. The default is floor(4 * (n / 100) ** (2 / 9)).
    cluster : str, array-like or a list of those, optional
        Each row's cluster, or the name of their column, for clustered errors. A list of up to four
        clusters in several ways.
    bounds : dict or tuple, optional
        A range `(low, high)` by the name of a coefficient or a term, with None for an open end.
        One range alone holds for every slope.
    constraints : str or list of str, optional
        Linear equations that the coefficients must meet, such as "a + b = 1".
    method : {"auto", "householder"}, default "auto"
        "auto" uses a faster kernel wherever it is as accurate.
    threads : int, optional
        The default is `LINEAL_NUM_THREADS`, else `OMP_NUM_THREADS`, else the CPUs.
    progress : bool, optional
        Show a progress bar while a file is read. By default, on a terminal after one second.

    Returns
    -------
    LeastSquaresFit, AbsorbedFit or RestrictedFit
        A column that depends on earlier ones has NaN, and raises a `CollinearityWarning`.

    Examples
    --------
    >>> lineal.ols([1, 2, 3], [3, 5, 7]).coef
    array([1., 2.])
    >>> lineal.ols("mpg ~ horsepower", auto, cov="HC3").se.round(4)
    array([0.8645, 0.0075])
    """
    model, is_classical = None, cov == "classical" and lags is cluster is None
    cov = cov if is_classical else kind_of(cov)
    sandwich = None if is_classical else choose_sandwich(cov, lags, cluster is not None)
    restrictions = None if bounds is constraints is None else Restrictions(bounds, constraints)
    if method == "auto" and weights is counts is cluster is None and missing == "raise":
        model = fit_arrays(X, y, intercept, degree, threads)
    if model is None:
        check_choice("method", method, ("auto", "householder"))
        shared = X, y, intercept, degree, weights, counts, missing, threads, progress
        data = model_data(*shared, clusters=cluster, takes_effects=True)
        if sandwich:
            data.source.require_repeatable("a robust covariance")
        if data.formula.absorbed:
            refuse_leverage(cov, "absorbed effects")
        with data.source.remembering():
            fit = _fit_data(data, method == "householder", cov, sandwich, restrictions)
    elif restrictions:
        fit = _restricted_fit(model.data, model.estimate, None, sandwich, restrictions)
    else:
        fit = LeastSquaresFit(_with_errors(model, sandwich) if sandwich else model)
    if restrictions or fit.model.narrow_estimate.solution.num_aliased():
        warn_aliased(fit)
    return fit


def _with_errors(model: _Model, sandwich: Sandwich | None, bread: Bread | None = None) -> _Model:
    if sandwich:
        estimate, scores = model.estimate, model.fitted_rows(None, "cov=")
        covariance = sandwich(bread or estimate.bread, scores, estimate.df_resid)
        model.estimate = estimate.with_covariance(covariance)
    return model


def _restricted_fit(
    data: ModelData,
    free: Estimate,
    counts: RowCounts | None,
    sandwich: Sandwich | None,
    restrictions: Restrictions,
) -> LeastSquaresFit:
    restricted = restrictions.applied(free)
    model = LeastSquaresModel(data, restricted.estimate, counts)
    return restricted.fit(_with_errors(model, sandwich))


def _fit_data(
    data: ModelData,
    householder: bool,
    kind: str,
    sandwich: Sandwich | None,
    restrictions: Restrictions | None,
) -> LeastSquaresFit:
    if data.formula.absorbed:
        absorption = absorb(data, householder)
        design = absorption.within.design
        solution = solve_least_squares(absorption.within, design)
        estimate = Estimate(design, solution, None, absorption.rows.rank)
        if restricted := restrictions and restrictions.applied(estimate):
            estimate = restricted.estimate
        model = AbsorbedModel.of(data, estimate, absorption, design.keys)
        if sandwich:
            bread = estimate.bread.with_unabsorbed(*absorption.factors(design.keys))
            _with_errors(model, sandwich, bread)
        return restricted.fit(model) if restricted else AbsorbedFit(model)
    if restrictions:
        factor = read_factor(data, householder)
        free = Estimate(factor.design, solve_least_squares(factor, factor.design))
        return _restricted_fit(data, free, factor.counts, sandwich, restrictions)
    # These two covariances are defined only by the whole matrix.
    allows_wide = kind != "HAC" and len(data.roles.clusters) < 2
    factor = read_factor(data, householder, allows_wide=allows_wide)
    is_wide = len(factor.columns.widest_levels) > MAX_DENSE_LEVELS and not factor.half_life
    widest = factor.columns.widest
    if allows_wide and is_wide and any(term_name(term) == widest for term in data.formula.terms):
        return WideFit(WideModel.of(data, factor, kind, sandwich))
    return LeastSquaresFit(_with_errors(fit_factor(data, factor), sandwich))


def fit_arrays(
    X: object, y: object, intercept: bool, degree: int = 1, threads: int | None = None
) -> LeastSquaresModel | None:
    """The array shortcut: plain arrays go to the core's `fit` as they are.

    It gives None for anything else, bad values included, which the general path then explains.
    """
    if not (is_plain(X) and is_plain(y) and y.ndim == 1 and X.ndim in (1, 2) and degree == 1):
        return None
    matrix = X if X.ndim == 2 else X[:, np.newaxis]
    count, width = matrix.shape
    if count != len(y) or width > MAX_COLUMNS:
        return None
    num_threads = 0 if threads is None else check_settings("raise", threads)[1]
    formula = matrix_formula(width, intercept, degree)
    solution = _core.fit(_core.Rows([matrix, y], count, None, None, num_threads), formula.intercept)
    if solution is None:
        return None
    source, witness = MatrixSource(matrix, y), Witness(sample_of(y))
    data = ModelData(source, formula, threads=num_threads, witness=witness)
    return LeastSquaresModel(data, Estimate(Design.numeric(formula), solution))


def fit_factor(
    data: ModelData, factor: LabelledFactor, design: Design | None = None
) -> LeastSquaresModel:
    """The general path: fit the factor's design, or a sub-model of it."""
    design = design or factor.design
    estimate = Estimate(design, solve_least_squares(factor, design))
    model = LeastSquaresModel(data, estimate, factor.counts)
    if factor.batch is not None and not data.source.in_memory:
        batch = design.encode(factor.batch)  # a short file, which is at hand only now
        model.quartiles = residual_quartiles([(batch, model.predictor.residuals(batch))])
    return model
