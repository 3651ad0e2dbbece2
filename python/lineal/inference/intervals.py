"""Confidence and prediction intervals at new rows, as R's `predict.lm` gives them."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.fitting.block import Block
from lineal.inference.distributions import t_critical
from lineal.inference.estimate import Estimate


class Intervals(NamedTuple):
    centre: Array
    root: Array  # |(1, row - centre) root| times `scale` is a prediction's standard error
    scale: float
    sigma: float
    critical: float

    @classmethod
    def of(cls, estimate: Estimate, meat: Array | None, level: float) -> "Intervals":
        root, sigma = estimate.whitener[:-1], estimate.solution.sigma()
        scale = sigma
        if meat is not None:
            values, vectors = np.linalg.eigh(np.nan_to_num(meat))
            root = root @ (vectors * np.sqrt(np.maximum(values, 0)))
            scale = np.nan if np.isnan(meat).any() else 1
        critical = t_critical(level, estimate.df_resid)
        return cls(estimate.plane.centre[:-1], root, scale, sigma, critical)

    def columns(self, block: Block, fitted: Array) -> dict[str, Array]:
        errors = np.sqrt(_core.squared_norms(block.rows, self.centre, self.root)) * self.scale
        errors[np.isnan(fitted)] = np.nan
        near = self.critical * errors
        far = self.critical * np.hypot(errors, self.sigma / np.sqrt(block.used_weights()))
        return {
            "fit": fitted,
            "se": errors,
            "conf_low": fitted - near,
            "conf_high": fitted + near,
            "pred_low": fitted - far,
            "pred_high": fitted + far,
        }
