"""The sums of the scores in each cluster, for one way of clustering or several."""

from __future__ import annotations

import itertools

import numpy as np

from lineal import _core
from lineal.common import Array, with_room
from lineal.design import DesignBatch
from lineal.design.indexes import LevelIndex, PairIndex

Ways = tuple[int, ...]  # some of the ways, which stand for the intersections of their clusters
_FIRST_ROWS = 2048


class ClusterSums:
    """It grows in place. It also finds which absorbed effects have each level in one cluster."""

    def __init__(self, num_ways: int, effect_sizes: list[int]) -> None:
        self.labels = [LevelIndex() for _ in range(num_ways)]
        sizes = range(1, num_ways + 1)
        all_ways = [own for size in sizes for own in itertools.combinations(range(num_ways), size)]
        # An intersection is a pair: one of all its ways but the last, and a cluster of the last.
        self._pairs = {ways: PairIndex() for ways in all_ways if len(ways) > 1}
        self._sums = {ways: np.zeros((0, 0)) for ways in all_ways}
        # By effect and way, each level's cluster plus 1, as long as no level has had two.
        self._homes = {
            (effect, way): np.zeros(size, np.int32)
            for effect, size in enumerate(effect_sizes)
            for way in range(num_ways)
        }

    def sums(self) -> dict[Ways, Array]:
        """With a row for each cluster or intersection."""
        return {ways: sums[: self._count(ways)] for ways, sums in self._sums.items()}

    def members(self, ways: Ways) -> tuple[Array, Array]:
        """For each intersection: its place in all the ways but the last, and in the last."""
        return self._pairs[ways].members()

    def nested_effects(self) -> set[int]:
        """Those that are nested in the clusters of some way."""
        return {effect for effect, _ in self._homes}

    def has_effects(self, way: int) -> bool:
        """Whether some effect is nested in this way's clusters."""
        return any(own == way for _, own in self._homes)

    def _count(self, ways: Ways) -> int:
        return len(self._pairs[ways] if len(ways) > 1 else self.labels[ways[0]])

    def add(
        self, batch: DesignBatch, centre: Array, scales: Array, raw_centre: Array | None = None
    ) -> ClusterSums:
        """Take in scale * (1, row - centre) for the used rows.

        With a `raw_centre`, the sums of single ways go on with those of the unabsorbed rows.
        """
        if not batch.num_used():
            return self
        codes: dict[Ways, Array] = {}
        for ways in self._sums:
            if len(ways) == 1:
                labels = batch.clusters[ways[0]].compact(batch.kept)
                groups, places = batch.used(labels.codes), self.labels[ways[0]].add(labels.names)
            else:
                groups, places = self._pairs[ways].add_rows(codes[ways[:-1]], codes[ways[-1:]])
            codes[ways] = _core.recode(groups, places, -1)
            sums = _core.group_sums(batch.rows, centre, scales, groups, len(places))
            if raw_centre is not None and len(ways) == 1:
                raw = batch.rows.unabsorbed(), raw_centre
                sums = np.hstack([sums, _core.group_sums(*raw, scales, groups, len(places))])
            self._add_sums(ways, places, sums)
        for effect, way in list(self._homes):
            levels = batch.used(batch.effect_codes[effect])
            for rows in slice(_FIRST_ROWS), slice(_FIRST_ROWS, None):  # the first usually settle it
                self._note_homes(effect, way, levels[rows], codes[way,][rows])
        return self

    def merge(self, other: ClusterSums) -> ClusterSums:
        """Take in the rows of another."""
        if other is self:
            return self
        places: dict[Ways, Array] = {}
        for ways, sums in other.sums().items():
            if len(ways) == 1:
                places[ways] = self.labels[ways[0]].add(other.labels[ways[0]].labels())
            else:
                firsts, lasts = other.members(ways)
                places[ways] = self._pairs[ways].add(
                    places[ways[:-1]][firsts], places[ways[-1:]][lasts]
                )
            self._add_sums(ways, places[ways], sums)
        self._homes = {key: homes for key, homes in self._homes.items() if key in other._homes}
        for (effect, way), homes in other._homes.items():
            levels = np.flatnonzero(homes)
            self._note_homes(effect, way, levels, places[way,][homes[levels] - 1])
        return self

    def _add_sums(self, ways: Ways, places: Array, sums: Array) -> None:
        if not len(places):
            return
        if not len(self._sums[ways]):  # the first are numbered as they came
            self._sums[ways] = sums
            return
        own = np.require(self._sums[ways], None, "W")  # Dask may have sent it read-only
        total = self._sums[ways] = with_room(own, self._count(ways))
        total[places] = total.take(places, axis=0) + sums

    def _note_homes(self, effect: int, way: int, levels: Array, clusters: Array) -> None:
        if (homes := self._homes.pop((effect, way), None)) is None:
            return
        homes, marks = np.require(homes, None, "W"), clusters + 1
        earlier = homes.take(levels)
        homes[levels] = marks
        if ((earlier == 0) | (earlier == marks)).all() and (homes.take(levels) == marks).all():
            self._homes[effect, way] = homes
