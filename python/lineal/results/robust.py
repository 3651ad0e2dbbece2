"""The results of `quantile` and `huber`."""

from dataclasses import dataclass, fields
from typing import Self

from lineal.common import Array, State, frozen
from lineal.design import Dependence
from lineal.inference import Estimate
from lineal.inference.robust_errors import Scaled, scaled_estimate
from lineal.results.fit import IterativeFit
from lineal.results.model import FittedModel
from lineal.results.named import named
from lineal.results.summary import Grid
from lineal.results.with_errors import FitWithErrors
from lineal.text import Formatter


class RobustModel(FittedModel):
    """Its estimate has the covariance, which release 0.1.0 did not save."""

    estimate: Estimate | None = None

    def take_covariance(self, start: Estimate, scaled: Scaled) -> Array:
        """Returns the standard errors."""
        self.estimate, errors = scaled_estimate(start, self.coefficients, scaled)
        self.estimate.predictor = self.predictor
        return named(frozen(errors), self.design)

    def estimate_for(self, multiples: Array) -> tuple[Estimate, Array] | None:
        return None if self.estimate is None else (self.estimate, multiples)

    def state(self) -> State:
        return super().state() | {
            "coef": self.coefficients,
            "dependence": self.dependence and self.dependence._asdict(),
            "estimate": self.estimate and self.estimate.state(),
        }

    @classmethod
    def of_saved(cls, saved: FittedModel, state: State) -> Self:
        """The reverse of `state`, given what every model saves."""
        model = cls(saved.data, saved.design, saved.predictor, saved.totals)
        model.moments = saved.moments
        model.coefficients = frozen(state["coef"].reshape(len(saved.design.names)))
        if state.get("dependence"):  # release 0.1.0 did not save it
            model.dependence = Dependence(**state["dependence"])
        if state.get("estimate"):
            model.estimate = Estimate.from_state(state["estimate"], saved.design)
            model.estimate.predictor = saved.predictor
        return model


@dataclass(frozen=True, eq=False, repr=False)
class _RobustFit(IterativeFit, FitWithErrors):
    se: Array
    df_resid: float

    @classmethod
    def _numbers(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.type is float]

    def _state(self) -> State:
        own = {name: getattr(self, name) for name in ("se", "iterations", *self._numbers())}
        return super()._state() | own

    @classmethod
    def _from_state(cls, state: State) -> Self:
        saved, solver = cls._base_fields(state, state["iterations"])
        model, size = RobustModel.of_saved(saved, state), len(saved.design.names)
        numbers = {name: state[name] + 0 for name in cls._numbers()}
        return cls(model, solver, named(frozen(state["se"].reshape(size)), saved.design), **numbers)


@dataclass(frozen=True, eq=False, repr=False)
class QuantileFit(_RobustFit):
    """The result of `lineal.quantile`.

    Attributes
    ----------
    se : ndarray
        The standard errors of R's `summary.rq(se="ker")`.
    df_resid : int
        The rows less the rank.
    q : float
        The quantile.
    loss : float
        The sum of the check loss.
    solver : SolverSummary
        The `method`, `converged`, `iterations` and `gap`.

    Examples
    --------
    >>> round(lineal.quantile("mpg ~ weight", auto).loss, 1)
    636.6
    """

    q: float
    loss: float

    _kind = "quantile"
    title = "Quantile regression"

    def _sections(self, number: Formatter) -> list[str | Grid]:
        loss = f"Quantile: {self.q:g}, check loss: {number(self.loss, 6)}"
        lines = (
            "Standard errors: Powell's kernel sandwich",
            loss,
            str(self.solver),
            self._quality(number),
        )
        return [*self._coefficient_sections(number), "\n".join(lines)]


@dataclass(frozen=True, eq=False, repr=False)
class HuberFit(_RobustFit):
    """The result of `lineal.huber`.

    Attributes
    ----------
    se : ndarray
        The standard errors of R's `summary.rlm`.
    df_resid : int
        The rows less the rank.
    k : float
        The threshold, in units of `scale`.
    scale : float
        The robust deviation of the residuals.
    solver : SolverSummary
        The `method`, `converged`, `iterations` and `gap`.

    Examples
    --------
    >>> round(lineal.huber("mpg ~ weight", auto).scale, 2)
    3.61
    """

    k: float
    scale: float

    _kind = "huber"
    title = "Huber regression"

    def _sections(self, number: Formatter) -> list[str | Grid]:
        lines = (
            f"k: {self.k:g}, scale: {number(self.scale)}\n{self.solver}\n{self._quality(number)}"
        )
        return [*self._coefficient_sections(number), lines]
