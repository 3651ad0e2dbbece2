"""How the numeric columns of some data vary together."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Matrix, Table, ratio
from lineal.design import ModelData, RowCounts
from lineal.design.missing import missing_value, should_drop
from lineal.errors import DataError, warn
from lineal.factors import LabelledFactor
from lineal.formula import Formula, Variable
from lineal.selection.description import as_source
from lineal.sources import (
    Data,
    NoRows,
    Reading,
    Source,
    make_table,
)
from lineal.sources.batch import Batch, Labels, Request
from lineal.sources.values import MixedColumn
from lineal.text import quote


class _Scatter(NamedTuple):
    """A column with only gaps in a batch may prove to be text, and then costs that batch no row."""

    parts: dict[frozenset[str], tuple[LabelledFactor | None, str]]  # by such columns; with a place
    labelled: frozenset[str]

    @classmethod
    def of(cls, batch: Batch, drops_missing: bool) -> _Scatter:
        if not batch.count:
            return cls({}, frozenset())
        columns = {request.name: own for request, own in batch.columns.items()}
        labelled = frozenset(name for name, own in columns.items() if isinstance(own, Labels))
        numeric = {name: own for name, own in columns.items() if name not in labelled}
        blank = frozenset(
            name for name, own in numeric.items() if np.isnan(own[0]) and np.isnan(own).all()
        )
        factor = None
        if variables := [Variable.column(name) for name in numeric if name not in blank]:
            *others, last = variables
            batch.columns = {**batch.columns, Request(last.name, "number"): numeric[last.name]}
            formula = Formula(last, [(variable,) for variable in others], True)
            data = ModelData(NoRows(), formula, drops_missing=drops_missing)
            factor = LabelledFactor.of(data.read(batch))
        return cls({blank: (factor, batch.locate(0))}, labelled)

    def merge(self, other: _Scatter) -> _Scatter:
        parts = dict(self.parts)
        for blank, (factor, place) in other.parts.items():
            earlier, first_place = parts.get(blank, (None, place))
            parts[blank] = _merged(earlier, factor), first_place
        return _Scatter(parts, self.labelled | other.labelled)


def _merged(a: LabelledFactor | None, b: LabelledFactor | None) -> LabelledFactor | None:
    if a is None or b is None:
        return a or b
    if a.counts.n and b.counts.n and (differing := set(a.columns.keys) ^ set(b.columns.keys)):
        raise DataError(f"column {quote(min(differing)[0][0])} holds numbers in only some rows")
    return a.merge(b)


def scatter_of(
    source: Source, missing: str, progress: bool | None, names: list[str] | None = None
) -> tuple[list[str], _core.Factor]:
    """The names and the factor of the numeric columns."""
    drops_missing = should_drop(missing)
    requests = [Request(name, "auto") for name in names or source.names()]
    step = functools.partial(_Scatter.of, drops_missing=drops_missing)
    while True:
        try:
            reading = Reading(doubts={})  # labels are left out, so doubts about them do not matter
            parts, labelled = source.reduce(
                requests, step, _Scatter.merge, progress, reading=reading
            )
            break
        except MixedColumn as error:
            if names or not source.is_repeatable:
                raise
            warn(f"column {quote(error.column)} is left out: its text is not plainly numbers")
            requests.remove(Request(str(error.column), "auto"))
    if len(labelled) == len(requests):
        raise DataError("the data has no numeric columns")
    factor = None
    with_gaps: set[str] = set()
    for blank, (own, place) in parts.items():
        if blank <= labelled:
            factor = _merged(factor, own)
        elif not drops_missing:
            raise missing_value(f"column {quote(min(blank - labelled))}", place)
        with_gaps |= blank - labelled
    (factor.counts if factor else RowCounts(0, 0, dict.fromkeys(with_gaps, 1))).require_some()
    assert factor is not None
    return [name for ((name, _),) in factor.columns.keys], factor.factors[0]


def covariance(
    data: Matrix | Data, *, missing: str = "raise", progress: bool | None = None
) -> Table:
    """Compute the sample covariances of the numeric columns, in one pass.

    Parameters
    ----------
    data : array-like, table, path or any other source
        The rows.
    missing, progress
        As in `ols`. "drop" leaves out whole rows.

    Returns
    -------
    table
        Square, with a column for each numeric one.

    Examples
    --------
    >>> round(lineal.covariance({"a": [1, 2, 3], "b": [2, 4, 9]})["b"][0], 9)
    3.5
    """
    source = as_source(data)
    names, factor = scatter_of(source, missing, progress)
    matrix = ratio(factor.triangle.T @ factor.triangle, factor.observations - 1)
    return make_table(dict(zip(names, matrix)), source.is_pandas, names)


def correlation(
    data: Matrix | Data, *, missing: str = "raise", progress: bool | None = None
) -> Table:
    """Compute Pearson's correlations of the numeric columns, in one pass.

    Parameters
    ----------
    data, missing, progress
        As in `covariance`.

    Returns
    -------
    table
        Square, with a column for each numeric one. Those of a constant column are NaN.

    Examples
    --------
    >>> round(lineal.correlation(auto)["weight"][0], 3)
    -0.832
    """
    source = as_source(data)
    names, factor = scatter_of(source, missing, progress)
    return make_table(dict(zip(names, correlation_matrix(factor))), source.is_pandas, names)


def correlation_matrix(factor: _core.Factor) -> Array:
    """Of a factor's columns."""
    units = ratio(factor.triangle, _core.column_norms(factor.triangle))
    matrix = np.clip(units.T @ units, -1, 1)
    np.fill_diagonal(matrix, np.round(np.diag(matrix)))
    return matrix
