"""The results of `quantile` and `huber`."""

from lineal.common import State, frozen
from lineal.formula.design import Design
from lineal.results.summary import Grid
from lineal.results.with_errors import FitWithErrors
from lineal.text import number, plural


class _RobustFit(FitWithErrors):
    iterations: int
    _numbers: tuple[str, ...]

    def state(self) -> State:
        names = ("coef", "se", "df_resid", "iterations", *self._numbers)
        return super().state() | {name: getattr(self, name) for name in names}

    @classmethod
    def _own_attributes(cls, state: State, design: Design) -> State:
        arrays = {name: frozen(state[name].reshape(len(design.names))) for name in ("coef", "se")}
        return arrays | {
            name: state[name] + 0 for name in ("df_resid", "iterations", *cls._numbers)
        }


class QuantileFit(_RobustFit):
    kind = "quantile"
    title = "Quantile regression"
    q: float
    loss: float  # the sum of the check loss
    _numbers = ("q", "loss")

    def _sections(self) -> list[str | Grid]:
        lines = f"Quantile: {self.q:g}, check loss: {number(self.loss, 6)}\n{self._quality()}"
        return [
            *self._coefficient_sections(),
            f"Standard errors: Powell's kernel sandwich\n{lines}",
        ]


class HuberFit(_RobustFit):
    kind = "huber"
    title = "Huber regression"
    k: float
    scale: float
    _numbers = ("k", "scale")

    def _sections(self) -> list[str | Grid]:
        line = f"k: {self.k:g}, scale: {number(self.scale)}, {plural(self.iterations, 'iteration')}"
        return [*self._coefficient_sections(), f"{line}\n{self._quality()}"]
