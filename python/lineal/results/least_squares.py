"""The result of `ols`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, State, Table, frozen, lazy, ratio
from lineal.errors import DataError
from lineal.fitting.block import Block
from lineal.fitting.ledger import factor_from_state, factor_state
from lineal.fitting.plane import FittedRows, Plane, Totals, deviations_of
from lineal.formula.design import Design
from lineal.inference import anova, checks, hypotheses
from lineal.inference.covariance import Covariance
from lineal.inference.distributions import TestResult, f_p
from lineal.inference.estimate import Estimate
from lineal.inference.influence import Influence
from lineal.inference.intervals import Intervals
from lineal.inference.quantiles import residual_quantiles
from lineal.results.prediction import Columns, on_original_scale, per_row_table, predict_block
from lineal.results.summary import Grid
from lineal.results.with_errors import FitWithErrors
from lineal.text import number, p_value


class LeastSquaresFit(FitWithErrors):
    kind = "ols"
    title = "Least squares"
    _solution: _core.Solution
    _covariance: Covariance | None = None  # None is the classical one
    _counts: tuple[int, int, Mapping[str, int]] | None = None  # n and the drops, if not all rows
    _steps: State | None = None

    @lazy
    def _estimate(self) -> Estimate:
        return Estimate(self._design, self._solution)

    @lazy
    def _plane(self) -> Plane:
        return self._estimate.plane

    @lazy
    def _totals(self) -> Totals:
        solution, factor = self._solution, self._estimate.factor
        rounding = self._plane.rounding(factor.weights[0], deviations_of(factor))
        counts = self._counts or (round(factor.observations), 0, {})
        return Totals(*counts, solution.residual_norm, solution.total_norm, rounding)

    @property
    def _factor(self) -> _core.Factor:  # type: ignore[override]
        return self._estimate.factor

    @property
    def _meat(self) -> Array | None:
        return None if self._covariance is None else self._covariance.meat

    @lazy
    def coef(self) -> Array:
        return self._solution.coefficients()

    @lazy
    def slopes(self) -> Array:
        slopes, formula = self._estimate.slopes(), self._design.formula
        if (
            formula.matrix_width
            and formula.num_plain_columns is not None
            and not formula.is_whole_matrix
        ):
            # A sub-model of a matrix still multiplies the whole matrix.
            slopes, chosen = np.zeros(formula.matrix_width), slopes
            slopes[[int(name[1:]) for name in formula.inputs]] = chosen
        return frozen(slopes)

    @lazy
    def se(self) -> Array:
        if self._covariance is None:
            return self._solution.errors()
        return frozen(np.sqrt(np.maximum(np.diag(self.cov), 0)))

    @lazy
    def cov(self) -> Array:
        """The covariance of the coefficients. Aliased ones have NaN."""
        root, meat = self._estimate.unwhitener, self._meat
        matrix = (
            (root * self.sigma) @ (root * self.sigma).T if meat is None else root @ meat @ root.T
        )
        is_aliased = np.isnan(self.coef)
        matrix[is_aliased] = matrix[:, is_aliased] = np.nan
        return frozen((matrix + matrix.T) / 2)

    @property
    def rank(self) -> int:
        return self._solution.rank()

    @property
    def df_resid(self) -> Any:
        return self._estimate.df_resid

    @property
    def sigma(self) -> float:
        return self._solution.sigma()

    @property
    def rss(self) -> float:
        return self._solution.residual_norm * self._solution.residual_norm

    @property
    def tss(self) -> float:
        return self._solution.total_norm * self._solution.total_norm

    @property
    def r2(self) -> float:
        return self._solution.r_squared()

    @property
    def _df_model(self) -> int:
        return self.rank - self._estimate.intercept

    @property
    def adj_r2(self) -> float:
        df = self.df_resid
        return 1 - (1 - self.r2) * (df + self._df_model) / df if df > 0 else math.nan

    @lazy
    def f(self) -> float:
        """The statistic for all slopes being zero, under the fit's covariance."""
        return hypotheses.overall_f(self._estimate, self._meat)

    @property
    def f_p(self) -> float:
        return float(f_p(self.f, self._df_model, self.df_resid))

    @property
    def loglik(self) -> float:
        factor, norm = self._estimate.factor, self._solution.residual_norm
        n, log_norm = factor.observations, math.log(norm) if norm else -math.inf
        return (factor.log_weights - n * (math.log(2 * math.pi / n) + 1 + 2 * log_norm)) / 2

    @property
    def aic(self) -> float:
        """As in R, sigma counts as a parameter."""
        return 2 * (self.rank + 1) - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self._estimate.factor.observations) * (self.rank + 1) - 2 * self.loglik

    @property
    def steps(self) -> Table:
        """For a fit from `stepwise`: its start, and each term added or removed."""
        if self._steps is None:
            raise AttributeError("only a fit from stepwise has steps")
        return self._table(self._steps)

    def anova(self, type: int = 1) -> Table:
        """The classical analysis of variance, whatever the fit's covariance."""
        return self._table(anova.anova(self._estimate, type))

    def vif(self) -> Table:
        return self._table(anova.vif(self._estimate))

    def test(self, hypothesis: str) -> TestResult:
        """The Wald F test of restrictions such as "a = b, c = 0"."""
        return hypotheses.wald_test(self._estimate, self._meat, hypothesis)

    def check(self, data: Any = None) -> checks.Checks:
        """A verdict on each assumption, from one more pass over the rows."""
        return checks.check(self._estimate, self._rows(data, "check()"))

    def influence(self, data: Any = None) -> Table:
        return _used_row_table(
            self._rows(data, "influence()"), Influence.of(self._estimate).columns
        )

    def dfbetas(self, data: Any = None) -> Table:
        """For each used row, how far leaving it out moves each coefficient, in standard errors."""
        influence, names = Influence.of(self._estimate), self.names
        scaled = ratio(self._estimate.unwhitener, self._solution.unit_errors()[:, None])
        return _used_row_table(
            self._rows(data, "dfbetas()"),
            lambda block, residuals: dict(
                zip(names, influence.dfbetas(block, residuals, scaled).T)
            ),
        )

    def _prediction_columns(self, level: float | None, original_scale: bool) -> Columns:
        if level is None:
            return super()._prediction_columns(level, original_scale)
        intervals, plane = Intervals.of(self._estimate, self._meat, level), self._plane
        response = self._design.formula.response.expression

        def columns(block: Block) -> dict[str, Array]:
            found = intervals.columns(block, predict_block(plane, block))
            for name in found.keys() - {"se"} if original_scale else ():
                found[name] = on_original_scale(response, found[name])
            return found

        return columns

    def predict_interval(
        self,
        new: Any,
        level: float = 0.95,
        *,
        weights: Any = None,
        unseen: str = "raise",
        original_scale: bool = False,
    ) -> Table:
        """Limits for the mean (`conf_`) and for one new observation (`pred_`) at each row."""
        columns = self._prediction_columns(level, original_scale)
        rows = self._predictor.rows_for(new, unseen, weights, self._reading[1].weights)
        return self._predictor.table(rows, columns)

    def _sections(self) -> list[str | Grid]:
        sections: list[str | Grid] = []
        if (quantiles := self._quantiles) is not None:
            title = "Residuals" if self._reading[1].weights is None else "Weighted residuals"
            cells = [number(value) for value in quantiles]
            sections.append(Grid(title, [["Min", "1Q", "Median", "3Q", "Max"], cells]))
        df = f"{self.df_resid:,}" if isinstance(self.df_resid, int) else f"{self.df_resid:,.1f}"
        lines = [
            f"Residual standard error: {number(self.sigma)} on {df} degrees of freedom",
            f"{self._quality()}, adjusted R-squared: {number(self.adj_r2)}",
            f"F-statistic: {number(self.f)} on {self._df_model} and {df} DF, "
            f"p-value: {p_value(self.f_p)}",
            f"AIC: {number(self.aic, 6)}, BIC: {number(self.bic, 6)}",
        ]
        if not self._df_model:
            lines[2] = "There are no slopes, so F is not defined."
        if self._covariance is not None:
            lines.insert(0, f"Standard errors: {self._covariance.label}")
            if self.df_resid > 0 and np.isnan(self._covariance.meat).any():
                lines.append("A row has leverage 1, so these errors are not defined. Use HC1.")
            elif self._df_model and math.isnan(self.f):
                lines.append("The covariance is singular, so F is not defined.")
        return [*sections, *self._coefficient_sections(), "\n".join(lines)]

    @lazy
    def _quantiles(self) -> Array | None:
        """Only where the rows are at hand: a summary never reads a file."""
        if self._data is None or not self._data.source.in_memory:
            return None
        try:
            return residual_quantiles(self._rows(None, ""))
        except DataError:
            return None

    def state(self) -> State:
        return super().state() | {
            "factor": factor_state(self._estimate.factor),
            "coef": self.coef,
            "covariance": self._covariance and self._covariance._asdict(),
            "steps": self._steps,
        }

    @classmethod
    def _own_attributes(cls, state: State, design: Design) -> State:
        factor, totals = factor_from_state(state["factor"]), Totals(**state["totals"])
        if factor.width != design.width + 1:
            raise ValueError("the factor does not match the formula")
        solution = _core.Solution.restore(
            factor, design.formula.intercept, state["coef"], totals.residual_norm, totals.total_norm
        )
        covariance = state["covariance"] and Covariance(**state["covariance"])
        return {"_solution": solution, "_covariance": covariance, "_steps": state["steps"]}


def _used_row_table(rows: FittedRows, columns: Any) -> Table:
    def step(block: Block, residuals: Array) -> tuple[dict[str, Array], Any]:
        return columns(block, residuals), block.used(block.batch.index)

    return per_row_table(rows.data, rows.collect(step))
