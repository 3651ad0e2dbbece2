"""Rows folded into a factor as they come, from which any number of models can be fitted."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Self

import numpy as np

from lineal.common import Matrix, Side, State, Vector
from lineal.design import Dealing, ModelData, Roles
from lineal.design.arguments import one_row_as_batch, open_model, open_new_rows
from lineal.design.one_row import is_named_row
from lineal.errors import DataError, FormulaError, check_number
from lineal.factors import FactorStream, LabelledFactor
from lineal.factors.reading import factor_rows
from lineal.factors.stream import BUFFER_ROWS
from lineal.formula import MAX_COLUMNS, Formula, parse_formula
from lineal.formula.learning import refuse_learning
from lineal.habits import takes_habits
from lineal.models.arguments import Accumulating, Predictors, Responses, check_settings, model_data
from lineal.models.least_squares import ols
from lineal.results.least_squares import LeastSquaresFit
from lineal.sources import Data, NoRows, Source, TableSource, is_source, open_source
from lineal.storage import Saveable
from lineal.text import plural, printable, quote

MAX_DEFAULT_FOLD_WIDTH = 500


class Accumulator(Accumulating, Saveable):
    """Holds all that least squares needs from the rows added so far, in constant memory.

    Pass it to `ols`, `ridge`, `lasso`, `stepwise` and the like, alone or after a formula.

    Parameters
    ----------
    formula : str, optional
        Without one, rows are added as `(X, y)`. It may absorb one effect, as in "y ~ x | firm".
    weights, counts : str, optional
        The names of their columns. Arrays of them go to `add`.
    half_life : float, optional
        A row's weight halves each time that this many more are added.
    folds : int, optional
        Keep this many folds apart, for cross-validation.
    seed : int, default 0
        For dealing the rows to those folds.
    intercept, degree, missing, threads
        As in `ols`.

    Examples
    --------
    >>> sales = lineal.Accumulator("units ~ price")
    >>> sales.add({"units": [9, 7], "price": [2, 3]}).add({"units": 5, "price": 4}).fit().coef
    array([13., -2.])
    """

    _kind = "accumulator"

    def __init__(
        self,
        formula: str | None = None,
        *,
        intercept: bool = True,
        degree: int = 1,
        weights: str | None = None,
        counts: str | None = None,
        missing: str = "raise",
        half_life: float | None = None,
        folds: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        if not all(isinstance(name, str | None) for name in (formula, weights, counts)):
            raise TypeError("an accumulator takes a formula and column names; pass rows to add()")
        self._request = formula, intercept, degree
        self._roles = Roles(weights, counts)
        self._drops_missing, self._threads = check_settings(missing, threads)
        if half_life is not None:
            half_life = check_number("half_life", half_life, strict=True)
        self._half_life = half_life
        self._folds = None if folds in (None, 0, 1) else Dealing.checked(folds, seed)
        self._formula: Formula | None = None  # settled by the first rows
        self._stream = FactorStream()

    def add(
        self,
        X: Matrix | Data,
        y: Vector | None = None,
        *,
        weights: Side = None,
        counts: Side = None,
    ) -> Self:
        """Add one row or many. A failure adds none, and threads may call it at once.

        Parameters
        ----------
        X, y
            Predictors and response. With a formula, `X` alone: a mapping, a table or a file.
        weights, counts
            As in `ols`, for these rows.

        Returns
        -------
        Accumulator
            This object.

        Examples
        --------
        >>> lineal.Accumulator("y ~ x").add({"x": 1, "y": 3}).add({"x": [2, 3], "y": [5, 7]}).n
        3
        """
        stream = self._stream
        with stream.lock:
            buffer = stream.buffer
            if buffer is not None and weights is None and counts is None and buffer.add(X, y):
                if buffer.count == BUFFER_ROWS:
                    stream.flush()
                return self
            if y is None:
                is_one = is_named_row(X) and all(np.ndim(v) == 0 for v in dict(X).values())  # type: ignore[arg-type]
            else:
                is_one = np.ndim(y) == 0
            source, formula = self._open(X, y, is_one)
            roles = self._roles.with_given(weights=weights, counts=counts)
            data = ModelData(source, formula, roles, self._drops_missing, self._threads).prepared()
            self._absorb(data, buffers_rows=is_one and not self._roles.sides() and not self._folds)
        return self

    def _open(self, X: object, y: object, is_one: bool) -> tuple[Source, Formula]:
        text, intercept, degree = self._request
        if is_one:
            X, y = one_row_as_batch(X), None if y is None else [y]
        if y is None and not is_source(X):
            raise TypeError("pass (X, y), or a table to an accumulator with a formula")
        if self._formula is not None:
            return open_new_rows(self._formula, X, y), self._formula
        if text is None:
            return open_model(X, y, intercept, degree)
        source = open_source(X) if is_source(X) else TableSource({})
        formula = parse_formula(text, source)
        refuse_learning(formula, "an accumulator sees its rows only once")
        rows = source if y is None else open_new_rows(formula, X, y)
        return open_model(formula, rows, intercept, degree)

    def _absorb(self, data: ModelData, buffers_rows: bool = False) -> None:
        self._check_formula(data.formula)
        folds = self._folds and self._folds._replace(first_row=self._stream.num_offered())
        categories = self._stream.text_categories_of_values()
        data = data._replace(roles=data.roles._replace(folds=folds), categories=categories)
        factor = factor_rows(data, half_life=self._half_life, allows_wide=not self._half_life)
        self._stream.push(factor, buffers_rows)
        self._formula = data.formula

    def _check_formula(self, formula: Formula) -> None:
        if formula.instrumented:
            raise FormulaError(
                "an accumulator takes no instruments. List them among its terms, and pass it to "
                "lineal.iv after the whole formula"
            )
        if len(formula.absorbed) > 1:
            raise FormulaError(
                "an accumulator sees its rows only once, so it can absorb only one effect. Write "
                "the others before the bar, as categories in C()"
            )
        if formula.absorbed and (self._half_life or self._folds):
            raise FormulaError("an accumulator that absorbs an effect takes no half_life or folds")

    def _read(self) -> tuple[ModelData, LabelledFactor]:
        if (factor := self._stream.total()) is None:
            raise DataError("there are no rows to fit: nothing has been added")
        roles = self._roles._replace(folds=self._folds)
        return ModelData(NoRows(), factor.formula, roles, self._drops_missing), factor

    @property
    def n(self) -> int:
        """The number of rows used so far, with their repeats."""
        return factor.counts.n if (factor := self._stream.total()) else 0

    @property
    def n_dropped(self) -> int:
        """The number of rows left out so far for a missing value."""
        return factor.counts.n_dropped if (factor := self._stream.total()) else 0

    def fit(self) -> LeastSquaresFit:
        """Fit the rows so far by least squares.

        Returns
        -------
        LeastSquaresFit
            Later rows do not change it.

        Examples
        --------
        >>> lineal.Accumulator().add([1, 2, 3], [3, 5, 7]).fit().coef.round(6)
        array([1., 2.])
        """
        return ols(self)

    def merge(self, other: Self) -> Self:
        """Combine the rows of two accumulators of one model. Neither is changed.

        Parameters
        ----------
        other : Accumulator
            Its rows count as the later ones.

        Returns
        -------
        Accumulator
            A new one.

        Examples
        --------
        >>> lineal.Accumulator().add([1, 2], [3, 5]).merge(lineal.Accumulator().add(3, 7)).n
        3
        """
        if type(other) is not type(self):
            raise TypeError(f"cannot merge {type(self).__name__} with {type(other).__name__}")
        if self._half_life != other._half_life:
            raise DataError("cannot merge accumulators with different half-lives")
        factors = list(filter(None, [self._stream.total(), other._stream.total()]))
        ours, theirs = self._formula, other._formula
        if ours and theirs and _identity(ours) != _identity(theirs):
            raise DataError(
                "cannot merge accumulators of different models, or whose transforms learned from "
                f"different rows: {printable(ours.text)} and {printable(theirs.text)}"
            )
        merged = self._from_state((self if ours else other)._settings() | FactorStream().state())
        if any(factor.formula.released_levels for factor in factors):
            merged._formula = _with_levels_of_all(factors)
            factors = [replace(factor, formula=merged._formula) for factor in factors]
        for factor in factors:
            merged._stream.push(factor)
        return merged

    def __repr__(self) -> str:
        model = f"{printable(self._formula.text)}, " if self._formula else ""
        return f"<{type(self).__name__}: {model}{plural(self.n, 'row')}>"

    def _settings(self) -> State:
        options = {"weights": self._roles.weights, "counts": self._roles.counts}
        return {
            "request": self._request,
            "options": options | {"drops_missing": self._drops_missing},
            "half_life": self._half_life,
            "folds": self._folds and [self._folds.num_folds, self._folds.seed],
            "max_fold_width": self._folds.max_width if self._folds else math.inf,
            "formula": self._formula and self._formula.state(),
        }

    def _state(self) -> State:
        with self._stream.lock:
            return self._settings() | self._stream.state()

    @classmethod
    def _from_state(cls, state: State) -> Self:
        self, options = cls(half_life=state["half_life"]), state["options"]
        self._request = tuple(state["request"])
        self._roles = Roles(options["weights"], options["counts"])
        self._drops_missing = options["drops_missing"]
        if state["folds"]:
            self._folds = Dealing(*state["folds"])._replace(max_width=state["max_fold_width"])
        if state["formula"]:
            self._formula = Formula.from_state(state["formula"], FactorStream.saved_levels(state))
            if not 0 <= (self._formula.matrix_width or 0) <= MAX_COLUMNS:
                raise ValueError("the number of columns is out of range")
            self._stream.restore(state, self._formula, self._half_life)
        return self


def _identity(formula: Formula) -> tuple[object, ...]:
    terms = {frozenset(term) for term in formula.terms}
    fitted = formula.response, set(formula.offsets)
    return fitted, terms, formula.intercept, formula.constants, list(formula.absorbed)


def _with_levels_of_all(factors: list[LabelledFactor]) -> Formula:
    """A factor has labels but no values, so one level in two spellings can only be refused."""
    for ours, theirs in itertools.permutations(factors, 2):
        for name, released in ours.formula.released_levels.items():
            labels = theirs.columns.levels[name].seen if name in theirs.columns.levels else ()
            if (label := released.first_in_doubt(labels)) is not None:
                raise DataError(
                    f"cannot merge: release 0.1.0 saved one of these accumulators, and spelled the "
                    f"level {quote(label)} of {quote(name)} in another way. Add the other's rows "
                    "to that one"
                )
    columns = factors[0].columns.union(factors[-1].columns)
    levels = {name: own.seen for name, own in columns.levels.items()}
    return factors[0].formula.with_released_levels(levels)


def accumulator_of(factor: LabelledFactor) -> Accumulator:
    """One that already holds a factor's rows."""
    accumulator = Accumulator()
    accumulator._formula = factor.formula
    accumulator._stream.push(factor)
    return accumulator


@takes_habits
def accumulate(
    X: Predictors,
    y: Responses,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    half_life: float | None = None,
    folds: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Accumulator:
    """Read `(formula, data)` or `(X, y)` once, for any number of later fits.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        As in `ols`.
    half_life, seed
        As in `Accumulator`.
    folds : int, optional
        The folds to keep for cross-validation. By default 10, up to 500 columns. 1 keeps none.

    Returns
    -------
    Accumulator

    Examples
    --------
    >>> everything = lineal.accumulate("mpg ~ . - name", auto)
    >>> lineal.ols("mpg ~ weight + year", everything).coef.round(3)
    array([-1.4347e+01, -7.0000e-03,  7.5700e-01])
    """
    accumulator = Accumulator(
        missing=missing, half_life=half_life, folds=folds, seed=seed, threads=threads
    )
    shared = X, y, intercept, degree, weights, counts, missing, threads, progress
    data = model_data(*shared, takes_effects=True, takes_instruments=True)
    if folds is None and not data.formula.absorbed:
        accumulator._folds = Dealing.checked(10, seed)._replace(max_width=MAX_DEFAULT_FOLD_WIDTH)
    accumulator._roles = data.roles.by_name()
    accumulator._absorb(data)
    return accumulator
