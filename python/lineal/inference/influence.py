"""What each row does to the fit, in closed form. The definitions are those of R's `stats`."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.fitting.block import Block
from lineal.inference.estimate import Estimate, Geometry


class Influence(NamedTuple):
    geometry: Geometry
    sigma: float
    df: float
    rank: int

    @classmethod
    def of(cls, estimate: Estimate) -> "Influence":
        solution = estimate.solution
        return cls(estimate.geometry(), solution.sigma(), estimate.df_resid, solution.rank())

    def columns(self, block: Block, residuals: Array) -> dict[str, Array]:
        leverage = self.geometry.leverage(block)
        with np.errstate(all="ignore"):
            room = 1 - leverage
            room[room == 0] = np.nan
            standardized = residuals * (np.sqrt(block.used_weights()) / self.sigma) / np.sqrt(room)
            squares, odds = standardized**2, leverage / room
            spare = self.df - 1 if self.df > 1 else np.nan
            studentized = standardized * np.sqrt(spare / np.maximum(self.df - squares, 0))
            return {
                "fitted": block.used_response() - residuals,
                "residual": residuals,
                "leverage": leverage,
                "standardized": standardized,
                "studentized": studentized,
                "cooks_d": squares * odds / self.rank,
                "dffits": studentized * np.sqrt(odds),
            }

    def dfbetas(self, block: Block, residuals: Array, scaled_unwhitener: Array) -> Array:
        """The change in each coefficient from leaving the row out, in standard errors."""
        columns = self.columns(block, residuals)
        matrix = self.geometry.whitener @ scaled_unwhitener.T
        changes = _core.transform(block.rows, self.geometry.centre, matrix)
        with np.errstate(all="ignore"):
            scales = columns["studentized"] * np.sqrt(
                block.used_weights() / (1 - columns["leverage"])
            )
            changes *= scales[:, None]
        return changes
