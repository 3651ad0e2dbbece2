"""A formula, a source and the options: the rows of one model, and passes over them."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lineal.common import Array, T
from lineal.common import joined as joined
from lineal.errors import DataError
from lineal.fitting.assembly import design_rows
from lineal.fitting.block import Block, requests_of
from lineal.fitting.options import Options
from lineal.formula.design import Design
from lineal.formula.formula import Formula
from lineal.sources.arrays import MatrixSource, matrix_batch
from lineal.sources.batch import Batch, Request
from lineal.sources.progress import with_progress
from lineal.sources.source import Source


def leading_bytes(response: Array) -> bytes:
    return response[:32].tobytes()


class BlockReader(NamedTuple):
    """All that a worker needs to turn a batch into a block. It holds no source."""

    formula: Formula  # whose columns decide which rows are used
    options: Options
    design: Design | None = None  # once the levels are known; it may be a sub-model
    has_response: bool = True
    skips_unseen: bool = False

    def requests(self) -> list[Request]:
        kinds = self.design.kinds if self.design else {}
        wanted = [request for v in self.formula.predictors for request in requests_of(v, kinds)]
        numeric = list(self.formula.response.inputs) if self.has_response else []
        numeric += [side for side in self.options[:2] if isinstance(side, str)]
        wanted += [Request(name, "number") for name in numeric]
        wanted += [
            Request(group, "label") for group in self.options.groups if isinstance(group, str)
        ]
        return list(dict.fromkeys(wanted))

    def __call__(self, batch: Batch) -> Block:
        kinds = self.design.kinds if self.design else {}
        block = Block(self.formula, batch, self.options, kinds, self.has_response)
        if self.design:
            block.rows = design_rows(block, self.design, self.skips_unseen)
        return block


class Observations(NamedTuple):
    source: Source
    reader: BlockReader
    leading: list[bytes]  # the first responses, as the first pass met them

    def using(self, **changes: Any) -> "Observations":
        """The same source with some of the reader's fields changed."""
        return Observations(self.source, self.reader._replace(**changes), self.leading)

    def _read(self, batch: Batch) -> Block:
        """Sums cannot show that rows were reordered between passes, but the first rows can."""
        block = self.reader(batch)
        if batch.start == 0 and batch.count and block.response:
            found = leading_bytes(block.response[0])
            if not self.leading:
                self.leading.append(found)
            elif found[: len(self.leading[0])] != self.leading[0][: len(found)]:
                raise DataError(
                    "these rows are no longer those that were fitted: their order or values differ"
                )
        return block

    def _requests(self) -> list[Request]:
        is_matrix = self.source.is_matrix and self.reader.formula.is_whole_matrix
        return [] if is_matrix else self.reader.requests()

    def reduce(self, step: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        """One pass. With Dask, `step` and `merge` run on the workers."""
        reader, source = self.reader, self.source
        if type(source) is MatrixSource:  # one batch, whose side arrays are already checked
            return step(self._read(matrix_batch(source.matrix, source.response)))
        read = reader if source.is_distributed else self._read
        count, result = self.source.reduce(
            self._requests(),
            lambda batch: (batch.count, step(read(batch))),
            lambda left, right: (left[0] + right[0], merge(left[1], right[1])),
            reader.options.progress,
        )
        self.check_sides(count)
        return result

    def check_sides(self, count: int) -> None:
        for what, given in self.reader.options.side_values():
            if not isinstance(given, str) and len(given) != count:
                raise DataError(
                    f"{what} has {len(given):,} values, but the data has {count:,} rows"
                )

    def only_block(self) -> Block:
        """All the rows of a source that delivers them in one batch."""
        block = next(self.blocks())
        self.check_sides(block.batch.count)
        return block

    def collect(self, step: Callable[[Block], T]) -> list[T]:
        return self.reduce(lambda block: [step(block)], operator.add)

    def blocks(self, extra: list[Request] | None = None) -> Iterator[Block]:
        """One pass in this process, for work that must go in order."""
        batches = self.source.batches(self._requests() + (extra or []))
        wanted = not self.source.in_memory and self.reader.options.progress
        return map(self._read, with_progress(batches, wanted))
