"""The one form in which every source delivers rows."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

# How a column is wanted: as the source sees fit, as numbers, as labels, or untouched.
Role: TypeAlias = Literal["auto", "number", "label", "raw"]
# How levels sort: by their text, by their numeric value, or as a categorical dtype lists them.
Order: TypeAlias = Literal["text", "number", "declared"]

MISSING_LEVEL = "<missing>"  # the label of gaps, where a formula makes them a level
_FIRST_ROWS = 2048
_UNKNOWN: dict[str, str] = {}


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

    def has_gaps(self) -> bool:
        """Whether some row has no label."""
        return bool(self.codes.min(initial=0) < 0)

    def recoded(self, new_codes: Array | Sequence[int], missing: int = -1) -> Array:
        """Each row's entry of `new_codes`, which has one per name."""
        return _core.recode(self.codes, np.asarray(new_codes, np.int32), missing)

    def compact(self, kept: Array | None) -> "Labels":
        """Only the names that occur in the kept rows. Other rows get an arbitrary valid code."""
        is_present = np.zeros(len(self.names), bool)
        for part in slice(_FIRST_ROWS), slice(_FIRST_ROWS, None):  # the first often have them all
            codes = self.codes[part] if kept is None else self.codes[kept[part]]
            is_present |= _core.codes_present(codes, len(self.names))
            if is_present.all() and (kept is None or not self.has_gaps()):
                return self
        flags = is_present.tolist()
        return Labels(
            self.recoded(np.maximum(np.cumsum(is_present) - 1, 0), 0),
            list(itertools.compress(self.names, flags)),
            self.order,
            self.values and list(itertools.compress(self.values, flags)),
        )


@dataclass(slots=True)
class Batch:
    """Consecutive rows. A numeric column is an array in which NaN is missing."""

    columns: Mapping[Request, Any]  # arrays or `Labels`, as each request's role says
    count: int
    locate: Callable[[int], str] = "row {}".format  # words for where a row is in the source
    matrix: Array | None = None  # all the predictors at once, if they came as one array
    start: int = 0  # the number of rows before these
    fraction: float | None = None  # of the source read so far
    index: "pd.Index | None" = None
    finite: Collection[str] = ()  # columns whose numbers are known to have no gap or infinity
    kind_of: Callable[[str], str | None] = _UNKNOWN.get  # "truth" or "date", if a column was one

    def side_column(self, given: str | Array | Labels, what: str, role: Role) -> Any:
        """These rows of weights or the like, given as a column's name or for all the rows."""
        if isinstance(given, str):
            return self.columns[Request(given, role)]
        part = given[self.start : self.start + self.count]
        if len(part) != self.count:
            raise DataError(f"{what} has {len(given):,} rows, but the data has more")
        return part

    def take(self, rows: Array) -> "Batch":
        """Some of the rows, which keep their places in messages."""
        columns = {request: values[rows] for request, values in self.columns.items()}
        part = Batch(columns, len(rows), fraction=self.fraction, kind_of=self.kind_of)
        part.locate = lambda row: self.locate(int(rows[row]))
        part.index = None if self.index is None else self.index[rows]
        return part


def located(batch: Batch, first_row: int, where: str = "") -> Batch:
    """Set how messages place the batch's rows."""
    batch.locate = lambda row: f"row {first_row + row}{where}"
    return batch
