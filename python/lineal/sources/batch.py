"""The one form in which every source delivers rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lineal.common import Array
from lineal.errors import DataError

# How a column is wanted: as the source sees fit, as numbers, as labels, or untouched.
Role: TypeAlias = Literal["auto", "number", "label", "raw"]
# How levels sort: by their text, by their numeric value, or as a categorical dtype lists them.
Order: TypeAlias = Literal["text", "number", "declared"]


class Request(NamedTuple):
    """A column that a pass needs, and in what form."""

    name: str
    role: Role


@dataclass(frozen=True)
class Labels:
    """A categorical column. Labels are text whatever the source held, so sources agree."""

    codes: Array  # int32, into `names`; -1 is missing
    names: list[str]
    order: Order
    values: Sequence[object] | None = None  # what each name stood for, where that was not text

    def __getitem__(self, rows: Array | slice) -> "Labels":
        return Labels(self.codes[rows], self.names, self.order, self.values)

    def __len__(self) -> int:
        return len(self.codes)

    def recoded(self, new_codes: Array | Sequence[int], missing: int = -1) -> Array:
        """Each row's entry of `new_codes`, which has one per name."""
        return np.append(np.asarray(new_codes, np.int32), np.int32(missing)).take(self.codes)

    def compact(self, kept: Array | None) -> "Labels":
        """Only the names that occur in the kept rows. Other rows get an arbitrary valid code."""
        codes = self.codes if kept is None else self.codes[kept]
        is_present = np.zeros(len(self.names), bool)
        is_present[codes] = True
        if is_present.all() and kept is None:
            return self
        present = np.flatnonzero(is_present).tolist()
        return Labels(
            self.recoded(np.maximum(np.cumsum(is_present) - 1, 0), 0),
            [self.names[code] for code in present],
            self.order,
            self.values and [self.values[code] for code in present],
        )


def row_number(row: int) -> str:
    """How messages place a row that has no line."""
    return f"row {row}"


class Batch:
    """Consecutive rows. A numeric column is an array in which NaN is missing."""

    __slots__ = ("columns", "count", "fraction", "index", "locate", "matrix", "response", "start")

    def __init__(
        self,
        columns: Mapping[Request, Any],
        count: int,
        locate: Callable[[int], str] = row_number,
        matrix: Array | None = None,
        response: Array | None = None,
    ) -> None:
        self.columns = columns
        self.count = count
        self.locate = locate  # words for where a row of this batch is in the source
        self.matrix = matrix  # all the predictors at once, if they came as one array
        self.response = response  # the y that came with that array
        self.start = 0  # the number of rows before these, in the source or its partition
        self.fraction: float | None = None  # of the source read so far
        self.index: Any = None  # of a pandas frame

    def side_column(self, given: Any, what: str, role: Role = "number") -> Any:
        """These rows of weights, counts or groups, given as a column's name or for all rows."""
        if given is None or isinstance(given, str):
            return None if given is None else self.columns[Request(given, role)]
        part = given[self.start : self.start + self.count]
        if len(part) != self.count:
            raise DataError(f"{what} has {len(given):,} values, but the data has more rows")
        return part

    def take(self, rows: Array) -> "Batch":
        columns = {request: values[rows] for request, values in self.columns.items()}
        batch = Batch(columns, len(rows), lambda row: self.locate(int(rows[row])))
        batch.fraction = self.fraction
        return batch
