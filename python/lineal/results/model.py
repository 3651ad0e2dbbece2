"""What is behind every fit: the inner interface that plots, selection and estimators use."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal.common import Array, Side, State, Table, frozen, lazy, ratio
from lineal.design import Dependence, Design, LinearPredictor, ModelData, Moments, Roles, RowCounts
from lineal.design.arguments import open_new_rows
from lineal.design.effects import FittedEffects
from lineal.design.fitted_rows import FittedRows, Totals
from lineal.design.missing import should_drop
from lineal.design.roles import NO_ROLES
from lineal.design.serving import Serving
from lineal.errors import DataError, Message, check_choice, option
from lineal.formula import Formula
from lineal.inference import Estimate
from lineal.inference.subspace import RestrictedEstimate
from lineal.sources import NoRows, Source, is_source, make_table

_NO_INTERVAL = "a new level may lie anywhere about the average, so it has no interval. Pass "


def split_rows(data: object) -> tuple[Any, ...]:
    """What a `data=` argument stands for: X or a source, y or None, and any weights and counts."""
    is_paths = isinstance(data, tuple) and all(isinstance(own, str | os.PathLike) for own in data)
    return data if isinstance(data, tuple) and not is_paths else (data, None)


class FittedModel:
    """It refers to its rows without copying them, and never changes once a fit holds it."""

    factor: _core.Factor | None = None  # of the fitted rows, where the solver formed one
    dependence: Dependence | None = None  # where some columns are aliased
    effects: FittedEffects | None = None  # where some are absorbed
    moments: Moments | None = None  # of the columns. Release 0.1.0 saved them for ols alone

    def __init__(
        self, data: ModelData, design: Design, predictor: LinearPredictor, totals: Totals
    ) -> None:
        self.data, self.design, self.predictor, self.totals = data, design, predictor, totals

    @lazy
    def coefficients(self) -> Array:
        """The intercept, if there is one, and the slopes."""
        intercept = [self.predictor.intercept] * self.design.formula.intercept
        return frozen(np.concatenate([intercept, self.predictor.slopes]))

    @property
    def has_estimate(self) -> bool:
        """Whether it is of least squares, with few enough columns for a matrix over them."""
        return False

    def t_values(self, values: Array, errors: Array) -> Array:
        """NaN for a constant response, and where a restriction has left no error."""
        totals = self.totals
        is_testable = (errors != 0) | (not totals.residual_norm) if totals.total_norm else False
        return ratio(values, np.where(is_testable, errors, np.nan))

    def estimate_for(self, multiples: Array) -> tuple[Estimate, Array] | None:
        """What gives the errors of some combinations, and those in its columns. None if nothing."""
        return None

    def table(self, columns: Mapping[str, object]) -> Table:
        """In the library that the data came in."""
        return make_table(columns, self.data.source.is_pandas)

    @lazy
    def whole(self) -> Serving:
        """With every term."""
        return Serving(self.design, self.predictor, self.dependence, self.effects)

    @lazy
    def _without_zeros(self) -> Serving:
        return self.whole.without_zeros()

    @lazy
    def _with_mean_levels(self) -> Serving:
        return self._without_zeros.with_mean_levels()

    def serving(self, unseen: str) -> Serving:
        """What predicts under a user's rule for new levels, from the fewest inputs."""
        check_choice("unseen", unseen, ("raise", "nan", "mean"))
        return self._with_mean_levels if unseen == "mean" else self._without_zeros

    def on(
        self,
        source: Source,
        missing: str | None = None,
        unseen: str = "raise",
        serving: Serving | None = None,
        **sides: Side,
    ) -> ModelData:
        """Other rows, in the columns of `serving` or else all. Gaps are treated as in the fit."""
        drops = should_drop(missing) if missing else self.data.drops_missing
        if serving is None and unseen == "mean":
            raise ValueError(Message(_NO_INTERVAL, option("unseen", '"nan"')))
        check_choice("unseen", unseen, ("raise", "nan", "mean"))
        design, _, dependence, effects = serving or self.whole
        roles = NO_ROLES.with_given(**sides)
        data = ModelData(source, design.formula, roles, drops, self.data.threads)
        data = data._replace(design=design, dependence=dependence, has_new_rows=True)
        return data._replace(effects=effects, skips_unseen=unseen != "raise").prepared()

    def fitted_rows(self, data: object, work: str) -> FittedRows:
        """`data` is a source, or (X, y[, weights[, counts]]), for a fit that lacks its rows."""
        return FittedRows(self.own_rows(data, work), self.predictor, self.totals)

    def own_rows(self, data: object, work: str) -> ModelData:
        """The same rows, as `predictor` takes them, and with no check that they are the same."""
        own = self.data
        if data is not None:
            X, y, *sides = split_rows(data)
            if y is None and not is_source(X):
                raise TypeError("for a fit on arrays, pass data=(X, y)")
            given: dict[str, Side] = dict(zip(("weights", "counts"), sides))
            roles = Roles(own.roles.weights, own.roles.counts).with_given(**given)
            own = own._replace(source=open_new_rows(own.formula, X, y), roles=roles).prepared()
        elif isinstance(own.source, NoRows):
            raise DataError(f"{work} needs the fitted rows, which this fit lacks. Pass data=")
        else:
            own.source.require_repeatable(work)
        return own._replace(
            design=self.design, effects=self.effects, skips_unseen=bool(self.effects)
        )

    def state(self) -> State:
        """What is saved."""
        data, (counts, *norms) = self.data.without_rows(), self.totals
        options = {"weights": data.roles.weights, "counts": data.roles.counts}
        return {
            "design": self.design.state(),
            "row_formula": None if data.formula is self.design.formula else data.formula.state(),
            "options": options | {"drops_missing": data.drops_missing},
            "plane": self.predictor._asdict(),
            "moments": self._saved_moments(),
            "totals": counts._asdict()
            | counts.saved_covariates()
            | dict(zip(Totals._fields[1:], norms)),
        }

    def _saved_moments(self) -> list[Array | None] | None:
        """The deviations, and the means unless they are the plane's centre."""
        if self.moments is None:
            return None
        _, means, deviations = self.moments
        return [None if np.array_equal(means, self.predictor.centre) else means, deviations]

    @classmethod
    def from_state(cls, state: State) -> FittedModel:
        """The reverse of `state`."""
        design, predictor = Design.from_state(state["design"]), LinearPredictor(**state["plane"])
        width = design.width
        if predictor.centre.shape != (width + 1,) or predictor.slopes.shape != (width,):
            raise ValueError("the coefficients do not match the formula")
        options, totals, row_formula = state["options"], state["totals"], state["row_formula"]
        formula = Formula.from_state(row_formula, design.levels) if row_formula else design.formula
        roles = Roles(options["weights"], options["counts"])
        data = ModelData(NoRows(), formula, roles, options["drops_missing"])
        counts = RowCounts(totals["n"], totals["n_dropped"], totals["dropped"])
        counts = counts.with_saved_covariates(totals)
        norms = totals["residual_norm"], totals["total_norm"], totals["rounding"]
        weight = totals.get("weight", counts.n)  # release 0.1.0 did not save it
        model = FittedModel(data, design, predictor, Totals(counts, *norms, weight))
        if state.get("moments"):
            means, deviations = state["moments"]
            model.moments = Moments(
                weight, predictor.centre if means is None else means, deviations
            )
        return model


