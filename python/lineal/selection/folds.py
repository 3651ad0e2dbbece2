"""The held-out errors of least squares in every fold, from one read of the rows."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.design import Dependence, Design, DesignBatch, LinearPredictor, ModelData
from lineal.errors import DataError
from lineal.factors import FactorMatrix, LabelledFactor
from lineal.factors.matrix import require_folds
from lineal.inference import Estimate
from lineal.metrics import ErrorSums
from lineal.sources import Labels
from lineal.text import quote


class _Trained(NamedTuple):
    """The fit without one fold, and what it cannot predict."""

    predictor: LinearPredictor
    unseen: set[tuple[str, str]]  # levels
    dependence: Dependence | None  # if it may lack a combination of levels that other rows have

    def errors(self, batch: DesignBatch) -> ErrorSums:
        for variable, value in batch.values.items():
            if self.unseen and isinstance(value, Labels):
                is_seen = [(variable.name, label) not in self.unseen for label in value.names]
                batch = batch.part(np.flatnonzero(np.array(is_seen, bool)[batch.used(value.codes)]))
        if self.dependence is not None:
            is_unseen = self.dependence.is_undetermined(batch, by_cells=True)
            batch = batch.part(np.flatnonzero(~is_unseen))
        return self.predictor.errors(batch)


def score_least_squares(
    data: ModelData, factor: LabelledFactor, design: Design, needs_rows: bool
) -> dict[str, ErrorSums]:
    """By fold. The rows are read again if absolute errors are needed, or some must be skipped."""
    require_folds(data, factor.splits)
    numbers, intercept = factor.columns.numbers_for(design), design.formula.intercept
    levels = {(name, label) for name, labels in design.levels.items() for label in labels}
    has_cells = len(design.levels) > 1
    full_rank = _core.solve(factor.select(design), intercept, 0).rank() if has_cells else 0
    trained = {}
    for label, (train, _) in factor.splits.items():
        estimate = Estimate(design, _core.solve(train.select(numbers), intercept, data.threads))
        unseen = levels - factor.columns.levels_in(train) if levels else levels
        dependence = estimate.dependence if estimate.solution.rank() < full_rank else None
        if dependence is not None and not dependence.cell_probe.any():
            dependence = None
        trained[label] = _Trained(estimate.predictor, unseen, dependence)

    may_skip = any(own.unseen or own.dependence for own in trained.values())
    if data.source.is_repeatable and (needs_rows or may_skip):
        return _score_rows(data._replace(design=design), trained)
    return {label: _score_factor(factor, design, label, own) for label, own in trained.items()}


def _score_factor(
    factor: LabelledFactor, design: Design, fold: str, trained: _Trained
) -> ErrorSums:
    test = factor.splits[fold][1].select(factor.columns.numbers_for(design))
    lacking = ""
    if trained.unseen:
        name, label = min(trained.unseen)
        lacking = f"the level {quote(label)} of {quote(name)}"
    elif trained.dependence is not None:
        centre, probe = trained.dependence.centre, trained.dependence.cell_probe
        without_response = test.select([*range(design.width), -1])
        norm = without_response.residual_norms(np.append(centre, 0), probe[None], 0).item()
        if norm**2 > test.weights[0]:
            lacking = "a combination of levels"
    if lacking:
        raise DataError(
            f"{lacking} occurs in only one fold, and skipping its rows needs another read. "
            "Cross-validate on the data itself"
        )
    held_out = FactorMatrix(factor, test)
    weight, means, deviations = held_out.moments()
    tss, rss = weight * deviations[-1] ** 2, held_out.residual_norm(trained.predictor) ** 2
    return ErrorSums(test.observations, weight, means[-1], tss, rss, np.nan, np.nan)


def _score_rows(data: ModelData, trained: dict[str, _Trained]) -> dict[str, ErrorSums]:
    def step(batch: DesignBatch) -> dict[str, ErrorSums]:
        assert batch.folds is not None
        folds = batch.folds.compact(batch.kept)
        codes = batch.used(folds.codes)
        small_integers = np.min_scalar_type(len(folds.names))  # which sort in linear time
        order = np.argsort(codes.astype(small_integers), kind="stable")
        by_fold = np.split(order, np.cumsum(np.bincount(codes)))
        return {
            own: trained[own].errors(batch.part(rows)) for own, rows in zip(folds.names, by_fold)
        }

    def merge(a: dict[str, ErrorSums], b: dict[str, ErrorSums]) -> dict[str, ErrorSums]:
        return a | {label: a[label].merge(own) if label in a else own for label, own in b.items()}

    sums = data.reduce(step, merge)
    return {label: sums[label] for label in trained}
