"""What every source of rows offers."""

import contextlib
import difflib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any, NoReturn, TypeAlias

from lineal.common import FilePath, Frame, T, merge_all
from lineal.errors import DataError, Hint
from lineal.sources.batch import Batch, Request
from lineal.sources.joined import joined_batches
from lineal.sources.progress import with_progress
from lineal.sources.reading import PLAIN_READING, Reading
from lineal.sources.text.meaning import Cells
from lineal.text import quote, quote_all

if TYPE_CHECKING:
    import polars as pl

Data: TypeAlias = "Frame | FilePath | IO[Any] | pl.LazyFrame | Source | Iterable[Data]"


class MissingColumn(DataError):
    """A column that was asked for is not in the data."""

    def __init__(self, name: str, names: Sequence[str]) -> None:
        ValueError.__init__(self, name, list(names))

    def __str__(self) -> str:
        name, names = self.args
        folded = {known.casefold(): known for known in names}
        close = difflib.get_close_matches(name.casefold(), folded, 1)
        hint = f" Did you mean {quote(folded[close[0]])}?" if close else ""
        return f"there is no column {quote(name)}.{hint} The columns are {quote_all(names, 20)}"


class Source:
    """Rows with named columns, delivered in batches."""

    is_repeatable = True  # it can be read again
    has_stable_order = True  # and then gives its rows in the same order
    in_memory = False
    is_matrix = False
    is_pandas = False
    is_distributed = False

    def names(self) -> list[str]:
        """The columns that `.` in a formula stands for."""
        raise NotImplementedError

    def find(self, name: str) -> str | None:
        """The column that a formula's name refers to, if there is one."""
        return name if name in self.names() else None

    def files(self) -> list[str | int] | None:
        """The paths or descriptors that it reads. None if they cannot be known."""
        return [] if self.in_memory else None

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        """At least one batch, even if it is empty."""
        raise NotImplementedError

    def remembering(self) -> contextlib.AbstractContextManager[None]:
        """Round the passes of one call, in which a table need code its labels only once."""
        return contextlib.nullcontext()

    def survey(self, name: str) -> Iterator[Iterable[Cells]]:
        """For each text file that can be read again, a column's cells, block by block."""
        return iter(())

    def batches_with_progress(
        self, requests: Sequence[Request], progress: bool | None, reading: Reading
    ) -> Iterator[Batch]:
        """The same batches, under a progress bar unless the rows are in memory."""
        batches = self.batches(requests, reading)
        if self.in_memory:
            return batches
        batches = with_progress(batches, progress)
        return joined_batches(batches, reading.least_rows) if reading.least_rows else batches

    def reduce(
        self,
        requests: Sequence[Request],
        step: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        progress: bool | None = None,
        needs_start: bool = False,
        reading: Reading = PLAIN_READING,
    ) -> T:
        """Apply `step` to each batch, and merge the results in order.

        `needs_start` says that `step` uses `Batch.start`, which partitions must be counted for.
        """
        batches = self.batches_with_progress(requests, progress, reading)
        return merge_all(merge, (step(batch) for batch in batches))

    def require_repeatable(self, work: str) -> None:
        """Refuse `work`, as a message names it, unless the rows can be read again."""
        if not self.is_repeatable:
            raise DataError(
                f"{work} needs another pass over the rows, but this source can be read only once. ",
                Hint("Use a file, a table or a list of tables", "Use a file"),
            )


class NoRows(Source):
    """What is left of the data in an accumulator, or in a fit that was saved."""

    is_repeatable = False

    def files(self) -> list[str | int]:
        return []

    def batches(self, requests: Sequence[Request], reading: Reading = PLAIN_READING) -> NoReturn:
        self.require_repeatable("this model")

    def require_repeatable(self, work: str) -> NoReturn:
        raise DataError(f"{work} needs the rows, which an accumulator does not keep")


def numbered(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Set each batch's `start`."""
    start = 0
    for batch in batches:
        batch.start = start
        start += batch.count
        yield batch
