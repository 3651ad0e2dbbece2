"""Robust standard errors for the fits of many groups at once, in one more pass."""

import operator
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import DesignBatch, ModelData
from lineal.errors import check_whole
from lineal.inference.bread import rounded_leverage
from lineal.inference.covariance import inflate, usual_lags
from lineal.inference.estimate import is_unmeasured

_VALUES_PER_PIECE = 1 << 20


class GroupFits(NamedTuple):
    """Each array has a row for each group."""

    planes: tuple[Array, Array]  # from `describe_groups`
    errors: Array  # the classical ones
    n: Array
    df: Array


class _Scores(NamedTuple):
    """Of some used rows."""

    groups: Array
    counts: Array
    changes: Array  # what each does to its group's coefficients
    blind: Array  # by group: what rows of leverage 1 add to the variances at unit sigma


def _sums_by_group(values: Array, weights: Array, groups: Array, count: int) -> Array:
    return np.column_stack([np.bincount(groups, own * weights, count) for own in values.T])


def _scores(kind: str, fits: GroupFits, batch: DesignBatch, groups: Array) -> Iterator[_Scores]:
    count, size = fits.errors.shape
    step = max(_VALUES_PER_PIECE // size, count)
    for start in range(0, len(groups), step):
        used = np.arange(start, min(start + step, len(groups)))
        piece, own = batch.part(used), groups[used]
        values = _core.group_influence(piece.rows, own, *fits.planes)
        weights, counts = piece.rows.weights(), piece.rows.counts()
        leverage, changes = rounded_leverage(values[:, 1] * weights), values[:, 2:]
        lone = np.flatnonzero(leverage == 1)
        blind = _sums_by_group(changes[lone] ** 2, weights[lone], own[lone], count)
        changes *= inflate(kind, values[:, 0] * weights, leverage)[:, None]
        yield _Scores(own, counts, changes, blind)


def _heteroscedastic(
    kind: str, fits: GroupFits, data: ModelData, groups_of: Callable[[DesignBatch], Array]
) -> Array:
    def step(batch: DesignBatch) -> Array:
        sums = np.zeros((2, *fits.errors.shape))
        for groups, counts, changes, blind in _scores(kind, fits, batch, groups_of(batch)):
            sums[0] += _sums_by_group(changes * changes, counts, groups, len(blind))
            sums[1] += blind
        return sums

    sums = data.reduce(step, operator.add)
    sums[0] *= ratio(fits.n, fits.df)[:, None] if kind == "HC1" else 1
    return sums


def _newey_west(
    lags: Array, fits: GroupFits, data: ModelData, groups_of: Callable[[DesignBatch], Array]
) -> Array:
    """Each group's latest rows are carried on to the next piece, to meet those that follow."""
    sums = np.zeros((2, *fits.errors.shape))
    old_groups, old_changes = np.empty(0, np.int32), np.empty((0, fits.errors.shape[1]))
    for batch in data.batches():
        for groups, counts, changes, blind in _scores("HAC", fits, batch, groups_of(batch)):
            repeats = np.repeat(np.arange(len(groups)), counts.astype(int))
            order = np.argsort(groups := np.append(old_groups, groups[repeats]), kind="stable")
            groups, changes = groups[order], np.vstack([old_changes, changes[repeats]])[order]
            is_new, reach, partners = order >= len(old_groups), lags[groups], changes.copy()
            for lag in range(1, min(reach.max() + 1, len(groups))):
                shares = 2 * np.maximum(1 - lag / (reach[lag:] + 1), 0)  # Bartlett's
                shares *= groups[lag:] == groups[:-lag]
                partners[lag:] += shares[:, None] * changes[:-lag]
            sums[0] += _sums_by_group(changes * partners, is_new, groups, len(blind))
            sums[1] += blind
            is_late = np.searchsorted(groups, groups, "right") - np.arange(len(groups)) <= reach
            old_groups, old_changes = groups[is_late], changes[is_late]
    return sums


def group_errors(
    kind: str,
    lags: int | None,
    fits: GroupFits,
    data: ModelData,
    groups_of: Callable[[DesignBatch], Array],
) -> Array:
    """As `ols` would give for each group alone. `groups_of` gives each used row's group."""
    if kind == "HAC":
        own = (
            usual_lags(fits.n)
            if lags is None
            else np.full(len(fits.n), check_whole("lags", lags, 0))
        )
        variances, blind = _newey_west(own, fits, data, groups_of)
        variances[own >= fits.n] = np.nan
    else:
        variances, blind = _heteroscedastic(kind, fits, data, groups_of)
    centres, matrices = fits.planes
    size = fits.errors.shape[1]
    inverses = matrices[:, :-1, 1 + size :]
    units = np.einsum("gjj->gj", inverses[:, -size:]).copy()
    if size == centres.shape[1]:  # the intercept is the value at zero, and not at the centre
        units[:, 0] -= np.einsum("gj,gj->g", centres[:, :-1], inverses[:, 1:, 0])
    is_unknown = np.isnan(fits.errors) | is_unmeasured(variances, fits.errors**2, blind, units)
    return np.where(is_unknown, np.nan, np.sqrt(np.maximum(variances, 0)))
