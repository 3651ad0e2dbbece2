"""Predictions for new rows, their errors, and tables with a line for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, FilePath, Side, Table, joined, lazy
from lineal.design import Design, DesignBatch, LinearPredictor, ModelData, plain_rows
from lineal.design.arguments import open_new_rows
from lineal.design.effects import FittedEffects
from lineal.design.one_row import Row, RowEncoder, name_row
from lineal.errors import DataError
from lineal.formula import Key, key_of
from lineal.metrics import ErrorSums
from lineal.results.model import FittedModel
from lineal.sources import (
    Request,
    SparseSource,
    TableSource,
    is_plain,
    make_table,
    refuse_overwriting,
)
from lineal.text import quote

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Columns = Callable[[DesignBatch], dict[str, Array]]  # values for a batch's used rows, by name


class Scores(NamedTuple):
    """Errors on some rows. With weights, they are weighted means.

    Attributes
    ----------
    n : int
        The number of rows scored.
    rmse, mae, mape, r2 : float
        As in `lineal.metrics`.

    Examples
    --------
    >>> round(lineal.ols("mpg ~ weight", auto).evaluate(auto).mae, 3)
    3.279
    """

    n: int
    rmse: float
    mae: float
    mape: float
    r2: float


def scores_of(sums: ErrorSums) -> Scores:
    """There must be some rows."""
    if not sums.weight:
        raise DataError("there are no rows to evaluate")
    return Scores(round(sums.n), sums.rmse(), sums.mae(), sums.mape(), sums.r2())


def rows_to_predict(
    model: FittedModel, new: object, unseen: str, weights: Side = None, needs_weights: bool = False
) -> ModelData:
    """Rows that need weights and are given none take the fit's weight column, if they have it."""
    formula, fitted_weights = model.design.formula, model.data.roles.weights
    source = open_new_rows(formula, new)
    if needs_weights and weights is None and isinstance(fitted_weights, str):
        weights = source.find(fitted_weights)
    # In a whole matrix a missing value needs no search: it makes its own prediction NaN.
    missing = "raise" if source.is_matrix and formula.is_whole_matrix else "drop"
    return model.on(source, missing, unseen, weights=weights)._replace(has_response=False)


def predict(model: FittedModel, new: object, unseen: str) -> Array:
    """One value for each row, NaN where an input is missing."""
    predictor, formula = model.predictor, model.design.formula
    is_direct = formula.is_whole_matrix and model.dependence is None
    if is_direct and is_plain(new) and new.shape[1:] == predictor.slopes.shape:
        # The array shortcut, as in `fit_arrays`. A bad value is left to the general path.
        values, is_finite = predictor.project(plain_rows(new, threads=model.data.threads))
        if is_finite:
            return values
    data = rows_to_predict(model, new, unseen)
    if isinstance(data.source, SparseSource) and is_direct:
        if not np.isinf(data.source.matrix.data).any():
            return predictor.project_sparse(data.source.matrix)
    return _predictions(data, predictor)


def predict_without_effects(model: FittedModel, new: object) -> Array:
    """At the mean of any absorbed effects, and with NaN for an unseen level."""
    data = rows_to_predict(model, new, "nan")
    if model.effects:
        data = data._replace(effects=None, dependence=None)
    return _predictions(data, model.predictor)


def _predictions(data: ModelData, predictor: LinearPredictor) -> Array:
    return joined(data.collect(lambda batch: batch.spread(predictor.predict(batch), np.nan)))


