"""scikit-learn's input and output conventions, without its cost on plain arrays."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.fitting.arguments import observe
from lineal.fitting.observations import Observations
from lineal.fitting.options import Options, make_options
from lineal.fitting.plane import Plane
from lineal.results.fit import Fit
from lineal.sources.arrays import is_sparse

_SPARSE = ["csr", "csc"]
_SIMPLE = frozenset({int, float, bool, str, type(None)})
_VALID: set[tuple[Any, ...]] = set()


def _is_plain(values: Any, dimensions: int) -> bool:
    return (
        type(values) is np.ndarray
        and values.ndim == dimensions
        and values.dtype.kind == "f"
        and values.size > 0
    )


class Estimator:
    """A subclass supplies `_fit`, which sets the fitted attributes."""

    fit_intercept: bool
    coef_: Any
    intercept_: Any
    result_: Any  # the lineal fit, or one per target
    _has_many_targets = True
    _unsupported: ClassVar[dict[str, Any]] = {}  # parameters that must keep these values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.__dict__.pop("_stream", None)
        with self._checked(X, y, sample_weight, True) as (X, y, options):
            self._fit(X, y, options)
        return self

    def _fit(self, X: Any, y: Array, options: Options) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def _checked(
        self, X: Any, y: Any, weights: Any, is_first: bool
    ) -> Iterator[tuple[Any, Array, Options]]:
        self._validate_once()
        for name, value in self._unsupported.items():
            if getattr(self, name) != value:
                raise ValueError(f"lineal's {type(self).__name__} supports only {name}={value!r}")
        rules = {
            "accept_sparse": _SPARSE,
            "y_numeric": True,
            "multi_output": self._has_many_targets,
            "reset": is_first,
        }
        if is_first and _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X, y = validate_data(self, X, y, ensure_all_finite=False, **rules)
        if weights is not None:
            weights = _check_sample_weight(weights, X, dtype=np.float64, ensure_non_negative=True)
        jobs = getattr(self, "n_jobs", None)
        try:
            yield (
                X,
                y.toarray() if is_sparse(y) else y,
                make_options(weights, threads=jobs if jobs and jobs > 0 else None),
            )
        except DataError:
            validate_data(
                self, X, y, **rules
            )  # the core found a bad value: report it in their words
            raise

    def _validate_once(self) -> None:
        """Checking parameters takes longer than a small fit, so simple ones are remembered."""
        values = [self.__dict__.get(name) for name in self._parameter_constraints]  # type: ignore[attr-defined]
        kinds = tuple(map(type, values))
        key = (type(self), kinds, *values) if _SIMPLE.issuperset(kinds) else None
        if key not in _VALID:
            self._validate_params()  # type: ignore[attr-defined]
            if key and len(_VALID) < 1000 and not get_config()["skip_parameter_validation"]:
                _VALID.add(key)

    def _targets(self, X: Any, y: Array, options: Options) -> list[Observations]:
        return [
            observe(X, column, self.fit_intercept, 1, options)
            for column in ([y] if y.ndim == 1 else y.T)
        ]

    def _store(
        self, fits: Sequence[Fit], is_matrix: bool, planes: Sequence[Plane] | None = None
    ) -> None:
        """`is_matrix` says whether `coef_` has a row per target."""
        slopes = [each.slopes for each in planes or fits]
        intercepts = [each.intercept for each in planes or fits]
        self.coef_ = np.array(slopes if is_matrix else slopes[0])
        self.intercept_ = (
            (np.array(intercepts) if is_matrix else np.float64(intercepts[0]))
            if self.fit_intercept
            else 0.0
        )
        results = [fit._without_rows() for fit in fits]
        self.result_ = results if len(results) > 1 else results[0]

    def predict(self, X: Any) -> Array:
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        if type(self.coef_) is not np.ndarray:  # after sparsify(), or set by hand
            slopes = (
                self.coef_.toarray().ravel() if is_sparse(self.coef_) else np.asarray(self.coef_)
            )
            return (
                validate_data(self, X, accept_sparse=_SPARSE, reset=False) @ slopes.T
                + self.intercept_
            )
        is_plain = (
            _is_plain(X, 2)
            and X.shape[1] == self.coef_.shape[-1]
            and "feature_names_in_" not in self.__dict__
        )
        if not is_plain:
            X = validate_data(self, X, accept_sparse=_SPARSE, reset=False)
        if is_sparse(X) or self.coef_.ndim > 1 or X.size < 1 << 16:
            with np.errstate(all="ignore"):
                values = X @ self.coef_.T + self.intercept_
            is_finite = np.isfinite(values).all() and (not is_plain or np.isfinite(X).all())
        else:
            rows = _core.Rows([X], len(X), None, None, 0)
            values, is_finite = _core.project(
                rows, np.zeros(X.shape[1]), np.append(self.intercept_, self.coef_)
            )
        if not is_finite:
            validate_data(self, X, accept_sparse=_SPARSE, reset=False)
        return values
