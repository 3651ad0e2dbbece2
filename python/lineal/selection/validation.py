"""Cross-validation: least squares from merged fold factors, and any other model by refitting."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lineal.common import Array, Side, Table, joined
from lineal.design import DesignBatch, ModelData
from lineal.design.arguments import open_new_rows
from lineal.design.levels import fold_order
from lineal.design.missing import without_gaps
from lineal.design.roles import FoldRule, Singling, choose_folds
from lineal.errors import DataError
from lineal.factors import read_factor
from lineal.factors.matrix import require_folds
from lineal.habits import takes_habits
from lineal.inference.influence import sets_a_slope
from lineal.metrics import ErrorSums
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.models.least_squares import fit_factor, ols
from lineal.results.fit import Fit
from lineal.selection.folds import score_least_squares
from lineal.selection.splitting import take_rows
from lineal.sources import Batch, FilteredSource, MatrixSource, Request, make_table
from lineal.text import error_line, plural

_LEAST_ROOM = 1e-4  # a row whose leverage is nearer to 1 is refitted, as division would lose digits
_NOT_A_MODEL = "model must be a function that returns a lineal fit, such as lineal.lasso"


class Validation:
    """The result of `lineal.cross_validate`: errors on held-out rows, pooled over the folds.

    Attributes
    ----------
    rmse, mae, mape, r2 : float
        As in `lineal.metrics`.
    n : int
        The rows that were scored.
    n_skipped : int
        The rows with a level, or a combination of levels, that their training rows lacked.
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
    return sums.rmse(), sums.mae(), sums.mape(), sums.r2()


def _leave_one_out(data: ModelData) -> Validation:
    """In closed form: a row's held-out error is its residual over one less its leverage."""
    model = fit_factor(data, read_factor(data))
    estimate = model.estimate

    def step(batch: DesignBatch, residuals: Array) -> tuple[ErrorSums, Array]:
        room = 1 - estimate.bread.leverage(batch)
        rows, risky = np.flatnonzero(room > _LEAST_ROOM), np.flatnonzero(room <= _LEAST_ROOM)
        if estimate.design.levels:  # a row that has a level to itself cannot be predicted
            risky = risky[(room[risky] > 0) | sets_a_slope(estimate, batch, risky)]
        places = batch.raw.start + (risky if batch.kept is None else batch.kept[risky])
        return batch.part(rows).error_sums(residuals[rows] / room[rows]), places

    rows = model.fitted_rows(None, "leave-one-out")
    rows = rows._replace(data=rows.data._replace(needs_start=True))
    sums, places = rows.reduce(step, lambda a, b: (a[0].merge(b[0]), np.append(a[1], b[1])))
    if len(places) and model.factor.rows > 1:
        if not data.source.has_stable_order:  # the places must be those of every pass
            rows.in_order().reduce(lambda *_: None, lambda *_: None)
        singled = data._replace(roles=data.roles._replace(folds=Singling(places)))
        refits = score_least_squares(singled, read_factor(singled), model.design, needs_rows=True)
        sums = functools.reduce(ErrorSums.merge, (refits[str(row)] for row in places), sums)
    return Validation({"all": sums}, model.totals.counts.n, data.source.is_pandas)


def _folds_with_rows(data: ModelData) -> tuple[list[str], int]:
    """Their labels in order, and the number of rows. With no folds, each row is one."""
    labels: set[str] = set()
    n = 0
    for batch in data.batches():
        if batch.gaps is None:  # a later fit would place a bad value among its own rows
            without_gaps(batch, may_drop=False)
        if batch.folds is None:
            labels.update(map(str, batch.used_places()))
        else:
            labels.update(batch.folds.compact(batch.kept).names)
        n += batch.row_counts().n
    return sorted(labels, key=fold_order), n


