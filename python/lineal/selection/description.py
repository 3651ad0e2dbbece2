"""A first look at data: summaries of its columns, and how they vary together."""

import math
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Table, ratio
from lineal.errors import DataError, warn
from lineal.fitting.block import Block
from lineal.fitting.digest import no_rows
from lineal.fitting.ledger import BlockColumns, Ledger
from lineal.fitting.options import make_options
from lineal.formula.formula import Formula
from lineal.formula.variable import Variable
from lineal.inference.quantiles import Sketch, quantiles
from lineal.metrics import ErrorSums
from lineal.sources.arrays import as_matrix
from lineal.sources.batch import Batch, Labels, Request, Role
from lineal.sources.frames import TableSource
from lineal.sources.opening import is_source, open_source
from lineal.sources.output import make_table
from lineal.sources.source import Source
from lineal.text import quote

_SKETCH_VALUES = 2_000_000  # shared among the columns of a stream
_MAX_LEVELS = 10_000


def as_source(data: Any) -> Source:
    if is_source(data):
        return open_source(data)
    return TableSource({f"x{j}": column for j, column in enumerate(as_matrix(data).T)})


class _Column(NamedTuple):
    missing: int
    moments: ErrorSums
    sketch: Sketch
    num_labelled: int = 0
    labels: frozenset[str] | None = frozenset()  # None once there are too many to count

    @classmethod
    def of(cls, values: Array | Labels, limit: float) -> "_Column":
        if isinstance(values, Labels):
            kept = np.flatnonzero(values.codes >= 0)
            labels = frozenset(values.compact(kept).names)
            return cls(
                len(values) - len(kept),
                ErrorSums(),
                Sketch.of(np.empty(0), limit),
                len(kept),
                labels,
            )
        numbers = values.astype(float, copy=False)
        numbers = numbers[~is_gap] if (is_gap := np.isnan(numbers)).any() else numbers
        moments = ErrorSums.of(numbers, numbers, with_relative=False)
        return cls(len(values) - len(numbers), moments, Sketch.of(numbers, limit))

    def merge(self, other: "_Column") -> "_Column":
        labels = None if self.labels is None or other.labels is None else self.labels | other.labels
        return _Column(
            self.missing + other.missing,
            self.moments.merge(other.moments),
            self.sketch.merge(other.sketch),
            self.num_labelled + other.num_labelled,
            None if labels is None or len(labels) > _MAX_LEVELS else labels,
        )

    def row(self) -> list[Any]:
        n, (values, counts, _, is_exact) = int(self.moments.n), self.sketch
        if self.num_labelled or not n:
            levels = math.nan if self.labels is None else len(self.labels)
            return [n + self.num_labelled, self.missing, *[math.nan] * 7, 0, levels, True]
        with np.errstate(invalid="ignore"):
            _, low, median, high, _ = quantiles(values, counts)
            is_outside = self.sketch.is_outside(low, high)
        deviation = math.sqrt(self.moments.tss / (n - 1)) if n > 1 else math.nan
        five = [values[0], low, median, high, values[-1]]
        return [
            n,
            self.missing,
            self.moments.mean,
            deviation,
            *five,
            counts[is_outside].sum(),
            math.nan,
            is_exact,
        ]


def describe(data: Any, *, progress: bool | None = None) -> Table:
    """One row per column, from one pass. Outliers lie over 1.5 interquartile ranges outside.

    On a long stream the quartiles and outliers are close estimates, and `exact` is false.
    """
    source = as_source(data)
    roles: dict[str, Role] = dict.fromkeys(source.names(), "auto")
    limit = math.inf if source.in_memory else max(4096, _SKETCH_VALUES // max(1, len(roles)))
    while True:
        try:
            columns = source.reduce(
                [Request(*item) for item in roles.items()],
                lambda batch: [_Column.of(values, limit) for values in batch.columns.values()],
                lambda a, b: list(map(_Column.merge, a, b)),
                progress,
            )
            break
        except DataError as error:  # a file's problems are part of its description
            if roles.get(error.column or "") != "auto" or not source.is_repeatable:
                raise
            warn(f"{error}. It is described as text")
            roles[error.column or ""] = "label"
    names = (
        "n",
        "missing",
        "mean",
        "sd",
        "min",
        "q1",
        "median",
        "q3",
        "max",
        "outliers",
        "levels",
        "exact",
    )
    values = map(np.array, zip(*(column.row() for column in columns)))
    return make_table({"column": list(roles), **dict(zip(names, values))}, source.is_pandas)


def scatter_of(
    source: Source, missing: str, progress: bool | None, names: list[str] | None = None
) -> tuple[list[str], _core.Factor]:
    """The names and the factor of the numeric columns."""
    options = make_options(missing=missing)

    def step(batch: Batch) -> Ledger:
        names = [r.name for r, values in batch.columns.items() if not isinstance(values, Labels)]
        if not names:
            raise DataError("the data has no numeric columns")
        batch.columns = {
            Request(name, "number"): batch.columns[Request(name, "auto")] for name in names
        }
        *others, last = map(Variable.column, names)
        formula = Formula(last, [(variable,) for variable in others], True)
        return BlockColumns(
            Block(formula, batch, options, dict.fromkeys(names, False), True)
        ).ledger()

    def merge(a: Ledger, b: Ledger) -> Ledger:
        for key in set() if a.is_empty or b.is_empty else set(a.keys) ^ set(b.keys):
            raise DataError(f"column {quote(key[0][0])} holds numbers in only part of the data")
        return a.merge(b)

    ledger = source.reduce(
        [Request(name, "auto") for name in names or source.names()], step, merge, progress
    )
    if ledger.is_empty:
        raise no_rows(ledger.dropped)
    return [key[0][0] for key in ledger.keys], ledger.factors[0]


def _square_table(source: Source, names: list[str], matrix: Array) -> Table:
    return make_table(dict(zip(names, matrix)), source.is_pandas, names)


def covariance(data: Any, *, missing: str = "raise", progress: bool | None = None) -> Table:
    """The sample covariances of the numeric columns. "drop" leaves out whole rows."""
    source = as_source(data)
    names, factor = scatter_of(source, missing, progress)
    return _square_table(
        source, names, ratio(factor.triangle.T @ factor.triangle, factor.observations - 1)
    )


def correlation(data: Any, *, missing: str = "raise", progress: bool | None = None) -> Table:
    """Pearson's correlations of the numeric columns. Those of a constant column are NaN."""
    source = as_source(data)
    names, factor = scatter_of(source, missing, progress)
    return _square_table(source, names, correlation_matrix(factor))


def correlation_matrix(factor: _core.Factor) -> Array:
    units = ratio(factor.triangle, _core.column_norms(factor.triangle))
    matrix = np.clip(units.T @ units, -1, 1)
    np.fill_diagonal(matrix, np.round(np.diag(matrix)))
    return matrix
