"""SGDRegressor."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils import check_random_state

from lineal.common import Matrix, Vector
from lineal.models.online import SGD
from lineal.models.sgd import fit_by_sgd
from lineal.results.penalized import DescentFit
from lineal.sklearn.base import Estimator, Samples
from lineal.solvers.sgd import SgdSettings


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
    _unsupported: ClassVar = {
        "loss": "squared_error",
        "early_stopping": False,
        "warm_start": False,
        "shuffle": True,
    }

    def _settings(self) -> SgdSettings:
        share = {"l1": 1, "l2": 0, "elasticnet": self.l1_ratio, None: 0}[self.penalty]
        alpha = self.alpha if self.penalty else 0
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return SgdSettings("auto", "auto", "auto", alpha * share, alpha * (1 - share), seed)

    def _fit(self, samples: Samples) -> None:
        (data,), stops_early = samples.targets(), self.tol is not None
        tol = self.tol if stops_early else 1e-3
        fit = fit_by_sgd(data, self._settings(), False, self.max_iter, tol, stops_early)
        self._store_epochs(fit, fit.iterations)
        if stops_early:
            self._warn_if_short([fit])

    def _store_epochs(self, fit: DescentFit, epochs: int) -> None:
        self._store([fit], False)
        self.intercept_ = np.array([self.intercept_])
        self.n_iter_, self.t_ = epochs, 1.0 + epochs * fit.n

    def partial_fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Make one pass over these rows, from where the last `fit` or `partial_fit` stopped.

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
        is_first = "coef_" not in self.__dict__
        with self._checked(X, y, sample_weight, is_first) as samples:
            stream = self.__dict__.get("_stream")
            if stream is None:
                settings = self._settings()._asdict()
                stream = SGD(**settings, standardize=False, intercept=self.fit_intercept)
                if not is_first:
                    stream.resume(self.result_)
            self._stream = stream.add(samples.X, samples.y, weights=samples.weights)
            self._store_epochs(stream.fit(), 1)
        return self
