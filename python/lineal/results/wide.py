"""The result of `ols` where one category has so many levels that its dummies are not formed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen, lazy, ratio
from lineal.design import Dependence, ModelData, Totals
from lineal.errors import DataError, warn
from lineal.factors import LabelledFactor
from lineal.factors.labelled import factor_from_state, factor_state
from lineal.formula import MAX_COLUMNS, Variable, term_name
from lineal.inference import Estimate, anova, hypotheses
from lineal.inference.covariance import Sandwich
from lineal.inference.elimination import Elimination, dense_factor, levelled_factor
from lineal.inference.wide_errors import wide_errors
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.model import FittedModel, LeastSquaresModel
from lineal.results.named import named
from lineal.text import Formatter, printable, quote


class WideModel(LeastSquaresModel):
    """Its narrow estimate is within the category's levels. The whole one is built on demand."""

    category: Variable
    errors: Array
    robust_f: float | None = None  # under a sandwich, if that needed no whole matrix
    _levelled: _core.Factor | None  # None where there are too many columns for a whole estimate
    _sandwich: Sandwich | None = None

    def __init__(self, base: FittedModel, category: Variable, within: Estimate) -> None:
        self.data, self.design = base.data, base.design
        self.predictor, self.totals = base.predictor, base.totals
        self.category, self._within = category, within
        self.moments = base.moments  # type: ignore[assignment]

    @classmethod
    def of(
        cls, data: ModelData, factor: LabelledFactor, kind: str, sandwich: Sandwich | None
    ) -> Self:
        """`kind` names the `sandwich`, which is HC0 to HC3 or one way of clustering."""
        design, name = factor.design, factor.columns.widest
        category = next(own for own in design.formula.predictors if own.name == name)
        levelled = levelled_factor(
            factor, design.without((category,)).keys, design.levels[category.name]
        )
        fitted = Elimination(design, category, levelled, data.threads)
        predictor, solution = fitted.predictor(), fitted.within.solution
        rounding = Totals.rounding_of(predictor, fitted.moments)
        norms = solution.residual_norm, fitted.total_norm()
        totals = Totals(factor.counts, *norms, rounding, fitted.moments.weight)
        model = cls(FittedModel(data, design, predictor, totals), category, fitted.within)
        model.moments = fitted.moments
        model.coefficients, model.dependence = frozen(fitted.coefficients), fitted.dependence()
        model.errors, model._sandwich = fitted.unit_errors * solution.sigma(), sandwich
        model._levelled = levelled if design.width <= MAX_COLUMNS else None
        if sandwich:
            model.errors, covariance, model.robust_f = wide_errors(
                kind, fitted, model.fitted_rows(None, "cov="), factor
            )
            model._within = fitted.within.with_covariance(covariance)
        return model

    @property
    def narrow_estimate(self) -> Estimate:
        return self._within

    @property
    def has_estimate(self) -> bool:
        return self._levelled is not None

    def estimate_for(self, multiples: Array) -> tuple[Estimate, Array]:
        """The fit within levels serves for coefficients that the category leaves alone."""
        first, own = int(self.design.formula.intercept), self.design.columns_of((self.category,))
        places = np.arange(first, len(self.errors))
        places = np.delete(places, slice(own.columns.start, own.columns.stop))
        is_apart = np.zeros(len(self.errors), bool)
        is_apart[places] = ~np.isnan(self.errors[places])
        is_apart[self.dependence.involved if self.dependence else []] = False
        if multiples[:, ~is_apart].any():
            return self.estimate, multiples
        return self.narrow_estimate, multiples[:, places]

    @lazy
    def estimate(self) -> Estimate:
        """With a column for each dummy."""
        design, totals, narrow = self.design, self.totals, self.narrow_estimate
        if self._levelled is None:
            name = printable(self.category.inputs[0])
            raise DataError(
                f"this needs a matrix over all {design.width:,} columns, and the limit is "
                f"{MAX_COLUMNS:,}. Absorb {quote(self.category.name)}, as in 'y ~ x | {name}'"
            )
        factor = dense_factor(design, self.category, self._levelled)
        norms = totals.residual_norm, totals.total_norm
        intercept = design.formula.intercept
        solution = _core.Solution.restore(factor, intercept, self.coefficients, *norms)
        estimate = Estimate(design, solution)
        if narrow.covariance is None:
            return estimate
        if self._sandwich:
            return estimate.with_covariance(
                self._sandwich(estimate.bread, self.fitted_rows(None, "this"), estimate.df_resid)
            )
        warn(
            f"a saved fit keeps the robust errors of the levels of {quote(self.category.name)}, "
            "but not their covariances, so what needs those is NaN. Fit it again for them"
        )
        unknown = np.full((estimate.solution.rank(),) * 2, np.nan)
        return estimate.with_covariance(narrow.covariance._replace(meat=unknown, blind=unknown[:0]))

    def state(self) -> State:
        return FittedModel.state(self) | {
            "category": self.category.source,
            "within": self.narrow_estimate.state(),
            "coef": self.coefficients,
            "se": self.errors,
            "f": self.robust_f,
            "dependence": self.dependence and self.dependence._asdict(),
            "factor": self._levelled and factor_state(self._levelled),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved, category = FittedModel.from_state(state), Variable.from_source(state["category"])
        within = Estimate.from_state(state["within"], saved.design.without((category,)))
        model = cls(saved, category, within)
        model.coefficients, model.errors = frozen(state["coef"]), state["se"]
        model.robust_f = state["f"]
        model.dependence = state["dependence"] and Dependence(**state["dependence"])
        model._levelled = state["factor"] and factor_from_state(state["factor"])
        return model


@dataclass(frozen=True, eq=False, repr=False)
class WideFit(LeastSquaresFit):
    """A least-squares fit whose widest category has over 500 levels.

    Its coefficients and their errors cost what the levels do. Work that needs their covariances,
    such as `cov`, `check` and `predict_interval`, forms those on first use, up to 10,000 columns.

    Examples
    --------
    >>> shops = {"shop": np.arange(2000) // 2, "sales": np.arange(2000.0)}
    >>> lineal.ols("sales ~ C(shop)", shops).coef[:3]
    array([0.5, 2. , 4. ])
    """

    model: WideModel

    _kind = "wide"

    @lazy
    def slopes(self) -> Array:
        """The other coefficients. `X @ slopes + intercept` predicts, so an aliased one is 0."""
        return frozen(self.model.predictor.slopes.view())

    @lazy
    def se(self) -> Array:
        """The standard errors, aligned with `names`."""
        return named(frozen(self.model.errors), self.model.design)

    @property
    def r2(self) -> float:
        """1 - `rss` / `tss`."""
        return self.model.totals.r2()

    @property
    def _df_model(self) -> int:
        return self.rank - self.model.design.formula.intercept

    @lazy
    def f(self) -> float:
        """The statistic for all slopes being zero, under the fit's covariance."""
        if self.model.narrow_estimate.covariance is None:
            relative_sigma = self.sigma / (self.model.totals.total_norm or math.nan)
            return float(ratio(self.r2 / self._df_model, relative_sigma**2))
        if self.model.robust_f is None and self.model.has_estimate:
            return hypotheses.overall_f(self.model.estimate)
        return math.nan if self.model.robust_f is None else self.model.robust_f

    def _f_lines(self, number: Formatter) -> list[str]:
        if self.model.narrow_estimate.covariance is not None and self.model.robust_f is None:
            return ["F needs the covariances of all the levels, so it is not shown."]
        return super()._f_lines(number)

    def _anova(self, kind: int | str, truths: anova.Truths) -> dict[str, Any]:
        """A saved fit lacks the levels' robust covariances, which the other terms do not need."""
        table, model = super()._anova(kind, truths), self.model
        covariance = model.estimate.covariance
        if kind in (1, "I") or covariance is None or not np.isnan(covariance.meat).any():
            return table
        within = anova.anova(model.narrow_estimate, kind, truths)
        with_category = [set(own) for own in model.design.formula.terms if model.category in own]
        for row, term in enumerate(model.narrow_estimate.design.formula.terms):
            place = table["term"].index(term_name(term))
            is_apart = model.category not in term and not any(
                map(set(term).issubset, with_category)
            )
            if is_apart and table["df"][place] == within["df"][row]:
                table["f"][place], table["p"][place] = within["f"][row], within["p"][row]
        return table

    @classmethod
    def _model_from(cls, state: State) -> WideModel:
        return WideModel.from_state(state)
