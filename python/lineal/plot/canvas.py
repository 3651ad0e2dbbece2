"""The look that all plots share, and clouds of points that stay small however long the data."""

from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from lineal.common import Array
from lineal.text import printable

BLUE, RED, GREY = "#2b6cb0", "#d1492e", "#777777"
LINE_COLOURS = (RED, "#1b8a5a", "#7a4fb5", "#c98a00", "#222222", "#c2398a")
_DENSITY = LinearSegmentedColormap.from_list("density", ["#6fa3d8", BLUE, "#0b2545"])
_MAX_EXACT_POINTS = 5000
_GRID = 160


def label(text: object, length: int = 48) -> str:
    """A name as Matplotlib will show it literally."""
    shown = printable(text)
    return (shown if len(shown) <= length else shown[: length - 1] + "…").replace("$", r"\$")


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (6.4, 4.4)
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels."""
    figure, grid = plt.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, list(grid.flat)


class Cloud(NamedTuple):
    """Points to draw. Many are thinned to one per cell of a fine grid, so no outlier is lost."""

    x: Array
    y: Array
    counts: Array

    @classmethod
    def of(cls, x: Array, y: Array, counts: Array | None = None) -> "Cloud":
        x, y = np.asarray(x, float), np.asarray(y, float)
        if not (is_finite := np.isfinite(x) & np.isfinite(y)).all():
            x, y, counts = x[is_finite], y[is_finite], None if counts is None else counts[is_finite]
        if len(x) <= _MAX_EXACT_POINTS:
            return cls(x, y, np.ones(len(x)) if counts is None else counts)
        extremes = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
        left, right, bottom, top = extremes
        cells = _bins(x, x[left], x[right]) * np.int32(_GRID + 1) + _bins(y, y[bottom], y[top])
        cells[extremes] = (_GRID + 1) ** 2 + np.arange(4)
        totals = np.bincount(cells, counts)
        last_in_cell = np.empty(len(totals), np.intp)
        last_in_cell[cells] = np.arange(len(x))
        chosen = last_in_cell[totals > 0]
        return cls(x[chosen], y[chosen], totals[totals > 0].astype(float))

    def merge(self, other: "Cloud") -> "Cloud":
        return Cloud.of(*map(np.concatenate, zip(self, other)))

    def draw(self, axes: Axes, colour: str = BLUE) -> None:
        if self.counts.max(initial=1) == 1:
            size = 16 if len(self.x) < 1000 else 7
            axes.scatter(self.x, self.y, size, colour, alpha=0.5, linewidths=0)
            return
        order = np.argsort(self.counts)
        x, y, counts = (values[order] for values in self)
        axes.scatter(x, y, 9, counts, cmap=_DENSITY, norm=LogNorm(), linewidths=0, rasterized=True)

    def draw_trend(self, axes: Axes) -> None:
        """Means of y in bins of x that hold about the same number of rows."""
        total = self.counts.sum()
        if total < 30:
            return
        order = np.argsort(self.x)
        x, y, counts = (values[order] for values in self)
        bins = ((np.cumsum(counts) - counts) / total * min(30, total**0.5 // 2)).astype(int)
        bins = np.unique(bins[np.searchsorted(x, x)], return_inverse=True)[1]  # ties stay together
        sizes = np.bincount(bins, counts)
        mean_x, mean_y = (np.bincount(bins, counts * values) / sizes for values in (x, y))
        axes.plot(mean_x, mean_y, color=RED)


def _bins(values: Array, low: float, high: float) -> Array:
    return ((values - low) * (_GRID / ((high - low) or 1))).astype(np.int32)
