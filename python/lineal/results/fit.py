"""What every fit can do. Its methods are doors: the work is in the modules named for it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Self, TypeAlias

import numpy as np

from lineal import _core
from lineal.common import Array, FilePath, Matrix, Side, State, Vector, frozen, joined, lazy
from lineal.design.arguments import open_new_rows
from lineal.design.equation import Equation
from lineal.errors import check_whole
from lineal.formula import term_name
from lineal.habits import ATTRIBUTES
from lineal.metrics import ErrorSums
from lineal.results import prediction
from lineal.results.model import FittedModel
from lineal.results.named import named
from lineal.results.one_row import RowPredictor, plain_predictor
from lineal.results.prediction import Columns, Scores
from lineal.results.publishing import MakeTablesPlugin
from lineal.results.questions import Questions
from lineal.results.summary import Grid, Summary
from lineal.solvers import SolverSummary
from lineal.sources import Data, is_source, refuse_overwriting
from lineal.storage import Saveable
from lineal.text import Formatter, formatter, plural, printable

# The rows of a fit that lacks them: a source, or (X, y[, weights[, counts]]).
Rows: TypeAlias = "Data | tuple[Matrix | Data | None, ...] | None"


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Questions, MakeTablesPlugin, Saveable):
    """A fitted linear model, as every fitting function returns one.

    It is immutable, and refers to its rows without copying them. Printing it shows its summary.

    Attributes
    ----------
    model : FittedModel
        The inner interface for lineal's own layers. It may change in any release.

    Examples
    --------
    >>> fit = lineal.ols("mpg ~ weight + C(origin)", auto)
    >>> isinstance(fit, lineal.Fit), fit.n, fit.terms
    (True, 392, ['weight', 'C(origin)'])
    """

    model: FittedModel

    def _check_destination(self, path: FilePath) -> None:
        refuse_overwriting(self.model.data.source, path, "the saved fit")

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            if name in ATTRIBUTES:
                raise AttributeError(f"a fit has no {name!r}. In lineal, use {ATTRIBUTES[name]}")
            return object.__getattribute__(self, name)  # for its own message

    def __copy__(self) -> Self:
        return self

    @property
    def title(self) -> str:
        """The kind of model, in words."""
        raise NotImplementedError

    @property
    def names(self) -> list[str]:
        """The coefficients' names, with `Intercept` first."""
        return self.model.design.names

    @property
    def terms(self) -> list[str]:
        """The formula's terms. A category is one term, with a coefficient for each level."""
        return [term_name(term) for term in self.model.design.formula.terms]

    @property
    def formula(self) -> str:
        """The formula, with every term written out."""
        return self.model.design.formula.text

    @property
    def coef(self) -> Array:
        """The coefficients, by their place in `names` or by name. An aliased one is NaN."""
        return named(self.model.coefficients, self.model.design)

    @property
    def intercept(self) -> float:
        """The intercept, or 0 if the model has none."""
        return float(self.model.coefficients[0]) if self.model.design.formula.intercept else 0.0

    @lazy
    def slopes(self) -> Array:
        """The other coefficients. `X @ slopes + intercept` predicts, so an aliased one is 0."""
        return frozen(self.model.predictor.slopes.view())

    @property
    def n(self) -> int:
        """The number of rows used, with their repeats under `counts`."""
        return self.model.totals.counts.n

    @property
    def n_dropped(self) -> int:
        """The number of rows left out for a missing value."""
        return self.model.totals.counts.n_dropped

    @property
    def dropped(self) -> dict[str, int]:
        """The number of rows with a missing value, by column."""
        return dict(self.model.totals.counts.dropped)

    @property
    def r2(self) -> float:
        """1 - RSS / TSS, where TSS is uncentred if there is no intercept."""
        return self.model.totals.r2()

    @property
    def rmse(self) -> float:
        """The root of the mean squared residual, which with weights is a weighted mean."""
        return self.model.totals.residual_norm / math.sqrt(self.model.totals.weight)

    @lazy
    def _row_predictors(self) -> dict[str, RowPredictor]:
        return {}

    @lazy
    def _plain(self) -> _core.Predictor | None:
        model = self.model
        return None if model.dependence else plain_predictor(model.design, model.predictor)

    def predict(
        self, new: Matrix | Data, *, unseen: str = "raise", original_scale: bool = False
    ) -> Array:
        """Predict the response of new rows.

        Parameters
        ----------
        new : array-like, table or any other source
            Named columns match by name, and those of an array by position.
        unseen : {"raise", "nan", "mean"}, default "raise"
            What a level gives that was not fitted, or a combination of levels that was not. "mean"
            gives it the mean of the fitted levels' effects, and NaN where that is not estimable.
        original_scale : bool, default False
            Undo the transform of the response, with no correction for bias. One that has no
            inverse is an error.

        Returns
        -------
        ndarray
            One value per row, NaN where an input is missing. An input whose coefficients are all
            zero is not needed.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).predict({"weight": [2000, None]}).round(1)
        array([30.9,  nan])
        """
        values = self._plain.few(new) if self._plain else None
        if values is None:
            values = prediction.predict(self.model, new, unseen)
        return self.model.design.formula.on_original_scale(values) if original_scale else values

    def predict_one(
        self, row: Matrix, *, unseen: str = "raise", original_scale: bool = False
    ) -> float:
        """Predict one row, in about a microsecond.

        Parameters
        ----------
        row : float, sequence or mapping
            The inputs, by position or by name.
        unseen, original_scale
            As in `predict`.

        Returns
        -------
        float
            NaN if an input is missing.

        Examples
        --------
        >>> lineal.ols([1, 2, 3], [3, 5, 7]).predict_one(10)
        21.0
        """
        value = self._plain.one(row) if self._plain else None
        if value is None:
            if unseen not in self._row_predictors:
                self._row_predictors[unseen] = RowPredictor(self.model, unseen)
            value = self._row_predictors[unseen].predict(row)
        if original_scale:
            return float(self.model.design.formula.on_original_scale(value))
        return value

    def _interval_columns(self, level: float, original_scale: bool) -> Columns:
        raise ValueError("only a least-squares fit has intervals")

    def predict_to(
        self,
        source: Matrix | Data,
        out: FilePath | IO[bytes],
        keep: str | Sequence[str] = (),
        *,
        level: float | None = None,
        unseen: str = "raise",
        original_scale: bool = False,
        progress: bool | None = None,
    ) -> int:
        """Stream predictions to a file, in constant memory.

        Parameters
        ----------
        source : table, path or any other source
            The rows to predict.
        out : str, path-like or binary file
            CSV, TSV, gzip or Parquet, by its name. The file appears only when it is complete.
        keep : str or list of str, optional
            Columns to copy beside the predictions.
        level : float, optional
            Write the columns of `predict_interval` at this level. For least squares only.
        unseen, original_scale
            As in `predict`.
        progress : bool, optional
            As in `lineal.ols`.

        Returns
        -------
        int
            The number of rows written.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).predict_to(auto, "predicted.csv", keep="name")
        392
        """
        if level is None:
            serving = self.model.serving(unseen)
            columns = prediction.point_columns(serving, original_scale)
            data = prediction.rows_to_predict(self.model, source, unseen, serving)
        else:
            columns = self._interval_columns(level, original_scale)
            data = prediction.rows_for_intervals(self.model, source, unseen, None)
        names = [keep] if keep and isinstance(keep, str) else keep or ()
        return prediction.write_predictions(data._replace(progress=progress), columns, out, names)

    def evaluate(
        self,
        data: Matrix | Data,
        y: Vector | None = None,
        *,
        weights: Side = None,
        counts: Side = None,
        missing: str | None = None,
        unseen: str = "raise",
        original_scale: bool = False,
    ) -> Scores:
        """Measure the errors on other rows.

        Parameters
        ----------
        data, y
            A source that holds the response, or `X` and `y`.
        weights, counts, missing
            As in `lineal.ols`. `missing` and a column of counts follow the fit unless given.
        unseen, original_scale
            As in `predict`. With `unseen="nan"`, such rows are not scored.

        Returns
        -------
        Scores
            `n`, `rmse`, `mae`, `mape` and `r2`.

        Examples
        --------
        >>> lineal.ols([1, 2, 3], [3, 5, 7]).evaluate([4, 5], [9, 12]).mae
        0.5
        """
        if y is None and not is_source(data):
            raise TypeError("pass (X, y), or data that holds the response")
        model, serving = self.model, self.model.serving(unseen)
        source = open_new_rows(model.design.formula, data, y)
        if counts is None and y is None and isinstance(model.data.roles.counts, str):
            counts = source.find(model.data.roles.counts)
        rows = model.on(source, missing, unseen, serving, weights=weights, counts=counts)
        step = functools.partial(serving.predictor.errors, on_original_scale=original_scale)
        return prediction.scores_of(rows.reduce(step, ErrorSums.merge))

    def residuals(self, data: Rows = None) -> Array:
        """Compute the observed less the fitted values, in one more pass.

        Parameters
        ----------
        data : source or tuple, optional
            The fitted rows, for a fit that was loaded or came from an accumulator: a source,
            `(X, y)`, or `(X, y, weights, counts)` if those were arrays.

        Returns
        -------
        ndarray
            One value for each row that was used.

        Examples
        --------
        >>> lineal.ols([0, 1, 2], [0, 4, 2]).residuals()
        array([-1.,  2., -1.])
        """
        return joined(self.model.fitted_rows(data, "residuals()").collect(lambda _, values: values))

    def fitted(self, data: Rows = None) -> Array:
        """Compute the fitted values, in one more pass.

        Parameters
        ----------
        data : source or tuple, optional
            As in `residuals`.

        Returns
        -------
        ndarray
            One value for each row that was used, with any offsets and absorbed effects.

        Examples
        --------
        >>> lineal.ols([0, 1, 2], [0, 4, 2]).fitted()
        array([1., 2., 3.])
        """
        rows = self.model.fitted_rows(data, "fitted()")
        return joined(rows.collect(lambda batch, residuals: batch.used_response() - residuals))

    def equation(self, digits: int | None = None) -> str:
        """Write the model out in raw powers of the columns.

        Parameters
        ----------
        digits : int, optional
            Significant digits. By default each term has as few as keep its rounding under 1% of
            the residuals' spread, and under 0.01% of the response's.

        Returns
        -------
        str

        Examples
        --------
        >>> lineal.ols("mpg ~ horsepower", auto).equation(digits=4)
        'mpg = 39.94 - 0.1578*horsepower'
        """
        model, (centre, slopes, _) = self.model, self.model.predictor
        sizes = (
            np.abs(model.moments.means) + 3 * model.moments.deviations
            if model.moments
            else 3 * np.abs(centre)
        )
        digits = None if digits is None else check_whole("digits", digits, 1, 17)
        return Equation(model.design, self.intercept, slopes, sizes).written(digits, model.totals)

    def _sections(self, number: Formatter) -> list[str | Grid]:
        raise NotImplementedError

    def _rows_in_words(self) -> str:
        return plural(self.n, "row")

    def _quality(self, number: Formatter) -> str:
        label = "R-squared" if self.model.design.formula.has_constant else "R-squared (uncentred)"
        return f"{label}: {number(self.r2)}, RMSE: {number(self.rmse)}"

    def summary(self, digits: int | None = None) -> Summary:
        """Describe the fit, as printing it does.

        Parameters
        ----------
        digits : int, optional
            Significant digits. By default, six for estimates and their errors, and four elsewhere.

        Returns
        -------
        Summary
            Text, which a notebook shows as tables.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).summary().splitlines()[:2]
        ['Least squares: mpg ~ weight', '392 rows']
        """
        number = formatter(None if digits is None else check_whole("digits", digits, 1, 17))
        design, rows = self.model.design, self._rows_in_words()
        is_short = design.formula.count_columns({}) < 1000
        text = self.formula if is_short else f"{design.formula.response.name} ~ ..."
        if self.dropped:
            causes = ", ".join(f"{printable(name)}: {n:,}" for name, n in self.dropped.items())
            rows += f"; {self.n_dropped:,} dropped for missing values ({causes})"
        for role, given, form in self.model.data.roles.sides():
            if form == "number":
                name = f" {printable(given)}" if isinstance(given, str) else ""
                rows += f"; with {role}{name}"
        sections = [f"{self.title}: {printable(text)}\n{rows}", *self._sections(number)]
        if not self.model.totals.total_norm:
            sections.append("The response is constant, so R-squared, t and p are not defined.")
        return Summary(sections)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def report(self, path: FilePath, data: Rows = None) -> None:
        """Write one self-contained HTML page about the fit. It needs the `plot` extra.

        Parameters
        ----------
        path : str or path-like
            The file to write.
        data : source or tuple, optional
            As in `residuals`. Without rows, the page has no checks and no residual plots.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).report("report.html")
        """
        from lineal.report import write_report

        refuse_overwriting(self.model.data.source, path, "the report")
        write_report(self, path, data)


@dataclass(frozen=True, eq=False, repr=False)
class IterativeFit(Fit):
    """A fit that cannot be made without its solver's summary, and that shows it."""

    solver: SolverSummary

    @property
    def converged(self) -> bool | None:
        """Whether every solve behind the fit met its tolerance. None if that was not measured."""
        return self.solver.converged

    @property
    def iterations(self) -> int:
        """The sweeps, steps or epochs that its longest solve took. A direct solve takes none."""
        return self.solver.iterations

    def _state(self) -> State:
        return self.model.state() | {"solver": list(self.solver)}

    @staticmethod
    def _base_fields(state: State, steps: int) -> tuple[FittedModel, SolverSummary]:
        """Release 0.1.0 saved the number of `steps`, but not whether they converged."""
        unknown = "not recorded", None, steps, state.get("gap", math.nan)
        method, converged, iterations, gap = state.get("solver", unknown)
        summary = SolverSummary(str(method), converged, int(iterations), float(gap))
        return FittedModel.from_state(state), summary
