"""The fitted rows with the absorbed effects taken out, as the core loads them."""

from collections.abc import Mapping, Sequence

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.batch import DesignBatch
from lineal.design.design import Design
from lineal.design.effects import EffectLevels
from lineal.design.indexes import LevelIndex
from lineal.formula import Formula, Key


class WithinRows(EffectLevels):
    """Takes the effects out of every column of the fitted rows, and leaves out the singletons.

    Each of the `tables` is two matrices that add up, with a row per level and a column per key.
    """

    def __init__(
        self,
        formula: Formula,
        levels: Sequence[LevelIndex],
        tables: Sequence[tuple[Array, Array]],
        column_of: Mapping[Key, int],
        rank: int,
    ) -> None:
        super().__init__(formula, levels)
        self.tables, self._column_of, self.rank = tables, column_of, rank
        self._latest: tuple[list[int], list[_core.LevelTable]] = [], []

    def __reduce__(self) -> tuple[object, ...]:  # for Dask's workers
        return WithinRows, (self.formula, self.levels, self.tables, self._column_of, self.rank)

    def columns(self, keys: Sequence[Key]) -> list[int]:
        """Their places in the tables. A cell that had no rows has -1."""
        return [self._column_of.get(key, -1) for key in keys]

    def raw_rows(self, batch: DesignBatch, design: Design) -> DesignBatch:
        """The rows that are no singletons, as they are."""
        return design.encode(self._located(batch, skips_unseen=True))

    def subtract(self, batch: DesignBatch, design: Design) -> _core.Rows:
        """From such rows."""
        rows, (columns, tables) = batch.rows, self._latest
        if not batch.num_used():
            return rows
        if columns != (wanted := self.columns(design.keys)):
            tables = [_core.LevelTable(high, low, wanted) for high, low in self.tables]
            self._latest = wanted, tables
        for codes, table in zip(batch.effect_codes, tables):
            rows = rows.less_effect(codes, table)
        return rows

    def encode(self, batch: DesignBatch, design: Design, skips_unseen: bool) -> DesignBatch:
        batch = self.raw_rows(batch, design)
        return batch._replace(rows=self.subtract(batch, design))

    def combinations(self, keys: Sequence[Key], centre: Array, matrix: Array) -> list[Array]:
        """For each effect and level, its part of (row - centre) @ matrix."""
        columns = np.array(self.columns(keys))
        has_rows, width = columns >= 0, self.tables[0][0].shape[1]
        spread, origin = np.zeros((width, *matrix.shape[1:])), np.zeros(width)
        spread[columns[has_rows]], origin[columns[has_rows]] = matrix[has_rows], centre[has_rows]
        widest = np.argmax([len(high) for high, _ in self.tables])
        parts = []
        for number, (high, low) in enumerate(self.tables):
            # The centre comes off the effect that holds it, so that it cancels before any product.
            values = high - origin * (number == widest)
            values += low
            parts.append(np.einsum("ij,j...->i...", values, spread))
        return parts
