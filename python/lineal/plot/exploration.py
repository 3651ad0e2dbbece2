"""A first look at a response and the columns around it."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from lineal.common import Array
from lineal.inference.quantiles import Sketch, quantiles
from lineal.plot.canvas import BLUE, RED, Cloud, label, merge_each
from lineal.selection.description import as_source, correlation_matrix, scatter_of
from lineal.sources.batch import Batch, Labels, Request
from lineal.sources.source import MissingColumn

_MAX_COLUMNS = 8


def explore(data: Any, response: str | None = None, columns: Sequence[str] | None = None) -> Figure:
    """Each numeric column's scatter against `response`, its box and its density; then correlations.

    The response defaults to the first numeric column, and `columns` to the seven most correlated.
    """
    source = as_source(data)
    source.require_repeatable("explore")
    wanted = None if columns is None else [*([response] if response else []), *columns]
    names, factor = scatter_of(source, "drop", None, wanted)
    if (response := response or names[0]) not in names:
        raise MissingColumn(response, names)
    correlations, first = correlation_matrix(factor), names.index(response)
    strongest = np.argsort(-np.nan_to_num(np.abs(correlations[first])), kind="stable")
    others = [j for j in strongest.tolist() if j != first][: None if columns else _MAX_COLUMNS - 1]
    chosen = [first, *sorted(others)]
    names = [names[j] for j in chosen]

    def step(batch: Batch) -> list[Any]:
        values = [
            c.astype(float, copy=False) for c in batch.columns.values() if not isinstance(c, Labels)
        ]
        return [Sketch.of(c[np.isfinite(c)], 8000) for c in values] + [
            Cloud.of(c, values[0]) for c in values[1:]
        ]

    found = source.reduce([Request(name, "number") for name in names], step, merge_each)
    num_rows = -(-len(names) // 4)
    figure = plt.figure(
        figsize=(12, 4.2 * num_rows + 0.45 * len(names) + 1.2), layout="constrained"
    )
    grid = figure.add_gridspec(
        3 * num_rows + 1, 4, height_ratios=[2.4, 0.35, 0.9] * num_rows + [0.45 * len(names) + 0.4]
    )
    for number, (name, sketch) in enumerate(zip(names, found)):
        row, column = divmod(number, 4)
        density = figure.add_subplot(grid[3 * row + 2 if number else slice(0, 1), column])
        box = figure.add_subplot(grid[3 * row + 1, column], sharex=density)
        _draw_density(density, sketch)
        _draw_box(box, sketch)
        top = density
        if number:
            top = figure.add_subplot(grid[3 * row, column], sharex=density)
            found[len(names) + number - 1].draw(top)
            found[len(names) + number - 1].draw_trend(top)
            top.set_ylabel(label(response, 24))
            top.spines[["top", "right"]].set_visible(False)
        top.set_title(label(name, 28))
    _draw_correlations(
        figure.add_subplot(grid[-1, 1:3]), names, correlations[np.ix_(chosen, chosen)]
    )
    return figure


def _draw_density(axes: Any, sketch: Sketch) -> None:
    """A fine histogram, smoothed by a Gaussian kernel with Silverman's bandwidth."""
    values, counts = sketch.values, sketch.counts
    deviation = np.sqrt(
        np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
    )
    width = deviation * max(0.9 * counts.sum() ** -0.2, 0.1) or 1.0
    heights, edges = np.histogram(
        values, 400, (values[0] - 2 * width, values[-1] + 2 * width), weights=counts, density=True
    )
    kernel = np.exp(-0.5 * (np.arange(-199, 200) * (edges[1] - edges[0]) / width) ** 2)
    smooth = np.convolve(heights, kernel / kernel.sum(), "same")
    axes.fill_between((edges[1:] + edges[:-1]) / 2, smooth, color=BLUE, alpha=0.4, linewidth=0)
    axes.set(yticks=[], ylabel="Density", ylim=(0, None))
    axes.spines[["top", "right", "left"]].set_visible(False)


def _draw_box(axes: Any, sketch: Sketch) -> None:
    _, low, median, high, _ = quantiles(sketch.values, sketch.counts)
    is_outside = sketch.is_outside(low, high)
    inside = sketch.values[~is_outside]
    axes.hlines(0, inside[0], inside[-1], BLUE, linewidth=1)
    axes.barh(0, high - low, 0.7, low, color="white", edgecolor=BLUE, zorder=2)
    axes.vlines(median, -0.35, 0.35, RED, zorder=3)
    axes.plot(sketch.values[is_outside], np.zeros(is_outside.sum()), ".", color=BLUE, markersize=3)
    axes.set_axis_off()


def _draw_correlations(axes: Any, names: list[str], matrix: Array) -> None:
    axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    shown = [label(name, 20) for name in names]
    axes.set_xticks(range(len(names)), shown, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), shown)
    axes.set_title("Correlation")
    for (i, j), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(j, i, f"{value:.2f}", ha="center", va="center", color=colour, fontsize="small")
