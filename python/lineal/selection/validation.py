"""Cross-validation: least squares from merged fold factors, and any other model by refitting."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from lineal.common import Array, Side, Table
from lineal.design import DesignBatch, ModelData
from lineal.design.arguments import open_new_rows
from lineal.design.levels import fold_order
from lineal.design.missing import without_gaps
from lineal.design.roles import choose_folds
from lineal.errors import DataError
from lineal.factors import read_factor
from lineal.factors.matrix import require_folds
from lineal.metrics import ErrorSums
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.models.least_squares import fit_factor, ols
from lineal.results.fit import Fit
from lineal.selection.folds import score_least_squares
from lineal.selection.splitting import take_rows
from lineal.sources import FilteredSource, MatrixSource, make_table
from lineal.text import error_line, plural

_NOT_A_MODEL = "model must be a function that returns a lineal fit, such as lineal.lasso"


class Validation:
    """The result of `lineal.cross_validate`: errors on held-out rows, pooled over the folds.

    Attributes
    ----------
    rmse, mae, mape, r2 : float
        `rmse` is on the scale of a fit's `rmse`, and the others are as in `lineal.metrics`.
    n : int
        The rows that were scored.
    n_skipped : int
        The rows with a level that their training rows lacked.
    converged : bool or None
        Whether the fit of every fold converged.

    Examples
    --------
    >>> lineal.cross_validate("mpg ~ weight", auto, folds=4).folds.shape
    (4, 6)
    """

    converged: bool | None = None  # for one that release 0.1.0 pickled

    def __init__(
        self, folds: dict[str, ErrorSums], n: int, as_pandas: bool, converged: bool | None = True
    ) -> None:
        are_numbers = all(label.isdecimal() for label in folds)
        self._labels = [int(label) if are_numbers else label for label in folds]
        self._folds, self._as_pandas, self.converged = list(folds.values()), as_pandas, converged
        total = functools.reduce(ErrorSums.merge, self._folds)
        if not total.n:
            raise DataError("no held-out row could be predicted: each has a level of its own fold")
        self.n = round(total.n)
        self.n_skipped = n - self.n
        self.rmse, self.mae, self.mape, self.r2 = _scores(total)

    @property
    def folds(self) -> Table:
        """A table of each fold's `n`, `rmse`, `mae`, `mape` and `r2`."""
        scores = np.transpose([_scores(sums) for sums in self._folds])
        columns = {"fold": list(self._labels), "n": np.array([round(s.n) for s in self._folds])}
        columns |= dict(zip(("rmse", "mae", "mape", "r2"), scores))
        return make_table(columns, self._as_pandas)

    def __repr__(self) -> str:
        notes = f", {self.n_skipped:,} skipped for unseen levels" if self.n_skipped else ""
        if self.converged is False:
            notes += ", with fits that did NOT converge"
        scores = error_line(self.rmse, self.mae, self.mape, self.r2)
        return f"Cross-validation on {plural(self.n, 'row')}{notes}: {scores}"


def _scores(sums: ErrorSums) -> tuple[float, float, float, float]:
    return math.sqrt(sums.rss / sums.n) if sums.n else math.nan, sums.mae(), sums.mape(), sums.r2()


def _leave_one_out(data: ModelData) -> Validation:
    """In closed form: a row's held-out error is its residual over one less its leverage."""
    model = fit_factor(data, read_factor(data))
    bread = model.estimate.bread

    def step(batch: DesignBatch, residuals: Array) -> ErrorSums:
        room = 1 - bread.leverage(batch)
        rows = np.flatnonzero(room > 0)
        return batch.part(rows).error_sums(residuals[rows] / room[rows])

    sums = model.fitted_rows(None, "leave-one-out").reduce(step, ErrorSums.merge)
    return Validation({"all": sums}, model.totals.counts.n, data.source.is_pandas)


