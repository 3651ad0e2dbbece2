"""scikit-learn's input and output conventions, without its cost on plain arrays."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self, TypeGuard

import numpy as np
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_scalar
from sklearn.utils.validation import _check_sample_weight, validate_data

from lineal.common import Array, Matrix, Side, Sparse, Vector
from lineal.design import LinearPredictor, ModelData, plain_rows
from lineal.errors import DataError
from lineal.models.arguments import model_data
from lineal.results.fit import Fit, IterativeFit
from lineal.selection.splitting import take_rows
from lineal.sources import is_sparse

_SPARSE = ["csr", "csc"]
_SIMPLE = frozenset({int, float, bool, str, tuple, type(None)})
_VALID: set[tuple[object, ...]] = set()


def _unmasked(values: Any) -> Any:
    """scikit-learn would read what lies under a mask. As NaN, it is refused."""
    if isinstance(values, np.ma.MaskedArray):
        return (
            np.ma.filled(values.astype(float), np.nan) if np.ma.is_masked(values) else values.data
        )
    return values


def check_alphas(alphas: Any, may_be_zero: bool) -> Array:
    """As an array, or an error in scikit-learn's words."""
    values = np.atleast_1d(alphas)
    if values.dtype.kind not in "fiu" or (values < 0 if may_be_zero else values <= 0).any():
        boundaries = "left" if may_be_zero else "neither"
        for place, alpha in enumerate(np.atleast_1d(np.asarray(alphas, object))):
            check_scalar(
                alpha, f"alphas[{place}]", Real, min_val=0.0, include_boundaries=boundaries
            )
    return values.astype(float)


def _is_plain(values: object, dimensions: int) -> TypeGuard[Array]:
    if type(values) is not np.ndarray:
        return False
    is_real = values.dtype.kind == "f" and values.dtype.isnative
    return is_real and values.ndim == dimensions and values.size > 0


class Samples(NamedTuple):
    """What `fit` was given, once it is valid. `y` has a column per target, if there are several."""

    X: Array | Sparse
    y: Array
    weights: Array | None
    intercept: bool
    threads: int | None

    def weight_keyword(self) -> dict[str, Array]:
        """The weights, as scorers and searches take them."""
        return {} if self.weights is None else {"sample_weight": self.weights}

    def take(self, rows: Array) -> Samples:
        """Some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(X=take_rows(self.X, rows), y=self.y[rows], weights=weights)

    def targets(self, folds: Side = None) -> list[ModelData]:
        """The rows of each target's model."""
        X, y, weights, intercept, threads = self
        read = functools.partial(model_data, weights=weights, threads=threads, folds=folds)
        return [read(X, target, intercept) for target in ([y] if y.ndim == 1 else y.T)]


