"""Several sources read as one, and a part of one."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Generic

import numpy as np

from lineal.common import Array, T, lazy
from lineal.errors import DataError
from lineal.sources.batch import Batch, Request, located
from lineal.sources.checksums import Checksums, Witness
from lineal.sources.reading import PLAIN_READING, Reading, Schema
from lineal.sources.source import Source, numbered
from lineal.sources.text.meaning import Cells


class ChainSource(Source, Generic[T]):
    """An iterable of tables or files, whose columns match by name."""

    def __init__(
        self, items: Iterable[T], open_item: Callable[[T], Source], has_stable_order: bool = True
    ) -> None:
        self._items = items
        self._open = open_item
        self.is_repeatable = not hasattr(items, "__next__")
        self.has_stable_order = has_stable_order
        self._started: list[Iterator[Source]] = []  # the pass that was begun to see the columns
        self._had_rows = False
        self._schema = Schema()

    def _sources(self) -> Iterator[Source]:
        # A table with no columns is how some libraries spell an empty one.
        return (own for own in map(self._open, self._items) if not own.in_memory or own.names())

    @lazy
    def _first(self) -> Source:
        sources = self._sources()
        if (first := next(sources, None)) is None:
            raise DataError("the data holds no tables; an iterator may have been used up")
        # An iterable need not start again just because it has no __next__, so this pass goes on.
        self._started.append(itertools.chain([first], sources))
        self.is_pandas = first.is_pandas
        return first

    def names(self) -> list[str]:
        return self._first.names()

    def find(self, name: str) -> str | None:
        return self._first.find(name)

    def files(self) -> list[str | int] | None:
        if not isinstance(self._items, Sequence):
            return None
        files: list[str | int] = []
        for source in self._sources():
            if (own := source.files()) is None:
                return None
            files += own
        return files

    def survey(self, name: str) -> Iterator[Iterable[Cells]]:
        for source in self._sources() if isinstance(self._items, Sequence) else ():
            yield from source.survey(name)

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        self.names()
        if reading.schema is None:
            survey = self.survey if isinstance(self._items, Sequence) else None
            reading = reading._replace(schema=self._schema, survey=survey)
        if self._started:
            return numbered(self._read(self._started.pop(), requests, reading))
        self.require_repeatable("this")
        return numbered(self._read(self._sources(), requests, reading))

    def _read(
        self, sources: Iterator[Source], requests: Sequence[Request], reading: Reading
    ) -> Iterator[Batch]:
        count = len(self._items) if isinstance(self._items, Sized) else None
        has_rows = False
        try:
            for number, source in enumerate(sources):
                for batch in source.batches(requests, reading):
                    if source.in_memory:
                        located(batch, 0, f" of table {number}")
                    batch.fraction = (number + (batch.fraction or 1)) / count if count else None
                    has_rows |= batch.count > 0
                    yield batch
        except BaseException:  # another pass might pick up where this one stopped
            self.is_repeatable &= isinstance(self._items, Sequence)
            raise
        if self._had_rows and not has_rows:
            self.is_repeatable = False
            self.require_repeatable("this")
        self._had_rows = has_rows


class FilteredSource(Source):
    """The rows of a source that `choose` marks in each of its batches.

    `choose` may use the columns that it `needs`. Where it goes by position, a `witness` that all
    the parts share makes sure that no row has moved from one part to another.
    """

    def __init__(
        self,
        source: Source,
        choose: Callable[[Batch], Array],
        witness: Witness | None = None,
        needs: Sequence[Request] = (),
    ) -> None:
        self._source, self._choose, self._needs = source, choose, needs
        self._witness = None if source.in_memory else witness
        self.is_pandas = source.is_pandas
        self.in_memory = source.in_memory
        self.has_stable_order = source.has_stable_order

    def names(self) -> list[str]:
        return self._source.names()

    def find(self, name: str) -> str | None:
        return self._source.find(name)

    def files(self) -> list[str | int] | None:
        return self._source.files()

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        return numbered(self._read(list(dict.fromkeys([*requests, *self._needs])), reading))

    def _read(self, requests: Sequence[Request], reading: Reading) -> Iterator[Batch]:
        read = Checksums(0, {})
        # Every pass must see the same rows and cells, since it chooses among them by place.
        reading = reading._replace(is_per_row=False, levels={} if self._witness else reading.levels)
        for batch in self._source.batches(requests, reading):
            if self._witness:
                read = read.merge(Checksums.of(batch, self.has_stable_order))
            yield batch.take(np.flatnonzero(self._choose(batch)))
        if self._witness:
            self._witness.compare(read, self._source, needs_order=True)
