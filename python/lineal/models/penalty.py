"""Solves penalised problems: one alpha, a path, and the choice of alpha by cross-validation."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, frozen
from lineal.errors import DataError, check_number, check_whole
from lineal.fitting.plane import Plane, residual_norm
from lineal.models.problems import Problem
from lineal.models.spectrum import Spectrum
from lineal.models.training import Split, Training
from lineal.results.penalized import Path, PenalizedFit

TOLERANCE = 1e-8
MAX_SWEEPS = 100_000
_MAX_SPARSE_SPECTRUM = 1500


class Penalty(NamedTuple):
    l1_ratio: float
    factors: Array
    positive: bool
    tol: float
    max_iter: int

    @classmethod
    def checked(
        cls,
        width: int,
        l1_ratio: float,
        factors: Any,
        positive: bool,
        tol: float = TOLERANCE,
        max_iter: int = MAX_SWEEPS,
    ) -> "Penalty":
        values = np.ones(width) if factors is None else np.array(factors, float)
        if factors is not None and (
            values.shape != (width,) or not ((values >= 0) & (values < np.inf)).all()
        ):
            raise ValueError(
                f"penalty_factor must be {width} finite numbers of at least 0, one per slope"
            )
        return cls(
            check_number("l1_ratio", l1_ratio, 0, 1),
            values,
            bool(positive),
            check_number("tol", tol),
            check_whole("max_iter", max_iter, 1),
        )

    def has_closed_form(self, problem: Problem) -> bool:
        is_too_wide = problem.sparse is not None and len(self.factors) > _MAX_SPARSE_SPECTRUM
        return self.l1_ratio == 0 and not self.positive and not is_too_wide

    def options(self) -> _core.DescentOptions:
        # The gap bounds the square of the slopes' error, and ridge users expect all their digits.
        tol = self.tol if self.l1_ratio else min(self.tol, 1e-14)
        return _core.DescentOptions(self.l1_ratio, self.factors, self.positive, tol, self.max_iter)


class Solved(NamedTuple):
    """One entry per alpha. Slopes are in the data's units."""

    slopes: Array
    gaps: Array
    sweeps: Array


def solve(
    problem: Problem, penalty: Penalty, alphas: Array, spectrum: Spectrum | None = None
) -> Solved:
    gaps = sweeps = np.zeros(len(alphas))
    if not len(penalty.factors):
        slopes = np.empty((len(alphas), 0))
    elif len(alphas) == 1 and alphas[0] == 0 and not penalty.positive:
        slopes = _unpenalised(problem, penalty)[None]
    elif not penalty.has_closed_form(problem):
        slopes, gaps, _, sweeps = problem.columns.solve_path(penalty.options(), alphas)
    elif (
        len(alphas) == 1 and problem.factor and problem.scaling.intercept and penalty.factors.all()
    ):
        slopes = _core.solve_ridge(problem.matrix, alphas[0] * penalty.factors)[None]
    else:
        slopes = (spectrum or Spectrum(problem, penalty.factors)).slopes(alphas)
    slopes *= problem.scaling.multipliers[:-1]
    return Solved(slopes, gaps, sweeps)


def _unpenalised(problem: Problem, penalty: Penalty) -> Array:
    """Least squares; where that is not unique, the limit of ridge as alpha goes to zero."""
    scales = problem.scaling.multipliers[:-1]
    if problem.factor is not None:
        solution = _core.solve(problem.factor, problem.scaling.intercept, 0)
        slopes = solution.coefficients()[int(problem.scaling.intercept) :]
        if not np.isnan(slopes[scales > 0]).any():
            return np.divide(slopes, scales, out=np.zeros_like(slopes), where=scales > 0)
    if problem.sparse is None or len(scales) <= _MAX_SPARSE_SPECTRUM:
        return Spectrum(problem, np.ones(len(scales))).slopes(np.zeros(1))[0]
    from scipy.sparse.linalg import LinearOperator, lsqr

    matrix, means, response, unit = problem.parts  # type: ignore[attr-defined]
    centred = LinearOperator(
        matrix.shape,
        lambda slopes: matrix @ slopes - unit * (means @ slopes),
        lambda residuals: matrix.T @ residuals - means * (unit @ residuals),
    )
    return lsqr(centred, response, atol=1e-12, btol=1e-12, iter_lim=penalty.max_iter)[0]


