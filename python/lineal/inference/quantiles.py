"""Sample quantiles as R computes them by default (type 7)."""

import functools
from typing import NamedTuple

import numpy as np

from lineal.common import Array

QUARTILES = np.array([0, 0.25, 0.5, 0.75, 1])
_MAX_TAIL = 4096
_ROUGH_TAIL, _ROUGH_SIZE = 64, 640


def quantiles(values: Array, counts: Array | None) -> Array:
    """The ends and the quartiles, as if each value were repeated by its count."""
    if counts is None:
        values, ends = np.sort(values), None
    else:
        order = np.argsort(values, kind="stable")
        values, ends = values[order], np.cumsum(counts[order])
    places = QUARTILES * ((len(values) if ends is None else ends[-1]) - 1)
    low, high = (
        values[rank.astype(int) if ends is None else np.searchsorted(ends, rank, side="right")]
        for rank in (np.floor(places), np.ceil(places))
    )
    return low + (places - np.floor(places)) * (high - low)


class Sketch(NamedTuple):
    """A column's sorted distinct values and their counts, in bounded memory.

    Past `limit` values, neighbours in the middle are pooled. The tails stay exact.
    """

    values: Array
    counts: Array
    limit: float
    is_exact: bool = True

    @classmethod
    def of(cls, values: Array, limit: float) -> "Sketch":
        """Of some values."""
        return cls._from_sorted(np.sort(values), None, limit, True)

    @classmethod
    def rough(cls, values: Array, limit: float) -> "Sketch":
        """Far smaller than `limit`, for one of many parts. Their errors average out in a merge."""
        if len(values) < 4 * _ROUGH_TAIL:
            return cls.of(values, limit)
        middles, counts = _rough_pools(len(values))
        return cls(np.sort(values)[middles], counts, limit, False)

    @classmethod
    def _from_sorted(
        cls, values: Array, counts: Array | None, limit: float, is_exact: bool
    ) -> "Sketch":
        starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
        before = starts if counts is None else (np.cumsum(counts) - counts)[starts]
        total = len(values) if counts is None else counts.sum()
        values = values if len(starts) == len(values) else values[starts]
        if len(values) > limit:
            tail = int(min(limit // 8, _MAX_TAIL))
            steps = before[tail] + _shares(2 * tail) * (before[-tail] - before[tail])
            middle = _without_repeats(np.searchsorted(before, steps, side="right") - 1)
            kept = np.concatenate([np.arange(tail), middle, np.arange(-tail, 0) + len(values)])
            values, before = values[(kept + np.append(kept[1:], len(values))) // 2], before[kept]
            is_exact = False
        return cls(values, np.diff(before, append=total), limit, is_exact)

    def is_outside(self, low: float, high: float) -> Array:
        """Which values lie over 1.5 interquartile ranges beyond the quartiles `low` and `high`."""
        return (self.values < low - 1.5 * (high - low)) | (self.values > high + 1.5 * (high - low))

    def merge(self, *others: "Sketch") -> "Sketch":
        """Of the values of all."""
        parts = self, *others
        values = np.concatenate([part.values for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        is_exact = all(part.is_exact for part in parts)
        if counts.sum() < 2 * len(values):  # sorting values is far faster than ordering them
            return self._from_sorted(np.sort(values.repeat(counts)), None, self.limit, is_exact)
        order = np.argsort(values, kind="stable" if len(parts) < 8 else None)
        return self._from_sorted(values[order], counts[order], self.limit, is_exact)


@functools.lru_cache(maxsize=2)
def _rough_pools(size: int) -> tuple[Array, Array]:
    """The middle and the length of each run of sorted values that is pooled."""
    steps = (_shares(_ROUGH_SIZE) * (size - 2 * _ROUGH_TAIL)).astype(int)
    inner = _ROUGH_TAIL + _without_repeats(steps)
    edges = np.concatenate([np.arange(_ROUGH_TAIL), inner, size + np.arange(-_ROUGH_TAIL, 1)])
    return (edges[:-1] + edges[1:]) // 2, np.diff(edges)


def _shares(count: int) -> Array:
    """From 0 towards 1, in steps that shorten towards the tails, where the values spread out."""
    return np.sin(np.linspace(0, np.pi / 2, count, endpoint=False)) ** 2


def _without_repeats(places: Array) -> Array:
    """They are sorted already, so `np.unique` would only cost time."""
    return places[np.diff(places, prepend=-1) > 0]
