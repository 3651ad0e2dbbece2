"""Gradient descent over all the rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from lineal.common import Array, Side, frozen
from lineal.design import DenseMatrix, DesignMatrix, LinearPredictor, ModelData
from lineal.errors import DataError, check_number, check_whole, option
from lineal.factors import FactorMatrix, FactorSource, read_matrix
from lineal.formula import MAX_COLUMNS
from lineal.habits import takes_habits
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.results.model import FittedModel
from lineal.results.penalized import DescentFit
from lineal.solvers.epochs import SgdSolver
from lineal.solvers.sgd import SgdSettings
from lineal.solvers.whitening import MAX_WHITENED_WIDTH


@takes_habits
def sgd(
    X: Predictors,
    y: Responses = None,
    *,
    epochs: int | None = None,
    batch_size: int | str = "auto",
    learning_rate: float | str = "auto",
    schedule: str = "auto",
    l1: float = 0,
    l2: float = 0,
    seed: int = 0,
    tol: float = 1e-3,
    standardize: bool = True,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> DescentFit:
    """Minimise RSS / 2n + l1 * |b|_1 + l2 * |b|^2 / 2 by gradient descent.

    It needs no scaling or tuning: with the automatic rate, its steps are those of a descent on
    whitened columns.

    Parameters
    ----------
    X, y
        As in `ols`. A file is read once for each epoch.
    epochs : int, optional
        Make exactly this many passes. By default, it stops once it has converged.
    batch_size : int, "auto" or "full", default "auto"
        The rows in a step. "auto" starts at 32 or more, and grows when the loss stops falling.
    learning_rate : float or "auto", default "auto"
        A number gives plain steps on standardised columns, and raises if they diverge.
    schedule : {"auto", "constant", "inverse_sqrt", "inverse"}, default "auto"
        How the rate falls with 1 + steps / 1000. An automatic rate falls, and a given one does not.
    l1, l2 : float, default 0
        The penalties.
    seed : int, default 0
        For the order of the rows.
    tol : float, default 1e-3
        It has converged once at most this share of its loss is above the least possible.
    standardize : bool, default True
        Penalise columns scaled to unit deviation.
    intercept, degree, weights, counts, missing, threads, progress
        As in `ols`.

    Returns
    -------
    DescentFit
        If it gives up before it has converged, `converged` is false and it warns.

    Examples
    --------
    >>> years = np.arange(1990, 2026)
    >>> fit = lineal.sgd(years, (years - 2008) ** 2, degree=2)
    >>> fit.converged, round(fit.r2, 6)
    (True, 1.0)
    """
    settings = SgdSettings(batch_size, learning_rate, schedule, l1, l2, seed).checked()
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    fit = fit_by_sgd(data, settings, standardize, epochs, check_number("tol", tol), epochs is None)
    if epochs is None:
        fit.solver.warn_if_short(tol, "epochs", ", or use a direct solver: ols, ridge or lasso")
    return fit


def fit_by_sgd(
    data: ModelData,
    settings: SgdSettings,
    standardize: bool,
    max_epochs: int | None,
    tol: float,
    stops_early: bool,
    start: Array | None = None,
    should_stop: Callable[[LinearPredictor], bool] | None = None,
) -> DescentFit:
    """The caller decides whether a fit that has not converged warns.

    It starts from the slopes `start`, or zero, and asks `should_stop` after each epoch.
    """
    if settings.batch_size != "full":
        if isinstance(data.source, FactorSource):
            hint = option("batch_size", '"full"')
            raise DataError("an accumulator keeps no rows, so it needs ", hint)
        data.source.require_repeatable("sgd (unlike lineal.SGD)")
    # A factor costs less than finding the least loss from the rows would.
    matrix = read_matrix(data, MAX_COLUMNS if stops_early else MAX_WHITENED_WIDTH)
    design, held = matrix.design, [matrix]
    if isinstance(matrix, FactorMatrix):
        held = [] if (rows := matrix.encoded_rows()) is None else [DenseMatrix(design, rows)]

    def read() -> Iterable[DesignMatrix]:
        return held or (DenseMatrix(design, b.rows) for b in data._replace(design=design).batches())

    if max_epochs is None:  # short data takes few steps in an epoch, so it gets more epochs
        max_epochs = max(200, min(5000, int(1e8 / len(matrix))))
    solver = SgdSolver(settings, matrix, read, standardize, start)
    last, history, summary = solver.solve(
        check_whole("epochs", max_epochs, 1), tol, stops_early, should_stop
    )
    totals = solver.scaling.totals(matrix.row_counts(), last.predictor, last.residual_norm)
    model = FittedModel(data, design, last.predictor, totals)
    model.moments = solver.scaling.moments
    checkpoint = solver.scaling, len(matrix), last.state
    return DescentFit(model, summary, frozen(np.array(history)), checkpoint)
