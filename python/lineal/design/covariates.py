"""What marginal means and type III tests need to know of a numeric input. It merges."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lineal.common import Array, Number

_SAMPLE_ROWS = 32


class Covariate(NamedTuple):
    """The values of its used rows that are not missing."""

    seen: list[float]  # some that differ: no more are kept once there are three
    total: float = math.nan  # unless the design's own mean serves
    size: float = 0.0
    is_truth: bool = False  # its 1 and 0 were true and false

    @classmethod
    def sampled(cls, values: Array, kept: Array | None) -> Covariate:
        """At no cost per row, for an input that is a column of the design."""
        rows = slice(None, None, 1 + len(values if kept is None else kept) // _SAMPLE_ROWS)
        return cls(_few(values[rows if kept is None else kept[rows]].tolist()))

    @classmethod
    def of(cls, values: Array, counts: Number) -> Covariate:
        """Of all the used values, each with its repeats."""
        if math.isnan(total := _weighted_sum(values, counts)):
            is_present = ~np.isnan(values)
            values = values[is_present]
            counts = counts[is_present] if isinstance(counts, np.ndarray) else counts
            total = _weighted_sum(values, counts)
        seen = cls.sampled(values, None).seen
        if len(seen) < 3:
            others = values[~np.isin(values, seen)]
            seen = _few([*seen, *np.unique(others)[:3].tolist()])
        return cls(seen, total, float(np.sum(counts)) if np.ndim(counts) else len(values))

    def merge(self, other: Covariate) -> Covariate:
        """Of both sets of rows."""
        seen = _few([*self.seen, *other.seen])
        return Covariate(
            seen, self.total + other.total, self.size + other.size, self.is_truth or other.is_truth
        )


def _few(values: list[float]) -> list[float]:
    distinct = sorted(map(float, set(values)))
    # Three stand for any more, and are not the data's, since a fit keeps no rows.
    return distinct if len(distinct) < 3 else [0.0, 1.0, 2.0]


def _weighted_sum(values: Array, counts: Number) -> float:
    with np.errstate(all="ignore"):
        return float(np.sum(values * counts if np.ndim(counts) else values, dtype=float))


def merge_covariates(
    a: Mapping[str, Covariate], b: Mapping[str, Covariate]
) -> dict[str, Covariate]:
    """Those that both sets of rows have recorded."""
    return {name: own.merge(b[name]) for name, own in a.items() if name in b}
