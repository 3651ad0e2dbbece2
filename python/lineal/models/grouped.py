"""One least-squares fit per group, in one pass over unsorted rows."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Side, Table, ratio
from lineal.design import DesignBatch
from lineal.design.missing import missing_value
from lineal.errors import DataError
from lineal.factors import LabelledFactor
from lineal.inference import t_p
from lineal.inference.covariance import choose_sandwich, kind_of
from lineal.inference.group_errors import GroupFits, group_errors
from lineal.models.arguments import check_settings, model_data, without_keys
from lineal.models.statuses import all_levels, shared_dummies, statuses
from lineal.sources import Data, make_table
from lineal.sources.checksums import changed_rows
from lineal.text import quote, quote_all

_RESULTS = ("term", "coef", "se", "p", "n", "r2", "status")


def _groups_of(batch: DesignBatch, by: list[str], may_drop: bool) -> tuple[Array, list[Any]]:
    """Each row's group, and the groups' keys. A group counts even if none of its rows is used."""
    has_key = functools.reduce(np.logical_and, [labels.codes >= 0 for labels in batch.keys])
    keyed = None if has_key.all() else np.flatnonzero(has_key)
    if keyed is not None and not may_drop:
        raise missing_value(f"the key {quote_all(by)}", batch.raw.locate(int(has_key.argmin())))
    first, *others = (labels.compact(keyed) for labels in batch.keys)
    codes, keys = first.codes, list(first.values or first.names)
    combined: list[tuple[object, ...]] = list(zip(keys)) if others else []
    for part in others:
        values = part.values or part.names
        cells = codes.astype(np.int64) * len(values) + part.codes
        present = np.unique(cells if keyed is None else cells[keyed])
        codes = np.searchsorted(present, cells).clip(0, max(len(present) - 1, 0))
        pairs = (divmod(cell, len(values)) for cell in present.tolist())
        combined = [(*combined[earlier], values[own]) for earlier, own in pairs]
    return codes, combined if others else keys


def _used_groups(by: list[str], number_of: dict[Hashable, int], batch: DesignBatch) -> Array:
    """The group of each used row, in a later pass."""
    codes, keys = _groups_of(batch, by, may_drop=True)
    if not all(key in number_of for key in keys):
        raise changed_rows("they have other groups")
    return np.array([number_of[key] for key in keys], np.int32)[batch.used(codes)]


def _typed(keys: Sequence[Any], from_text_file: bool) -> Array:
    """A file's keys are text, and become numbers if that loses nothing."""
    if from_text_file and all(isinstance(key, str) for key in keys):
        if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", key) for key in keys):
            return np.array(list(map(int, keys)))
        if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", key) for key in keys):
            return np.array(list(map(float, keys)))
    kinds = set(map(type, keys))
    if len(kinds) > 1 and not kinds <= {int, float, np.float64}:
        return np.array(list(map(str, keys)), object)
    is_native = kinds <= {int, float, bool, np.float64, np.float32, np.datetime64}
    return np.array(keys, None if is_native else object)


def _absent_levels(factor: LabelledFactor, groups: Array) -> Array:
    """For some groups, which of the design's levels have no rows there."""
    columns_of: dict[tuple[str, str | int], list[int]] = {}
    for key, number in factor.columns.number_of.items():
        for pair in key:
            columns_of.setdefault(pair, []).append(number)
    occupied = factor.factors.occupied()[groups]
    return ~np.column_stack(
        [occupied[:, columns_of[own]].any(axis=1) for own in all_levels(factor.design)]
    )


