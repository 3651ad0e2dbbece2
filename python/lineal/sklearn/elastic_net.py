"""Lasso, ElasticNet and their cross-validated forms."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import check_cv

from lineal.common import Array
from lineal.design import DesignMatrix
from lineal.factors import read_matrix
from lineal.models.penalized import fit_at, read_problem
from lineal.results.penalized import PenalizedFit
from lineal.selection.splitting import take_rows
from lineal.sklearn.base import Estimator, Samples
from lineal.solvers import Constraints, PenalizedSolver, Penalty, SolverSummary
from lineal.solvers.penalized import TOLERANCE
from lineal.solvers.tuning import alpha_grid, score_folds


class _CoordinateDescent(Estimator):
    """`precompute`, `selection` and `warm_start` only choose a route to the same optimum."""

    tol: float
    max_iter: int
    positive: bool

    def _solver(self, samples: Samples, l1_ratio: float) -> PenalizedSolver:
        penalty = Penalty.checked(samples.X.shape[1], l1_ratio)
        constraints = Constraints(self.positive)
        return PenalizedSolver(penalty, constraints, self.tol, self.max_iter, aim=TOLERANCE)

    def _store_solved(self, fits: list[PenalizedFit]) -> None:
        self._store(fits, len(fits) > 1)
        gaps = [fit.gap * fit.model.totals.total_norm**2 / fit.n for fit in fits]
        sweeps = [max(1, fit.sweeps) for fit in fits]
        self.dual_gap_ = np.array(gaps) if len(fits) > 1 else gaps[0]
        self.n_iter_ = sweeps if len(fits) > 1 else sweeps[0]
        self._warn_if_short(fits)


class _OneAlpha(_CoordinateDescent):
    alpha: float
    l1_ratio: float

    def _fit(self, samples: Samples) -> None:
        solver = self._solver(samples, self.l1_ratio)
        fits = [fit_at(d, read_problem(d, False), solver, self.alpha) for d in samples.targets()]
        self._store_solved(fits)
        if samples.y.ndim > 1 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)


class ElasticNet(_OneAlpha, linear_model.ElasticNet):
    """The elastic net.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.ElasticNet`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import ElasticNet
    >>> x = np.arange(20.0)
    >>> ElasticNet(alpha=2).fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([1.9])
    """


class Lasso(_OneAlpha, linear_model.Lasso):
    """The lasso.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.Lasso`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import Lasso
    >>> x = np.arange(20.0)
    >>> Lasso(alpha=3).fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([1.9])
    """


def _fold_ids(splits: list[tuple[Array, Array]], count: int) -> Array | None:
    """Each row's fold, if the test sets partition the rows and each trains on all the rest."""
    ids = np.full(count, -1)
    for number, (train, test) in enumerate(splits):
        is_covered = np.zeros(count, bool)
        is_covered[train] = is_covered[test] = True
        if len(train) + len(test) != count or not is_covered.all() or (ids[test] >= 0).any():
            return None
        ids[test] = number
    return ids if (ids >= 0).all() and len(splits) > 1 else None


def _read_split(samples: Samples, split: tuple[Array, Array]) -> tuple[DesignMatrix, DesignMatrix]:
    """For splits that are not folds, such as those of a time series."""

    def part(rows: Array) -> DesignMatrix:
        weights = None if samples.weights is None else samples.weights[rows]
        some = samples._replace(X=take_rows(samples.X, rows), y=samples.y[rows], weights=weights)
        return read_matrix(some.targets()[0])

    train, test = map(np.asarray, split)
    return part(train), part(test)


class _ChosenAlpha(_CoordinateDescent):
    _has_many_targets = False
    alphas: Any
    cv: object
    eps: float

    def _fit(self, samples: Samples) -> None:
        pairs = list(check_cv(self.cv).split(samples.X, samples.y))
        (data,) = samples.targets(ids := _fold_ids(pairs, len(samples.y)))
        problem = read_problem(data, False)
        splits = [functools.partial(_read_split, samples, pair) for pair in pairs]
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        wanted = 100 if self.alphas is None or isinstance(self.alphas, str) else self.alphas
        if 0 in ratios and not np.ndim(wanted):
            raise ValueError("with l1_ratio=0, alphas must be given as values")
        solvers = [self._solver(samples, ratio) for ratio in ratios]
        grids = np.array([alpha_grid(problem, own, wanted, smallest=self.eps) for own in solvers])
        folds = splits if ids is None else problem.matrix.splits()
        scores = [score_folds(problem, *pair, folds, data.threads) for pair in zip(solvers, grids)]
        errors = np.array([own.errors.T for own in scores])
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.alpha_, self.mse_path_ = float(grids[best]), np.squeeze(errors)
        self.alphas_ = grids if len(ratios) > 1 and not np.ndim(wanted) else grids[0]
        if isinstance(self, linear_model.ElasticNetCV):
            self.l1_ratio_ = ratios[best[0]]
        fit = fit_at(data, problem, solvers[best[0]], self.alpha_)
        summary = SolverSummary.worst([fit.solver, *(own.summary for own in scores)])
        self._store_solved([replace(fit, solver=summary)])


class ElasticNetCV(_ChosenAlpha, linear_model.ElasticNetCV):
    """The elastic net, with alpha and `l1_ratio` chosen by cross-validation.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.ElasticNetCV`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import ElasticNetCV
    >>> x = np.arange(20.0)
    >>> ElasticNetCV().fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([2.])
    """


class LassoCV(_ChosenAlpha, linear_model.LassoCV):
    """The lasso, with alpha chosen by cross-validation.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.LassoCV`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import LassoCV
    >>> x = np.arange(20.0)
    >>> LassoCV().fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([2.])
    """
