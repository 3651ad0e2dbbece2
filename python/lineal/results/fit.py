"""What every fit can do."""

import math
import os
from collections.abc import Sequence
from typing import IO, Any, NoReturn, Self

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen, lazy
from lineal.errors import DataError, check_whole
from lineal.fitting.arguments import bind, new_rows
from lineal.fitting.observations import Observations, joined
from lineal.fitting.options import DEFAULTS, Options, make_options
from lineal.fitting.plane import FittedRows, Plane, Totals
from lineal.formula.design import Design
from lineal.formula.equation import digits_needed, write_equation
from lineal.formula.formula import Formula, term_name
from lineal.metrics import ErrorSums
from lineal.results.prediction import (
    Columns,
    Predictor,
    Scores,
    block_errors,
    new_observations,
    on_original_scale,
    predict_block,
)
from lineal.results.summary import Grid, Summary
from lineal.sources.opening import is_source, open_source
from lineal.sources.output import is_same_file
from lineal.storage import Saveable
from lineal.text import number, plural, printable


class Fit(Saveable):
    """A fitted linear model. It is immutable, and refers to its rows without copying them."""

    _design: Design
    _plane: Plane
    _totals: Totals
    _data: Observations | None = None
    # How the rows were read, for a fit that no longer has them.
    _options = DEFAULTS
    _row_formula: Formula | None = None
    _factor: _core.Factor | None = None  # of the fitted rows, where the solver formed one
    title = ""

    def __init__(self, **attributes: Any) -> None:
        object.__setattr__(self, "__dict__", attributes)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a fit cannot be changed")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("a fit cannot be changed")

    def __copy__(self) -> Self:
        return self

    @property
    def names(self) -> list[str]:
        return self._design.names

    @property
    def terms(self) -> list[str]:
        return [term_name(term) for term in self._design.formula.terms]

    @property
    def formula(self) -> str:
        return self._design.formula.text

    @lazy
    def coef(self) -> Array:
        """Aligned with `names`. An aliased coefficient is NaN."""
        intercept = [self._plane.intercept] * self._design.formula.intercept
        return frozen(np.concatenate([intercept, self._plane.slopes]))

    @property
    def intercept(self) -> float:
        return float(self.coef[0]) if self._design.formula.intercept else 0.0

    @lazy
    def slopes(self) -> Array:
        """`X @ slopes + intercept` predicts, so an aliased slope is 0."""
        return frozen(self._plane.slopes.view())

    @property
    def n(self) -> int:
        return self._totals.n

    @property
    def n_dropped(self) -> int:
        return self._totals.n_dropped

    @property
    def dropped(self) -> dict[str, int]:
        """The number of rows with a missing value, by column."""
        return dict(self._totals.dropped)

    @property
    def r2(self) -> float:
        """1 - RSS / TSS, where TSS is uncentred if there is no intercept."""
        totals = self._totals
        return (
            1 - (totals.residual_norm / totals.total_norm) ** 2 if totals.total_norm else math.nan
        )

    @property
    def rmse(self) -> float:
        return self._totals.residual_norm / math.sqrt(self.n)

    @lazy
    def _reading(self) -> tuple[Formula, Options]:
        if self._data is not None:
            return self._data.reader.formula, self._data.reader.options
        return self._row_formula or self._design.formula, self._options

    @lazy
    def _predictor(self) -> Predictor:
        return Predictor(self._design, self._plane, self._reading[1].threads)

    @lazy
    def _direct(self) -> Any:
        return self._predictor.direct

    def predict(self, new: Any, *, unseen: str = "raise", original_scale: bool = False) -> Array:
        """One value per row, NaN where an input is missing. Named columns match by name."""
        values = self._direct and self._direct.few(new)
        if values is None:
            values = self._predictor.many(new, unseen)
        return self._unscaled(values) if original_scale else values

    def predict_one(
        self, row: Any, *, unseen: str = "raise", original_scale: bool = False
    ) -> float:
        """The prediction for a scalar, a sequence or a mapping."""
        value = self._direct and self._direct.one(row)
        if value is None:
            value = self._predictor.one(row, unseen)
        return float(self._unscaled(value)) if original_scale else value

    def _unscaled(self, values: Any) -> Any:
        return on_original_scale(self._design.formula.response.expression, values)

    def _prediction_columns(self, level: float | None, original_scale: bool) -> Columns:
        if level is not None:
            raise ValueError("only a least-squares fit has intervals")
        plane, unscaled = self._plane, self._unscaled if original_scale else np.asarray
        return lambda block: {"prediction": unscaled(predict_block(plane, block))}

    def predict_to(
        self,
        source: Any,
        out: str | os.PathLike[str] | IO[bytes],
        keep: str | Sequence[str] = (),
        *,
        level: float | None = None,
        unseen: str = "raise",
        original_scale: bool = False,
        progress: bool | None = None,
    ) -> int:
        """Stream the `keep` columns and predictions to CSV or Parquet, and count the rows.

        A file appears only when it is complete. With `level`, intervals are written too.
        """
        if is_same_file(source, out):
            raise DataError("the predictions would overwrite the data; write them to another file")
        columns = self._prediction_columns(level, original_scale)
        rows = self._predictor.rows_for(source, unseen, None, level and self._reading[1].weights)
        rows = rows.using(options=rows.reader.options._replace(progress=progress))
        return self._predictor.write(rows, columns, out, keep or ())

    def evaluate(
        self,
        data: Any,
        y: Any = None,
        *,
        weights: Any = None,
        counts: Any = None,
        missing: str | None = None,
        unseen: str = "raise",
        original_scale: bool = False,
    ) -> Scores:
        """Errors on other rows: `evaluate(data)` or `evaluate(X, y)`.

        `missing` and a column of counts follow the fit. Weights apply only if given.
        """
        if y is None and not is_source(data):
            raise TypeError("pass (X, y), or data that holds the response")
        rule = missing or ("drop" if self._reading[1].drops_missing else "raise")
        if counts is None and isinstance(name := self._reading[1].counts, str) and y is None:
            data = open_source(data)
            counts = name if data.find(name) else None
        options = make_options(weights, counts, rule)
        return Scores.of(self._errors(data, y, options, unseen, original_scale))

    def _other_rows(self, data: Any, y: Any, options: Options, unseen: str) -> Observations:
        source = new_rows(self._design.formula, data, y)
        return new_observations(self._design, source, options, unseen, True)

    def _without_rows(self) -> Self:
        return type(self)(**vars(self) | {"_data": None, "_options": DEFAULTS})

    def _errors(
        self, data: Any, y: Any, options: Options, unseen: str, original_scale: bool
    ) -> ErrorSums:
        observations = self._other_rows(data, y, options, unseen)
        plane, response = (
            self._plane,
            self._design.formula.response.expression if original_scale else None,
        )
        return observations.reduce(
            lambda block: block_errors(plane, block, response), ErrorSums.merge
        )

    def _rows(self, data: Any, work: str) -> FittedRows:
        """`data` is a source, or (X, y[, weights[, counts]]), for a fit that lacks its rows."""
        observations = self._data
        if data is not None:
            formula, options = self._reading
            X, y, *sides = data if isinstance(data, tuple) else (data, None)
            if y is None and not is_source(X):
                raise TypeError("for a fit on arrays, pass data=(X, y)")
            options = options.overridden(*sides)
            observations = bind(formula, new_rows(formula, X, y), options._replace(groups=()))
        elif observations is None:
            raise DataError(
                f"{work} needs the fitted rows, which this fit does not hold. Pass data="
            )
        else:
            observations.source.require_repeatable(work)
        return FittedRows(observations.using(design=self._design), self._plane, self._totals)

    def residuals(self, data: Any = None) -> Array:
        """Observed less fitted values, for each row that was used."""
        return joined(self._rows(data, "residuals()").collect(lambda _, residuals: residuals))

    def equation(self, digits: int | None = None) -> str:
        """The model in raw powers of the columns, with enough digits to use by hand."""
        plane, spread = self._plane, self._totals.total_norm / math.sqrt(self.n)
        size = float(np.abs(plane.slopes) @ np.abs(plane.centre[:-1])) + abs(self.intercept)
        if digits is None:
            digits = digits_needed(self._design, size / spread if spread else 1)
        return write_equation(
            self._design, self.intercept, plane.slopes, check_whole("digits", digits, 1, 17)
        )

    def _sections(self) -> list[str | Grid]:
        raise NotImplementedError

    def _quality(self) -> str:
        label = "R-squared" if self._design.formula.intercept else "R-squared (uncentred)"
        return f"{label}: {number(self.r2)}, RMSE: {number(self.rmse)}"

    def summary(self) -> Summary:
        formula, dropped = self._design.formula, self._totals.dropped
        text = self.formula if self._design.width < 1000 else f"{formula.response.name} ~ ..."
        rows = plural(self.n, "row")
        if dropped:
            causes = ", ".join(f"{printable(name)}: {count:,}" for name, count in dropped.items())
            rows += f"; {self.n_dropped:,} dropped for missing values ({causes})"
        options = self._reading[1]
        for what, given in options.side_values():
            if what != "groups":
                rows += f"; with {what}" + (
                    f" {printable(given)}" if isinstance(given, str) else ""
                )
        notes = (
            []
            if self._totals.total_norm
            else ["The response is constant, so R-squared, t and p are not defined."]
        )
        return Summary([f"{self.title}: {printable(text)}\n{rows}", *self._sections(), *notes])

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def report(self, path: str | os.PathLike[str], data: Any = None) -> None:
        """Write one self-contained HTML page about the fit."""
        from lineal.report import write_report

        write_report(self, path, data)

    def state(self) -> State:
        formula, options = self._reading
        names = [given if isinstance(given, str) else None for given in options[:2]]
        return {
            "design": self._design.state(),
            "row_formula": None if formula is self._design.formula else formula.state(),
            "options": dict(zip(Options._fields, [*names, options.drops_missing])),
            "plane": self._plane._asdict(),
            "totals": self._totals._replace(dropped=self.dropped)._asdict(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        design, plane = Design.from_state(state["design"]), Plane(**state["plane"])
        if (plane.centre.shape, plane.slopes.shape) != ((design.width + 1,), (design.width,)):
            raise ValueError("the coefficients do not match the formula")
        return cls(
            _design=design,
            _row_formula=state["row_formula"] and Formula.from_state(state["row_formula"]),
            _options=Options(**state["options"]),
            _plane=plane,
            _totals=Totals(**state["totals"]),
            **cls._own_attributes(state, design),
        )

    @classmethod
    def _own_attributes(cls, state: State, design: Design) -> State:
        raise NotImplementedError
