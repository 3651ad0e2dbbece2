"""The first pass for several absorbed effects: the sums of each level, and the cells' weights."""

from __future__ import annotations

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import DesignBatch, ModelData, RowCounts
from lineal.design.indexes import LevelIndex
from lineal.factors.columns import FactorColumns, lay_out


class EffectSums:
    """It grows in place. Column 0 of the core's sums is the weight, and `columns` follow it."""

    def __init__(self, num_effects: int) -> None:
        self.levels = [LevelIndex() for _ in range(num_effects)]
        self.columns: FactorColumns | None = None
        self.counts = RowCounts()
        self.core = _core.EffectSums(num_effects)

    def _make_room(self, columns: FactorColumns) -> list[int]:
        """Also returns where these columns are in the sums."""
        self.columns = self.columns.union(columns) if self.columns else columns
        self.core.grow([len(index) for index in self.levels], 1 + len(self.columns.keys))
        return [1 + self.columns.column_of[key] for key in columns.keys]

    def add(self, batch: DesignBatch) -> EffectSums:
        """Take in the used rows."""
        self.counts = self.counts.merge(batch.recorded_counts(has_levels=True))
        if batch.num_used():
            columns, rows = lay_out(batch, has_widest=False, preferred=None)
            used = [labels.compact(batch.kept) for labels in batch.effects]
            codes = [
                batch.used(own.recoded(index.add(own.names)))
                for index, own in zip(self.levels, used)
            ]
            self.core.add(rows, codes, self._make_room(columns))
        return self

    def merge(self, other: EffectSums) -> EffectSums:
        """Take in the rows of another."""
        if other is not self:
            self._add_parts(*other.__getstate__())
        return self

    def __getstate__(self) -> _Parts:
        labels = [index.labels() for index in self.levels]
        return labels, self.columns, self.counts, self.core.parts()

    def __setstate__(self, parts: _Parts) -> None:
        EffectSums.__init__(self, len(parts[0]))
        self._add_parts(*parts)

    def _add_parts(
        self,
        labels: list[list[str]],
        columns: FactorColumns | None,
        counts: RowCounts,
        parts: _core.EffectParts,
    ) -> None:
        self.counts = self.counts.merge(counts)
        if columns is None:
            return
        places = [index.add(own) for index, own in zip(self.levels, labels)]
        positions, (tables, blocks) = [0, *self._make_room(columns)], parts
        for effect, ((high, low), level_counts) in enumerate(tables):
            self.core.add_sums(effect, places[effect], positions, high, low, level_counts)
        for cells, weights in blocks:
            by_effect: Array = np.reshape(cells, (-1, len(places))).T
            self.core.add_cells([own[codes] for own, codes in zip(places, by_effect)], weights)


_Parts = tuple[list[list[str]], FactorColumns | None, RowCounts, "_core.EffectParts"]


def read_effect_sums(data: ModelData) -> EffectSums:
    """Make the pass. There must be some rows."""
    num_effects = len(data.formula.absorbed)
    state = data.shared(lambda: EffectSums(num_effects))
    sums = data.reduce(lambda batch: state().add(batch), EffectSums.merge)
    sums.counts.require_some()
    return sums