class Estimator:
    """A subclass supplies `_fit`, which sets the fitted attributes."""

    fit_intercept: bool
    coef_: Any
    intercept_: Any
    result_: Any  # the lineal fit, or one per target
    _has_many_targets = True
    _unsupported: ClassVar[dict[str, object]] = {}  # parameters that must keep these values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support = False
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Fit the model, and forget any earlier rows.

        Parameters
        ----------
        X, y, sample_weight
            As in scikit-learn.

        Returns
        -------
        self

        Examples
        --------
        >>> lineal.sklearn.LinearRegression().fit([[1], [2], [3]], [3, 5, 7]).coef_
        array([2.])
        """
        self.__dict__.pop("_stream", None)
        with self._checked(X, y, sample_weight, True) as samples:
            self._fit(samples)
        return self

    def _fit(self, samples: Samples) -> None:
        raise NotImplementedError

    @contextlib.contextmanager
    def _checked(
        self, X: Matrix, y: Vector, weights: Vector | None, is_first: bool
    ) -> Iterator[Samples]:
        self._validate_once()
        for name, value in self._unsupported.items():
            if getattr(self, name) != value:
                raise ValueError(f"lineal's {type(self).__name__} supports only {name}={value!r}")
        rules = {"accept_sparse": _SPARSE, "y_numeric": True}
        rules["multi_output"] = self._has_many_targets
        if is_first and _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y):
            matrix, response, self.n_features_in_ = X, y, X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X, y = _unmasked(X), _unmasked(y)
            matrix, response = validate_data(self, X, y, is_first, ensure_all_finite=False, **rules)
            response = response.toarray() if is_sparse(response) else response
            response = response.astype(response.dtype.newbyteorder("="), copy=False)
        scales, jobs = None, getattr(self, "n_jobs", None) or 0
        if weights is not None:
            scales = _check_sample_weight(
                _unmasked(weights), matrix, dtype=float, ensure_non_negative=True
            )
        try:
            yield Samples(matrix, response, scales, self.fit_intercept, jobs if jobs > 0 else None)
        except DataError:
            validate_data(self, X, y, is_first, **rules)  # reports a bad value in their words
            raise

    def _validate_once(self) -> None:
        """Checking parameters takes longer than a small fit, so simple ones are remembered."""
        values = list(map(self.__dict__.get, self._parameter_constraints))  # type: ignore[attr-defined]
        kinds = tuple(map(type, values))
        if tuple in kinds:  # such as that of alphas, whose items are not checked here
            values = [None if type(value) is tuple else value for value in values]
        key = (type(self), kinds, *values) if _SIMPLE.issuperset(kinds) else None
        if key not in _VALID:
            self._validate_params()  # type: ignore[attr-defined]
            if key and len(_VALID) < 1000 and not get_config()["skip_parameter_validation"]:
                _VALID.add(key)

    def _store(
        self, fits: Sequence[Fit], is_matrix: bool, planes: Sequence[LinearPredictor] = ()
    ) -> None:
        """`is_matrix` says whether `coef_` has a row per target."""
        slopes = [each.slopes for each in planes or fits]
        intercepts = [each.intercept for each in planes or fits]
        self.coef_ = np.array(slopes if is_matrix else slopes[0])
        self.intercept_ = np.array(intercepts) if is_matrix else np.float64(intercepts[0])
        if not self.fit_intercept:
            self.intercept_ = 0.0
        for fit in fits:  # an estimator must not keep its rows alive
            fit.model.data = fit.model.data.without_rows()
        self.result_ = list(fits) if len(fits) > 1 else fits[0]

    def _store_targets(self, fits: Sequence[Fit], is_matrix: bool) -> None:
        """In the shapes of the penalised estimators, where one column of y gives a flat `coef_`."""
        self._store(fits, len(fits) > 1)
        if is_matrix and self.fit_intercept:
            self.intercept_ = np.atleast_1d(self.intercept_)

    def _warn_if_short(self, fits: Sequence[IterativeFit]) -> None:
        for fit in fits:
            if fit.converged is False:
                warnings.warn(f"{fit.solver}. Raise max_iter or tol.", ConvergenceWarning, 4)

    def predict(self, X: Matrix) -> Array:
        """Predict from `coef_` and `intercept_`.

        Parameters
        ----------
        X : array-like or sparse matrix
            As in scikit-learn.

        Returns
        -------
        ndarray

        Examples
        --------
        >>> lineal.sklearn.LinearRegression().fit([[1], [2], [3]], [3, 5, 7]).predict([[4]])
        array([9.])
        """
        slopes = self.__dict__.get("coef_")
        if _is_plain(X, 2) and _is_plain(slopes, 1) and X.shape[1] == len(slopes):
            if "feature_names_in_" not in self.__dict__:
                level = np.asarray(self.intercept_).item()
                plane = LinearPredictor(np.zeros(len(slopes) + 1), slopes, level)
                values, is_finite = plane.project(plain_rows(X))
                if is_finite:
                    return values
        return super().predict(_unmasked(X))  # type: ignore[misc]


class Searching(Estimator):
    """A subclass supplies `_search`, which chooses among its parameters and then fits."""

    def fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None, **params: Any) -> Self:
        """Choose the penalty by cross-validation, and fit the model with it.

        Parameters
        ----------
        X, y, sample_weight
            As in scikit-learn.
        **params
            Metadata for the splitter or the scorer, such as `groups`, where routing is enabled.

        Returns
        -------
        self

        Examples
        --------
        >>> lineal.sklearn.RidgeCV().fit([[1], [2], [3], [4]], [3, 5, 7, 9]).alpha_
        np.float64(0.1)
        """
        is_routed = get_config()["enable_metadata_routing"]
        if params and not is_routed:
            raise ValueError(
                f"Passing extra keyword arguments to {type(self).__name__}.fit is only supported "
                f"if enable_metadata_routing=True; got {sorted(params)}"
            )
        with self._checked(X, y, sample_weight, True) as samples:
            self._search(samples, params | samples.weight_keyword() if is_routed else {})
        return self

    def _search(self, samples: Samples, params: dict[str, Any]) -> None:
        """`params` are what is to be routed."""
        raise NotImplementedError
