"""A Dask DataFrame. Each pass runs where the partitions are, and only its result travels."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from lineal.common import Cascade, T
from lineal.sources.batch import Batch, Request, located
from lineal.sources.frames import TableSource, without_row_labels
from lineal.sources.reading import PLAIN_READING, Reading, Schema
from lineal.sources.source import MissingColumn, Source, numbered

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from dask.delayed import Delayed


def _read(frame: "pd.DataFrame", number: int, requests: Sequence[Request], start: int = 0) -> Batch:
    # Each is judged alone, so a decimal comma in one could not bind the 1.250 of another.
    batch = located(
        TableSource(frame).batch(requests, Schema(decimal=".")), 0, f" of partition {number}"
    )
    batch.start = start
    return batch


class DaskSource(Source):
    """The partitions of a Dask DataFrame, in order."""

    is_pandas = True
    is_distributed = True
    has_stable_order = False  # a shuffle promises none

    def __init__(self, frame: "dd.DataFrame") -> None:
        self.frame = frame

    def names(self) -> list[str]:
        return without_row_labels([str(name) for name in self.frame.columns], None)

    def _partitions(self, requests: Sequence[Request]) -> list["Delayed"]:
        wanted = {request.name for request in requests}
        if absent := wanted.difference(self.names()):
            raise MissingColumn(min(absent), self.names())
        return list(self.frame[[c for c in self.frame.columns if str(c) in wanted]].to_delayed())

    def batches(
        self, requests: Sequence[Request], reading: Reading = PLAIN_READING
    ) -> Iterator[Batch]:
        """For work that is sequential by nature: brings one partition at a time to this process."""
        parts = self._partitions(requests)
        return numbered(_read(part.compute(), i, requests) for i, part in enumerate(parts))

    def reduce(
        self,
        requests: Sequence[Request],
        step: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        progress: bool | None = None,
        needs_start: bool = False,
        reading: Reading = PLAIN_READING,
    ) -> T:
        from dask import compute, delayed

        partitions = self._partitions(requests)
        lengths = compute(*map(delayed(len), partitions)) if needs_start else [0] * len(partitions)
        # Wrapped, since Dask would otherwise look inside the results and arguments for tasks.
        first = delayed(lambda frame, number, start: step(_read(frame, number, requests, start)))
        cascade: Cascade[Delayed] = Cascade(delayed(lambda left, right: merge(left, right)))
        start = 0
        for number, (partition, length) in enumerate(zip(partitions, lengths)):
            cascade = cascade.pushed(first(partition, number, start))
            start += length
        return cascade.total().compute()
