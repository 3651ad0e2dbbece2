"""All of a model's rows in memory at once, for solvers that revisit them many times."""

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Cascade
from lineal.fitting.assembly import design_rows
from lineal.fitting.block import Block
from lineal.fitting.digest import Digest, digest_of, no_rows
from lineal.fitting.ledger import BlockColumns, Ledger
from lineal.fitting.observations import Observations, joined
from lineal.fitting.plane import Plane, weighted_norm
from lineal.sources.arrays import SparseSource, matrix_batch


class HeldRows(NamedTuple):
    digest: Digest
    blocks: list[Block]

    @classmethod
    def read(cls, data: Observations) -> "HeldRows":
        blocks, cascade = list(data.blocks()), Cascade(Ledger.merge)
        for block in blocks:
            cascade = cascade.pushed(BlockColumns(block).ledger())
        found = digest_of(data, cascade.total(), blocks[0] if len(blocks) == 1 else None)
        data.check_sides(found.ledger.num_rows)
        for block in blocks:
            block.rows = design_rows(block, found.design)
        return cls(found, blocks)

    def per_row(self, name: str, with_unused: bool = False) -> Array:
        """The "weights" or "counts" of the used rows, or of all rows with zero for the others."""
        pieces = []
        for block in self.blocks:
            values = block.used_weights() if name == "weights" else block.used_counts()
            values = np.broadcast_to(values, block.num_used())
            pieces.append(block.spread(values) if with_unused else values)
        return np.ascontiguousarray(joined(pieces))

    def matrix(self, with_unused: bool = False) -> Array:
        """The design columns and the response."""
        pieces = []
        for block in self.blocks:
            values = _core.transform(block.rows, np.zeros(block.rows.width), None)
            pieces.append(block.spread(values) if with_unused else values)
        return joined(pieces)

    def rows(self, with_unused: bool = False) -> _core.Rows:
        """Copies only if the rows came in several batches, or unused ones must keep their place."""
        first = self.blocks[0]
        if len(self.blocks) == 1 and (first.kept is None or not with_unused):
            return first.rows
        matrix = self.matrix(with_unused)
        weights, counts = (self.per_row(name, with_unused) for name in ("weights", "counts"))
        rows = _core.Rows([matrix], len(matrix), weights, counts, first.rows.threads)
        return rows.with_epsilons(self.digest.factor().epsilons)


class SparseRows(NamedTuple):
    """The used rows of a sparse X."""

    matrix: Any
    response: Array
    weights: Array  # times the counts
    block: Block  # of the response alone, with which rows were used

    @classmethod
    def read(cls, data: Observations) -> "SparseRows":
        source = data.source
        assert isinstance(source, SparseSource)
        matrix = source.matrix
        # Only columns with a bad value are made dense, so that they meet the usual rules.
        suspects = []
        if not (is_finite := np.isfinite(matrix.data)).all():
            suspects = np.unique(matrix.tocoo().col[~is_finite]).tolist()
        block = data.reader(matrix_batch(np.empty((matrix.shape[0], 0)), source.response))
        block.check({f"x{j}": matrix[:, [j]].toarray()[:, 0] for j in suspects})
        if not block.num_used():
            raise no_rows(block.dropped)
        weights = np.ascontiguousarray(block.total_weights())
        matrix = matrix if block.kept is None else matrix.tocsr()[block.kept]
        return cls(matrix.astype(float, copy=False), block.used_response(), weights, block)

    def take(self, rows: Array) -> "SparseRows":
        return SparseRows(self.matrix[rows], self.response[rows], self.weights[rows], self.block)

    def residual_norm(self, plane: Plane) -> float:
        return weighted_norm(
            self.response - plane.intercept - self.matrix @ plane.slopes, self.weights
        )

    def moments(self) -> tuple[float, Array, Array]:
        """As `_core.column_moments`: the weight, and the means and centred squares of [X y]."""
        matrix, weights, total = self.matrix.tocsc(), self.weights, float(self.weights.sum())
        lengths = np.diff(matrix.indptr)

        def weighted_sums(values: Array) -> Array:
            return weights @ type(matrix)(
                (values, matrix.indices, matrix.indptr), shape=matrix.shape
            )

        means = weighted_sums(matrix.data) / total
        squares = weighted_sums((matrix.data - np.repeat(means, lengths)) ** 2)
        weight_of_zeros = np.maximum(total - weighted_sums(np.ones(matrix.nnz)), 0)
        squares += weight_of_zeros * (lengths < matrix.shape[0]) * means**2
        _, mean, square = _core.column_moments(
            _core.Rows([self.response], len(weights), weights, None, 0)
        )
        return total, np.append(means, mean), np.append(squares, square)