class _RowPlane:
    """A linear predictor for one named row. It raises LookupError unless that is plainly good."""

    def __init__(self, design: Design, predictor: LinearPredictor) -> None:
        self._design, self._predictor = design, predictor
        self.plain = None  # serves a model whose design columns are just its inputs
        if design.is_plain:
            self.plain = _core.Predictor(predictor.centre[:-1], predictor.slopes, predictor.level)

    @lazy
    def _encoder(self) -> RowEncoder:
        return RowEncoder(self._design.formula, self._design.levels)

    @lazy
    def _by_key(self) -> tuple[dict[Key, tuple[float, float]], float]:
        """Each cell's centre and slope, and the prediction before any is added."""
        centres, slopes = self._predictor.centre[:-1], self._predictor.slopes
        has_level = self._design.num_categories > 0  # other levels' rows leave its centre out
        level = self._predictor.level - float(np.sum(centres[has_level] * slopes[has_level]))
        centre_at, slope_at, cells = np.where(has_level, 0, centres).tolist(), slopes.tolist(), {}
        for term, parts, shares in self._design.cells():
            slope = sum([slope_at[place] * share for place, share in shares])
            cells[key_of(term, parts)] = centre_at[shares[0][0]] if shares else 0.0, slope
        return cells, level

    def at(self, row: Row) -> float:
        if self.plain and (value := self.plain.one(self._encoder.inputs_of(row))) is not None:
            return value
        cells, value = self._by_key
        for key, entry in self._encoder.entries(row):
            centre, slope = cells[key]
            value += (entry - centre) * slope
        return value + self._encoder.offset(row) if self._design.formula.offsets else value


class RowPredictor:
    """The single-row shortcut. What it cannot serve goes to `predict`."""

    def __init__(self, model: FittedModel) -> None:
        self._model, self._plane = model, _RowPlane(model.design, model.predictor)
        self.plain, self._probe = self._plane.plain, None
        if (dependence := model.dependence) is not None:
            probe = LinearPredictor(np.append(dependence.centre, 0), dependence.probe)
            design = model.design.with_formula(replace(model.design.formula, offsets=()))
            self.plain, self._probe = None, _RowPlane(design, probe)

    def predict(self, row: object, unseen: str) -> float:
        """For a scalar, a sequence or a mapping."""
        named = name_row(self._model.design.formula, row)
        try:
            if self._model.effects:
                return self._with_effects(named, self._model.effects)
            if self._probe is None or abs(self._probe.at(named)) <= 1:
                return self._plane.at(named)
        except LookupError:
            pass
        table = TableSource({name: [value] for name, value in named.items()})
        return float(predict(self._model, table, unseen)[0])

    def _with_effects(self, row: Row, effects: FittedEffects) -> float:
        codes, dependence = effects.codes_in(row), self._model.dependence
        if self._probe and dependence:
            of_levels = sum(own[code, 0] for own, code in zip(dependence.level_probes, codes))
            if abs(self._probe.at(row) + of_levels) > 1:
                raise LookupError
        return self._plane.at(row) + sum(map(np.ndarray.item, effects.values, codes))


def per_row_table(data: ModelData, parts: list[tuple[dict[str, Array], pd.Index | None]]) -> Table:
    """Join batches of columns, each with its pandas index if there is one."""
    columns = {name: joined([part[name] for part, _ in parts]) for name in parts[0][0]}
    indexes = [index for _, index in parts if index is not None]
    if len(indexes) < len(parts):
        return make_table(columns, data.source.is_pandas)
    index = indexes[0].append(indexes[1:]) if len(indexes) > 1 else indexes[0]
    return make_table(columns, data.source.is_pandas, index)


def for_every_row(columns: Columns, batch: DesignBatch) -> dict[str, Array]:
    """With NaN in the rows that are not used."""
    return {name: batch.spread(values, np.nan) for name, values in columns(batch).items()}


_RESULTS = "prediction", "fit", "se", "conf_low", "conf_high", "pred_low", "pred_high"


def write_predictions(
    data: ModelData, columns: Columns, out: FilePath | IO[bytes], keep: Sequence[str]
) -> int:
    """Stream the kept columns and the results, and count the rows."""
    import polars as pl

    from lineal.sources.writing import write_frames

    refuse_overwriting(data.source, out, "the predictions", [*keep, *_RESULTS])
    requests, count = [Request(name, "raw") for name in keep], 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal count
        for batch in data.batches(requests):
            results = for_every_row(columns, batch)
            if clashes := results.keys() & keep:
                raise DataError(f"cannot keep {quote(min(clashes))}: a result has that name")
            count += batch.raw.count
            kept = {request.name: batch.raw.columns[request] for request in requests}
            yield pl.DataFrame(kept | results, nan_to_null=True)

    write_frames(frames(), out)
    return count
