"""The one pass that most models need: from rows to their factor."""

from dataclasses import replace

import numpy as np

from lineal.common import Cascade
from lineal.design import Dealing, DesignBatch, ModelData
from lineal.factors.labelled import LabelledFactor
from lineal.sources import NoRows


class FactorSource(NoRows):
    """An accumulator's rows at one moment, of which only the factor is left."""

    def __init__(self, factor: LabelledFactor) -> None:
        self.factor = factor


def factor_rows(
    data: ModelData, householder: bool = False, half_life: float | None = None
) -> LabelledFactor:
    """Read the rows once. With folds, there is a factor for each."""
    is_local, folds = not data.source.is_distributed, data.roles.folds
    max_width = folds.max_width if isinstance(folds, Dealing) else np.inf
    widest = None  # later batches follow the first, so that merges are cheap

    def step(batch: DesignBatch) -> LabelledFactor:
        nonlocal widest
        if half_life:
            # The floor keeps the oldest rows counted, where their weight would underflow.
            decay = np.exp2(np.maximum(np.arange(1 - batch.raw.count, 1) / half_life, -600))
            batch = batch._replace(weights=decay * (1 if batch.weights is None else batch.weights))
        own = batch.folds
        if own is not None and not isinstance(folds, Dealing):
            own = own.compact(batch.kept)
        groups = None if own is None else (own.codes, own.names)
        factor = LabelledFactor.of(
            batch, groups, householder=householder, preferred=widest, max_grouped_width=max_width
        )
        widest = widest or factor.columns.widest
        factor.half_life = half_life
        factor.batch = batch if is_local and batch.raw.start == 0 else None
        return factor

    return data.reduce(step, LabelledFactor.merge)


def read_factor(data: ModelData, householder: bool = False) -> LabelledFactor:
    """The factor of a model's rows or of an accumulator. There must be some rows."""
    if isinstance(data.source, FactorSource):
        factor = replace(data.source.factor, formula=data.formula, threads=data.threads)
    else:
        factor = factor_rows(data, householder)
    factor.counts.require_some()
    return factor


def hold_rows(data: ModelData) -> tuple[LabelledFactor, list[DesignBatch]]:
    """The factor, and every batch encoded, for solvers that need all the rows in memory."""
    batches = list(data.batches())
    cascade = Cascade(LabelledFactor.merge)
    for batch in batches:
        cascade = cascade.pushed(LabelledFactor.of(batch))
    factor = cascade.total()
    factor.counts.require_some()
    return factor, [factor.design.encode(batch) for batch in batches]
