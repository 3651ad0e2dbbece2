"""Several sources read as one, and a part of one."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Generic

import numpy as np

from lineal.common import Array, T, lazy
from lineal.errors import DataError
from lineal.sources.batch import Batch, Request, located
from lineal.sources.source import Source, numbered


class ChainSource(Source, Generic[T]):
    """An iterable of tables or files, whose columns match by name."""

    def __init__(self, items: Iterable[T], open_item: Callable[[T], Source]) -> None:
        self._items = items
        self._open = open_item
        self.is_repeatable = not hasattr(items, "__next__")
        self._was_read = False

    @lazy
    def _first(self) -> Source:
        first = next(iter(self._items), None)
        if first is None:
            raise DataError("the data holds no tables; an iterator may have been used up")
        if not self.is_repeatable:
            self._items = itertools.chain([first], self._items)
        source = self._open(first)
        self.is_pandas = source.is_pandas
        return source

    def names(self) -> list[str]:
        return self._first.names()

    def find(self, name: str) -> str | None:
        return self._first.find(name)

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        self.names()
        if self._was_read:
            self.require_repeatable("this")
        self._was_read = True
        return numbered(self._read(requests))

    def _read(self, requests: Sequence[Request]) -> Iterator[Batch]:
        count = len(self._items) if isinstance(self._items, Sized) else None
        for number, item in enumerate(self._items):
            source = self._open(item)
            for batch in source.batches(requests):
                if source.in_memory:
                    located(batch, 0, f" of table {number}")
                batch.fraction = (number + (batch.fraction or 1)) / count if count else None
                yield batch


class FilteredSource(Source):
    """The rows of a source that `choose` marks in each of its batches."""

    def __init__(self, source: Source, choose: Callable[[Batch], Array]) -> None:
        self._source = source
        self._choose = choose
        self.is_pandas = source.is_pandas
        self.in_memory = source.in_memory
        self.has_stable_order = source.has_stable_order

    def names(self) -> list[str]:
        return self._source.names()

    def find(self, name: str) -> str | None:
        return self._source.find(name)

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        batches = self._source.batches(requests)
        return numbered(batch.take(np.flatnonzero(self._choose(batch))) for batch in batches)
