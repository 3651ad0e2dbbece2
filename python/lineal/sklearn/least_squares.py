"""LinearRegression, Ridge and RidgeCV."""

from __future__ import annotations

import functools
from typing import Any, Self

import numpy as np
from sklearn import get_config, linear_model
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import process_routing

from lineal import _core
from lineal.common import Array, Matrix, Vector, lazy
from lineal.design import ModelData, RowCounts
from lineal.factors import LabelledFactor, read_factor
from lineal.factors.columns import FactorColumns
from lineal.formula import matrix_formula
from lineal.models.accumulator import Accumulator, accumulator_of
from lineal.models.arguments import model_data
from lineal.models.least_squares import fit_arrays, fit_factor
from lineal.models.many import fit_many
from lineal.models.penalized import fit_at, read_problem
from lineal.results.fit import Fit
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.model import LeastSquaresModel
from lineal.results.penalized import PenalizedFit
from lineal.sklearn.base import Estimator, Samples, Searching, check_alphas
from lineal.solvers import Constraints, PenalizedProblem, PenalizedSolver, Penalty
from lineal.solvers.ridge import RidgeSvd
from lineal.sources import SparseSource, is_sparse

# Beyond this many multiplications, sparse input is not worth making dense for a QR.
_MAX_DENSE_WORK = 2e8


def _ridge(
    data: ModelData, alpha: float, positive: bool = False, problem: PenalizedProblem | None = None
) -> PenalizedFit:
    """scikit-learn's alpha is not divided by the number of rows."""
    problem = problem or read_problem(data, False, is_ridge=True)
    solver = PenalizedSolver(Penalty.checked(problem.matrix.design.width, 0), Constraints(positive))
    return fit_at(data, problem, solver, alpha / problem.scaling.weight)


def _rows_behind(fit: Fit) -> Accumulator:
    if (model := fit.model).factor is None:
        raise ValueError("partial_fit cannot follow a wide or sparse fit; use it throughout")
    formula, count = model.design.formula, int(model.factor.rows)
    factors = _core.Factors([model.factor])
    columns = FactorColumns(formula.numeric_keys, {})
    return accumulator_of(LabelledFactor(formula, factors, columns, None, RowCounts(count), count))


class _Incremental(Estimator):
    def _solve(self, targets: list[ModelData], is_matrix: bool) -> None:
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())  # type: ignore[call-overload]
        fits = self._results() if "result_" in state and "_stream" not in state else []
        # A saved penalised fit lacks the factor that `partial_fit` goes on from.
        if fits and all(isinstance(f, PenalizedFit) and f.model.factor is not None for f in fits):
            state["_stream"] = list(map(_rows_behind, fits))
        return state

    def _results(self) -> list[Any]:
        return self.result_ if isinstance(self.result_, list) else [self.result_]

    def partial_fit(self, X: Matrix, y: Vector, sample_weight: Vector | None = None) -> Self:
        """Add rows to all earlier ones. The result is that of one fit to them all.

        Parameters
        ----------
        X, y, sample_weight
            As in scikit-learn.

        Returns
        -------
        self

        Examples
        --------
        >>> model = lineal.sklearn.LinearRegression().partial_fit([[1], [2]], [3, 5])
        >>> model.partial_fit([[3]], [10]).coef_.round(6)
        array([3.5])
        """
        is_first = "coef_" not in self.__dict__
        with self._checked(X, y, sample_weight, is_first) as samples:
            # The factor serves with or without an intercept, so that may change between calls.
            before = [] if is_first else self.__dict__.get("_stream")
            if before is None:
                before = list(map(_rows_behind, self._results()))
            intercept = model_data(before[0], None).formula.intercept if before else True
            stream = []
            for target in samples.y.reshape(len(samples.y), -1).T:
                rows = Accumulator(intercept=intercept)
                stream.append(rows.add(samples.X, target, weights=samples.weights))
            if not is_first:
                if len(before) != len(stream):
                    raise ValueError(f"y has {len(stream)} targets; earlier rows had {len(before)}")
                stream = [old.merge(new) for old, new in zip(before, stream)]
            targets = [model_data(rows, None) for rows in stream]
            formula = matrix_formula(samples.X.shape[1], bool(samples.intercept), 1)
            self._solve([data._replace(formula=formula) for data in targets], samples.y.ndim > 1)
            self._stream = stream
        return self


