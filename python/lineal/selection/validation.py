"""Cross-validation: least squares from merged fold factors, and any other model by refitting."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Table
from lineal.errors import DataError
from lineal.fitting.block import Block
from lineal.fitting.digest import Digest, Folds, Snapshot, digest, gather
from lineal.fitting.observations import Observations
from lineal.fitting.options import make_options
from lineal.fitting.plane import Plane
from lineal.formula.design import Design
from lineal.metrics import ErrorSums
from lineal.models.least_squares import fit_least_squares, ols
from lineal.results.fit import Fit
from lineal.results.prediction import block_errors
from lineal.selection.splitting import take_rows
from lineal.sources.arrays import MatrixSource
from lineal.sources.chain import FilteredSource
from lineal.sources.output import make_table
from lineal.text import error_line, plural, quote

_NOT_A_MODEL = "model must be a function that returns a lineal fit, such as lineal.lasso"


class Validation:
    """Errors on held-out rows, pooled over the folds. `rmse` is on the scale of a fit's `rmse`."""

    def __init__(
        self, labels: Sequence[Any], folds: list[ErrorSums], n: int, as_pandas: bool
    ) -> None:
        self._labels, self._folds, self._as_pandas = labels, folds, as_pandas
        total = ErrorSums()
        for sums in folds:
            total = total.merge(sums)
        if not total.n:
            raise DataError(
                "no held-out row could be predicted: each has a level that only its fold has"
            )
        self.n = round(total.n)
        self.n_skipped = n - self.n  # rows with a level that their training rows lacked
        self.rmse, self.mae, self.mape, self.r2 = _scores(total)

    @property
    def folds(self) -> Table:
        scores = dict(
            zip(("rmse", "mae", "mape", "r2"), np.transpose([_scores(s) for s in self._folds]))
        )
        counts = np.array([round(sums.n) for sums in self._folds])
        return make_table({"fold": list(self._labels), "n": counts, **scores}, self._as_pandas)

    def __repr__(self) -> str:
        skipped = f", {self.n_skipped:,} skipped for unseen levels" if self.n_skipped else ""
        return f"Cross-validation on {plural(self.n, 'row')}{skipped}: {error_line(self)}"


def _scores(sums: ErrorSums) -> tuple[float, float, float, float]:
    return math.sqrt(sums.rss / sums.n) if sums.n else math.nan, sums.mae(), sums.mape(), sums.r2()


class _Fold(NamedTuple):
    plane: Plane  # fitted to the other folds
    unseen: dict[str, list[str]]  # levels that those lack
    sums: ErrorSums  # from the factor alone, and so over all the fold's rows


def fold_fits(
    found: Digest, design: Design, splits: list[tuple[_core.Factor, _core.Factor]]
) -> list[_Fold]:
    columns, intercept = found.ledger.columns_for(design), design.formula.intercept
    folds = []
    for train, test in splits:
        seen = found.ledger.levels_in(train) if design.levels else set()
        unseen = {
            name: [x for x in labels if (name, x) not in seen]
            for name, labels in design.levels.items()
        }
        train, test = train.select(columns), test.select(columns)
        coefficients = _core.solve(train, intercept, found.options.threads).coefficients()
        plane = Plane.through_means(train, np.nan_to_num(coefficients[int(intercept) :]), intercept)
        tss, rss = _core.column_norms(test.triangle[:, -1:])[0] ** 2, plane.residual_norm(test) ** 2
        sums = ErrorSums(
            test.observations, test.weights[0], test.means_high[0, -1], tss, rss, math.nan, math.nan
        )
        folds.append(
            _Fold(plane, {name: labels for name, labels in unseen.items() if labels}, sums)
        )
    return folds


def fold_errors(
    found: Digest, design: Design, split: Folds, folds: list[_Fold], needs_rows: bool
) -> list[ErrorSums]:
    """Reads the rows again if absolute errors are wanted, or some rows must be skipped."""
    lacking = next((fold.unseen for fold in folds if fold.unseen), None)
    can_read = found.data is not None and found.data.source.is_repeatable
    if found.data is None or not can_read or not (needs_rows or lacking):
        for name, labels in (lacking or {}).items():
            raise DataError(
                f"the level {quote(labels[0])} of {quote(name)} occurs in only one fold, and "
                "skipping its rows needs another read. Cross-validate on the data itself"
            )
        return [fold.sums for fold in folds]
    place = {label: number for number, label in enumerate(found.ledger.groups or ())}

    def step(block: Block) -> list[ErrorSums]:
        codes, labels = split.of(block)
        ids = block.used(
            codes if isinstance(labels, int) else np.array([place[x] for x in labels] or [0])[codes]
        )
        order = np.argsort(ids.astype(np.int16), kind="stable")
        sums = []
        for fold, rows in zip(
            folds, np.split(order, np.cumsum(np.bincount(ids, minlength=len(folds))))
        ):
            for variable in design.formula.predictors if fold.unseen else ():
                if unseen := fold.unseen.get(variable.name):
                    values: Any = block.value(variable)
                    is_unseen = np.isin(values.names, unseen)
                    rows = rows[~is_unseen[block.used(values.codes)[rows]]]
            sums.append(block_errors(fold.plane, block.part(rows)))
        return sums

    return found.data.using(design=design).reduce(
        step, lambda a, b: list(map(ErrorSums.merge, a, b))
    )