def alpha_grid(
    training: Training,
    penalty: Penalty,
    alphas: Any,
    spectrum: Spectrum | None,
    smallest: float | None = None,
) -> Array:
    """`alphas` is the values, or their number, down to `smallest` of the largest useful one."""
    if np.ndim(alphas):
        values = np.sort(np.array(alphas, float).ravel())[::-1]
        if not len(values) or not ((values >= 0) & (values < np.inf)).all():
            raise ValueError("alphas must be one or more finite numbers of at least 0")
        return values
    count = check_whole("alphas", alphas, 1, 100_000)
    if spectrum is not None:
        return spectrum.default_alphas(count)
    if smallest is None:
        smallest = 1e-3 if training.counts[0] > len(penalty.factors) else 1e-2
    if penalty.l1_ratio == 0:
        return np.geomspace(1e3, 1e-5, count) * np.mean(
            np.square(training.whole.scaling.deviations * training.whole.scaling.multipliers)[:-1]
        )
    options = penalty._replace(l1_ratio=1).options()
    largest = training.whole.columns.largest_useful_penalty(options) / penalty.l1_ratio
    return (largest or 1e-15) * np.geomspace(1, smallest, count)


def fold_errors(training: Training, penalty: Penalty, alphas: Array) -> tuple[Array, Array, float]:
    """Each fold's held-out mean squared errors (folds by alphas), its weight, and the worst gap."""

    def held_out(split: Split) -> tuple[Array, float]:
        problem = split.problem()
        solved = solve(problem, penalty, alphas)
        return split.errors(problem.scaling.centre, solved.slopes) / split.weight, solved.gaps.max()

    splits = training.splits()
    threads = training.options.threads or _core.default_threads()
    if threads > 1 and len(penalty.factors) > 200 and not penalty.has_closed_form(training.whole):
        with ThreadPoolExecutor(threads) as pool:
            errors, gaps = zip(*pool.map(held_out, splits))
    else:
        errors, gaps = zip(*map(held_out, splits))
    return np.array(errors), np.array([split.weight for split in splits]), max(gaps)


def make_path(training: Training, alphas: Array, slopes: Array, *scores: Array | None) -> Path:
    centre = training.whole.scaling.centre
    intercepts = centre[-1] - np.einsum("aj,j", slopes, centre[:-1])
    return Path(
        frozen(alphas), frozen(intercepts), frozen(slopes), training.design.column_names, *scores
    )


def fit_at(training: Training, penalty: Penalty, alpha: float) -> PenalizedFit:
    solved = solve(training.whole, penalty, np.array([alpha]))
    return _make_fit(training, penalty, solved, 0, alpha, None, "")


def fit_by_validation(
    training: Training, penalty: Penalty, alphas: Any, rule: str, leaves_one_out: bool
) -> PenalizedFit:
    problem = training.whole
    spectrum = Spectrum(problem, penalty.factors) if penalty.has_closed_form(problem) else None
    alphas = alpha_grid(training, penalty, alphas, spectrum)
    if training.counts[0] < 3:
        raise DataError("choosing alpha takes at least 3 rows; give alpha=")
    if leaves_one_out and spectrum is not None and training.block is not None:
        mse = spectrum.leave_one_out_rss(training.block, alphas) / problem.scaling.weight
        se, method = None, "leave-one-out cross-validation"
    else:
        errors, weights, _ = fold_errors(training, penalty, alphas)
        mse = np.average(errors, 0, weights)
        se = np.sqrt(np.average((errors - mse) ** 2, 0, weights) / (len(weights) - 1))
        method = f"{len(weights)}-fold cross-validation"
    best = int(np.argmin(np.where(np.isnan(mse), np.inf, mse)))
    if rule == "1se" and se is not None:
        best, method = (
            int(np.argmax(mse <= mse[best] + se[best])),
            f"{method}, one-standard-error rule",
        )
    solved = solve(problem, penalty, alphas, spectrum)
    path = make_path(training, alphas, solved.slopes, mse, se)
    return _make_fit(training, penalty, solved, best, float(alphas[best]), path, method)


def _make_fit(
    training: Training,
    penalty: Penalty,
    solved: Solved,
    row: int,
    alpha: float,
    path: Path | None,
    method: str,
) -> PenalizedFit:
    problem, scaling = training.whole, training.whole.scaling
    plane = Plane(scaling.centre, solved.slopes[row] + 0.0)
    if problem.factor is not None:
        norm = plane.residual_norm(problem.factor)
    elif problem.sparse is not None:
        norm = problem.sparse.residual_norm(plane)
    else:
        assert training.block is not None
        norm = residual_norm(plane, training.block)
    if not math.isfinite(norm):
        raise DataError("the values are too large for floating point. Rescale the largest columns")
    return PenalizedFit(
        _design=training.design,
        _plane=plane,
        _totals=scaling.totals(training.counts, plane, norm),
        _factor=problem.factor,
        _data=training.data,
        _options=training.options,
        alpha=alpha,
        l1_ratio=penalty.l1_ratio,
        gap=float(solved.gaps[row]),
        sweeps=int(solved.sweeps[row]),
        path=path,
        chosen_by=method,
    )
