"""The one pass that most models need: from rows to their factor."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lineal.common import merge_all
from lineal.design import Dealing, DesignBatch, ModelData
from lineal.design.levels import check_width
from lineal.factors.forgetting import Remembered, decays
from lineal.factors.labelled import LabelledFactor
from lineal.sources import NoRows


class FactorSource(NoRows):
    """An accumulator's rows at one moment, of which only the factor is left."""

    def __init__(self, factor: LabelledFactor) -> None:
        self.factor = factor


def factor_rows(
    data: ModelData,
    householder: bool = False,
    half_life: float | None = None,
    batches: Iterable[DesignBatch] | None = None,
    allows_wide: bool = False,
) -> LabelledFactor:
    """Read the rows once, or go on with their `batches`. With folds, each has a factor.

    With `allows_wide`, the widest category does not count towards the limit on columns.
    """
    check_width(data.formula.count_columns({}), {})
    is_local, folds = not data.source.is_distributed, data.roles.folds
    max_width = folds.max_width if isinstance(folds, Dealing) else np.inf
    widest = None  # later batches follow the first where they can, so that merges are cheap
    least_rows = 0

    def step(batch: DesignBatch) -> LabelledFactor:
        nonlocal widest, least_rows
        remembered = Remembered()
        if half_life:
            decay = decays(batch.raw.count, half_life)
            remembered = Remembered.of(batch.used(decay), batch.used_counts())
            batch = batch._replace(weights=decay * (1 if batch.weights is None else batch.weights))
        own = batch.folds
        if own is not None and not isinstance(folds, Dealing):
            own = own.compact(batch.kept)
        groups = None if own is None else (own.codes, own.names)
        factor = LabelledFactor.of(
            batch, groups, householder=householder, preferred=widest, max_grouped_width=max_width
        )
        widest = factor.columns.widest if widest is None else widest
        least_rows = _rows_worth_a_merge(factor, batch)
        factor.half_life, factor.remembered = half_life, remembered
        factor.batch = batch if is_local and batch.raw.start == 0 else None
        return factor if allows_wide else _narrow(factor)

    merge = LabelledFactor.merge if allows_wide else _merge_narrow
    if batches is None:
        return data.reduce(step, merge, lambda: least_rows)
    return merge_all(merge, (step(batch) for batch in batches))


def _rows_worth_a_merge(factor: LabelledFactor, batch: DesignBatch) -> int:
    """A merge costs what the levels do, so a batch should hold more values than its factor."""
    columns = factor.columns
    size = (len(columns.widest_levels) + len(columns.keys)) * len(columns.keys)
    return 3 * size // len(batch.inputs) if columns.levels and size > 50_000 else 0


def _narrow(factor: LabelledFactor) -> LabelledFactor:
    factor.columns.require_narrow()
    return factor


def _merge_narrow(older: LabelledFactor, newer: LabelledFactor) -> LabelledFactor:
    return _narrow(older.merge(newer))


def read_factor(
    data: ModelData,
    householder: bool = False,
    batches: Iterable[DesignBatch] | None = None,
    allows_wide: bool = False,
) -> LabelledFactor:
    """The factor of a model's rows or of an accumulator. There must be some rows."""
    if isinstance(data.source, FactorSource):
        factor = replace(data.source.factor, formula=data.formula, threads=data.threads)
    else:
        factor = factor_rows(data, householder, batches=batches, allows_wide=allows_wide)
    factor.counts.require_some()
    factor = factor if allows_wide else _narrow(factor)
    # Absorbing an effect can remove levels, so contrasts must wait for it.
    return factor if data.formula.absorbed else factor.with_contrasts()


def hold_rows(data: ModelData) -> tuple[LabelledFactor, list[DesignBatch]]:
    """The factor, and every batch encoded, for solvers that need all the rows in memory."""
    check_width(data.formula.count_columns({}), {})
    batches: list[DesignBatch] = []

    def step(batch: DesignBatch) -> LabelledFactor:
        batches.append(batch)
        return _narrow(LabelledFactor.of(batch))

    # Merging as they come refuses too many levels before all the rows are held.
    factor = merge_all(_merge_narrow, (step(batch) for batch in data.batches()))
    factor.counts.require_some()
    return factor.with_contrasts(), [factor.design.encode(batch) for batch in batches]