def _sorted_labels(labels: Sequence[str]) -> tuple[list[Any], list[int]]:
    typed: list[Any] = (
        list(map(int, labels)) if all(x.isdecimal() for x in labels) else list(labels)
    )
    order = sorted(range(len(typed)), key=typed.__getitem__)
    return [typed[k] for k in order], order


def _from_factors(data: Observations | Snapshot, split: Folds) -> Validation:
    found = digest(data, split)
    sums = fold_errors(
        found, found.design, split, fold_fits(found, found.design, found.splits()), True
    )
    labels, order = _sorted_labels(found.ledger.groups or [str(k) for k in range(len(sums))])
    return Validation(
        labels, [sums[k] for k in order], found.n, bool(found.data and found.data.source.is_pandas)
    )


def _leave_one_out(data: Observations) -> Validation:
    """In closed form: a row's held-out error is its residual over one less its leverage."""
    data.source.require_repeatable("leave-one-out")
    fit = fit_least_squares(data)
    geometry = fit._estimate.geometry()

    def step(block: Block, residuals: Array) -> ErrorSums:
        room = 1 - geometry.leverage(block)
        rows = np.flatnonzero(room > 0)
        block, errors = block.part(rows), residuals[rows] / room[rows]
        truth = block.used_response()
        return ErrorSums.of(
            truth, truth - errors, block.used(block.weights), block.used(block.counts)
        )

    sums = fit._rows(None, "leave-one-out").reduce(step, ErrorSums.merge)
    return Validation(["all"], [sums], fit.n, data.source.is_pandas)


def _by_refitting(
    data: Observations, split: Folds | None, model: Callable[..., Fit], keywords: dict[str, Any]
) -> Validation:
    data.source.require_repeatable("cross-validation of this model")
    source, (formula, options) = data.source, data.reader[:2]

    def fold_of(block: Block) -> tuple[Array, int]:
        block.check()
        if split is None:
            return (block.batch.start + np.arange(block.batch.count)).astype(
                str
            ), block.row_counts()[0]
        codes, labels = split.of(block)
        names = np.array(range(labels) if isinstance(labels, int) else labels or [""]).astype(str)
        return names[codes], block.row_counts()[0]

    pieces = [fold_of(block) for block in data.blocks()]
    names, ids = np.unique(np.concatenate([piece for piece, _ in pieces]), return_inverse=True)
    labels, order = _sorted_labels(names.tolist())
    if len(order) < 2:
        raise DataError("cross-validation needs rows in at least two folds")

    given_sides: dict[str, Any] = {"weights": options.weights, "counts": options.counts}

    def part(is_chosen: Array) -> tuple[Any, Any, dict[str, Any]]:
        rows = np.flatnonzero(is_chosen)
        sides = {
            name: given if isinstance(given, str) else given[rows]
            for name, given in given_sides.items()
            if given is not None
        }
        sides |= {"missing": "drop"} if options.drops_missing else {}
        if isinstance(source, MatrixSource) and source.response is not None:
            return take_rows(source.matrix, rows), source.response[rows], sides
        return (
            formula,
            FilteredSource(source, lambda b: is_chosen[b.start : b.start + b.count]),
            sides,
        )

    sums = []
    for k in order:
        X, y, sides = part(ids != k)
        fit = model(X, y, **sides, **keywords)
        if not isinstance(fit, Fit):
            raise TypeError(_NOT_A_MODEL)
        X, y, sides = part(ids == k)
        X, y = (X, y) if source.is_matrix else (y, None)
        sums.append(fit._errors(X, y, make_options(**sides), "nan", False))
    return Validation(labels, sums, sum(count for _, count in pieces), source.is_pandas)


def cross_validate(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 10,
    model: Callable[..., Fit] = ols,
    seed: int = 0,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Validation:
    """`folds` is their number, each row's fold (an array or a column's name), or "loo".

    Further keywords go to `model`.
    """
    if not callable(model):
        raise TypeError(_NOT_A_MODEL)
    is_loo = isinstance(folds, str) and folds == "loo"
    split, groups = Folds.given(10 if is_loo else folds, seed)
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress, groups)
    )
    if model is ols and not keywords and not is_loo:
        return _from_factors(data, split)
    if isinstance(data, Snapshot):
        raise DataError(
            "an accumulator keeps no rows, so it can cross-validate only ols, by its own folds"
        )
    if model is ols and not keywords:
        return _leave_one_out(data)
    if data.source.is_matrix:
        keywords |= ({} if intercept else {"intercept": False}) | (
            {} if degree == 1 else {"degree": degree}
        )
    return _by_refitting(data, None if is_loo else split, model, keywords)
