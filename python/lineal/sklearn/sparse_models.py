"""Lasso, ElasticNet and their cross-validated forms."""

import warnings
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv

from lineal.common import Array
from lineal.fitting.digest import Folds
from lineal.fitting.options import Options, make_options
from lineal.models.penalty import TOLERANCE, Penalty, alpha_grid, fit_at, fold_errors, solve
from lineal.models.training import Training, training_data
from lineal.results.penalized import PenalizedFit
from lineal.selection.splitting import take_rows
from lineal.sklearn.base import Estimator


class _Descent(Estimator):
    """`precompute`, `selection` and `warm_start` only choose a route to the same optimum."""

    tol: float
    max_iter: int
    positive: bool
    dual_gap_: Any
    n_iter_: Any

    def _penalty(self, width: int, l1_ratio: float) -> Penalty:
        return Penalty.checked(
            width, l1_ratio, None, self.positive, min(self.tol, TOLERANCE), self.max_iter
        )

    def _store_descent(self, fits: list[PenalizedFit]) -> None:
        self._store(fits, len(fits) > 1)
        gaps = [fit.gap * fit._totals.total_norm**2 / fit.n for fit in fits]
        sweeps = [max(1, fit.sweeps) for fit in fits]
        self.dual_gap_, self.n_iter_ = (
            (np.array(gaps), sweeps) if len(fits) > 1 else (gaps[0], sweeps[0])
        )
        if not (worst := max(fit.gap for fit in fits)) <= self.tol:
            message = (
                f"Stopped at a duality gap of {worst:.1e}, above tol={self.tol:g}. Raise max_iter."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)


class _OneAlpha(_Descent):
    alpha: float
    l1_ratio: float

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        penalty = self._penalty(X.shape[1], self.l1_ratio)
        trainings = [training_data(data, None, False) for data in self._targets(X, y, options)]
        self._store_descent([fit_at(training, penalty, self.alpha) for training in trainings])
        if y.ndim > 1 and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)


class ElasticNet(_OneAlpha, linear_model.ElasticNet):
    """The elastic net."""


class Lasso(_OneAlpha, linear_model.Lasso):
    """The lasso."""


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


class _ChosenAlpha(_Descent):
    _has_many_targets = False
    alphas: Any
    cv: Any
    eps: float

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        splits = list(check_cv(self.cv).split(X, y))
        ids = _fold_ids(splits, len(y))
        folds = None if ids is None else Folds(None)
        with_ids = (
            options if ids is None else options._replace(groups=make_options(groups=(ids,)).groups)
        )
        training = training_data(self._targets(X, y, with_ids)[0], folds, False)
        ratios = np.atleast_1d(getattr(self, "l1_ratio", 1.0)).tolist()
        wanted = 100 if self.alphas is None or isinstance(self.alphas, str) else self.alphas
        if 0 in ratios and not np.ndim(wanted):
            raise ValueError("with l1_ratio=0, alphas must be given as values")
        penalties = [self._penalty(X.shape[1], ratio) for ratio in ratios]
        grids = np.array(
            [alpha_grid(training, penalty, wanted, None, self.eps) for penalty in penalties]
        )
        errors = np.array(
            [
                fold_errors(training, penalty, alphas)[0]
                if folds
                else [self._split_errors(X, y, options, split, penalty, alphas) for split in splits]
                for penalty, alphas in zip(penalties, grids)
            ]
        ).transpose(0, 2, 1)
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.alpha_, self.mse_path_ = float(grids[best]), np.squeeze(errors)
        self.alphas_ = grids if len(ratios) > 1 and not np.ndim(wanted) else grids[0]
        if isinstance(self, linear_model.ElasticNetCV):
            self.l1_ratio_ = ratios[best[0]]
        self._store_descent([fit_at(training, penalties[best[0]], self.alpha_)])

    def _split_errors(
        self, X: Any, y: Array, options: Options, split: Any, penalty: Penalty, alphas: Array
    ) -> Array:
        """For splits that are not folds, such as those of a time series."""
        train, test = (np.asarray(rows) for rows in split)
        train_weights, test_weights = (
            None if options.weights is None else options.weights[rows] for rows in (train, test)
        )
        data = self._targets(
            take_rows(X, train), y[train], options._replace(weights=train_weights)
        )[0]
        training: Training = training_data(data, None, False)
        slopes, centre = (
            solve(training.whole, penalty, alphas).slopes,
            training.whole.scaling.centre,
        )
        residuals = (
            take_rows(X, test) @ slopes.T + (centre[-1] - slopes @ centre[:-1]) - y[test, None]
        )
        return np.average(residuals**2, 0, test_weights)


class ElasticNetCV(_ChosenAlpha, linear_model.ElasticNetCV):
    """The elastic net, with alpha and `l1_ratio` chosen by cross-validation."""


class LassoCV(_ChosenAlpha, linear_model.LassoCV):
    """The lasso, with alpha chosen by cross-validation."""
