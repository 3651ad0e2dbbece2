"""Penalised and gradient-descent fits. They show no p-values, which would mislead."""

import math
from typing import Any, NamedTuple

import numpy as np

from lineal.common import Array, State, frozen
from lineal.formula.design import Design
from lineal.results.fit import Fit
from lineal.results.summary import Grid, coefficient_grid
from lineal.text import number, plural


class Path(NamedTuple):
    """Fits over a range of penalties, one row of `slopes` per alpha."""

    alphas: Array
    intercepts: Array
    slopes: Array
    names: list[str]  # of the slopes
    cv_mse: Array | None = None  # the cross-validated mean squared error
    cv_se: Array | None = None  # its standard error across folds


def _nonzero_grid(fit: Fit) -> list[str | Grid]:
    shown = np.flatnonzero(fit.coef) if len(fit.coef) > 30 else np.arange(len(fit.coef))
    names = fit.names
    columns: Any = {"Estimate": fit.coef[shown]}
    count = f"{np.count_nonzero(fit.slopes):,} of {plural(len(fit.slopes), 'slope')} are not zero"
    return [coefficient_grid([names[j] for j in shown], columns), count]


class PenalizedFit(Fit):
    kind = "penalized"
    alpha: float
    l1_ratio: float
    gap: float  # the duality gap over TSS / n
    sweeps: int  # of coordinate descent
    path: Path | None  # where alpha was chosen by cross-validation
    chosen_by: str

    @property
    def title(self) -> str:  # type: ignore[override]
        return {0: "Ridge", 1: "Lasso"}.get(self.l1_ratio, "Elastic net")  # type: ignore[call-overload]

    def _sections(self) -> list[str | Grid]:
        penalty = f"alpha: {number(self.alpha)}" + (
            f", by {self.chosen_by}" if self.chosen_by else ""
        )
        if 0 < self.l1_ratio < 1:
            penalty += f"; l1_ratio: {self.l1_ratio:g}"
        if self.l1_ratio:
            penalty += f"; duality gap: {self.gap:.1e}"
        return [*_nonzero_grid(self), f"{penalty}\n{self._quality()}"]

    def state(self) -> State:
        own = {
            name: getattr(self, name)
            for name in ("alpha", "l1_ratio", "gap", "sweeps", "chosen_by")
        }
        path = self.path and {k: v for k, v in self.path._asdict().items() if k != "names"}
        return super().state() | own | {"path": path}

    @classmethod
    def _own_attributes(cls, state: State, design: Design) -> State:
        own = {name: float(state[name]) for name in ("alpha", "l1_ratio", "gap")}
        path = state["path"] and Path(names=design.column_names, **state["path"])
        return own | {"sweeps": state["sweeps"], "chosen_by": str(state["chosen_by"]), "path": path}


class DescentFit(Fit):
    kind = "sgd_fit"
    title = "Gradient descent"
    _descent: object = None  # the solver's state, which is not saved
    loss_history: Array  # the objective after each epoch

    def _sections(self) -> list[str | Grid]:
        if math.isnan(self.rmse):
            last = "The rows were seen once, as they came, so R-squared and RMSE are not known."
        else:
            history = self.loss_history
            loss = f"{plural(len(history), 'epoch')}, loss: {number(history[-1], 6)}"
            last = f"{loss}\n{self._quality()}"
        return [*_nonzero_grid(self), last]

    def state(self) -> State:
        return super().state() | {"loss_history": self.loss_history}

    @classmethod
    def _own_attributes(cls, state: State, design: Design) -> State:
        return {"loss_history": frozen(state["loss_history"])}
