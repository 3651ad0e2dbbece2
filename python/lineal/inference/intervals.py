"""Confidence and prediction intervals at new rows, as R's `predict.lm` gives them."""

import numpy as np

from lineal.common import Array
from lineal.design import DesignBatch
from lineal.inference.combinations import linear_combination
from lineal.inference.estimate import Estimate


def intervals(estimate: Estimate, critical: float, batch: DesignBatch) -> dict[str, Array]:
    """The columns of `predict_interval`. The limits lie `critical` standard errors out."""
    mean = linear_combination(estimate, batch)
    near = critical * mean.se
    far = critical * np.hypot(mean.se, estimate.solution.sigma() / np.sqrt(batch.used_weights()))
    return {
        "fit": mean.value,
        "se": mean.se,
        "conf_low": mean.value - near,
        "conf_high": mean.value + near,
        "pred_low": mean.value - far,
        "pred_high": mean.value + far,
    }
