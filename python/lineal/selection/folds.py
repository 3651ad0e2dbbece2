"""The held-out errors of least squares in every fold, from one read of the rows."""

import numpy as np

from lineal import _core
from lineal.common import merge_each
from lineal.design import Design, DesignBatch, LinearPredictor, ModelData
from lineal.errors import DataError
from lineal.factors import FactorMatrix, LabelledFactor
from lineal.factors.matrix import require_folds
from lineal.metrics import ErrorSums
from lineal.sources import Labels
from lineal.text import quote


def score_least_squares(
    data: ModelData, factor: LabelledFactor, design: Design, needs_rows: bool
) -> dict[str, ErrorSums]:
    """By fold. The rows are read again if absolute errors are needed, or some must be skipped."""
    require_folds(data, factor.splits)
    numbers, intercept = factor.columns.numbers_for(design), design.formula.intercept
    levels = {(name, label) for name, labels in design.levels.items() for label in labels}
    predictors, unseen = [], []
    for train, _ in factor.splits.values():
        unseen.append(levels - factor.columns.levels_in(train) if levels else levels)
        train = train.select(numbers)
        solution = _core.solve(train, intercept, data.threads)
        slopes = np.nan_to_num(solution.coefficients()[intercept:])
        predictors.append(LinearPredictor.through_means(train, slopes, intercept))
    if data.source.is_repeatable and (needs_rows or any(unseen)):
        sums = _score_rows(data._replace(design=design), list(factor.splits), predictors, unseen)
        return dict(zip(factor.splits, sums))
    if any(unseen):
        name, label = min(set().union(*unseen))
        raise DataError(
            f"the level {quote(label)} of {quote(name)} occurs in only one fold, and skipping its "
            "rows needs another read. Cross-validate on the data itself"
        )
    scores = {}
    for (label, (_, test)), predictor in zip(factor.splits.items(), predictors):
        held_out = FactorMatrix(factor, test.select(numbers))
        weight, means, deviations = held_out.moments()
        tss, rss = weight * deviations[-1] ** 2, held_out.residual_norm(predictor) ** 2
        scores[label] = ErrorSums(test.observations, weight, means[-1], tss, rss, np.nan, np.nan)
    return scores


def _score_rows(
    data: ModelData,
    labels: list[str],
    predictors: list[LinearPredictor],
    unseen: list[set[tuple[str, str]]],
) -> list[ErrorSums]:
    place_of = {label: place for place, label in enumerate(labels)}
    small_integers = np.min_scalar_type(len(labels))  # which sort in linear time

    def step(batch: DesignBatch) -> list[ErrorSums]:
        assert batch.folds is not None
        places = batch.used(batch.folds.recoded([place_of.get(x, 0) for x in batch.folds.names]))
        order = np.argsort(places.astype(small_integers), kind="stable")
        by_fold = np.split(order, np.cumsum(np.bincount(places, minlength=len(labels))))
        sums = []
        for rows, predictor, lacking in zip(by_fold, predictors, unseen):
            for variable, value in batch.values.items():
                if lacking and isinstance(value, Labels):
                    is_seen = [(variable.name, label) not in lacking for label in value.names]
                    rows = rows[np.array(is_seen, bool)[batch.used(value.codes)[rows]]]
            sums.append(predictor.errors(batch.part(rows)))
        return sums

    return data.reduce(step, merge_each)
