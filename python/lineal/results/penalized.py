"""Penalised and gradient-descent fits. They show no p-values, which would mislead."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from lineal.common import Array, State, frozen
from lineal.results.fit import Fit, IterativeFit
from lineal.results.summary import Grid, coefficient_grid
from lineal.solvers import Scaling
from lineal.solvers.sgd import SgdState
from lineal.text import Formatter, plural


class Path(NamedTuple):
    """Penalised fits over a range of alphas.

    Attributes
    ----------
    alphas, intercepts : ndarray
        From the largest alpha down.
    slopes : ndarray
        A row for each alpha.
    names : list of str
        Those of the slopes.
    cv_mse, cv_se : ndarray or None
        The cross-validated mean squared error, and its standard error across folds.
    converged : bool or None
        Whether every solve met its tolerance.
    iterations : int
        The sweeps that the longest one took.
    deviations : ndarray or None
        The columns' standard deviations, which standardise the slopes.

    Examples
    --------
    >>> lineal.lasso_path("mpg ~ weight + year", auto, alphas=5).slopes.shape
    (5, 2)
    """

    alphas: Array
    intercepts: Array
    slopes: Array
    names: list[str]
    cv_mse: Array | None = None
    cv_se: Array | None = None
    converged: bool | None = None
    iterations: int = 0
    deviations: Array | None = None


_PATH_ARRAYS = "alphas", "intercepts", "slopes", "cv_mse", "cv_se"


def _nonzero_grid(fit: Fit, number: Formatter) -> list[str | Grid]:
    shown = np.flatnonzero(fit.coef) if len(fit.coef) > 30 else np.arange(len(fit.coef))
    count = f"{np.count_nonzero(fit.slopes):,} of {plural(len(fit.slopes), 'slope')} are not zero"
    return [coefficient_grid(fit.model.design, shown, {"Estimate": fit.coef}, number), count]


@dataclass(frozen=True, eq=False, repr=False)
class PenalizedFit(IterativeFit):
    """The result of `lineal.ridge`, `lineal.lasso` and `lineal.elastic_net`.

    Attributes
    ----------
    alpha, l1_ratio : float
        The penalty.
    gap : float
        The duality gap at `alpha`, over TSS / n.
    sweeps : int
        Those of coordinate descent at `alpha`.
    path : Path or None
        Every candidate's fit and error, if `alpha` was chosen by cross-validation.
    chosen_by : str
        How it was chosen, in words.
    solver : SolverSummary
        The `method`, `converged`, `iterations` and `gap` of the worst solve, in any fold.

    Examples
    --------
    >>> lineal.lasso("mpg ~ weight + year", auto).chosen_by
    '10-fold cross-validation'
    """

    alpha: float
    l1_ratio: float
    gap: float
    sweeps: int
    path: Path | None = None
    chosen_by: str = ""

    _kind = "penalized"

    @property
    def title(self) -> str:
        """The kind of model, in words."""
        return {0.0: "Ridge", 1.0: "Lasso"}.get(self.l1_ratio, "Elastic net")

    def _sections(self, number: Formatter) -> list[str | Grid]:
        penalty = f"alpha: {number(self.alpha)}"
        if self.chosen_by:
            penalty += f", by {self.chosen_by}"
        if 0 < self.l1_ratio < 1:
            penalty += f"; l1_ratio: {self.l1_ratio:g}"
        return [*_nonzero_grid(self, number), f"{penalty}\n{self.solver}\n{self._quality(number)}"]

    def _state(self) -> State:
        names = "alpha", "l1_ratio", "gap", "sweeps", "chosen_by"
        path = self.path and {name: getattr(self.path, name) for name in _PATH_ARRAYS}
        return super()._state() | {name: getattr(self, name) for name in names} | {"path": path}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model, solver = cls._base_fields(state, state["sweeps"])
        alpha, l1_ratio, gap = (float(state[name]) for name in ("alpha", "l1_ratio", "gap"))
        status: State = {"converged": solver.converged, "iterations": solver.iterations}
        status["deviations"] = model.moments and model.moments.deviations[:-1]
        path = state["path"] and Path(names=[*model.design.column_names], **state["path"] | status)
        sweeps, chosen_by = state["sweeps"], str(state["chosen_by"])
        return cls(model, solver, alpha, l1_ratio, gap, sweeps, path, chosen_by)


@dataclass(frozen=True, eq=False, repr=False)
class DescentFit(IterativeFit):
    """The result of `lineal.sgd` and of `lineal.SGD.fit`.

    Attributes
    ----------
    loss_history : ndarray
        The objective after each epoch.
    solver : SolverSummary
        The `method`, `converged` and `iterations`, and as `gap` the share of the loss that is
        above the least possible.
    checkpoint : tuple or None
        Where the descent stopped, for `SGD.resume`. It is not saved.

    Examples
    --------
    >>> len(lineal.sgd("mpg ~ weight", auto, epochs=3).loss_history)
    3
    """

    loss_history: Array
    checkpoint: tuple[Scaling, float, SgdState] | None = None

    _kind = "sgd_fit"
    title = "Gradient descent"

    def _sections(self, number: Formatter) -> list[str | Grid]:
        if math.isnan(self.rmse):
            last = "The rows were seen once, as they came, so R-squared and RMSE are not known."
        else:
            last = f"Loss: {number(self.loss_history[-1], 6)}\n{self._quality(number)}"
        return [*_nonzero_grid(self, number), f"{self.solver}\n{last}"]

    def _state(self) -> State:
        return super()._state() | {"loss_history": self.loss_history}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        history = frozen(state["loss_history"])
        return cls(*cls._base_fields(state, len(history)), history)
