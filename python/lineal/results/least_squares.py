"""The result of `ols`."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal.common import Array, Matrix, Side, State, Table, frozen, joined, lazy
from lineal.design import DesignBatch
from lineal.errors import DataError
from lineal.inference import Estimate, anova, checks, f_p, hypotheses, t_critical
from lineal.inference.anova import Truths
from lineal.inference.influence import dfbetas, influence
from lineal.inference.intervals import intervals, on_original_scale
from lineal.inference.quantiles import quantiles
from lineal.results import prediction
from lineal.results.fit import Rows
from lineal.results.model import LeastSquaresModel
from lineal.results.named import named
from lineal.results.summary import Grid
from lineal.results.with_errors import FitWithErrors
from lineal.sources import Data
from lineal.text import Formatter, p_value, quote_all

_RowMeasure = Callable[[Estimate, DesignBatch, Array], dict[str, Array]]


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquaresFit(FitWithErrors):
    """The result of `lineal.ols`, with R's statistics and diagnostics.

    Examples
    --------
    >>> fit = lineal.ols("mpg ~ horsepower", auto)
    >>> round(fit.r2, 4), round(fit.f, 1), fit.df_resid
    (0.6059, 599.7, 390)
    """

    model: LeastSquaresModel

    _kind = "ols"
    title = "Least squares"

    @property
    def _solution(self) -> _core.Solution:
        return self.model.narrow_estimate.solution

    @property
    def _df(self) -> float:
        return self.model.narrow_estimate.df

    @lazy
    def slopes(self) -> Array:
        """The other coefficients. `X @ slopes + intercept` predicts, so an aliased one is 0."""
        slopes, design = self.model.estimate.slopes, self.model.design
        if design.formula.matrix_width and design.is_plain and not design.formula.is_whole_matrix:
            # A sub-model of a matrix still multiplies the whole matrix.
            slopes, chosen = np.zeros(design.formula.matrix_width), slopes
            slopes[[int(name[1:]) for name in design.formula.inputs]] = chosen
        return frozen(slopes)

    @lazy
    def se(self) -> Array:
        """The standard errors, aligned with `names`."""
        return named(self.model.estimate.errors, self.model.design)

    @lazy
    def cov(self) -> Array:
        """The covariance of the coefficients. It is NaN for those whose `se` is."""
        matrix = self.model.estimate.covariance_of(self.model.estimate.unwhitener)
        is_unknown = np.isnan(self.se)
        matrix[is_unknown] = matrix[:, is_unknown] = np.nan
        return frozen((matrix + matrix.T) / 2)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, and of any absorbed effects."""
        return self._solution.rank() + self.model.narrow_estimate.num_absorbed

    @property
    def df_resid(self) -> float:  # type: ignore[override]
        """The rows less the rank. It is a fraction only under a half-life."""
        return self.model.narrow_estimate.df_resid

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return self._solution.sigma()

    @property
    def rss(self) -> float:
        """The weighted sum of squared residuals."""
        return self._solution.residual_norm * self._solution.residual_norm

    @property
    def tss(self) -> float:
        """The weighted sum of squares of the response, centred unless the model has no constant."""
        return self.model.totals.total_norm * self.model.totals.total_norm

    @property
    def r2(self) -> float:
        """1 - `rss` / `tss`."""
        return self._solution.r_squared()

    @property
    def _df_model(self) -> int:
        return self._solution.rank() - self.model.estimate.intercept

    @property
    def adj_r2(self) -> float:
        """`r2` adjusted for the number of slopes."""
        df = self.df_resid
        return 1 - (1 - self.r2) * (df + self._df_model) / df if df > 0 else math.nan

    @lazy
    def f(self) -> float:
        """The statistic for all slopes being zero, under the fit's covariance."""
        return hypotheses.overall_f(self.model.estimate)

    @property
    def f_p(self) -> float:
        """The p-value of `f`."""
        return float(f_p(self.f, self._df_model, self._df))

    @property
    def loglik(self) -> float:
        """The log-likelihood under normal errors."""
        factor, norm = self.model.narrow_estimate.factor, self._solution.residual_norm
        n, log_norm = self.model.narrow_estimate.observations, math.log(norm) if norm else -math.inf
        return (factor.log_weights - n * (math.log(2 * math.pi / n) + 1 + 2 * log_norm)) / 2

    @property
    def aic(self) -> float:
        """Akaike's criterion. As in R, sigma counts as a parameter."""
        return 2 * (self.rank + 1) - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Schwarz's criterion, with the same parameters."""
        return math.log(self.model.narrow_estimate.observations) * (self.rank + 1) - 2 * self.loglik

    @property
    def steps(self) -> Table:
        """For a fit from `stepwise`: its start, and each term added or removed."""
        if self.model.steps is None:
            raise AttributeError("only a fit from stepwise has steps")
        return self.model.table(self.model.steps)

    def anova(self, type: int | str = 1) -> Table:
        """Analyse the variance by term.

        Parameters
        ----------
        type : {1, 2, 3}, default 1
            1 adds the terms in order, as R's `anova`. 2 and 3 are those of `car::Anova`, 3 under
            sum contrasts whatever the fit's coding. They follow the fit's covariance. 1 cannot,
            and warns if the fit has a robust one.

        Returns
        -------
        table
            `term`, `df`, `sum_sq`, `f` and `p`, with a last row for the residuals. Type 3 starts
            with the intercept, and is NaN for a term that averages over an empty cell.

        Examples
        --------
        >>> list(lineal.ols("mpg ~ weight + C(origin)", auto).anova(2)["df"])
        [1, 2, 388]
        """
        self._require_least_squares("anova()")
        known = self.model.totals.counts.covariates
        truths = [
            own
            for own in self.model.design.formula.predictors
            if own.is_condition
            or (own.is_column and own.name in known and known[own.name].is_truth)
        ]
        return self.model.table(self._anova(type, truths))

    def _anova(self, kind: int | str, truths: Truths) -> dict[str, Any]:
        return anova.anova(self.model.estimate, kind, truths)

    def vif(self) -> Table:
        """Compute each term's variance inflation, generalised as in `car::vif`.

        Returns
        -------
        table
            `term`, `vif`, `df` and `tolerance`.

        Examples
        --------
        >>> round(lineal.ols("mpg ~ weight + horsepower", auto).vif()["vif"][0], 2)
        3.96
        """
        self._require_free_slopes("vif()")
        return self.model.table(anova.vif(self.model.estimate))

    def check(self, data: Rows = None) -> checks.Checks:
        """Judge each assumption of least squares, in one more pass.

        Parameters
        ----------
        data : source or tuple, optional
            As in `residuals`.

        Returns
        -------
        Checks
            A mapping of verdicts, which prints as a table with advice.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).check()["breusch_pagan"].verdict
        'PROBLEM'
        """
        return self._checks(data)

    def _checks(self, data: Rows) -> checks.Checks:
        return checks.check(self.model.estimate, self.model.fitted_rows(data, "check()"))

    def influence(self, data: Rows = None) -> Table:
        """Measure what each row does to the fit.

        Parameters
        ----------
        data : source or tuple, optional
            As in `residuals`.

        Returns
        -------
        table
            For each used row: `fitted`, `residual`, `leverage`, `standardized`, `studentized`,
            `cooks_d`, `dffits` and `row`, its place in the source counted from 0.

        Examples
        --------
        >>> round(sum(lineal.ols("mpg ~ weight", auto).influence()["leverage"]), 6)
        2.0
        """
        return self._used_row_table(data, "influence()", influence)

    def dfbetas(self, data: Rows = None) -> Table:
        """Measure how far leaving each row out moves each coefficient, in standard errors.

        Parameters
        ----------
        data : source or tuple, optional
            As in `residuals`.

        Returns
        -------
        table
            A row for each used row. A column for each coefficient, and `row` as in `influence`.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).dfbetas().shape
        (392, 3)
        """
        return self._used_row_table(data, "dfbetas()", dfbetas)

    def _require_least_squares(self, work: str) -> None:
        """Refuse work that rests on the fit having the least sum of squares, if it has not."""

    def _require_free_slopes(self, work: str) -> None:
        """Refuse work that needs each slope to be estimated, if some are restricted."""

    def _require_leverage(self, work: str) -> None:
        """Refuse work that needs each row's leverage, if that is not known."""

    def _used_row_table(self, data: Rows, work: str, measure: _RowMeasure) -> Table:
        self._require_leverage(work)
        rows, estimate = self.model.fitted_rows(data, work), self.model.estimate

        def step(batch: DesignBatch, residuals: Array) -> tuple[dict[str, Array], Any]:
            columns = measure(estimate, batch, residuals)
            columns["row_" if "row" in columns else "row"] = batch.used_places()
            return columns, batch.used(batch.raw.index)

        parts = rows.with_places().collect(step)
        return prediction.per_row_table(rows.data, parts)

    def _interval_columns(self, level: float, original_scale: bool) -> prediction.Columns:
        columns = functools.partial(intervals, self.model.estimate, t_critical(level, self._df))
        if not original_scale:
            return columns
        return lambda batch: on_original_scale(self.model.design.formula, columns(batch))

    def predict_interval(
        self,
        new: Matrix | Data,
        level: float = 0.95,
        *,
        weights: Side = None,
        unseen: str = "raise",
        original_scale: bool = False,
    ) -> Table:
        """Predict new rows, with limits for their mean and for one observation.

        Parameters
        ----------
        new, unseen, original_scale
            As in `predict`, but for "mean". On the original scale, `se` is by the delta method.
        level : float, default 0.95
            The level of both intervals.
        weights : str or array-like, optional
            The new rows' weights. By default they are in the fit's weight column. If the fit is
            weighted and a row has none, its `pred_` limits are NaN, with a warning.

        Returns
        -------
        table
            `fit`, `se`, `conf_low`, `conf_high`, `pred_low` and `pred_high`.

        Examples
        --------
        >>> limits = lineal.ols("mpg ~ horsepower", auto).predict_interval({"horsepower": [98]})
        >>> round(limits["pred_low"][0], 2), round(limits["pred_high"][0], 2)
        (14.81, 34.12)
        """
        columns = self._interval_columns(level, original_scale)
        data = prediction.rows_for_intervals(self.model, new, unseen, weights)
        parts = data.collect(lambda b: (prediction.for_every_row(columns, b), b.raw.index))
        return prediction.per_row_table(data, parts)

    def _sections(self, number: Formatter) -> list[str | Grid]:
        sections: list[str | Grid] = []
        if (quartiles := self._quartiles) is not None:
            title = "Residuals" if self.model.data.roles.weights is None else "Weighted residuals"
            cells = [number(value) for value in quartiles]
            sections.append(Grid(title, [["Min", "1Q", "Median", "3Q", "Max"], cells], ()))
        df_resid, df = (f"{round(value, 1):,}" for value in (self.df_resid, self._df))
        lines = [
            f"Residual standard error: {number(self.sigma)} on {df_resid} degrees of freedom",
            f"{self._quality(number)}, adjusted R-squared: {number(self.adj_r2)}",
            *self._f_lines(number),
        ]
        if not self.model.design.formula.instrumented:
            lines.append(f"AIC: {number(self.aic, 6)}, BIC: {number(self.bic, 6)}")
        if (covariance := self.model.narrow_estimate.covariance) is not None:
            tests = f"; tests on {df} degrees of freedom" if self._df != self.df_resid else ""
            lines.insert(0, f"Standard errors: {covariance.label}{tests}")
            if self.df_resid > 0 and (is_unmeasured := self._lacks_error()).any():
                unit = "cluster" if covariance.label.startswith("clustered") else "row"
                names = quote_all(np.array(self.names, object)[is_unmeasured])
                lines.append(
                    f"No standard error for {names}: each rests on a single {unit}, or on rows "
                    "that are fitted exactly, so the residuals cannot show its error."
                )
        if self.model.steps is not None:
            lines.append("The terms were chosen on these rows, so the p-values are too small.")
        return [*sections, *self._coefficient_sections(number), "\n".join(lines)]

    def _lacks_error(self) -> Array:
        return np.isnan(self.se) & ~np.isnan(self.coef)

    def _f_lines(self, number: Formatter) -> list[str]:
        if not self._df_model:
            return ["There are no slopes, so F is not defined."]
        df = f"{self._df_model:,} and {round(self._df, 1):,}"
        lines = [f"F-statistic: {number(self.f)} on {df} DF, p-value: {p_value(self.f_p)}"]
        if self.model.narrow_estimate.covariance is not None and math.isnan(self.f):
            lines.append("The covariance is singular, so F is not defined.")
        return lines

    @lazy
    def _quartiles(self) -> Array | None:
        """Only where the rows are at hand: a summary never reads a file."""
        if self.model.data.source.in_memory:
            with contextlib.suppress(DataError):
                parts = self.model.fitted_rows(None, "").collect(lambda *part: part)
                return residual_quartiles(parts)
        return self.model.quartiles

    def _state(self) -> State:
        return self.model.state()

    @classmethod
    def _from_state(cls, state: State) -> Self:
        return cls(cls._model_from(state))

    @classmethod
    def _model_from(cls, state: State) -> LeastSquaresModel:
        return LeastSquaresModel.from_state(state)


def residual_quartiles(parts: list[tuple[DesignBatch, Array]]) -> Array:
    """Of the weighted residuals of some batches."""
    values = joined([residuals * np.sqrt(batch.used_weights()) for batch, residuals in parts])
    counts = [batch.used(batch.counts) for batch, _ in parts if batch.counts is not None]
    return quantiles(values, joined(counts) if counts else None)
