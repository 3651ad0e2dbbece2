"""What each row does to the fit, in closed form. The definitions are those of R's `stats`."""

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import DesignBatch
from lineal.inference.estimate import Estimate


@np.errstate(all="ignore")
def influence(estimate: Estimate, batch: DesignBatch, residuals: Array) -> dict[str, Array]:
    """The columns of `influence()`, for the used rows."""
    leverage, df = estimate.bread.leverage(batch), estimate.df_resid
    room = 1 - leverage
    room[room == 0] = np.nan
    scales = np.sqrt(batch.used_weights()) / estimate.solution.sigma()
    standardized = residuals * scales / np.sqrt(room)
    squares, odds = standardized**2, leverage / room
    df_without = df - 1 if df > 1 else np.nan
    studentized = standardized * np.sqrt(df_without / np.maximum(df - squares, 0))
    return {
        "fitted": batch.used_response() - residuals,
        "residual": residuals,
        "leverage": leverage,
        "standardized": standardized,
        "studentized": studentized,
        "cooks_d": squares * odds / estimate.solution.rank(),
        "dffits": studentized * np.sqrt(odds),
    }


def sets_a_slope(estimate: Estimate, batch: DesignBatch, rows: Array) -> Array:
    """For some used rows of high leverage: whether each moves more than the means of levels."""
    (centre, whitener, _), first = estimate.bread, int(estimate.intercept)
    errors = estimate.unit_errors
    slopes = first + np.flatnonzero(estimate.design.has_number & (errors[first:] > 0))
    if not len(slopes) or not len(rows):
        return np.zeros(len(rows), bool)
    matrix = whitener @ estimate.unwhitener[slopes].T / errors[slopes]
    part = batch.part(rows)
    return _core.squared_norms(part.rows, centre, matrix) * part.used_weights() > 1e-8


@np.errstate(all="ignore")
def dfbetas(estimate: Estimate, batch: DesignBatch, residuals: Array) -> dict[str, Array]:
    """The change in each coefficient from leaving a row out, in standard errors."""
    measures, bread = influence(estimate, batch, residuals), estimate.bread
    matrix = bread.whitener @ estimate.unwhitener.T / estimate.unit_errors
    changes = _core.transform(batch.rows, bread.centre, matrix)
    scales = measures["studentized"] * np.sqrt(batch.used_weights() / (1 - measures["leverage"]))
    changes *= scales[:, None]
    return dict(zip(estimate.design.names, changes.T))
