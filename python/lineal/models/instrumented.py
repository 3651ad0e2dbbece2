"""Two-stage least squares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Side
from lineal.design import Design, FittedRows, ModelData, Moments
from lineal.design.roles import Clusters
from lineal.errors import FormulaError
from lineal.factors import read_factor
from lineal.formula import Formula, Key, Variable
from lineal.habits import takes_habits
from lineal.inference import Estimate
from lineal.inference.covariance import Sandwich, choose_sandwich, kind_of, refuse_leverage
from lineal.inference.instruments import TwoStages, on_joint_rows
from lineal.models.arguments import Responses, model_data
from lineal.results.absorbed import AbsorbedFit, AbsorbedModel
from lineal.results.instrumented import AbsorbedInstrumentedFit, InstrumentedFit
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.model import LeastSquaresModel
from lineal.results.with_errors import warn_aliased
from lineal.solvers.absorption import absorb
from lineal.sources import Witness

_USAGE = "iv takes a formula with instruments, as in 'y ~ x | price ~ tax', and its data"


@takes_habits
def iv(
    formula: str | Formula,
    data: Responses,
    *,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    cov: str = "classical",
    lags: int | None = None,
    cluster: Clusters = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> InstrumentedFit:
    """Fit by two-stage least squares.

    Parameters
    ----------
    formula : str
        As in "y ~ x | price ~ tax + cost", or with absorbed effects "y ~ x | state | price ~ tax".
        With no exogenous term, write "y ~ 1 | price ~ tax".
    data : table, path, any other source, or Accumulator
        The rows. An accumulator must have every term and instrument among its own terms.
    cov : {"classical", "HC0", "HC1", "HAC"}, default "classical"
        The covariance of both stages. All but the first take a further pass for each stage.
    weights, counts, missing, lags, cluster, threads, progress
        As in `ols`.

    Returns
    -------
    InstrumentedFit
        With `first_stage` and `iv_tests()`. Too few instruments raise a `DataError`.

    Examples
    --------
    >>> lineal.iv("mpg ~ year | horsepower ~ cylinders", auto).coef.round(3)
    array([ 2.791, -0.167,  0.502])
    """
    if not isinstance(formula, str | Formula):
        raise TypeError(_USAGE)
    cov = kind_of(cov)
    sandwich = choose_sandwich(cov, lags, cluster is not None)
    refuse_leverage(cov, "instruments")
    shared = formula, data, True, 1, weights, counts, missing, threads, progress
    rows = model_data(*shared, clusters=cluster, takes_effects=True, takes_instruments=True)
    if not rows.formula.instrumented:
        raise FormulaError(_USAGE)
    if sandwich:
        rows.source.require_repeatable("a robust covariance")
    with rows.source.remembering():
        fit = _Stages(rows, sandwich).fit()
    warn_aliased(fit)
    return fit


class _Stages:
    """Reads the columns of both stages together, and makes a model of each."""

    def __init__(self, data: ModelData, sandwich: Sandwich | None) -> None:
        formula = self._formula = data.formula
        self._data = data._replace(
            formula=formula.with_plain_terms([*formula.terms, *formula.instruments])
        )
        self._sandwich = sandwich
        self._absorption = absorb(self._data, is_full=True) if formula.absorbed else None
        self._factor = self._absorption.within if self._absorption else read_factor(self._data)
        self._joint = Design(self._data.formula, self._factor.design.levels, is_full=True)
        self._first_terms = [*formula.exogenous, *formula.instruments]

    def fit(self) -> InstrumentedFit:
        first = self._joint.with_formula(self._formula.with_plain_terms(self._first_terms))
        second = self._joint.with_formula(self._formula)
        stages = TwoStages(self._factor, first, second)
        solution = stages.solution()
        model = self._model(self._data, second, solution, second.keys)
        self._set_covariance(model, second.keys, first.keys[:-1], stages.projection())
        first_stages = {
            second.column_names[column]: self._first_stage(stages, column)
            for column in stages.instrumented
        }
        tests = stages.tests(model.estimate)
        if isinstance(model, AbsorbedModel):
            return AbsorbedInstrumentedFit(model, first_stages, tests)
        return InstrumentedFit(model, first_stages, tests)

    def _first_stage(self, stages: TwoStages, column: int) -> LeastSquaresFit:
        second, joint = stages.second, self._data.formula
        term, name = second.parts[column][0], second.column_names[column]
        is_variable = len(term) == 1 and term[0].name == name
        response = term[0] if is_variable else Variable.column(name)
        # The same columns choose the rows, so the model's response and offsets join the terms.
        terms = [(joint.response,), *(own for own in joint.terms if own != (response,))]
        terms += [
            (Variable.from_source(f"I{own.source.removeprefix('offset')}"),)
            for own in joint.offsets
        ]
        changes: Any = {"response": response, "offsets": ()}
        data = self._data._replace(formula=replace(joint, listed=terms, **changes))
        if data.source.in_memory:  # its witness goes by a sample of the response
            data = data._replace(witness=Witness())
        if not is_variable:  # a dummy or a product is no column that could be read again
            data = data.without_rows()
        design = stages.first.with_formula(replace(stages.first.formula, **changes))
        keys = [*design.keys[:-1], second.keys[column]]
        model = self._model(data, design, stages.first_solution(column), keys)
        self._set_covariance(model, keys, keys[:-1], np.eye(design.width))
        return AbsorbedFit(model) if isinstance(model, AbsorbedModel) else LeastSquaresFit(model)

    def _model(
        self, data: ModelData, design: Design, solution: _core.Solution, keys: Sequence[Key]
    ) -> LeastSquaresModel:
        if self._absorption:
            estimate = Estimate(design, solution, None, self._absorption.rows.rank)
            return AbsorbedModel.of(data, estimate, self._absorption, keys)
        model = LeastSquaresModel(data, Estimate(design, solution), self._factor.counts)
        model.moments = Moments.of(self._factor.select_keys(keys))
        return model

    def _set_covariance(
        self,
        model: LeastSquaresModel,
        keys: Sequence[Key],
        instruments: Sequence[Key],
        projection: Array,
    ) -> None:
        if self._sandwich is None:
            return
        estimate, joint = model.estimate, self._joint
        centre = self._factor.select(joint).means_high[0] * estimate.intercept
        bread, residuals = on_joint_rows(joint, centre, estimate, keys, instruments, projection)
        effects = None
        if self._absorption:
            effects = self._absorption.rows
            bread = bread.with_unabsorbed(*self._absorption.factors(joint.keys))
        scores = FittedRows(
            self._data._replace(design=joint, effects=effects), residuals, model.totals
        )
        model.estimate = estimate.with_covariance(self._sandwich(bread, scores, estimate.df_resid))