def _part(
    data: ModelData, label: str, is_test: bool
) -> tuple[tuple[object, object], dict[str, Side]]:
    """The arguments for a fit to one fold, or to all others. A stream's rows are not held."""
    source, folds = data.source, data.roles.folds

    def is_chosen(raw: Batch) -> Array:
        if folds is None:
            return (raw.start + np.arange(raw.count) == int(label)) == is_test
        if isinstance(folds, FoldRule):
            own = folds.of(raw)
        else:
            own = raw.side_column(folds, "folds", "label")
        return own.recoded([(name == label) == is_test for name in own.names], 0) > 0

    needs = [Request(folds, "label")] if isinstance(folds, str) else []
    sides: dict[str, Any] = {
        role: own for role, own, form in data.roles.sides() if form == "number"
    }
    arrays = [role for role, own in sides.items() if not isinstance(own, str)]
    if isinstance(source, MatrixSource) and source.response is not None:
        rows: Array = np.flatnonzero(is_chosen(Batch({}, len(source.response))))
        arguments: tuple[object, object] = take_rows(source.matrix, rows), source.response[rows]
    else:
        witness = None if needs and not arrays else data.witness
        arguments = data.formula, FilteredSource(source, is_chosen, witness, needs)
        rows = joined([is_chosen(raw) for raw in source.batches(needs)]) if arrays else np.empty(0)
    return arguments, sides | {role: sides[role][rows] for role in arrays}


def _by_refitting(
    data: ModelData, model: Callable[..., Fit], keywords: dict[str, object]
) -> Validation:
    source, missing = data.source, "drop" if data.drops_missing else "raise"
    labels, n = _folds_with_rows(data)
    require_folds(data, labels)
    sums, states = {}, set()
    for label in labels:
        training, sides = _part(data, label, is_test=False)
        fit = model(*training, **sides, **keywords)
        if not isinstance(fit, Fit):
            raise TypeError(_NOT_A_MODEL)
        (X, y), sides = _part(data, label, is_test=True)
        held_out = open_new_rows(fit.model.design.formula, *((X, y) if source.is_matrix else (y,)))
        rows = fit.model.on(held_out, missing, "nan", None, **sides)
        sums[label] = rows.reduce(fit.model.predictor.errors, ErrorSums.merge)
        states.add(getattr(fit, "converged", True))
    converged = min(states, key=[False, None, True].index)
    return Validation(sums, n, source.is_pandas, converged)


@takes_habits
def cross_validate(
    X: Predictors,
    y: Responses = None,
    *,
    folds: int | Side = None,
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
        As in `ols`.
    folds : int, str or array-like, optional
        The number of folds, each row's fold, the name of their column, or "loo" for leave-one-out.
        By default there are 10, or those that an accumulator has kept.
    model : callable, default `ols`
        The fitting function. Least squares takes two passes in all. Others, and absorbed effects,
        take a fit per fold.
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
    shared = X, y, intercept, degree, weights, counts, missing, threads, progress
    # Any other model says for itself which parts of a formula it takes.
    data = model_data(*shared, folds=ids, takes_effects=True, takes_instruments=model is not ols)
    is_from_factor = model is ols and not keywords and not data.formula.absorbed
    if is_loo and data.formula.absorbed:
        raise ValueError(
            "leave-one-out needs each row's leverage, which a fit with absorbed effects does not "
            "have. Pass a number of folds"
        )
    if is_from_factor and not is_loo:
        factor = read_factor(data)
        sums = score_least_squares(data, factor, factor.design, needs_rows=True)
        return Validation(sums, factor.counts.n, data.source.is_pandas)
    data.source.require_repeatable("leave-one-out" if is_loo else "cross-validation of this model")
    if is_from_factor:
        return _leave_one_out(data)
    # Only what differs from the defaults is passed, since a user's model may not take the rest.
    for name, value, default in ("intercept", intercept, True), ("degree", degree, 1):
        if value != default and data.source.is_matrix:
            keywords[name] = value
    if data.drops_missing:
        keywords["missing"] = missing
    return _by_refitting(data, model, keywords)
