"""SGDRegressor."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import ShuffleSplit
from sklearn.utils import check_random_state

from lineal.common import Array, Matrix, Vector
from lineal.design import LinearPredictor
from lineal.metrics import ErrorSums
from lineal.models.online import SGD, steer, with_unlearned
from lineal.models.sgd import fit_by_sgd
from lineal.results.penalized import DescentFit
from lineal.sklearn.base import Estimator, Samples
from lineal.solvers.sgd import SgdSettings


def _start(given: Vector | None, samples: Samples) -> Array | None:
    if given is None:
        return None
    slopes = np.array(given, float).ravel()
    if len(slopes) != samples.X.shape[1] or not np.isfinite(slopes).all():
        raise ValueError(
            f"the coefficients to start from must be {samples.X.shape[1]} finite numbers"
        )
    return slopes


def _amounts(samples: Samples) -> Array:
    """The number of rows, and their weight."""
    count = len(samples.y)
    return np.array([count, count if samples.weights is None else samples.weights.sum()])


class _Patience:
    """Says to stop once R^2 on held-out rows has not risen by `tol` for some epochs in a row."""

    def __init__(self, held_out: Samples, tol: float, epochs: int) -> None:
        if not _amounts(held_out)[1]:
            raise ValueError("the sample weights for the validation set are all zero")
        self._held_out, self._tol, self._epochs = held_out, tol, epochs
        self._best, self._waited = -np.inf, 0

    def __call__(self, plane: LinearPredictor) -> bool:
        X, y, weights, _, _ = self._held_out
        predicted = X @ plane.slopes + plane.intercept
        score = ErrorSums.of(y, predicted, weights, with_relative=False).r2()
        self._waited = 0 if score >= self._best + self._tol else self._waited + 1
        self._best = max(self._best, score)
        return self._waited >= self._epochs


class SGDRegressor(Estimator, linear_model.SGDRegressor):
    """Gradient descent on the squared error, which needs no scaling of X.

    The step comes from the data and the iterates are always averaged. `learning_rate`, `eta0`,
    `power_t` and `average` only choose a route to the same optimum, and have no effect.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.SGDRegressor`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import SGDRegressor
    >>> x = np.arange(20.0)
    >>> SGDRegressor().fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([2.])
    """

    _has_many_targets = False
    _unsupported: ClassVar = {"loss": "squared_error"}

    def fit(  # type: ignore[override]
        self,
        X: Matrix,
        y: Vector,
        coef_init: Vector | None = None,
        intercept_init: Vector | None = None,
        sample_weight: Vector | None = None,
    ) -> Self:
        """Fit the model, and forget any earlier rows.

        Parameters
        ----------
        X, y, coef_init, sample_weight
            As in scikit-learn.
        intercept_init : array-like, optional
            It has no effect: the intercept is always the best one for the slopes.

        Returns
        -------
        self

        Examples
        --------
        >>> X = np.linspace(0, 1, 1000)[:, None]
        >>> lineal.sklearn.SGDRegressor().fit(X, 2 * X[:, 0], coef_init=[5]).coef_.round(1)
        array([2.])
        """
        if coef_init is None and self.warm_start:
            coef_init = self.__dict__.get("coef_")
        self.__dict__.pop("_stream", None)
        with self._checked(X, y, sample_weight, True) as samples:
            self._more_validate_params()
            self._descend(samples, _start(coef_init, samples))
        return self

    def _settings(self, mean_weight: float) -> SgdSettings:
        """scikit-learn divides the weighted errors by their number, and lineal by their weight."""
        share = {"l1": 1, "l2": 0, "elasticnet": self.l1_ratio, None: 0}[self.penalty]
        alpha = self.alpha / (mean_weight or 1) if self.penalty else 0
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        penalties = alpha * share, alpha * (1 - share)
        return SgdSettings("auto", "auto", "auto", *penalties, seed, bool(self.shuffle))

    def _descend(self, samples: Samples, start: Array | None) -> None:
        count, stops, should_stop = len(samples.y), self.tol is not None, None
        if self.early_stopping:
            splitter = ShuffleSplit(
                1, test_size=self.validation_fraction, random_state=self.random_state
            )
            train, test = map(np.sort, next(splitter.split(samples.y)))
            samples, held_out = samples.take(train), samples.take(test)
            should_stop = _Patience(held_out, self.tol, self.n_iter_no_change) if stops else None
        (data,), self._seen = samples.targets(), _amounts(samples)
        settings, tol = self._settings(self._seen[1] / self._seen[0]), self.tol if stops else 1e-3
        stops_on_loss = stops and not self.early_stopping
        fit = fit_by_sgd(
            data, settings, False, self.max_iter, tol, stops_on_loss, start, should_stop
        )
        self._store_descent(fit, fit.model.predictor)
        self.n_iter_, self.t_ = fit.iterations, 1.0 + fit.iterations * count
        if stops_on_loss or (stops and fit.iterations == self.max_iter):
            self._warn_if_short([fit])

    def _store_descent(self, fit: DescentFit, plane: LinearPredictor) -> None:
        self._store([fit], False, [plane])
        self.intercept_ = np.array([self.intercept_])

    def partial_fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Make one pass over these rows, from `coef_` and with the present parameters.

        Parameters
        ----------
        X, y, sample_weight
            As in scikit-learn.

        Returns
        -------
        self

        Examples
        --------
        >>> X = np.linspace(0, 1, 10_000)[:, None]
        >>> lineal.sklearn.SGDRegressor().partial_fit(X, 2 * X[:, 0]).coef_.round(2)
        array([2.])
        """
        earlier = self.__dict__.get("result_")
        with self._checked(X, y, sample_weight, earlier is None) as samples:
            self._more_validate_params(for_partial_fit=True)
            start = _start(self.__dict__.get("coef_"), samples)
            stream = self.__dict__.get("_stream")
            if earlier is None or earlier.model.design.formula.intercept != self.fit_intercept:
                stream, earlier = None, None
            if stream is None:
                stream = SGD(standardize=False, intercept=self.fit_intercept)
                if earlier is not None and earlier.checkpoint is not None:
                    stream.resume(earlier)
            if stream.n and start is not None and np.array_equal(start, self.result_.slopes):
                start = None  # nobody has assigned other slopes
            seen = self.__dict__.get("_seen", 0) + _amounts(samples)
            steps = self.__dict__.get("t_", 1.0)
            steer(stream, self._settings(seen[1] / seen[0]), start, steps)
            fit = stream.add(samples.X, samples.y, weights=samples.weights).fit()
            self._store_descent(fit, with_unlearned(stream, fit.model.predictor, start))
            self._stream, self._seen = stream, seen
            self.n_iter_, self.t_ = 1, steps + len(samples.y)
        return self
