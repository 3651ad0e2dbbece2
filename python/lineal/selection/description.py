"""A first look at data: a summary of each column."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal.common import Array, Matrix, Table, merge_each
from lineal.errors import DataError, Message, option, warn
from lineal.inference.quantiles import Sketch, quantiles
from lineal.metrics import ErrorSums
from lineal.sources import (
    Data,
    Reading,
    Source,
    SparseSource,
    TableSource,
    as_matrix,
    is_source,
    is_sparse,
    make_table,
)
from lineal.sources.batch import Batch, Labels, Request, Role
from lineal.sources.opening import open_source
from lineal.text import quote, quote_all

_SKETCH_VALUES = 2_000_000  # shared among the columns of a stream
_MAX_LEVELS = 10_000
_STATISTICS = "n missing mean sd min q1 median q3 max outliers levels exact".split()


def as_source(data: Matrix | Data) -> Source:
    """A matrix's columns are called `x0`, `x1` and so on."""
    if is_source(data):
        return open_source(data)
    if is_sparse(data):
        return SparseSource(data, None)
    return TableSource({f"x{j}": column for j, column in enumerate(as_matrix(data).T)})


class _Column(NamedTuple):
    missing: int
    moments: ErrorSums
    sketches: tuple[Sketch, ...]  # merged only once they are large, since that costs a sort
    num_labelled: int = 0
    labels: frozenset[str] | None = frozenset()  # None once there are too many to count

    @classmethod
    def of(cls, values: Array | Labels, limit: float, is_finite: bool, is_rough: bool) -> _Column:
        if isinstance(values, Labels):
            kept = np.flatnonzero(values.codes >= 0)
            labels = frozenset(values.compact(kept).names)
            nothing = Sketch.of(np.empty(0), limit)
            return cls(len(values) - len(kept), ErrorSums(), (nothing,), len(kept), labels)
        numbers = values.astype(float, copy=False)
        if not is_finite and (is_gap := np.isnan(numbers)).any():
            numbers = numbers[~is_gap]
        moments = ErrorSums.of(numbers, numbers, with_relative=False)
        sketch = Sketch.rough(numbers, limit) if is_rough else Sketch.of(numbers, limit)
        return cls(len(values) - len(numbers), moments, (sketch,))

    def merge(self, other: _Column) -> _Column:
        labels = None if self.labels is None or other.labels is None else self.labels | other.labels
        first, *others = self.sketches + other.sketches
        is_large = (
            len(others) > 100 or sum(len(own.values) for own in (first, *others)) > first.limit
        )
        return _Column(
            self.missing + other.missing,
            self.moments.merge(other.moments),
            (first.merge(*others),) if is_large else (first, *others),
            self.num_labelled + other.num_labelled,
            None if labels is None or len(labels) > _MAX_LEVELS else labels,
        )

    def row(self) -> list[float]:
        first, *others = self.sketches
        sketch = first.merge(*others) if others else first
        n, (values, counts, _, is_exact) = int(self.moments.n), sketch
        if self.num_labelled or not n:
            levels = math.nan if self.labels is None else len(self.labels)
            return [n + self.num_labelled, self.missing, *[math.nan] * 7, 0, levels, True]
        with np.errstate(invalid="ignore"):
            _, low, median, high, _ = quantiles(values, counts)
            is_outside = sketch.is_outside(low, high)
        deviation = math.sqrt(self.moments.tss / (n - 1)) if n > 1 else math.nan
        five = [values[0], low, median, high, values[-1]]
        outliers = counts[is_outside].sum()
        return [n, self.missing, self.moments.mean, deviation, *five, outliers, math.nan, is_exact]


class _Summariser:
    """One pass. Once a column has too many values to be exact, its later parts need less care."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._inexact: set[int] = set()

    def step(self, batch: Batch) -> list[_Column]:
        return [
            _Column.of(values, self._limit, request.name in batch.finite, place in self._inexact)
            for place, (request, values) in enumerate(batch.columns.items())
        ]

    def merge(self, older: list[_Column], newer: list[_Column]) -> list[_Column]:
        columns = merge_each(older, newer)
        self._inexact.update(j for j, own in enumerate(columns) if not own.sketches[0].is_exact)
        return columns


def _refuse_mixed(names: list[str], columns: list[_Column]) -> None:
    for name, column in zip(names, columns):
        if column.num_labelled and column.moments.n:
            error = DataError(f"column {quote(name)} holds numbers in only some parts of the data")
            error.column = name
            raise error


def _report_doubts(doubts: dict[str, set[str]]) -> None:
    if names := [name for name, cells in doubts.items() if cells]:
        cells = quote_all(sorted(set().union(*doubts.values())))
        problem = f"{cells} among the labels of {quote_all(names)} is counted as missing. "
        warn(Message(problem, "If it is a category, pass ", option("na", '""')))


def describe(data: Matrix | Data, *, progress: bool | None = None) -> Table:
    """Summarise each column, in one pass.

    Parameters
    ----------
    data : array-like, table, path or any other source
        The rows.
    progress : bool, optional
        As in `ols`.

    Returns
    -------
    table
        A row for each column: its counts, moments, quartiles, levels, and the outliers that lie
        over 1.5 interquartile ranges outside. On a long stream the quartiles and outliers are
        close estimates, and `exact` is false.

    Examples
    --------
    >>> lineal.describe(auto)["median"][0]
    22.75
    """
    source = as_source(data)
    roles: dict[str, Role] = dict.fromkeys(source.names(), "auto")
    limit = math.inf if source.in_memory else max(4096, _SKETCH_VALUES // max(1, len(roles)))
    doubts: dict[str, set[str]] = {}
    while True:
        requests, summariser = [Request(*item) for item in roles.items()], _Summariser(limit)
        try:
            columns = source.reduce(
                requests,
                summariser.step,
                summariser.merge,
                progress,
                reading=Reading(doubts=doubts),
            )
            _refuse_mixed(list(roles), columns)
            break
        except DataError as error:  # a file's problems are part of its description
            if roles.get(error.column or "") != "auto" or not source.is_repeatable:
                raise
            warn(Message(*error.args, ". It is described as text"))
            roles[error.column or ""] = "label"
    _report_doubts(doubts)
    values = map(np.array, zip(*(column.row() for column in columns)))
    return make_table({"column": list(roles), **dict(zip(_STATISTICS, values))}, source.is_pandas)