def ols_by(
    formula: str,
    data: Data,
    by: str | Sequence[str],
    *,
    cov: str = "classical",
    lags: int | None = None,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """Fit one model for each group, in one pass over unsorted rows.

    Parameters
    ----------
    formula : str
        The model. Categories are coded once for all the groups.
    data : table, path or any other source
        The rows.
    by : str or list of str
        The columns whose values make the groups.
    cov, lags
        As in `ols`, for each group on its own.
    weights, counts, missing, threads, progress
        As in `ols`. Unless `missing="drop"`, a group with a missing value is not fitted.

    Returns
    -------
    table
        The keys and `term`, `coef`, `se`, `p`, `n`, `r2` and `status`, sorted by key. A group that
        cannot be fitted has NaN, as have the coefficients that rest on a level it lacks, and its
        `status` says why.

    Examples
    --------
    >>> fits = lineal.ols_by("mpg ~ weight", auto, by="origin")
    >>> list(fits["origin"]), list(fits["n"])
    ([1, 1, 2, 2, 3, 3], [245, 245, 68, 68, 79, 79])
    """
    names: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) for name in [formula, *names]):
        raise TypeError("ols_by takes a formula, its data, and a column's name or a list of them")
    if clashes := set(names).intersection(_RESULTS):
        raise DataError(f"the key {quote(min(clashes))} has the name of a result column; rename it")
    may_drop, _ = check_settings(missing, threads)
    rows = model_data(formula, data, True, 1, weights, counts, "drop", threads, progress)
    rows = without_keys(rows._replace(roles=rows.roles._replace(keys=tuple(names))))
    if is_robust := choose_sandwich(cov := kind_of(cov), lags, False) is not None:
        rows.source.require_repeatable("a robust covariance")

    def step(batch: DesignBatch) -> tuple[LabelledFactor, set[Hashable]]:
        codes, keys = _groups_of(batch, names, may_drop)
        with_gaps: Iterable[int]
        with_gaps = np.unique(codes[batch.is_dropped()]) if batch.gaps and not may_drop else []
        factor = LabelledFactor.of(batch, (codes, keys), has_widest=False)
        return factor, {keys[group] for group in with_gaps}

    factor, with_gaps = rows.reduce(step, lambda a, b: (a[0].merge(b[0]), a[1] | b[1]))
    factor.counts.require_some()
    factor = factor.with_contrasts()
    design, keys, intercept = factor.design, factor.groups or [], rows.formula.intercept
    numbers = factor.columns.numbers_for(design)
    dummies = shared_dummies(factor)
    coef, se, r2, n, df = _core.solve_groups(
        factor.factors, numbers, intercept, dummies, rows.threads
    )
    if is_robust:
        planes = _core.describe_groups(factor.factors, numbers, intercept, rows.threads)
        groups_of = functools.partial(_used_groups, names, dict(zip(keys, itertools.count())))
        again = rows._replace(design=design, needs_order=cov == "HAC")
        se = group_errors(cov, lags, GroupFits(planes, se, n, df), again, groups_of)
    has_gap = np.array([key in with_gaps for key in keys]) if with_gaps else np.zeros(len(n), bool)
    status = statuses(design, coef, n, df, functools.partial(_absent_levels, factor))
    has_no_slope = (n - df == intercept) & (design.width > 0)
    for group in np.flatnonzero(has_no_slope).tolist():
        cause = "only one row" if n[group] == 1 else "the predictors are constant"
        status[group] = cause + "".join(status[group].partition("; no rows")[1:])
    status[has_gap & (n > 0)] = 'missing values; pass missing="drop" to leave them out'
    is_unfitted = has_no_slope | has_gap | (n == 0)
    coef[is_unfitted] = se[is_unfitted] = r2[is_unfitted] = np.nan
    p = t_p(np.where(np.isnan(r2)[:, None], np.nan, ratio(coef, se)), df[:, None])

    by_column = zip(*keys) if len(names) > 1 else [keys]
    columns = [_typed(values, not rows.source.in_memory) for values in by_column]
    order = np.lexsort(columns[::-1])
    groups, places = np.repeat(order, coef.shape[1]), np.tile(np.arange(coef.shape[1]), len(order))
    table: dict[str, object] = {name: (column, groups) for name, column in zip(names, columns)}
    table["term"] = np.array(design.names, object), places
    table |= {"coef": coef[order].ravel(), "se": se[order].ravel(), "p": p[order].ravel()}
    table |= {"n": n.astype(np.int64)[groups], "r2": r2[groups], "status": (status, groups)}
    return make_table(table, rows.source.is_pandas)
