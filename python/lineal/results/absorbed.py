"""The result of `ols` with absorbed effects."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, Self

import numpy as np

from lineal.common import State, Table
from lineal.design import Dependence, FittedRows, LinearPredictor, ModelData, Moments, Totals
from lineal.design.effects import FittedEffects
from lineal.design.within import WithinRows
from lineal.formula import Key, term_name
from lineal.inference import Estimate
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.model import LeastSquaresModel
from lineal.results.summary import Grid
from lineal.solvers import SolverSummary
from lineal.solvers.absorption import Absorption, absorb
from lineal.text import Formatter, plural


class AbsorbedModel(LeastSquaresModel):
    """Its estimate is of what the effects leave. Its predictor and totals are of the rows."""

    effects: FittedEffects
    n_singletons: int
    solver: SolverSummary
    _within: WithinRows | None = None  # it is not saved, since it has a value for every column

    @classmethod
    def of(
        cls, data: ModelData, estimate: Estimate, absorption: Absorption, keys: Sequence[Key]
    ) -> Self:
        """`keys` are those of the estimate's columns and of its response."""
        model, rows = cls(data, estimate), absorption.rows
        weight, means, deviations = model.moments = Moments.of(absorption.raw.select_keys(keys))
        model.predictor = LinearPredictor(means, estimate.slopes)
        values = rows.combinations(keys, means, np.append(-estimate.slopes, 1))
        model.effects = FittedEffects(data.formula, rows.levels, values, absorption.sets)
        norms = estimate.solution.residual_norm, float(deviations[-1]) * math.sqrt(weight)
        rounding = Totals.rounding_of(model.predictor, model.moments)
        model.totals = Totals(absorption.within.counts, *norms, rounding, weight)
        model.dependence = None
        if (dependence := estimate.dependence) is not None:
            probes = np.pad([-dependence.probe, -dependence.cell_probe], [(0, 0), (0, 1)]).T
            level_probes = rows.combinations(keys, means, probes)
            model.dependence = dependence._replace(centre=means[:-1], level_probes=level_probes)
        model.n_singletons, model.solver = absorption.n_singletons, absorption.solver
        model._within = rows
        return model

    def fitted_rows(self, data: object, work: str) -> FittedRows:
        own = self.own_rows(data, work)
        within = self._within or absorb(own._replace(design=None, effects=None), is_full=True).rows
        own = own._replace(effects=within, skips_unseen=False)
        return FittedRows(own, self.estimate.predictor, self.totals)

    def state(self) -> State:
        return super().state() | {
            "effects": self.effects.state(),
            "n_singletons": self.n_singletons,
            "solver": list(self.solver),
            "dependence": self.dependence and self.dependence._asdict(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        model = super().from_state(state)
        model.effects = FittedEffects.from_state(state["effects"], model.design.formula)
        model.n_singletons = int(state["n_singletons"])
        model.solver = SolverSummary(*state["solver"])
        model.dependence = state["dependence"] and Dependence(**state["dependence"])
        return model


@dataclass(frozen=True, eq=False, repr=False)
class AbsorbedFit(LeastSquaresFit):
    """The result of `lineal.ols` with effects after a bar. They have values, but no errors.

    Examples
    --------
    >>> fit = lineal.ols("mpg ~ weight | year + origin", auto)
    >>> fit.names, round(fit.within_r2, 3), fit.df_resid
    (['weight'], 0.59, 376)
    """

    model: AbsorbedModel

    _kind = "absorbed"

    @property
    def r2(self) -> float:
        """1 - `rss` / `tss`, which credits the effects too."""
        return self.model.totals.r2()

    @property
    def adj_r2(self) -> float:
        """`r2` adjusted for the number of slopes and effects."""
        df = self.df_resid
        return 1 - (1 - self.r2) * (self.n - 1) / df if df > 0 else math.nan

    @property
    def within_r2(self) -> float:
        """The share that the slopes explain of what the effects leave."""
        return self.model.totals._replace(total_norm=self._solution.total_norm).r2()

    @property
    def n_singletons(self) -> int:
        """The number of rows left out because each was alone in some level."""
        return self.model.n_singletons

    @property
    def converged(self) -> bool | None:
        """Whether the effects were found to the solver's tolerance."""
        return self.model.solver.converged

    @property
    def iterations(self) -> int:
        """The steps that this took. One effect takes none."""
        return self.model.solver.iterations

    def fixed_effects(self) -> Table:
        """Tabulate the absorbed effects.

        Returns
        -------
        table
            `effect`, `level` and `value`. The first effect holds the constant. In each of the
            others, the first level of every connected set is zero.

        Examples
        --------
        >>> effects = lineal.ols("mpg ~ weight | origin", auto).fixed_effects()
        >>> list(effects["level"]), round(effects["value"][0], 2)
        (['1', '2', '3'], 43.73)
        """
        return self.model.table(self.model.effects.table(float(self.model.predictor.intercept)))

    def _refuse(self, work: str, need: str) -> NoReturn:
        raise ValueError(
            f"{work} needs {need}, which a fit with absorbed effects does not have. Write them "
            "before the bar, as categories in C()"
        )

    def _require_leverage(self, work: str) -> None:
        self._refuse(work, "each row's leverage")

    def _interval_columns(self, level: float, original_scale: bool) -> NoReturn:
        self._refuse("an interval", "the errors of the effects")

    def _rows_in_words(self) -> str:
        return f"{super()._rows_in_words()}; {plural(self.n_singletons, 'singleton')} left out"

    def _quality(self, number: Formatter) -> str:
        return f"Within R-squared: {number(self.within_r2)}\n{super()._quality(number)}"

    def _sections(self, number: Formatter) -> list[str | Grid]:
        effects = self.model.effects
        sizes = [
            f"{term_name(term)} ({plural(len(levels), 'level')})"
            for term, levels in zip(effects.formula.absorbed, effects.levels)
        ]
        lines = [f"Absorbed: {', '.join(sizes)}"]
        if len(sizes) == 2 and effects.sets:
            lines[0] += f", in {1 + effects.sets[0, 1][0].max():,} connected sets"
        if self.model.totals.total_norm and not self._solution.total_norm:
            lines.append("The effects determine the response, so t and p are not defined.")
        return ["\n".join([*lines, str(self.model.solver)]), *super()._sections(number)]

    @classmethod
    def _model_from(cls, state: State) -> AbsorbedModel:
        return AbsorbedModel.from_state(state)
