"""SGDRegressor."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from lineal.common import Array
from lineal.fitting.options import Options
from lineal.models.descent import Settings
from lineal.models.online import SGD
from lineal.models.sgd import fit_by_descent
from lineal.results.penalized import DescentFit
from lineal.sklearn.base import Estimator


class SGDRegressor(Estimator, linear_model.SGDRegressor):
    """Gradient descent on the squared error, which needs no scaling of X.

    The step comes from the data and the iterates are always averaged. `learning_rate`, `eta0`,
    `power_t` and `average` only choose a route to the same optimum, and have no effect.
    """

    _has_many_targets = False
    _unsupported: ClassVar = {
        "loss": "squared_error",
        "early_stopping": False,
        "warm_start": False,
        "shuffle": True,
    }

    def _settings(self) -> Settings:
        share = {"l1": 1, "l2": 0, "elasticnet": self.l1_ratio, None: 0}[self.penalty]
        alpha = self.alpha if self.penalty else 0
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        return Settings("auto", "auto", "auto", alpha * share, alpha * (1 - share), seed)

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        data = self._targets(X, y, options)[0]
        fit, is_settled = fit_by_descent(data, self._settings(), False, self.max_iter, self.tol)
        self._store_descent(fit, len(fit.loss_history))
        if not is_settled:
            warnings.warn(
                "Still improving after max_iter epochs. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _store_descent(self, fit: DescentFit, epochs: int) -> None:
        self._store([fit], False)
        self.intercept_ = np.array([self.intercept_])
        self.n_iter_, self.t_ = epochs, 1.0 + epochs * fit.n

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows, from where the last `fit` or `partial_fit` stopped."""
        is_first = "coef_" not in self.__dict__
        with self._checked(X, y, sample_weight, is_first) as (X, y, options):
            stream = self.__dict__.get("_stream")
            if stream is None:
                stream = SGD(
                    **self._settings()._asdict(), standardize=False, intercept=self.fit_intercept
                )
                if not is_first:
                    stream.resume(self.result_)
            self._stream = stream.add(X, y, weights=options.weights)
            self._store_descent(stream.fit(), 1)
        return self
