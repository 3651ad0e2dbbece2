"""Predictions for new rows, their errors, and tables with a line for each row."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, NamedTuple

import numpy as np

from lineal.common import Array, FilePath, Side, Table, joined
from lineal.design import DesignBatch, LinearPredictor, ModelData, plain_rows
from lineal.design.arguments import open_new_rows
from lineal.design.serving import Serving
from lineal.errors import DataError
from lineal.metrics import ErrorSums
from lineal.results.model import FittedModel
from lineal.sources import (
    Request,
    Source,
    SparseSource,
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


def rows_to_predict(model: FittedModel, new: object, unseen: str, serving: Serving) -> ModelData:
    """In the columns of one of the model's servings."""
    source = open_new_rows(model.design.formula, new)
    return _without_response(model, source, unseen, serving)


def rows_for_intervals(model: FittedModel, new: object, unseen: str, weights: Side) -> ModelData:
    """Rows that are given no weights take the fit's weight column, if they have it."""
    source, fitted_weights = open_new_rows(model.design.formula, new), model.data.roles.weights
    if weights is None and isinstance(fitted_weights, str):
        weights = source.find(fitted_weights)
    return _without_response(model, source, unseen, None, weights)


def _without_response(
    model: FittedModel, source: Source, unseen: str, serving: Serving | None, weights: Side = None
) -> ModelData:
    # In a whole matrix a missing value needs no search: it makes its own prediction NaN.
    is_whole = source.is_matrix and (serving or model).design.formula.is_whole_matrix
    data = model.on(source, "raise" if is_whole else "drop", unseen, serving, weights=weights)
    return data._replace(has_response=False)


def predict(model: FittedModel, new: object, unseen: str) -> Array:
    """One value for each row, NaN where an input that it needs is missing."""
    if model.design.formula.is_whole_matrix and model.dependence is None:
        if (values := _from_whole_matrix(model, new, unseen)) is not None:
            return values
    serving = model.serving(unseen)
    return _predictions(rows_to_predict(model, new, unseen, serving), serving.predictor)


def _from_whole_matrix(model: FittedModel, new: object, unseen: str) -> Array | None:
    """The quickest ways, which read every column. None leaves a bad value to the general path."""
    predictor = model.predictor
    if is_plain(new) and new.shape[1:] == predictor.slopes.shape:
        # The array shortcut, as in `fit_arrays`.
        values, is_finite = predictor.project(plain_rows(new, threads=model.data.threads))
        return values if is_finite else None
    data = rows_to_predict(model, new, unseen, model.whole)
    if isinstance(data.source, SparseSource):
        values = predictor.project_sparse(data.source.matrix)
    elif data.source.is_matrix:
        values = _predictions(data, predictor)
        if predictor.slopes.all():
            return values
    else:
        return None
    return values if np.isfinite(values).all() else None


def predict_without_effects(model: FittedModel, new: object) -> Array:
    """At the mean of any absorbed effects, and with NaN for an unseen level."""
    serving = model.serving("nan")
    if model.effects:
        serving = serving._replace(effects=None, dependence=None)
    return _predictions(rows_to_predict(model, new, "nan", serving), serving.predictor)


def _predictions(data: ModelData, predictor: LinearPredictor) -> Array:
    return joined(data.collect(lambda batch: batch.spread(predictor.predict(batch), np.nan)))


def per_row_table(data: ModelData, parts: list[tuple[dict[str, Array], pd.Index | None]]) -> Table:
    """Join batches of columns, each with its pandas index if there is one."""
    columns = {name: joined([part[name] for part, _ in parts]) for name in parts[0][0]}
    indexes = [index for _, index in parts if index is not None]
    if len(indexes) < len(parts):
        return make_table(columns, data.source.is_pandas)
    index = indexes[0].append(indexes[1:]) if len(indexes) > 1 else indexes[0]
    return make_table(columns, data.source.is_pandas, index)


def point_columns(serving: Serving, original_scale: bool) -> Columns:
    """The one column of predictions."""
    undo = serving.design.formula.on_original_scale if original_scale else np.asarray
    return lambda batch: {"prediction": undo(serving.predictor.predict(batch))}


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