class LinearRegression(_Incremental, linear_model.LinearRegression):
    """Least squares. Where columns are dependent, `coef_` is the solution of least norm.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.LinearRegression`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import LinearRegression
    >>> x = np.arange(20.0)
    >>> LinearRegression().fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([2.])
    """

    def _fit(self, samples: Samples) -> None:
        X, y, weights, intercept, threads = samples
        count, width = X.shape
        stays_sparse = is_sparse(X) and count * width**2 > _MAX_DENSE_WORK
        if self.positive or width > max(count, 64) or stays_sparse:
            self._solve_as_ridge(samples.targets(), y.ndim > 1)
        elif y.ndim > 1:
            (data,) = samples._replace(y=np.zeros(count)).targets()
            self._store_least_norm(fit_many(data, X, 1, y), True)
        elif weights is None and (model := fit_arrays(X, y, intercept, 1, threads)):
            self._store_least_norm([model], False)
        else:
            self._solve(samples.targets(), False)

    def _solve(self, targets: list[ModelData], is_matrix: bool) -> None:
        if self.positive:
            return self._solve_as_ridge(targets, is_matrix)
        self._store_least_norm([fit_factor(data, read_factor(data)) for data in targets], is_matrix)

    def _solve_as_ridge(self, targets: list[ModelData], is_matrix: bool) -> None:
        self._store(fits := [_ridge(data, 0, self.positive) for data in targets], is_matrix)
        self.__dict__.pop("rank_", None)
        self.__dict__.pop("singular_", None)
        self._warn_if_short(fits)

    def _store_least_norm(self, models: list[LeastSquaresModel], is_matrix: bool) -> None:
        solution = models[0].estimate.solution
        planes = []
        if solution.num_aliased():
            planes = [model.estimate.least_norm_predictor() for model in models]
        self._store([LeastSquaresFit(model) for model in models], is_matrix, planes)
        self.rank_ = solution.rank() - self.fit_intercept
        self.__dict__.pop("singular_", None)

    @lazy
    def singular_(self) -> Array:
        """The singular values of the centred X, worked out only if asked for."""
        if (factor := self._results()[0].model.factor) is None:
            raise AttributeError("singular_ is not kept for wide or sparse data")
        means = factor.means_high * np.sqrt(factor.weights[0]) * (not self.fit_intercept)
        values = np.linalg.svd(np.vstack([factor.triangle, means])[:, :-1], compute_uv=False)
        return values[: int(factor.rows)]


class Ridge(_Incremental, linear_model.Ridge):
    """Ridge regression, solved directly whichever `solver` is named.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.Ridge`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import Ridge
    >>> x = np.arange(20.0)
    >>> Ridge(alpha=35).fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([1.9])
    """

    def _fit(self, samples: Samples) -> None:
        self._solve(samples.targets(), samples.y.ndim > 1)

    def _solve(self, targets: list[ModelData], is_matrix: bool) -> None:
        alphas = np.ravel(self.alpha).tolist()
        if len(alphas) not in (1, len(targets)):
            raise ValueError(f"there are {len(alphas)} penalties for {len(targets)} targets")
        alphas *= len(targets) // len(alphas)
        fits = [_ridge(data, float(alpha), self.positive) for data, alpha in zip(targets, alphas)]
        self._store_targets(fits, is_matrix)
        self.n_iter_ = np.array([max(1, fit.sweeps) for fit in fits])
        self.solver_ = self._settled_solver(isinstance(targets[0].source, SparseSource))
        self._warn_if_short(fits)

    def _settled_solver(self, is_stored_sparse: bool) -> str:
        """As scikit-learn settles it, so that it can be passed back."""
        if self.solver != "auto":
            return str(self.solver)
        if self.positive:
            return "lbfgs"
        return "sparse_cg" if is_stored_sparse else "cholesky"


