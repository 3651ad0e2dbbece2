"""Confidence and prediction intervals at new rows, as R's `predict.lm` gives them."""

import numpy as np

from lineal.common import Array
from lineal.design import DesignBatch
from lineal.errors import Hint, Message, warn
from lineal.formula import Formula
from lineal.inference.combinations import linear_combination
from lineal.inference.estimate import Estimate

_NO_WEIGHT = Message(
    "the spread of one observation depends on its weight, so pred_low and pred_high are NaN for "
    "new rows that have none. Give them ",
    Hint("weights=, or the fit's column of weights", "the fit's column of weights"),
)


def intervals(estimate: Estimate, critical: float, batch: DesignBatch) -> dict[str, Array]:
    """The columns of `predict_interval`. The limits lie `critical` standard errors out."""
    mean = linear_combination(estimate, batch)
    near = critical * mean.se
    weights = batch.used_weights()
    if batch.weights is not None:
        weights = np.where(np.greater(weights, 0), weights, np.nan)
    elif estimate.is_weighted:
        weights = np.nan
    if np.isnan(weights).any() and len(near):
        warn(_NO_WEIGHT)
    far = critical * np.hypot(mean.se, estimate.solution.sigma() / np.sqrt(weights))
    return {
        "fit": mean.value,
        "se": mean.se,
        "conf_low": mean.value - near,
        "conf_high": mean.value + near,
        "pred_low": mean.value - far,
        "pred_high": mean.value + far,
    }


def on_original_scale(formula: Formula, columns: dict[str, Array]) -> dict[str, Array]:
    """The same columns in the response's own units. The standard error is by the delta method."""
    fit, slope = formula.undo_transform(columns["fit"])
    undone = {"fit": np.asarray(fit), "se": columns["se"] * np.abs(slope)}
    for kind in ("conf", "pred"):
        ends = [formula.on_original_scale(columns[f"{kind}_{end}"]) for end in ("low", "high")]
        low, high = np.where(np.signbit(slope), ends[::-1], ends)
        # A limit that has passed through a pole, as 1 / y has at zero, comes back on the far side.
        undone[f"{kind}_low"] = np.where(low > fit, -np.inf, low)
        undone[f"{kind}_high"] = np.where(high < fit, np.inf, high)
    return undone
