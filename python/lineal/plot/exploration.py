"""A first look at a response and the columns around it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.common import Array, Matrix, merge_each
from lineal.inference.quantiles import Sketch, quantiles
from lineal.plot.canvas import BLUE, RED, Cloud, label
from lineal.selection.association import correlation_matrix, scatter_of
from lineal.selection.description import as_source
from lineal.sources import Batch, Data, MissingColumn, Request

_MAX_COLUMNS = 8


def explore(
    data: Matrix | Data, response: str | None = None, columns: Sequence[str] | None = None
) -> Figure:
    """Plot each numeric column's scatter against a response, its box and its density.

    A last panel shows their correlations.

    Parameters
    ----------
    data : array-like, table, path or any other source
        The rows. They are read twice.
    response : str, optional
        By default, the first numeric column.
    columns : list of str, optional
        By default, the seven that are most correlated with the response.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> lineal.plot.explore(auto, "mpg", ["weight"]).axes[-1].get_title()
    'Correlation'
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
        values = [column.astype(float, copy=False) for column in batch.columns.values()]
        sketches = [Sketch.of(column[np.isfinite(column)], 8000) for column in values]
        return sketches + [Cloud.of(column, values[0]) for column in values[1:]]

    parts = source.reduce([Request(name, "number") for name in names], step, merge_each)
    num_rows, last_height = -(-len(names) // 4), 0.45 * len(names) + 0.4
    figure = plt.figure(figsize=(12, 4.2 * num_rows + last_height + 0.8), layout="constrained")
    heights = [2.4, 0.35, 0.9] * num_rows + [last_height]
    grid = figure.add_gridspec(3 * num_rows + 1, 4, height_ratios=heights)
    for number, (name, sketch) in enumerate(zip(names, parts)):
        row, column = divmod(number, 4)
        density = figure.add_subplot(grid[3 * row + 2 if number else slice(0, 1), column])
        box = figure.add_subplot(grid[3 * row + 1, column], sharex=density)
        _draw_density(density, sketch)
        _draw_box(box, sketch)
        top = density
        if number:
            top = figure.add_subplot(grid[3 * row, column], sharex=density)
            parts[len(names) + number - 1].draw(top)
            parts[len(names) + number - 1].draw_trend(top)
            top.set_ylabel(label(response, 24))
            top.spines[["top", "right"]].set_visible(False)
        top.set_title(label(name, 28))
    shown = correlations[np.ix_(chosen, chosen)]
    _draw_correlations(figure.add_subplot(grid[-1, 1:3]), names, shown)
    return figure


def _draw_density(axes: Axes, sketch: Sketch) -> None:
    """A fine histogram, smoothed by a Gaussian kernel with Silverman's bandwidth."""
    values, counts = sketch.values, sketch.counts
    deviation = np.sqrt(np.cov(values, ddof=0, aweights=counts))
    width = deviation * max(0.9 * counts.sum() ** -0.2, 0.1) or 1.0
    ends = values[0] - 2 * width, values[-1] + 2 * width
    heights, edges = np.histogram(values, 400, ends, weights=counts, density=True)
    kernel = np.exp(-0.5 * (np.arange(-199, 200) * (edges[1] - edges[0]) / width) ** 2)
    smooth = np.convolve(heights, kernel / kernel.sum(), "same")
    axes.fill_between((edges[1:] + edges[:-1]) / 2, smooth, color=BLUE, alpha=0.4, linewidth=0)
    axes.set(yticks=[], ylabel="Density", ylim=(0, None))
    axes.spines[["top", "right", "left"]].set_visible(False)


def _draw_box(axes: Axes, sketch: Sketch) -> None:
    _, low, median, high, _ = quantiles(sketch.values, sketch.counts)
    is_outside = sketch.is_outside(low, high)
    inside = sketch.values[~is_outside]
    axes.hlines(0, inside[0], inside[-1], BLUE, linewidth=1)
    axes.barh(0, high - low, 0.7, low, color="white", edgecolor=BLUE, zorder=2)
    axes.vlines(median, -0.35, 0.35, RED, zorder=3)
    axes.plot(sketch.values[is_outside], np.zeros(is_outside.sum()), ".", color=BLUE, markersize=3)
    axes.set_axis_off()


def _draw_correlations(axes: Axes, names: list[str], matrix: Array) -> None:
    axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    shown = [label(name, 20) for name in names]
    axes.set_xticks(range(len(names)), shown, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), shown)
    axes.set_title("Correlation")
    for (i, j), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(j, i, f"{value:.2f}", ha="center", va="center", color=colour, fontsize="small")
