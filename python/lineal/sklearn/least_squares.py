"""LinearRegression, Ridge and RidgeCV."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from lineal.common import Array, lazy
from lineal.fitting.digest import Snapshot, digest
from lineal.fitting.observations import Observations
from lineal.fitting.options import Options
from lineal.models.accumulator import Accumulator
from lineal.models.least_squares import fit_digest, fit_least_squares
from lineal.models.many import fit_many
from lineal.models.penalty import Penalty, fit_at
from lineal.models.spectrum import Spectrum
from lineal.models.training import Training, training_data
from lineal.results.fit import Fit
from lineal.sklearn.base import Estimator
from lineal.sources.arrays import is_sparse

# Beyond this many multiplications, sparse input is not worth making dense for a QR.
_MAX_DENSE_WORK = 2e8


def _ridge(training: Training, alpha: float, positive: bool = False) -> Fit:
    """scikit-learn's alpha is not divided by the number of rows."""
    penalty = Penalty.checked(training.design.width, 0, None, positive)
    return fit_at(training, penalty, alpha / training.whole.scaling.weight)


def _training(data: Observations | Snapshot) -> Training:
    return training_data(data, None, standardize=False, prefers_factor=True)


class _Incremental(Estimator):
    def _solve(self, targets: list[Any], is_matrix: bool) -> None:
        raise NotImplementedError

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to all earlier ones. The result is that of one fit to them all."""
        is_first = "coef_" not in self.__dict__
        with self._checked(X, y, sample_weight, is_first) as (X, y, options):
            columns = [y] if y.ndim == 1 else list(y.T)
            before = [None] * len(columns) if is_first else self._rows_so_far()
            if len(before) != len(columns):
                raise ValueError(
                    f"y has {len(columns)} targets, but the earlier rows had {len(before)}"
                )
            added = [
                Accumulator(intercept=self.fit_intercept).add(X, c, weights=options.weights)
                for c in columns
            ]
            stream = [new if old is None else old.merge(new) for old, new in zip(before, added)]
            self._solve([accumulator.snapshot() for accumulator in stream], y.ndim > 1)
            self._stream = stream
        return self

    def _rows_so_far(self) -> list[Any]:
        if "_stream" in self.__dict__:
            return self._stream
        results = self.result_ if isinstance(self.result_, list) else [self.result_]
        if any(fit._factor is None for fit in results):
            raise ValueError(
                "partial_fit cannot continue a fit to wide or sparse data; use it from the start"
            )
        return [Accumulator.holding(fit._design.formula, fit._factor) for fit in results]


class LinearRegression(_Incremental, linear_model.LinearRegression):
    """Least squares. Where columns are dependent, `coef_` is the solution of least norm."""

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        count, width = X.shape
        if (
            self.positive
            or width > max(count, 64)
            or (is_sparse(X) and count * width**2 > _MAX_DENSE_WORK)
        ):
            self._store(
                [
                    _ridge(_training(data), 0, self.positive)
                    for data in self._targets(X, y, options)
                ],
                y.ndim > 1,
            )
        elif y.ndim > 1:
            self._store_least_norm(fit_many(X, y, self.fit_intercept, 1, options), True)
        else:
            self._store_least_norm([fit_least_squares(self._targets(X, y, options)[0])], False)

    def _solve(self, targets: list[Any], is_matrix: bool) -> None:
        if self.positive:
            self._store([_ridge(_training(data), 0, True) for data in targets], is_matrix)
        else:
            self._store_least_norm([fit_digest(digest(data)) for data in targets], is_matrix)

    def _store_least_norm(self, fits: Any, is_matrix: bool) -> None:
        is_aliased = fits[0]._solution.num_aliased() > 0
        self._store(
            fits,
            is_matrix,
            [fit._estimate.least_norm_plane() for fit in fits] if is_aliased else None,
        )
        self.rank_ = fits[0].rank - self.fit_intercept
        self.__dict__.pop("singular_", None)

    def _store(self, *arguments: Any) -> None:
        self.__dict__.pop("rank_", None)
        super()._store(*arguments)

    @lazy
    def singular_(self) -> Array:
        """The singular values of the centred X, worked out only if asked for."""
        result = self.result_[0] if isinstance(self.result_, list) else self.result_
        if (factor := result._factor) is None:
            raise AttributeError("singular_ is not kept for wide or sparse data")
        means = factor.means_high * np.sqrt(factor.weights[0]) * (not self.fit_intercept)
        return np.linalg.svd(np.vstack([factor.triangle, means])[:, :-1], compute_uv=False)[
            : int(factor.rows)
        ]


class Ridge(_Incremental, linear_model.Ridge):
    """Ridge regression, solved directly whichever `solver` is named."""

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        self._solve(self._targets(X, y, options), y.ndim > 1)

    def _solve(self, targets: list[Any], is_matrix: bool) -> None:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, len(targets)):
            raise ValueError(f"there are {len(alphas)} penalties for {len(targets)} targets")
        alphas *= len(targets) // len(alphas)
        fits = [
            _ridge(_training(data), float(alpha), self.positive)
            for data, alpha in zip(targets, alphas)
        ]
        self._store(fits, len(fits) > 1)
        if is_matrix and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)
        self.n_iter_, self.solver_ = np.array([max(1, fit.sweeps) for fit in fits]), "qr"  # type: ignore[attr-defined]


class _Given:
    """Lets a scorer score predictions that are already made."""

    def __sklearn_tags__(self) -> Any:
        return linear_model.LinearRegression().__sklearn_tags__()

    def predict(self, values: Array) -> Array:
        return values


class RidgeCV(Estimator, linear_model.RidgeCV):
    """Ridge regression with alpha chosen by exact leave-one-out, or by `cv`."""

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        alphas = np.atleast_1d(np.asarray(self.alphas, float))
        if (alphas < 0).any() or (self.cv is None and (alphas == 0).any()):
            raise ValueError("alphas must be above 0")
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise ValueError("store_cv_results and alpha_per_target need cv=None")
        if self.cv is None and is_sparse(X):
            X = X.toarray()
        trainings = [_training(data) for data in self._targets(X, y, options)]
        if self.cv is None:
            scores = self._leave_one_out_scores(trainings, y, alphas, options.weights)
        else:
            search = GridSearchCV(
                Ridge(fit_intercept=self.fit_intercept),
                {"alpha": alphas},
                cv=self.cv,
                scoring=self.scoring,
                refit=False,
            )
            weights = {} if options.weights is None else {"sample_weight": options.weights}
            scores = np.nan_to_num(
                search.fit(X, y, **weights).cv_results_["mean_test_score"], nan=-np.inf
            )
        self.alpha_, self.best_score_ = alphas[scores.argmax(axis=-1)], scores.max(axis=-1)
        chosen = np.broadcast_to(self.alpha_, len(trainings))
        self._store(
            [_ridge(each, alpha) for each, alpha in zip(trainings, chosen)], len(trainings) > 1
        )

    def _leave_one_out_scores(
        self, trainings: list[Any], y: Array, alphas: Array, weights: Any
    ) -> Array:
        """By alpha; by target and alpha where each target gets its own."""
        is_separate = self.alpha_per_target and len(trainings) > 1
        scaled = alphas / trainings[0].whole.scaling.weight
        pairs = [
            (Spectrum(each.whole, np.ones(each.design.width)), each.block) for each in trainings
        ]
        if self.scoring is None and not self.store_cv_results:
            scores = -np.array(
                [spectrum.leave_one_out_rss(block, scaled) for spectrum, block in pairs]
            ) / len(y)
            return scores if is_separate else scores.mean(axis=0)
        errors = np.stack(
            [block.spread(s.leave_one_out_residuals(block, scaled)) for s, block in pairs], axis=1
        )
        truth = y.reshape(len(y), -1)
        if self.scoring is None:
            results = errors**2 * (1 if weights is None else weights[:, None, None])
            scores = -results.mean(axis=0 if is_separate else (0, 1))
        else:
            results, scorer = truth[:, :, None] - errors, check_scoring(self, self.scoring)
            keywords = {} if weights is None else {"sample_weight": weights}
            targets = range(truth.shape[1]) if is_separate or truth.shape[1] == 1 else [slice(None)]
            scores = np.array(
                [
                    [
                        scorer(_Given(), results[:, t, a], truth[:, t], **keywords)
                        for a in range(len(alphas))
                    ]
                    for t in targets
                ]
            )
            scores = scores if is_separate else scores[0]
        if self.store_cv_results:
            self.cv_results_ = results if y.ndim > 1 else results[:, 0]
        return scores
