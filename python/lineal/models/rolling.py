"""A fit for every window of consecutive rows, in all the data or within groups."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Side, joined
from lineal.design import DenseMatrix, Design, DesignBatch
from lineal.design.effects import combined
from lineal.design.indexes import LevelIndex
from lineal.errors import check_whole
from lineal.factors import hold_rows
from lineal.habits import takes_habits
from lineal.models.arguments import Predictors, Responses, model_data, without_keys
from lineal.models.statuses import NO_ROWS, shared_dummies, statuses


class RollingFits(NamedTuple):
    """The result of `lineal.ols_rolling`. Row i is the fit of the window that ends at row i.

    Attributes
    ----------
    names : list of str
        Those of the coefficients.
    coef, se : ndarray
        Windows by coefficients. They are NaN until the first window is full, or has `min_rows`.
    r2, n : ndarray
        Each window's R-squared, and the number of rows that it used.
    status : ndarray of str
        "ok", or why some of a window's coefficients are NaN.

    Examples
    --------
    >>> lineal.ols_rolling([1, 2, 3, 4], [1, 2, 4, 8], window=2).n
    array([0, 2, 2, 2])
    """

    names: list[str]
    coef: Array
    se: Array
    r2: Array
    n: Array
    status: Array | None = None  # only one that release 0.1.0 pickled has none


class _Runs(NamedTuple):
    """The rows with each group's together. Those that lack a key come first, as one more."""

    order: Array | None  # None where that is their own order
    starts: Array  # of each run

    @classmethod
    def of(cls, batches: list[DesignBatch]) -> _Runs:
        if not batches[0].keys:
            return cls(None, np.zeros(1, int))
        index, parts = LevelIndex(), []
        for batch in batches:
            labels = combined(list(batch.keys))
            parts.append(labels.recoded(1 + index.add(labels.names), 0))
        codes = joined(parts)
        sizes = np.bincount(codes)
        small_integers = np.min_scalar_type(len(sizes))  # which sort in linear time
        order = np.argsort(codes.astype(small_integers), kind="stable")
        return cls(order, (np.cumsum(sizes) - sizes)[sizes > 0])

    def first_rows(self, count: int, num_rows: int) -> Array:
        """Up to so many of each run."""
        sizes = np.minimum(np.diff(self.starts, append=num_rows), count)
        places = np.arange(sizes.sum()) + np.repeat(self.starts - (np.cumsum(sizes) - sizes), sizes)
        return places if self.order is None else self.order[places]

    def windows(self, rows: Array, length: int) -> tuple[Array, Array]:
        """Where the windows that end at some rows begin and end in this order."""
        ends = rows
        if self.order is not None:
            places = np.empty_like(self.order)
            places[self.order] = np.arange(len(places))
            ends = places[rows]
        firsts = self.starts[np.searchsorted(self.starts, ends, "right") - 1]
        return np.maximum(firsts, ends - length + 1) if length else firsts, ends


def _absent_levels(
    design: Design, batches: list[DesignBatch], runs: _Runs, length: int, rows: Array
) -> Array:
    """For the windows that end at some rows, which of the design's levels have no rows there."""
    (starts, ends), flags = runs.windows(rows, length), []
    variables = {variable.name: variable for variable in design.formula.predictors}
    for name, levels in design.levels.items():
        parts = [design.used_level_codes(batch, variables[name]) for batch in batches]
        codes = np.concatenate([batch.spread(own, -1) for batch, own in zip(batches, parts)])
        codes = codes if runs.order is None else codes[runs.order]
        for code in range(len(levels)):
            places = np.flatnonzero(codes == code)
            flags.append(places.searchsorted(starts) == places.searchsorted(ends, "right"))
    return np.column_stack(flags)


@takes_habits
def ols_rolling(
    X: Predictors,
    y: Responses,
    window: int | None = None,
    *,
    by: Side | Sequence[str] = None,
    min_rows: int | None = None,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> RollingFits:
    """Fit every window of consecutive rows. Categories are coded once for all the windows.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`, but for an accumulator.
    window : int, optional
        The rows in a window, where a dropped row still takes up its place. By default, every
        leading part of the rows is fitted.
    by : str, list of str or array-like, optional
        The columns that make groups, or each row's group. A window then holds the latest rows of
        one group. Groups may be interleaved, and the results keep the order of the rows.
    min_rows : int, optional
        Fit each window that has so many usable rows, full or not, and no other.

    Returns
    -------
    RollingFits

    Examples
    --------
    >>> lineal.ols_rolling([1, 2, 3, 4], [1, 2, 4, 8], window=2).coef[:, 1]
    array([nan,  1.,  2.,  4.])
    >>> lineal.ols_rolling([1, 2, 3, 4], [1, 2, 4, 8], 3, by=[0, 1, 0, 1], min_rows=2).coef[:, 1]
    array([nan, nan, 1.5, 3. ])
    """
    length = 0 if window is None else check_whole("window", window, 1)
    most = length if length and counts is None else 2**53
    least = 0 if min_rows is None else check_whole("min_rows", min_rows, 1, most)
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    if by is not None:
        data = without_keys(data._replace(roles=data.roles.with_keys(by, data.source))).prepared()
    factor, batches = hold_rows(data)
    design, runs = factor.design, _Runs.of(batches)
    rows = DenseMatrix.of(design, batches, keeps_unused=True).rows
    length = min(length, len(rows) + 1)
    coef, se, r2, n, df = _core.solve_windows(
        rows if runs.order is None else rows.take(runs.order),
        runs.starts.tolist(),
        length,
        least,
        data.formula.intercept,
        shared_dummies(factor),
    )
    absent_in = functools.partial(_absent_levels, design, batches, runs, length)
    status = statuses(design, coef, n, df, absent_in)
    if least:
        status[n < least] = f"the window has fewer than {least:,} usable rows"
    elif length:
        status[runs.first_rows(length - 1, len(n))] = "the first window is not yet full"
    if by is not None and (has_gap := joined([_lacks_key(batch) for batch in batches])).any():
        status[has_gap] = NO_ROWS
    return RollingFits(design.names, coef, se, r2, n.astype(np.int64), status)


def _lacks_key(batch: DesignBatch) -> Array:
    return functools.reduce(np.logical_or, [labels.codes < 0 for labels in batch.keys])
