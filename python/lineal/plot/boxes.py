"""Box plots: of one column, and of a response by the levels of a category."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lineal.common import Array
from lineal.design.levels import Levels
from lineal.inference.quantiles import Sketch, quantiles
from lineal.plot.canvas import BLUE, RED, label
from lineal.sources import Labels

MAX_LEVELS = 500  # with more, a column is taken for free text
_MAX_SHOWN = 12


def draw_box(axes: Axes, sketch: Sketch, place: float = 0) -> None:
    """Along the x axis."""
    _, low, median, high, _ = quantiles(sketch.values, sketch.counts)
    is_outside = sketch.is_outside(low, high)
    inside, outside = sketch.values[~is_outside], sketch.values[is_outside]
    if len(inside):
        axes.hlines(place, inside[0], inside[-1], BLUE, linewidth=1)
    axes.barh(place, high - low, 0.7, low, color="white", edgecolor=BLUE, zorder=2)
    axes.vlines(median, place - 0.35, place + 0.35, RED, zorder=3)
    axes.plot(outside, np.full(len(outside), place), ".", color=BLUE, markersize=3)


class ByLevel(NamedTuple):
    """A response in each level. There is none for a column that has too many."""

    sketches: dict[str, Sketch] | None
    levels: Levels

    @classmethod
    def of(cls, labels: Labels, response: Array) -> ByLevel:
        """Of the rows that have both."""
        rows = np.flatnonzero((labels.codes >= 0) & np.isfinite(response))
        declared = tuple(labels.names) if labels.order == "declared" else ()
        used = labels.compact(rows)
        if len(used.names) > MAX_LEVELS:
            return cls(None, Levels((), "text"))
        codes = used.codes[rows].astype(np.int16)
        parts = np.split(
            response[rows[np.argsort(codes, kind="stable")]], np.bincount(codes).cumsum()
        )
        sketches = {name: Sketch.of(own, 2000) for name, own in zip(used.names, parts) if len(own)}
        return cls(sketches, Levels(tuple(sketches), labels.order, declared))

    def merge(self, other: ByLevel) -> ByLevel:
        levels = self.levels.union(other.levels)
        if self.sketches is None or other.sketches is None or len(levels.seen) > MAX_LEVELS:
            return ByLevel(None, Levels((), "text"))
        shared = self.sketches.keys() & other.sketches.keys()
        merged = {name: self.sketches[name].merge(other.sketches[name]) for name in shared}
        return ByLevel(self.sketches | other.sketches | merged, levels)

    def strength(self) -> float:
        """The adjusted share of the variance that the levels explain. NaN for an identifier."""
        parts = list((self.sketches or {}).values())
        sizes = np.array([own.counts.sum() for own in parts])
        if len(parts) < 2 or 2 * len(parts) > sizes.sum():
            return np.nan
        means = np.array([np.average(own.values, weights=own.counts) for own in parts])
        within = sum(own.counts @ (own.values - mean) ** 2 for own, mean in zip(parts, means))
        total = within + sizes @ (means - np.average(means, weights=sizes)) ** 2
        return 1 - within / (total or 1) * (sizes.sum() - 1) / (sizes.sum() - len(parts))

    def draw(self, axes: Axes, name: str) -> None:
        """The commonest levels, in their order."""
        sketches = self.sketches or {}
        commonest = sorted(sketches, key=lambda level: -sketches[level].counts.sum())[:_MAX_SHOWN]
        shown = [level for level in self.levels.in_order() if level in commonest]
        for place, level in enumerate(shown):
            draw_box(axes, sketches[level], place)
        names = [f"{label(level, 14)} ({sketches[level].counts.sum():,.0f})" for level in shown]
        axes.set_yticks(range(len(shown)), names, fontsize="small")
        axes.use_sticky_edges = False
        axes.invert_yaxis()
        share = f" ({len(shown)} of {len(sketches):,})" if len(shown) < len(sketches) else ""
        axes.set_title(label(name, 22) + share)
        axes.spines[["top", "right"]].set_visible(False)
