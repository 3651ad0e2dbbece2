"""One batch as a formula sees it: its variables' values, and which of its rows are used."""

import copy
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.fitting.options import Options
from lineal.formula.formula import Formula
from lineal.formula.functions.base import Product, Scope
from lineal.formula.variable import Variable
from lineal.sources.batch import Batch, Labels, Request
from lineal.text import quote

# For each plain column whose kind is already known, whether it is categorical.
Kinds = Mapping[str, bool]


def requests_of(variable: Variable, kinds: Kinds) -> list[Request]:
    return variable.requests(kinds.get(variable.name))


class Block:
    """A matrix is not searched for bad values unless asked: they show in any result anyway."""

    kept: Array | None = None  # the rows used, or None for all
    dropped: Mapping[str, int] = {}  # rows with a missing value, by column
    n_dropped = 0
    is_dropped: Array | None = None
    weights: Array | None = None
    counts: Array | None = None
    groups: tuple[Labels, ...] = ()
    is_checked = False
    rows: _core.Rows  # set once the design is known

    def __init__(
        self, formula: Formula, batch: Batch, options: Options, kinds: Kinds, has_response: bool
    ) -> None:
        self.formula = formula
        self.batch = batch
        self.options = options
        self.kinds = kinds
        self.matrix = batch.matrix if formula.is_whole_matrix else None
        self._values: dict[Variable, Any] = {}
        self.response: Product = ()
        if has_response and batch.response is not None:
            self.response = (batch.response,)
        elif has_response:
            self.response = self._evaluate(formula.response, {formula.response.name: False})[0]
        if options.weights is not None or options.counts is not None or options.groups:
            self._read_sides()
        if self.matrix is None or options.drops_missing:
            self.check()

    def value(self, variable: Variable) -> Labels | list[Product]:
        if variable not in self._values:
            self._values[variable] = self._evaluate(variable, self.kinds)
        return self._values[variable]

    def _evaluate(self, variable: Variable, kinds: Kinds) -> Any:
        requests = requests_of(variable, kinds)
        columns = {request.name: self.batch.columns[request] for request in requests}
        with np.errstate(all="ignore"):
            return variable.expression.columns(Scope(columns.__getitem__, self.formula.constants))

    def used(self, values: Any) -> Any:
        return values if self.kept is None or values is None else values[self.kept]

    def spread(self, values: Array, fill: float = 0) -> Array:
        """The reverse of `used`."""
        if self.kept is None:
            return values
        full = np.full((self.batch.count, *values.shape[1:]), fill, values.dtype)
        full[self.kept] = values
        return full

    def num_used(self) -> int:
        return self.batch.count if self.kept is None else len(self.kept)

    def used_weights(self) -> Any:
        """The precision weights of the used rows, or 1."""
        return 1.0 if self.weights is None else self.used(self.weights).astype(float, copy=False)

    def used_counts(self) -> Any:
        return 1.0 if self.counts is None else self.used(self.counts).astype(float, copy=False)

    def total_weights(self) -> Array:
        """Weight times count for each used row. Where there are neither, a view that stores one."""
        return np.broadcast_to(self.used_weights() * self.used_counts(), self.num_used())

    def row_counts(self) -> tuple[int, int, Mapping[str, int]]:
        """The rows used, with their repeats; those dropped; and the drops by column."""
        n = self.num_used() if self.counts is None else round(self.used_counts().sum())
        return n, self.n_dropped, self.dropped

    def used_response(self) -> Array:
        values = [self.used(factor).astype(float, copy=False) for factor in self.response]
        return values[0] if len(values) == 1 else np.prod(values, axis=0)

    def source_row(self, used_row: int) -> int:
        return used_row if self.kept is None else int(self.kept[used_row])

    def part(self, used_rows: Array) -> "Block":
        """Some of the used rows, by their place among them."""
        other = copy.copy(self)
        other.kept = used_rows if self.kept is None else self.kept[used_rows]
        other.rows = self.rows.take(other.kept)
        return other

    def with_response(self, used_values: Array) -> "Block":
        """The same rows, unweighted, for an auxiliary regression."""
        other = copy.copy(self)
        other.response, other.weights = (self.spread(used_values),), None
        return other

    def exclude(self, is_excluded: Array) -> None:
        self.kept = (
            np.flatnonzero(~is_excluded)
            if self.kept is None
            else self.kept[~is_excluded[self.kept]]
        )

    def _refuse(self, what: str, is_bad: Array, problem: str, advice: str = "") -> NoReturn:
        raise DataError(f"{what} {problem} at {self.batch.locate(int(is_bad.argmax()))}{advice}")

    def _read_sides(self) -> None:
        batch, options = self.batch, self.options
        self.weights = batch.side_column(options.weights, "weights")
        self.counts = batch.side_column(options.counts, "counts")
        self.groups = tuple(batch.side_column(group, "groups", "label") for group in options.groups)
        for what, values in (("weights", self.weights), ("counts", self.counts)):
            if values is None or not len(values):
                continue
            if (
                what == "counts"
                and values.dtype.kind == "f"
                and (is_part := np.floor(values) < values).any()
            ):
                self._refuse(what, is_part, "has a fraction", ". For fractions, use weights=")
            if not values.min() > 0:
                if (values < 0).any():
                    self._refuse(what, values < 0, "has a negative value")
                self.exclude(values == 0)
        if any(labels.codes.min(initial=0) < 0 for labels in self.groups):
            self.check()

    def _columns(self) -> dict[str, tuple[Any, bool]]:
        """Every column that is read, and whether a gap in it makes its row missing."""
        formula, columns = self.formula, {}
        variables = [formula.response] if self.response else []
        for variable in variables + ([] if self.matrix is not None else formula.predictors):
            needed = variable.expression.required_inputs()
            kinds = {variable.name: False} if variable is formula.response else self.kinds
            for request in requests_of(variable, kinds):
                if request.name not in columns or request.name in needed:
                    columns[request.name] = self.batch.columns[request], request.name in needed
        sides = [self.weights, self.counts, *self.groups]
        for (what, given), values in zip(
            self.options.side_values(), [s for s in sides if s is not None]
        ):
            columns[given if isinstance(given, str) else what + "="] = values, True
        return columns

    def check(self, more_columns: Mapping[str, Array] = {}) -> None:
        """Apply the missing-value rule, and refuse infinities and undefined transforms."""
        if self.is_checked and not more_columns:
            return
        self.is_checked = True
        columns = self._columns() | {name: (values, True) for name, values in more_columns.items()}
        gaps: dict[str, Array] = {}  # the rows, by column
        for name, (values, is_needed) in columns.items():
            if isinstance(values, Labels):
                is_gap = values.codes < 0
            elif values.dtype.kind != "f" or (is_finite := np.isfinite(values)).all():
                continue
            elif (is_infinite := np.isinf(values)).any():
                self._refuse(_called(name), is_infinite, "is infinite")
            else:
                is_gap = ~is_finite
            if is_needed and is_gap.any():
                gaps[name] = np.flatnonzero(is_gap)
        gaps.update(self.matrix_gaps())
        if gaps:
            self._drop(gaps)
        if self.matrix is None:
            self._check_transforms()

    def matrix_gaps(self) -> dict[str, Array]:
        """The rows with NaN in each column of the matrix, if there is one. Infinity raises."""
        if (matrix := self.matrix) is None or matrix.dtype.kind != "f":
            return {}
        count, width = matrix.shape
        rows = _core.Rows([matrix], count, None, None, self.options.threads)
        zeros, is_finite = _core.project(rows, np.zeros(width), np.zeros(width + 1))
        if is_finite:
            return {}
        suspects = np.flatnonzero(np.isnan(zeros))
        found: dict[int, list[Array]] = {}
        for piece in np.array_split(suspects, 1 + len(suspects) * width // (1 << 20)):
            values = matrix[piece]
            if np.isinf(values).any():
                row, column = np.argwhere(np.isinf(values))[0]
                raise DataError(
                    f"column 'x{column}' is infinite at {self.batch.locate(piece[row])}"
                )
            is_gap = np.isnan(values)
            for column in np.flatnonzero(is_gap.any(axis=0)).tolist():
                found.setdefault(column, []).append(piece[is_gap[:, column]])
        return {f"x{column}": np.concatenate(parts) for column, parts in found.items()}

    def _drop(self, gaps: dict[str, Array]) -> None:
        if not self.options.drops_missing:
            name = min(gaps, key=lambda name: gaps[name][0])
            raise missing_value(_called(name), self.batch.locate(int(gaps[name][0])))
        is_dropped = self.is_dropped = np.zeros(self.batch.count, bool)
        for rows in gaps.values():
            is_dropped[rows] = True
        self.dropped = {name.removesuffix("="): len(rows) for name, rows in gaps.items()}
        self.n_dropped = int(np.count_nonzero(is_dropped))
        self.exclude(is_dropped)

    def _check_transforms(self) -> None:
        named: list[tuple[Variable, Any]] = (
            [(self.formula.response, [self.response])] if self.response else []
        )
        named += [(variable, self.value(variable)) for variable in self.formula.predictors]
        for variable, value in named:
            if variable.is_column:
                continue
            if isinstance(value, Labels):
                checks = [value.codes >= 0]
            else:
                factors = {id(factor): factor for product in value for factor in product}
                checks = [np.isfinite(factor) for factor in factors.values()]
            for is_fine in checks:
                if not is_fine.all() and (is_bad := self.spread(~self.used(is_fine))).any():
                    row, name = is_bad.argmax(), variable.inputs[0]
                    found = self.batch.columns[Request(name, "number")][row]
                    detail = f", where column {quote(name)} is {found:g}"
                    self._refuse(quote(variable.name), is_bad, "is not a finite number", detail)

    def explain_overflow(self) -> NoReturn:
        """Call when a result is not finite."""
        self.check()
        raise DataError(
            "the values, or the products that the formula makes of them, are too large for "
            "floating point. Rescale the largest columns"
        )


def missing_value(what: str, place: str) -> DataError:
    return DataError(
        f"{what} has a missing value at {place}. "
        'Fill it in, or leave such rows out with missing="drop"'
    )


def _called(name: str) -> str:
    return name[:-1] if name in ("weights=", "counts=", "groups=") else f"column {quote(name)}"
