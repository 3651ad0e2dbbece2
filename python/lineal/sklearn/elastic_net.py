"""Lasso, ElasticNet and their cross-validated forms."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from lineal.common import Array, Matrix, Vector
from lineal.design import DesignMatrix
from lineal.factors import read_matrix
from lineal.models.penalized import fit_at, read_problem
from lineal.results.penalized import PenalizedFit
from lineal.sklearn.base import Estimator, Samples, Searching, check_alphas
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

    def _store_solved(self, fits: list[PenalizedFit], is_matrix: bool = False) -> None:
        self._store_targets(fits, is_matrix)
        gaps = [fit.gap * fit.model.totals.total_norm**2 / fit.model.totals.weight for fit in fits]
        sweeps = [max(1, fit.sweeps) for fit in fits]
        self.dual_gap_ = np.array(gaps) if len(fits) > 1 else gaps[0]
        self.n_iter_ = sweeps if len(fits) > 1 else sweeps[0]
        self._warn_if_short(fits)


class _OneAlpha(_CoordinateDescent):
    alpha: float
    l1_ratio: float

    def fit(
        self, X: Matrix, y: Vector, sample_weight: Vector | None = None, check_input: bool = True
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, y, sample_weight
            As in scikit-learn.
        check_input : bool, default True
            It has no effect: the check of a plain array costs nothing.

        Returns
        -------
        self

        Examples
        --------
        >>> lineal.sklearn.Lasso(alpha=0.2).fit([[1], [2], [3]], [3, 5, 7]).coef_.round(6)
        array([1.7])
        """
        return super().fit(X, y, sample_weight)

    def _fit(self, samples: Samples) -> None:
        solver = self._solver(samples, self.l1_ratio)
        fits = [fit_at(d, read_problem(d, False), solver, self.alpha) for d in samples.targets()]
        self._store_solved(fits, samples.y.ndim > 1)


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

    train, test = (read_matrix(samples.take(rows).targets()[0]) for rows in split)
    return train, test


class _ChosenAlpha(_CoordinateDescent, Searching):
    _has_many_targets = False
    alphas: Any
    cv: object
    eps: float

    def _wanted_alphas(self) -> int | Array:
        """Before version 1.9, their number could also be given as `n_alphas`."""
        if self.alphas is None or isinstance(self.alphas, str):
            count = getattr(self, "n_alphas", None)
            return 100 if count is None or isinstance(count, str) else count
        return check_alphas(self.alphas, may_be_zero=True) if np.ndim(self.alphas) else self.alphas

    def _search(self, samples: Samples, params: dict[str, Any]) -> None:
        routed = process_routing(self, "fit", **params).splitter.split if params else {}
        rows = np.arange(len(samples.y))  # a splitter may give numbers or masks
        splits_given = check_cv(self.cv).split(samples.X, samples.y, **routed)
        pairs = [(rows[train], rows[test]) for train, test in splits_given]
        (data,) = samples.targets(ids := _fold_ids(pairs, len(samples.y)))
        problem = read_problem(data, False)
        splits = [functools.partial(_read_split, samples, pair) for pair in pairs]
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        wanted = self._wanted_alphas()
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