class _Given:
    """Lets a scorer score predictions that are already made."""

    def __sklearn_tags__(self) -> Tags:
        return linear_model.LinearRegression().__sklearn_tags__()

    def predict(self, values: Array) -> Array:
        return values


class RidgeCV(Searching, linear_model.RidgeCV):
    """Ridge regression with alpha chosen by exact leave-one-out, or by `cv`.

    Parameters
    ----------
    **parameters
        Those of `sklearn.linear_model.RidgeCV`.

    Attributes
    ----------
    result_ : Fit or list of Fit
        The lineal fit, without its rows. The other attributes are scikit-learn's.

    Examples
    --------
    >>> from lineal.sklearn import RidgeCV
    >>> x = np.arange(20.0)
    >>> RidgeCV().fit(x[:, None], 1 + 2 * x).coef_.round(1)
    array([2.])
    """

    def _search(self, samples: Samples, params: dict[str, Any]) -> None:
        alphas = check_alphas(self.alphas, may_be_zero=self.cv is not None)
        for name in ("store_cv_results", "alpha_per_target"):
            if self.cv is not None and getattr(self, name):
                raise ValueError(f"cv!=None and {name}=True are incompatible")
        if self.cv is None and is_sparse(samples.X):
            samples = samples._replace(X=samples.X.toarray())
        targets = samples.targets()
        problems = [read_problem(data, False, is_ridge=True) for data in targets]
        if self.cv is None:
            routed = process_routing(self, "fit", **params).scorer.score if params else None
            keywords = samples.weight_keyword() if routed is None else routed
            scores = self._leave_one_out_scores(problems, samples, alphas, keywords)
        else:
            ridge, grid = Ridge(fit_intercept=self.fit_intercept), {"alpha": alphas}
            if get_config()["enable_metadata_routing"]:
                ridge.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            search = GridSearchCV(ridge, grid, cv=self.cv, scoring=self.scoring, refit=False)
            search.fit(samples.X, samples.y, **params or samples.weight_keyword())
            scores = np.nan_to_num(search.cv_results_["mean_test_score"], nan=-np.inf)
        self.alpha_, self.best_score_ = alphas[scores.argmax(axis=-1)], scores.max(axis=-1)
        chosen = zip(targets, np.broadcast_to(self.alpha_, len(targets)), problems)
        fits = [_ridge(data, alpha, False, problem) for data, alpha, problem in chosen]
        self._store_targets(fits, samples.y.ndim > 1)
        self._warn_if_short(fits)

    def _leave_one_out_scores(
        self,
        problems: list[PenalizedProblem],
        samples: Samples,
        alphas: Array,
        keywords: dict[str, Any],
    ) -> Array:
        """By alpha, or by target and alpha if each gets its own. `keywords` are the scorer's."""
        per_row, sums, each_target = self.scoring is not None or self.store_cv_results, [], []
        for problem in problems:
            design, batch = problem.matrix.design, problem.matrix.batch
            assert batch is not None  # the rows are dense, and in memory
            svd, rows = RidgeSvd(problem, np.ones(design.width)), design.encode(batch).rows
            mse, errors = svd.leave_one_out(rows, alphas / problem.scaling.weight, per_row)
            sums.append(mse * problem.scaling.weight)
            each_target.append(batch.spread(errors) if per_row else errors)
        errors, truth = np.stack(each_target, axis=1), samples.y.reshape(len(samples.y), -1)
        is_separate = self.alpha_per_target and len(problems) > 1
        if self.scoring is None:
            scores = -np.array(sums) / len(truth)
            results = errors**2
            if samples.weights is not None and per_row:
                results *= samples.weights[:, None, None]
        else:
            results, scorer = truth[:, :, None] - errors, check_scoring(self, self.scoring)
            parts = range(len(problems)) if is_separate or len(problems) == 1 else [slice(None)]
            score = functools.partial(scorer, _Given(), **keywords)
            by_alpha = np.moveaxis(results, -1, 0)
            scores = np.array([[score(own[:, t], truth[:, t]) for own in by_alpha] for t in parts])
        if self.store_cv_results:
            self.cv_results_ = results if samples.y.ndim > 1 else results[:, 0]
        return scores if is_separate else scores.mean(axis=0)
