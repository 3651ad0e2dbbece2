"""The results of `quantile` and `huber`."""

from dataclasses import dataclass, fields
from typing import Self

from lineal.common import Array, State, frozen
from lineal.design import Dependence
from lineal.results.fit import IterativeFit
from lineal.results.summary import Grid
from lineal.results.with_errors import FitWithErrors
from lineal.text import number


@dataclass(frozen=True, eq=False, repr=False)
class _RobustFit(IterativeFit, FitWithErrors):
    se: Array
    df_resid: float

    @classmethod
    def _numbers(cls) -> list[str]:
        return [field.name for field in fields(cls) if field.type is float]

    def _state(self) -> State:
        own = {name: getattr(self, name) for name in ("coef", "se", "iterations", *self._numbers())}
        dependence = self.model.dependence
        return super()._state() | own | {"dependence": dependence and dependence._asdict()}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model, solver = cls._base_fields(state, state["iterations"])
        size = len(model.design.names)
        model.coefficients = frozen(state["coef"].reshape(size))
        if state.get("dependence"):  # release 0.1.0 did not save it
            model.dependence = Dependence(**state["dependence"])
        numbers = {name: state[name] + 0 for name in cls._numbers()}
        return cls(model, solver, frozen(state["se"].reshape(size)), **numbers)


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

    def _sections(self) -> list[str | Grid]:
        loss = f"Quantile: {self.q:g}, check loss: {number(self.loss, 6)}"
        lines = "Standard errors: Powell's kernel sandwich", loss, str(self.solver), self._quality()
        return [*self._coefficient_sections(), "\n".join(lines)]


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

    def _sections(self) -> list[str | Grid]:
        lines = f"k: {self.k:g}, scale: {number(self.scale)}\n{self.solver}\n{self._quality()}"
        return [*self._coefficient_sections(), lines]
