"""Grids of alphas, and their errors under cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Vector, ratio
from lineal.design.matrix import Split
from lineal.errors import check_whole
from lineal.solvers.penalized import PenalizedSolver, Penalty, are_penalties
from lineal.solvers.problems import PenalizedProblem
from lineal.solvers.ridge import RidgeSvd
from lineal.solvers.summary import SolverSummary
from lineal.threads import map_in_threads


def alpha_grid(
    problem: PenalizedProblem,
    solver: PenalizedSolver,
    alphas: int | Vector,
    svd: RidgeSvd | None = None,
    smallest: float | None = None,
) -> Array:
    """`alphas` is the values, or their number, down to `smallest` of the largest useful one."""
    if (values := np.array(alphas, float)).ndim:
        if not values.size or not are_penalties(values):
            raise ValueError("alphas must be one or more finite numbers of at least 0")
        return np.sort(values.ravel())[::-1]
    count, (l1_ratio, factors) = check_whole("alphas", alphas, 1, 100_000), solver.penalty
    if svd is not None:
        return svd.default_alphas(count)
    if l1_ratio == 0:
        sizes = (problem.scaling.moments.deviations * problem.scaling.multipliers)[:-1]
        return np.geomspace(1e3, 1e-5, count) * np.mean(sizes**2)
    if smallest is None:
        smallest = 1e-3 if problem.matrix.row_counts().n > len(factors) else 1e-2
    options = solver._replace(penalty=Penalty(1, factors)).path_options(problem.scaling)
    largest = problem.columns.largest_useful_penalty(options) / l1_ratio
    return (largest or 1e-15) * np.geomspace(1, smallest, count)


class FoldErrors(NamedTuple):
    """Held-out mean squared errors, folds by alphas, with the worst summary of any fold."""

    errors: Array
    weights: Array  # of the folds
    summary: SolverSummary

    def mean(self) -> Array:
        """For each alpha."""
        return np.average(self.errors, 0, self.weights)

    def standard_error(self) -> Array:
        """Of that mean, across the folds."""
        return error_across_folds(self.errors, self.weights)


def error_across_folds(errors: Array, weights: Array) -> Array:
    """The standard error of the weighted mean of the folds' errors, as in glmnet."""
    variance = np.average((errors - np.average(errors, 0, weights)) ** 2, 0, weights)
    return np.sqrt(ratio(variance, len(weights) - 1))


def score_folds(
    whole: PenalizedProblem,
    solver: PenalizedSolver,
    alphas: Array,
    splits: Sequence[Split],
    threads: int,
) -> FoldErrors:
    """Fit each fold's training rows, scaled on their own, and score its held-out rows."""

    def score(split: Split) -> tuple[Array, float, SolverSummary]:
        train, test = split()
        problem = PenalizedProblem.of(train, whole.scaling.standardize, threads)
        solved, weight = solver.solve(problem, alphas), test.total_weight()
        return test.residual_squares(solved.predictor) / weight, weight, solved.summary

    workers = threads or _core.default_threads()
    if workers > 1 and whole.matrix.design.width > 64 and not solver.is_direct(whole):
        errors, weights, summaries = zip(*map_in_threads(score, splits, workers))
    else:
        errors, weights, summaries = zip(*map(score, splits))
    return FoldErrors(np.array(errors), np.array(weights), SolverSummary.worst(summaries))


def score_further(
    whole: PenalizedProblem,
    solver: PenalizedSolver,
    alphas: Array,
    splits: Sequence[Split],
    threads: int,
) -> tuple[Array, FoldErrors]:
    """As `score_folds`, but the grid goes on while a smaller alpha may do better."""
    scores = score_folds(whole, solver, alphas, splits, threads)
    steps = np.arange(1, len(alphas) // 3 + 2)
    while len(alphas) > 1 and _may_improve(whole, solver, alphas[-1], scores.mean()):
        further = alphas[-1] * (alphas[1] / alphas[0]) ** steps
        more = score_folds(whole, solver, further, splits, threads)
        alphas = np.append(alphas, further)
        summary = SolverSummary.worst([scores.summary, more.summary])
        scores = FoldErrors(np.hstack([scores.errors, more.errors]), scores.weights, summary)
    return alphas, scores


def _may_improve(
    problem: PenalizedProblem, solver: PenalizedSolver, alpha: float, errors: Array
) -> bool:
    (l1_ratio, factors), scaling = solver.penalty, problem.scaling
    sizes = scaling.penalised_sizes
    is_penalised = (sizes > 0) & (factors > 0)
    if not is_penalised.any() or not scaling.sizes[-1]:
        return False
    sizes, strengths = sizes[is_penalised], alpha * factors[is_penalised]
    # The share that the penalty takes from a column that explains all of the remaining error.
    error = max(np.sqrt(errors.min()), 1e-7 * scaling.sizes[-1])
    crowding = max(1, len(sizes) / len(problem.matrix))  # wide data's columns share the ridge part
    grip = (strengths * (l1_ratio / error + (1 - l1_ratio) / sizes / crowding) / sizes).max()
    # Wide fits grow slow as they near interpolation, so they must show a real gain.
    is_falling = errors[-1] <= errors[:-1].min() * (0.999 if crowding > 1 else 1)
    # Between the scales of two columns the errors are flat, so the last need not be the best.
    return bool(grip > (1e-4 if is_falling else 0.5))