class LeastSquaresModel(FittedModel):
    """All but the estimate is worked out on first use, since a small fit cannot afford more."""

    steps: State | None = None  # the table of a search that chose the terms
    quartiles: Array | None = None  # of the residuals of a file, which a summary must not read

    def __init__(
        self, data: ModelData, estimate: Estimate, counts: RowCounts | None = None
    ) -> None:
        self.data, self.design, self.estimate = data, estimate.design, estimate
        self._counts, self.coefficients = counts, estimate.coefficients

    @property
    def narrow_estimate(self) -> Estimate:
        """One with the same residuals and degrees of freedom, which is always cheap."""
        return self.estimate

    @property
    def has_estimate(self) -> bool:
        return True

    def estimate_for(self, multiples: Array) -> tuple[Estimate, Array]:
        return self.estimate, multiples

    @lazy
    def factor(self) -> _core.Factor:
        return self.estimate.factor

    @lazy
    def dependence(self) -> Dependence | None:
        return self.estimate.dependence

    @lazy
    def moments(self) -> Moments:
        return Moments.of(self.factor)

    @lazy
    def predictor(self) -> LinearPredictor:
        return self.estimate.predictor

    @lazy
    def totals(self) -> Totals:
        solution, counts = self.estimate.solution, self._counts
        rounding = Totals.rounding_of(self.predictor, self.moments)
        counts = counts or RowCounts(round(self.factor.observations))
        weight = float(self.factor.weights[0])
        return Totals(counts, solution.residual_norm, solution.total_norm, rounding, weight)

    def state(self) -> State:
        return self.estimate.state() | super().state() | {"steps": self.steps}

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = FittedModel.from_state(state)
        kind = RestrictedEstimate if "restriction" in state else Estimate
        model = cls(saved.data, kind.from_state(state, saved.design))
        model.predictor, model.steps = saved.predictor, state["steps"]
        model.moments = saved.moments or model.moments
        model.totals = saved.totals._replace(weight=float(model.factor.weights[0]))
        return model