def _by_refitting(
    data: ModelData, model: Callable[..., Fit], keywords: dict[str, object]
) -> Validation:
    source, ids, n = data.source, [], 0
    for batch in data.batches():  # a row that is not used may go to any fold
        if batch.gaps is None:  # a later fit would place a bad value among its own rows
            without_gaps(batch, may_drop=False)
        if batch.folds is None:
            ids.append((batch.raw.start + np.arange(batch.raw.count)).astype(str))
        else:
            folds = batch.folds.compact(batch.kept)
            ids.append(np.array(folds.names or ["0"])[folds.codes])
        n += batch.row_counts().n
    labels, codes = np.unique(np.concatenate(ids), return_inverse=True)
    missing = "drop" if data.drops_missing else "raise"

    def part(is_chosen: Array) -> tuple[tuple[object, object], dict[str, Side]]:
        rows = np.flatnonzero(is_chosen)
        sides: dict[str, Side] = {}
        for role, given, form in data.roles.sides():
            if form == "number":
                sides[role] = given if isinstance(given, str) else given[rows]
        if isinstance(source, MatrixSource) and source.response is not None:
            return (take_rows(source.matrix, rows), source.response[rows]), sides
        chosen = FilteredSource(source, lambda raw: is_chosen[raw.start : raw.start + raw.count])
        return (data.formula, chosen), sides

    sums, states = {}, set()
    require_folds(data, labels)
    for code in sorted(range(len(labels)), key=lambda code: fold_order(labels[code])):
        training, sides = part(codes != code)
        fit = model(*training, **sides, **keywords)
        if not isinstance(fit, Fit):
            raise TypeError(_NOT_A_MODEL)
        (X, y), sides = part(codes == code)
        held_out = open_new_rows(fit.model.design.formula, *((X, y) if source.is_matrix else (y,)))
        rows = fit.model.on(held_out, missing, "nan", **sides)
        sums[str(labels[code])] = rows.reduce(fit.model.predictor.errors, ErrorSums.merge)
        states.add(getattr(fit, "converged", True))
    converged = min(states, key=[False, None, True].index)
    return Validation(sums, n, source.is_pandas, converged)


def cross_validate(
    X: Predictors,
    y: Responses = None,
    *,
    folds: int | Side = 10,
    model: Callable[..., Fit] = ols,
    seed: int = 0,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: object,
) -> Validation:
    """Measure a model's errors on rows that it was not fitted to.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`. An accumulator uses the folds that it has kept.
    folds : int, str or array-like, default 10
        The number of folds, each row's fold, the name of their column, or "loo" for leave-one-out.
    model : callable, default `ols`
        The fitting function. Least squares takes two passes in all, and others a fit per fold.
    seed : int, default 0
        For dealing the rows to folds.
    **keywords
        Passed on to `model`.

    Returns
    -------
    Validation

    Examples
    --------
    >>> round(lineal.cross_validate("mpg ~ horsepower", auto, folds="loo").rmse ** 2, 2)
    24.23
    """
    if not callable(model):
        raise TypeError(_NOT_A_MODEL)
    is_loo = isinstance(folds, str) and folds == "loo"
    ids = None if is_loo else choose_folds(folds, seed)
    data = model_data(
        X, y, intercept, degree, weights, counts, missing, threads, progress, folds=ids
    )
    if model is ols and not keywords and not is_loo:
        factor = read_factor(data)
        sums = score_least_squares(data, factor, factor.design, needs_rows=True)
        return Validation(sums, factor.counts.n, data.source.is_pandas)
    data.source.require_repeatable("leave-one-out" if is_loo else "cross-validation of this model")
    if model is ols and not keywords:
        return _leave_one_out(data)
    # Only what differs from the defaults is passed, since a user's model may not take the rest.
    for name, value, default in ("intercept", intercept, True), ("degree", degree, 1):
        if value != default and data.source.is_matrix:
            keywords[name] = value
    if data.drops_missing:
        keywords["missing"] = missing
    return _by_refitting(data, model, keywords)
