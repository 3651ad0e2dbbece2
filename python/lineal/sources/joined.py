"""Joins a stream's batches, for work that costs too much to do for each."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.sources.batch import Batch, Labels


def joined_batches(batches: Iterator[Batch], least_rows: Callable[[], int]) -> Iterator[Batch]:
    """The same rows, in batches as long as `least_rows` asks for at the time, where they can be."""
    held: list[Batch] = []
    count = 0
    for batch in batches:
        if held and not _can_join(held[0], batch):
            yield _join(held)
            count = 0
        count += batch.count
        if count < least_rows() and batch.matrix is None:
            held.append(_copied(batch))
            continue
        held.append(batch)
        yield _join(held)
        count = 0
    if held:
        yield _join(held)


def _copied(batch: Batch) -> Batch:
    """A user's iterator may fill the same arrays again."""
    columns = {
        request: replace(own, codes=own.codes.copy()) if isinstance(own, Labels) else own.copy()
        for request, own in batch.columns.items()
    }
    return replace(batch, columns=columns)


def _can_join(first: Batch, later: Batch) -> bool:
    def kind(column: Array | Labels) -> object:
        if isinstance(column, Labels):
            return column.order, column.order == "declared" and column.names, column.values is None
        return str(column.dtype)

    columns = (own.columns for own in (first, later))
    if later.matrix is not None or (first.index is None) != (later.index is None):
        return False
    ours, theirs = ({request: kind(own) for request, own in part.items()} for part in columns)
    return ours == theirs


def _join(held: list[Batch]) -> Batch:
    """Empties the list."""
    batches, held[:] = held[:], []
    first = batches[0]
    if len(batches) == 1:
        return first
    starts = list(itertools.accumulate((batch.count for batch in batches), initial=0))
    locators = [batch.locate for batch in batches]

    def locate(row: int) -> str:
        part = bisect.bisect(starts, row) - 1
        return locators[part](row - starts[part])

    columns = {}
    for request, column in first.columns.items():
        parts = [batch.columns[request] for batch in batches]
        columns[request] = (
            _join_labels(parts) if isinstance(column, Labels) else np.concatenate(parts)
        )
    batch = Batch(columns, starts[-1], locate, None, first.start, batches[-1].fraction)
    batch.finite = set(first.finite).intersection(*(own.finite for own in batches))
    batch.kind_of = first.kind_of
    if first.index is not None:
        batch.index = first.index.append([own.index for own in batches[1:]])
    return batch


def _join_labels(parts: Sequence[Labels]) -> Labels:
    index, codes = _core.KeyIndex(), []
    values: list[object] = []
    for part in parts:
        known, places = len(index), index.look_up(part.names, True)
        codes.append(part.recoded(places))
        if part.values is not None:
            values += itertools.compress(part.values, (places >= known).tolist())
    has_values = parts[0].values is not None
    return Labels(
        np.concatenate(codes), index.labels(), parts[0].order, values if has_values else None
    )
