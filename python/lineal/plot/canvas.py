"""The look that all plots share, and clouds of points that stay small however long the data."""

from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba_array
from matplotlib.figure import Figure

from lineal.common import Array
from lineal.text import printable

BLUE, RED, GREY = "#2b6cb0", "#d1492e", "#777777"
LINE_COLOURS = (RED, "#1b8a5a", "#7a4fb5", "#c98a00", "#222222", "#c2398a")
GROUP_COLOURS = (BLUE, *LINE_COLOURS, "#1aa3b8", "#8a5a2b", "#8aa622")
_DENSITY = LinearSegmentedColormap.from_list("density", ["#6fa3d8", BLUE, "#0b2545"])
_MAX_EXACT_POINTS = 5000
_GRID = 160
_TREND_SPAN = 0.6  # the share of the points that shape the trend at each place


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


def add_legend(figure: Figure, axes: Axes) -> None:
    """Beneath the panels, in as many columns as fit. The figure grows to hold it."""
    handles, names = axes.get_legend_handles_labels()
    width, height = figure.get_size_inches()
    for ncols in range(min(len(names), 5), 0, -1):
        legend = figure.legend(
            handles, names, frameon=False, loc="outside lower center", ncols=ncols, fontsize="small"
        )
        needed = np.divide(legend.get_window_extent().size, figure.dpi) + 0.2
        if needed[0] <= width or ncols == 1:
            figure.set_size_inches(max(width, needed[0]), height + needed[1])
            return
        legend.remove()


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

    def draw(self, axes: Axes, colour: str | None = None) -> None:
        """A cloud that was thinned shows its density: by shade, or in a given colour by opacity."""
        if self.counts.max(initial=1) == 1:
            size = 16 if len(self.x) < 1000 else 7
            axes.scatter(self.x, self.y, size, colour or BLUE, alpha=0.5, linewidths=0)
            return
        if colour:
            colours = to_rgba_array(
                colour, 0.25 + 0.35 * np.log(self.counts) / np.log(self.counts.max())
            )
            axes.scatter(self.x, self.y, 6, colours, linewidths=0, rasterized=True)
            return
        order = np.argsort(self.counts)
        x, y, counts = (values[order] for values in self)
        axes.scatter(x, y, 9, counts, cmap=_DENSITY, norm=LogNorm(), linewidths=0, rasterized=True)

    def draw_trend(self, axes: Axes) -> None:
        """A local linear regression from end to end, or for a few values of x the mean at each."""
        distinct, codes = np.unique(self.x, return_inverse=True)
        if self.counts.sum() < 10 or len(distinct) < 2:
            return
        counts = np.bincount(codes, self.counts)
        means = np.bincount(codes, self.counts * self.y) / counts
        if len(distinct) > 8:
            places = np.linspace(distinct[0], distinct[-1], 80)
            distinct, means = (
                places,
                np.array([_local_mean(distinct - x, means, counts) for x in places]),
            )
        axes.plot(distinct, means, color=RED)


def _local_mean(offsets: Array, y: Array, counts: Array) -> float:
    """At offset zero, of a line through the nearest points, weighted by Cleveland's tricube."""
    order = np.argsort(np.abs(offsets))
    last = np.searchsorted(np.cumsum(counts[order]), _TREND_SPAN * counts.sum())
    x = offsets / (1.05 * abs(offsets[order[max(last, 4)]]))
    weights = counts * np.maximum(1 - np.abs(x) ** 3, 0) ** 3
    mean_x, mean_y = np.average(x, weights=weights), np.average(y, weights=weights)
    slope = np.sum(weights * (x - mean_x) * y) / np.sum(weights * (x - mean_x) ** 2)
    # Far from most points a line could run off the plot, so it stays within their values.
    return float(np.clip(mean_y - slope * mean_x, y.min(), y.max()))


def _bins(values: Array, low: float, high: float) -> Array:
    return ((values - low) * (_GRID / ((high - low) or 1))).astype(np.int32)
