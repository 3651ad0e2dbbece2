"""A Dask DataFrame. Each pass runs where the partitions are, and only its result travels."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from lineal.common import Cascade, T
from lineal.sources.batch import Batch, Request, located
from lineal.sources.frames import TableSource
from lineal.sources.source import MissingColumn, Source, numbered

if TYPE_CHECKING:
    import dask.dataframe as dd
    import pandas as pd
    from dask.delayed import Delayed


def _read(frame: "pd.DataFrame", number: int, requests: Sequence[Request]) -> Batch:
    return located(TableSource(frame).batch(requests), 0, f" of partition {number}")


class DaskSource(Source):
    """The partitions of a Dask DataFrame, in order."""

    is_pandas = True
    is_distributed = True

    def __init__(self, frame: "dd.DataFrame") -> None:
        self.frame = frame

    def names(self) -> list[str]:
        return [str(name) for name in self.frame.columns]

    def _partitions(self, requests: Sequence[Request]) -> list["Delayed"]:
        wanted = {request.name for request in requests}
        if absent := wanted.difference(self.names()):
            raise MissingColumn(min(absent), self.names())
        return list(self.frame[[c for c in self.frame.columns if str(c) in wanted]].to_delayed())

    def batches(self, requests: Sequence[Request]) -> Iterator[Batch]:
        """For work that is sequential by nature: brings one partition at a time to this process."""
        parts = self._partitions(requests)
        return numbered(_read(part.compute(), i, requests) for i, part in enumerate(parts))

    def reduce(
        self,
        requests: Sequence[Request],
        step: Callable[[Batch], T],
        merge: Callable[[T, T], T],
        progress: bool | None = None,
    ) -> T:
        from dask import delayed

        # Wrapped, since Dask would otherwise look inside the results and arguments for tasks.
        first = delayed(lambda frame, number: step(_read(frame, number, requests)))
        cascade: Cascade[Delayed] = Cascade(delayed(lambda left, right: merge(left, right)))
        for number, partition in enumerate(self._partitions(requests)):
            cascade = cascade.pushed(first(partition, number))
        return cascade.total().compute()
