"""Finds the dependences behind a solution's aliased columns."""

import math

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Dependence, Design, Moments
from lineal.factors.parts import noise_of

_LEAST_DEPARTURE = 1e-6  # of a column's deviation. R's `predict.lm` has the same tolerance


def null_space(solution: _core.Solution, intercept: bool) -> Array:
    """For each aliased column, a change of the slopes that moves no fitted value."""
    kept, factor = solution.kept(), solution.factor()
    aliased = sorted(set(range(factor.width - 1)) - set(kept))
    directions = np.zeros((factor.width - 1, len(aliased)))
    if aliased:
        on_kept = _core.solve_leading(factor.select(kept + aliased), len(kept), intercept, 0)
        directions[np.array(kept, int)[on_kept.kept()]] = on_kept.inverse() @ on_kept.all_effects()
        directions[aliased] = -np.eye(len(aliased))
    return directions


def _probe(solution: _core.Solution, intercept: bool) -> tuple[Array, Array]:
    directions, factor = null_space(solution, intercept), solution.factor()
    return probe_of(
        directions, Moments.of(factor), factor.epsilons, solution.unit_errors(), intercept
    )


def probe_of(
    directions: Array, moments: Moments, epsilons: Array, unit_errors: Array, intercept: bool
) -> tuple[Array, Array]:
    """From a null space. Also marks the coefficients that take part in some dependence."""
    weight, means, deviations = moments
    magnitudes = np.hypot(means, deviations)[:-1]
    noise = 2 * noise_of(epsilons[:-1], magnitudes) @ np.abs(directions)

    # By the rank rule: without a column that takes part, more than rounding error would be left.
    changes = np.vstack([means[:-1] @ directions, directions]) if intercept else directions
    errors = np.nan_to_num(unit_errors)
    takes_part = np.abs(changes) > 10 * math.sqrt(weight) * np.outer(errors, noise)

    sizes = np.where(deviations[:-1] > 0, deviations[:-1], np.where(magnitudes > 0, magnitudes, 1))
    shares = np.where(takes_part[int(intercept) :], np.abs(directions) * sizes[:, None], np.inf)
    tolerances = _LEAST_DEPARTURE * shares.min(axis=0, initial=np.inf) + 30 * noise
    mixture = np.random.default_rng(0).uniform(0.5, 1, len(noise)) / math.sqrt(len(noise) or 1)
    return directions @ (mixture / tolerances), takes_part.any(axis=1)


def cell_columns(design: Design, moments: Moments) -> Array:
    """Those that are made of categories alone, or belong to a cell that had no rows."""
    _, means, deviations = moments
    is_empty_cell = ((means == 0) & (deviations == 0))[:-1] & (design.num_categories > 1)
    return np.flatnonzero(~design.has_number | is_empty_cell)


def find_dependence(design: Design, solution: _core.Solution) -> Dependence | None:
    """None unless some column is aliased."""
    if not solution.num_aliased():
        return None
    intercept, factor = design.formula.intercept, solution.factor()
    probe, is_involved = _probe(solution, intercept)
    cell_probe = np.zeros(design.width)
    if len(design.levels) > 1:
        cells = cell_columns(design, Moments.of(factor)).tolist()
        of_cells = _core.solve(factor.select([*cells, design.width]), intercept, 0)
        cell_probe[cells] = _probe(of_cells, intercept)[0]
    centre = factor.means_high[0, :-1] * intercept
    return Dependence(centre, probe, cell_probe, np.flatnonzero(is_involved).tolist())
