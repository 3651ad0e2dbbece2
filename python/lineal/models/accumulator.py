"""Rows folded into a factor as they come, from which any number of models can be fitted."""

import math
import threading
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal.common import Cascade, State
from lineal.errors import DataError, check_number, check_whole
from lineal.fitting.arguments import bind, new_rows, observe, one_row_as_batch
from lineal.fitting.digest import Accumulated, Folds, Snapshot, read_ledger
from lineal.fitting.ledger import Ledger
from lineal.fitting.observations import Observations
from lineal.fitting.one_row import is_named_row
from lineal.fitting.options import Options, make_options
from lineal.fitting.run import Run
from lineal.formula.formula import Formula
from lineal.formula.functions.base import MAX_COLUMNS
from lineal.formula.learning import refuse_learning
from lineal.formula.terms import parse_formula
from lineal.models.least_squares import ols
from lineal.results.least_squares import LeastSquaresFit
from lineal.sources.frames import TableSource
from lineal.sources.opening import is_source, open_source
from lineal.storage import Saveable
from lineal.text import plural, printable

MAX_DEFAULT_FOLD_WIDTH = 500
# Rows added singly join the tree in runs this long, which bounds the error of adding in sequence.
_RUN = 128


class Accumulator(Accumulated, Saveable):
    """Holds all that least squares needs from the rows added so far, in constant memory.

    Pass it to `ols`, `ridge`, `lasso`, `stepwise` and the like. With `half_life`, a row's weight
    halves each time that many more are added. `weights` and `counts` here are column names.
    """

    kind = "accumulator"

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
        self._request: tuple[Any, bool, int] = (formula, intercept, degree)
        self._options = make_options(weights, counts, missing, threads)
        self._half_life = (
            None if half_life is None else check_number("half_life", half_life, strict=True)
        )
        self._folds = (
            None
            if folds is None or folds in (0, 1)
            else Folds(check_whole("folds", folds, 2, 10_000), check_whole("seed", seed, 0))
        )
        self._max_fold_width = math.inf
        self._lock = threading.Lock()
        self._formula: Formula | None = None  # settled by the first rows
        self._cascade = Cascade(self._merger())
        self._total: Ledger | None = None  # of the cascade, once asked for
        self._run: Run | None = None

    @classmethod
    def holding(cls, formula: Formula, factor: _core.Factor) -> Self:
        """An accumulator of the rows behind a fit on a matrix."""
        self = cls()
        ledger = Ledger(
            _core.Factors([factor]), formula.numeric_keys, {}, None, None, int(factor.rows), {}, 0
        )
        self._formula, self._cascade = formula, self._cascade.pushed(ledger)
        return self

    def _merger(self) -> Any:
        half_life, threads = self._half_life, self._options.threads
        return lambda older, newer: older.merge(newer, half_life, threads)

    def add(self, X: Any, y: Any = None, *, weights: Any = None, counts: Any = None) -> Self:
        """Add one row or many: `add(X, y)`, or `add(data)` with a formula. A failure adds none."""
        with self._lock:
            run = self._run
            if run is not None and weights is None and counts is None and run.add(X, y):
                if run.count == _RUN:
                    self._cascade, self._total = self._cascade.pushed(run.ledger()), None
                    run.restart()
            else:
                self._add_general(X, y, weights, counts)
        return self

    def _add_general(self, X: Any, y: Any, weights: Any, counts: Any) -> None:
        is_one = (
            is_named_row(X) and all(np.ndim(value) == 0 for value in dict(X).values())
            if y is None
            else np.ndim(y) == 0
        )
        X = one_row_as_batch(X) if is_one else X
        options = self._options.overridden(weights, counts)
        data = self._observe(X, [y] if is_one and y is not None else y, options)
        self._absorb(data)
        if is_one and self._folds is None and self._options[:2] == (None, None):
            self._start_run(self._settled())

    def _observe(self, X: Any, y: Any, options: Options) -> Observations:
        text, intercept, degree = self._request
        if y is None and not is_source(X):
            raise TypeError("pass (X, y), or a table to an accumulator with a formula")
        if self._formula is not None:
            return bind(self._formula, new_rows(self._formula, X, y), options)
        if text is None:
            return observe(X, y, intercept, degree, options)
        source = TableSource({}) if not is_source(X) else open_source(X)
        formula = parse_formula(text, source)
        refuse_learning(formula, "an accumulator sees its rows only once")
        return observe(
            formula, source if y is None else new_rows(formula, X, y), intercept, degree, options
        )

    def _absorb(self, data: Observations) -> None:
        cascade = self._cascade
        if self._run is not None and self._run.count:
            cascade = cascade.pushed(self._run.ledger())
        folds = self._folds and self._folds._replace(
            first_row=sum(p.num_rows for _, p in cascade.parts)
        )
        ledger, _ = read_ledger(data, folds, False, self._max_fold_width, self._half_life)
        cascade = cascade.pushed(ledger)
        # Merging can refuse what no part does alone, such as too many levels.
        total = cascade.total() if any(part.levels for _, part in cascade.parts) else None
        self._formula, self._cascade, self._total, self._run = (
            data.reader.formula,
            cascade,
            total,
            None,
        )

    def _start_run(self, like: Ledger | None) -> None:
        formula = self._formula
        if formula is None or like is None or like.is_empty:
            return
        response = ((formula.response.name, 0),)
        if like.keys[-1] != response:  # columns of later levels were appended after it
            like = like.spread_like(
                [*(key for key in like.keys if key != response), response], like.levels
            )
        self._run = Run(formula, like, self._half_life)

    def _settled(self) -> Ledger | None:
        if self._total is None and self._cascade.parts:
            self._total = self._cascade.total()
        return self._total

    def _ledger(self) -> Ledger | None:
        with self._lock:
            total, run = self._settled(), self._run
            latest = run.ledger() if run is not None and run.count else None
        return total if total is None or latest is None else total.merge(latest, self._half_life)

    def snapshot(self) -> Snapshot:
        ledger = self._ledger()
        if self._formula is None:
            raise DataError("there are no rows to fit: nothing has been added")
        return Snapshot(self._formula, ledger, self._options, self._half_life)

    @property
    def n(self) -> int:
        """The number of rows used so far."""
        ledger = self._ledger()
        return round(sum(factor.observations for factor in ledger.factors)) if ledger else 0

    @property
    def n_dropped(self) -> int:
        ledger = self._ledger()
        return ledger.n_dropped if ledger else 0

    def fit(self) -> LeastSquaresFit:
        """The least-squares fit of the rows so far. Later rows do not change it."""
        return ols(self)

    def merge(self, other: Self) -> Self:
        """A new accumulator with the rows of this one and then those of the other."""
        if type(other) is not type(self):
            raise TypeError(f"cannot merge {type(self).__name__} with {type(other).__name__}")
        if self._half_life != other._half_life:
            raise DataError("cannot merge accumulators with different half-lives")
        ledgers = [self._ledger(), other._ledger()]
        ours, theirs = self._formula, other._formula
        if ours and theirs and _identity(ours) != _identity(theirs):
            raise DataError(
                "cannot merge accumulators of different models, or whose transforms learned from "
                f"different rows: {printable(ours.text)} and {printable(theirs.text)}"
            )
        merged = type(self).from_state((self if ours else other)._settings())
        for ledger in filter(None, ledgers):
            merged._cascade = merged._cascade.pushed(ledger)
        return merged

    def __repr__(self) -> str:
        model = f"{printable(self._formula.text)}, " if self._formula else ""
        return f"<{type(self).__name__}: {model}{plural(self.n, 'row')}>"

    def _settings(self) -> State:
        return {
            "request": self._request,
            "options": dict(zip(Options._fields, self._options[:3])),
            "half_life": self._half_life,
            "folds": self._folds and self._folds[:2],
            "max_fold_width": self._max_fold_width,
            "formula": self._formula and self._formula.state(),
            "parts": [],
            "run": None,
        }

    def state(self) -> State:
        with self._lock:
            parts = [[height, part.state()] for height, part in self._cascade.parts]
            return self._settings() | {
                "parts": parts,
                "run": self._run and self._run.ledger().state(),
            }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(half_life=state["half_life"])
        self._request = tuple(state["request"])
        self._options = Options(**state["options"])
        self._folds = state["folds"] and Folds(*state["folds"])
        self._max_fold_width = state["max_fold_width"]
        self._formula = state["formula"] and Formula.from_state(state["formula"])
        if self._formula and not 0 <= (self._formula.matrix_width or 0) <= MAX_COLUMNS:
            raise ValueError("the number of columns is out of range")
        parts = tuple((height, Ledger.from_state(part)) for height, part in state["parts"])
        self._cascade = Cascade(self._merger(), parts)
        if state["run"] and self._formula:
            ledger = Ledger.from_state(state["run"])
            self._run = Run(self._formula, ledger, self._half_life)
            self._run.factor, self._run.count = ledger.factors[0], ledger.num_rows
        return self


def _identity(formula: Formula) -> tuple[Any, ...]:
    terms = {frozenset(term) for term in formula.terms}
    return formula.response, terms, formula.intercept, formula.constants


def accumulate(
    X: Any,
    y: Any,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    half_life: float | None = None,
    folds: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Accumulator:
    """Read `(formula, data)` or `(X, y)` once, for any number of later fits.

    It keeps 10 folds for cross-validation, up to 500 columns. `folds=1` keeps none.
    """
    accumulator = Accumulator(
        missing=missing,
        half_life=half_life,
        folds=10 if folds is None else folds,
        seed=seed,
        threads=threads,
        weights=weights if isinstance(weights, str) else None,
        counts=counts if isinstance(counts, str) else None,
    )
    accumulator._max_fold_width = MAX_DEFAULT_FOLD_WIDTH if folds is None else math.inf
    options = make_options(weights, counts, missing, threads, progress)
    accumulator._absorb(observe(X, y, intercept, degree, options))
    return accumulator
