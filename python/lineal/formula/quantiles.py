"""Exact quantiles of a column of any length, in bounded memory and usually one or two passes.

Each pass counts the values between some edges, and keeps those in the gaps that may hold a wanted
rank. Where they are too many it keeps a sample, which gives the next pass its edges.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.sources.checksums import changed_rows

MAX_HELD = 1 << 19
_MOST_SORTED_AT_ONCE = 4096  # for more values in memory, a second pass costs less than sorting
_MARGIN = 3.5  # standard errors of a sample's quantile. A miss only costs another pass


class Quantiles(NamedTuple):
    """The range of a column, and evenly spaced quantiles within it, of R's type 7."""

    low: float
    high: float
    inner: list[float]


class Census(NamedTuple):
    """What one pass finds. Region 2k is the gap below edge k, and region 2k + 1 is that edge."""

    counts: Array  # exact, unless rows in memory were only sampled
    values: Array  # one in every `stride` of those in the wanted gaps
    repeats: Array | None
    stride: int
    low: float
    high: float

    def _thinned(self, stride: int) -> Census:
        step = stride // self.stride
        repeats = None if self.repeats is None else self.repeats[::step]
        return self._replace(values=self.values[::step], repeats=repeats, stride=stride)

    def merge(self, other: Census) -> Census:
        """Of both sets of rows."""
        stride = max(self.stride, other.stride)
        while sum(len(own.values) * own.stride for own in (self, other)) > MAX_HELD * stride:
            stride *= 2
        a, b = self._thinned(stride), other._thinned(stride)
        repeats = (
            None if a.repeats is None or b.repeats is None else np.append(a.repeats, b.repeats)
        )
        ends = min(a.low, b.low), max(a.high, b.high)
        return Census(a.counts + b.counts, np.append(a.values, b.values), repeats, stride, *ends)


class QuantileSearch:
    """Alternate a pass of `measure` with `conclude`, until that gives the result."""

    def __init__(self, num_quantiles: int, is_in_memory: bool) -> None:
        self._num_quantiles = num_quantiles
        self._takes_sample = is_in_memory and num_quantiles > 0
        self._edges: list[float] = []
        self._is_gap_wanted = [num_quantiles > 0]
        self._size: int | None = None
        self._value_at: dict[int, float] = {}  # by rank

    def measure(self, values: Array, repeats: Array | None, threads: int) -> Census:
        """One batch's part of a pass. Values that are not finite do not count."""
        stride = 1
        if self._takes_sample and len(values) > _MOST_SORTED_AT_ONCE:
            stride = 1 << int(math.log2(len(values) / self._num_quantiles) / 3)
            values, repeats = values[::stride], None if repeats is None else repeats[::stride]
        if repeats is not None:
            values = np.where(repeats > 0, values, np.nan)
        counts, kept, kept_repeats, low, high = _core.count_regions(
            values, repeats, self._edges, self._is_gap_wanted, threads
        )
        return Census(
            counts * stride, kept, None if repeats is None else kept_repeats, stride, low, high
        )

    def conclude(self, census: Census) -> Quantiles | None:
        """None if another pass is needed."""
        size, parts = round(census.counts.sum()), self._num_quantiles + 1
        is_rough, self._takes_sample = self._takes_sample and census.stride > 1, False
        if self._size not in (None, size):
            raise changed_rows(f"there are {size:,} of them, not {self._size:,}")
        if not size and is_rough:
            return None
        if not size:
            raise DataError("has no values to learn from")
        self._size = None if is_rough else size
        places = [divmod((size - 1) * k, parts) for k in range(1, parts)]
        ranks = {rank + step for rank, rest in places for step in (0, rest > 0)}
        brackets = self._locate(census, sorted(ranks - self._value_at.keys()))
        if brackets:
            self._edges = sorted({end for own in brackets for end in own if math.isfinite(end)})
            starts = [-math.inf, *self._edges]
            self._is_gap_wanted = [any(a <= start < b for a, b in brackets) for start in starts]
            return None
        inner = []
        for rank, rest in places:
            below, above = self._value_at[rank], self._value_at[rank + (rest > 0)]
            inner.append(below + (above - below) * (rest / parts))
        return Quantiles(census.low, census.high, inner)

    def _locate(self, census: Census, ranks: list[int]) -> list[tuple[float, float]]:
        """Record the ranks that this pass settles, and bracket the others."""
        if census.repeats is None:
            values, totals = np.sort(census.values), np.arange(len(census.values) + 1.0)
        else:
            order = np.argsort(census.values)
            values, totals = census.values[order], np.cumsum(np.append(0, census.repeats[order]))
        starts, ends = np.cumsum(np.append(0, census.counts)), [-math.inf, *self._edges, math.inf]
        brackets = []
        for rank in ranks:
            region = int(starts.searchsorted(rank, "right")) - 1
            low, high = ends[region // 2], ends[region // 2 + 1]
            first, last = values.searchsorted([low, high]).tolist()
            if region % 2:
                self._value_at[rank] = high
            elif first == last:
                brackets.append((low, high))
            elif census.stride == 1:
                place = totals.searchsorted(totals[first] + rank - starts[region], "right") - 1
                self._value_at[rank] = float(values[min(place, last - 1)])
            else:
                share = (rank - starts[region]) / census.counts[region]
                middle = int(totals.searchsorted(np.interp(share, [0, 1], totals[[first, last]])))
                reach = 1 + int(_MARGIN * math.sqrt(share * (1 - share) * (last - first)))
                low = float(values[middle - reach]) if middle - reach >= first else low
                high = float(values[middle + reach]) if middle + reach < last else high
                brackets.append((low, high))
        return brackets
