"""One least-squares fit per group, in one pass over unsorted rows."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Table
from lineal.errors import DataError, FormulaError
from lineal.fitting.arguments import observe
from lineal.fitting.block import Block, missing_value
from lineal.fitting.digest import no_rows
from lineal.fitting.ledger import BlockColumns, Ledger
from lineal.fitting.options import make_options
from lineal.formula.design import Design
from lineal.inference.distributions import t_p
from lineal.sources.batch import Labels
from lineal.sources.output import make_table
from lineal.text import quote, quote_all

_RESULTS = ("term", "coef", "se", "p", "n", "r2", "status")


def _groups_of(block: Block, by: Sequence[str], drops_missing: bool) -> tuple[Array, list[Any]]:
    """Each row's group, and the groups' keys. A group counts even if none of its rows is used."""
    has_key = functools.reduce(np.logical_and, [labels.codes >= 0 for labels in block.groups])
    keyed = None if has_key.all() else np.flatnonzero(has_key)
    if keyed is not None and not drops_missing:
        place = block.batch.locate(int(has_key.argmin()))
        raise missing_value(f"the key {quote_all(by)}", place)
    parts: list[Labels] = [labels.compact(keyed) for labels in block.groups]
    codes, keys = parts[0].codes, list(parts[0].values or parts[0].names)
    for number, part in enumerate(parts[1:]):
        values, cells = (
            part.values or part.names,
            codes.astype(np.int64) * len(part.names) + part.codes,
        )
        present = np.unique(cells if keyed is None else cells[keyed])
        codes = np.searchsorted(present, cells).clip(0, max(len(present) - 1, 0))
        pairs = (divmod(cell, len(values)) for cell in present.tolist())
        keys = [(*(keys[a] if number else (keys[a],)), values[b]) for a, b in pairs]
    return np.where(has_key, codes, -1) if keyed is not None else codes, keys


def _typed(keys: list[Any], from_text_file: bool) -> Array:
    """A file's keys are text, and become numbers if that loses nothing."""
    if from_text_file and all(isinstance(key, str) for key in keys):
        if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})", key) for key in keys):
            return np.array(list(map(int, keys)))
        if all(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", key) for key in keys):
            return np.array(list(map(float, keys)))
    kinds = set(map(type, keys))
    if len(kinds) > 1 and not kinds <= {int, float, np.float64}:
        return np.array(list(map(str, keys)), object)
    return np.array(
        keys, None if kinds <= {int, float, bool, np.float64, np.float32, np.datetime64} else object
    )


def _statuses(
    names: list[str], coef: Array, n: Array, df: Array, has_gap: Array, intercept: bool
) -> tuple[Array, Array]:
    """Each group's status, and whether it has no fit at all."""
    is_aliased = np.isnan(coef)
    has_no_slope = is_aliased[:, int(intercept) :].all(axis=1) & (len(names) > intercept)
    status = np.full(len(n), "ok", object)
    status[df == 0] = "no residual degrees of freedom"
    some = np.flatnonzero(is_aliased.any(axis=1))
    if len(some):
        packed = np.packbits(is_aliased[some], axis=1)
        _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
        listed = [quote_all(np.array(names)[is_aliased[some[first]]]) for first in firsts]
        status[some] = np.array([f"aliased: {text}" for text in listed], object)[kinds]
    status[has_no_slope] = "the predictors are constant"
    status[has_no_slope & (n == 1)] = "only one row"
    status[has_gap] = 'missing values; pass missing="drop" to leave them out'
    status[n == 0] = "no usable rows: all have missing values or weight zero"
    return status, has_no_slope | has_gap | (n == 0)


def ols_by(
    formula: str,
    data: Any,
    by: str | Sequence[str],
    *,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """A table of the keys and `term, coef, se, p, n, r2, status`, sorted by key.

    A group that cannot be fitted has NaN, and its `status` says why. Unless `missing="drop"`, that
    includes a group with a missing value.
    """
    names: list[Any] = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) for name in [formula, *names]):
        raise TypeError(
            "ols_by takes a formula, its data, and the name of a column or a list of them"
        )
    for name in set(names).intersection(_RESULTS):
        raise DataError(f"the key {quote(name)} has the name of a result column; rename it")
    options = make_options(weights, counts, missing, threads, progress, tuple(names))
    drops_missing = options.drops_missing
    observations = observe(formula, data, True, 1, options._replace(drops_missing=True))
    model = observations.reader.formula
    # A key is constant within its groups, so `.` must not bring it in.
    model = model.replace(terms=[t for t in model.terms if len(t) > 1 or t[0].name not in names])
    if not model.terms and not model.intercept:
        raise FormulaError("the formula has no terms")

    def step(block: Block) -> tuple[Ledger, set[Any]]:
        codes, keys = _groups_of(block, names, drops_missing)
        is_dropped = None if drops_missing else block.is_dropped
        with_gaps = [] if is_dropped is None else np.unique(codes[is_dropped]).tolist()
        return BlockColumns(block, absorbs=False).ledger(False, codes, keys), {
            keys[g] for g in with_gaps
        }

    ledger, with_gaps = observations.using(formula=model).reduce(
        step, lambda a, b: (a[0].merge(b[0], threads=options.threads), a[1] | b[1])
    )
    if ledger.is_empty or not ledger.groups:
        raise no_rows(ledger.dropped)
    design, keys = Design.from_levels(model, ledger.levels), list(ledger.groups)
    coef, se, r2, n, df = _core.solve_groups(
        ledger.factors, ledger.columns_for(design), model.intercept, options.threads
    )
    has_gap = (
        np.array([key in with_gaps for key in keys]) if with_gaps else np.zeros(len(keys), bool)
    )
    status, is_unfitted = _statuses(design.names, coef, n, df, has_gap, model.intercept)
    coef[is_unfitted] = se[is_unfitted] = r2[is_unfitted] = np.nan
    with np.errstate(all="ignore"):
        p = t_p(np.where(np.isnan(r2)[:, None], np.nan, coef / se), df[:, None], options.threads)

    source = observations.source
    columns = [_typed(list(c), not source.in_memory) for c in (zip(*keys) if names[1:] else [keys])]
    order = np.lexsort(columns[::-1])
    groups, terms = np.repeat(order, coef.shape[1]), np.tile(np.arange(coef.shape[1]), len(order))
    table = {name: (column, groups) for name, column in zip(names, columns)}
    table["term"] = np.array(design.names, object), terms
    results = {"coef": coef[order].ravel(), "se": se[order].ravel(), "p": p[order].ravel()}
    last = {"n": n.astype(np.int64)[groups], "r2": r2[groups], "status": (status, groups)}
    return make_table(table | results | last, source.is_pandas)
