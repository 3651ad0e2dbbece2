"""How a later pass over a source knows that it has read the same rows."""

from collections.abc import Callable
from typing import NamedTuple

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.sources.batch import Batch, Labels
from lineal.sources.source import Source
from lineal.text import quote

_MODULUS = 2**64
_SAMPLE_VALUES = 1024
# A query may add up its aggregates in any order, which moves their last digits.
_UNSTABLE_BITS = 32

_Column = tuple[str, bool]  # its name, and whether it was read as labels
_Sums = tuple[int, int]  # the first ignores the order of the rows, and the second does not


class Checksums(NamedTuple):
    """Of each column of some rows. They do not depend on where batches end."""

    num_rows: int
    sums: dict[_Column, _Sums]

    @classmethod
    def of(cls, batch: Batch, is_stable: bool) -> "Checksums":
        """`is_stable` is the source's `has_stable_order`."""
        sums = {}
        for (name, role), values in batch.columns.items() if batch.count else ():
            if isinstance(values, Labels):
                numbers = values.recoded(_core.label_hashes(values.names) * 2**31)
                sums[name, True] = _core.checksum(numbers, 0)
            elif role != "raw":
                sums[name, False] = _core.checksum(values, 0 if is_stable else _UNSTABLE_BITS)
        return cls(batch.count, sums)

    def merge(self, later: "Checksums") -> "Checksums":
        """Of these rows and then those."""
        if not self.num_rows or not later.num_rows:
            return self if self.num_rows else later
        # A column of nothing but gaps has no kind of its own, so one side may lack its key.
        sums = {}
        for key in self.sums.keys() & later.sums.keys():
            (total, ordered), (later_total, later_ordered) = self.sums[key], later.sums[key]
            ordered += later_ordered + later.num_rows * total
            sums[key] = (total + later_total) % _MODULUS, ordered % _MODULUS
        return Checksums(self.num_rows + later.num_rows, sums)


def sample_of(values: Array) -> bytes:
    """Values from all along a column."""
    return values[:: len(values) // _SAMPLE_VALUES + 1].tobytes()


class Witness:
    """Remembers what the first pass read, and holds later ones to it."""

    num_rows: int | None = None
    is_reordered = False  # some pass has had the same rows in another order

    def __init__(self, sample: bytes | None = None) -> None:
        self._sample = sample
        self._sums: dict[_Column, _Sums] = {}

    def compare_sample(self, response: Array, needs_order: Callable[[], bool]) -> None:
        """For rows in memory, where checksums would cost as much as the fit."""
        if self._sample is None:
            self._sample = sample_of(response)
        elif self._sample != sample_of(response) and needs_order():
            raise changed_rows("their order or values differ")

    def compare(self, read: Checksums, source: Source, needs_order: bool) -> None:
        """For a whole pass over a source that is not in memory."""
        if self.num_rows is None:
            self.num_rows = read.num_rows
        if read.num_rows != self.num_rows:
            raise changed_rows(f"there are {read.num_rows:,} of them, not {self.num_rows:,}")
        is_reordered = False
        for key, (total, ordered) in read.sums.items():
            first_total, first_ordered = self._sums.setdefault(key, (total, ordered))
            if total != first_total:
                raise changed_rows(f"the values of column {quote(key[0])} differ")
            is_reordered |= ordered != first_ordered
        self.is_reordered |= is_reordered
        if is_reordered and needs_order and source.has_stable_order:
            raise changed_rows("their order differs")
        if is_reordered and needs_order:
            raise DataError(
                "this work goes by the order of the rows, and they came in another order on a "
                "second read, as those of a join or a grouping may. Sort the query, or collect it"
            )


def changed_rows(problem: str) -> DataError:
    """The error for a pass that finds other rows than the fit had."""
    return DataError(f"these rows are no longer those that were fitted: {problem}")
