"""A first look at a response and the columns around it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from lineal.common import Array, Matrix, merge_each
from lineal.errors import DataError
from lineal.inference.quantiles import Sketch
from lineal.plot.boxes import MAX_LEVELS, ByLevel, draw_box
from lineal.plot.canvas import BLUE, Cloud, label
from lineal.selection.association import correlation_matrix, scatter_of
from lineal.selection.description import as_source
from lineal.sources import Batch, Data, MissingColumn, Request
from lineal.text import quote

_MAX_COLUMNS, _MAX_CATEGORIES = 8, 4


def explore(
    data: Matrix | Data, response: str | None = None, columns: Sequence[str] | None = None
) -> Figure:
    """Plot each numeric column's scatter against a response, its box and its density.

    Categories get a box of the response for each of their commonest levels. A last panel shows
    the numeric columns' correlations.

    Parameters
    ----------
    data : array-like, table, path or any other source
        The rows. They are read twice.
    response : str, optional
        By default, the first numeric column.
    columns : list of str, optional
        By default, the seven numeric ones and the four categories that go most with the response.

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
    numeric, factor = scatter_of(source, "drop", None, wanted)
    if (response := response or numeric[0]) not in numeric:
        raise MissingColumn(response, numeric)
    correlations, first = correlation_matrix(factor), numeric.index(response)
    strongest = np.argsort(-np.nan_to_num(np.abs(correlations[first])), kind="stable")
    others = [j for j in strongest.tolist() if j != first][: None if columns else _MAX_COLUMNS - 1]
    chosen = [first, *sorted(others)]
    names = [numeric[j] for j in chosen]
    texts = [name for name in dict.fromkeys(wanted or source.names()) if name not in numeric]

    def step(batch: Batch) -> list[Any]:
        values = [
            batch.columns[Request(name, "number")].astype(float, copy=False) for name in names
        ]
        sketches = [Sketch.of(column[np.isfinite(column)], 8000) for column in values]
        clouds = [Cloud.of(column, values[0]) for column in values[1:]]
        levels = [ByLevel.of(batch.columns[Request(name, "label")], values[0]) for name in texts]
        return [*sketches, *clouds, *levels]

    requests = [Request(name, "number") for name in names] + [Request(k, "label") for k in texts]
    parts = source.reduce(requests, step, merge_each)
    categories = _categories(dict(zip(texts, parts[2 * len(names) - 1 :])), columns is not None)
    # Each part has a figure of its own, so that the labels of one take no room from another.
    heights = [4.2 * math.ceil(len(names) / 4), 3.0 * math.ceil(len(categories) / 4)]
    heights = [*filter(None, heights), 0.45 * len(names) + 1.2]
    figure = plt.figure(figsize=(12, sum(heights)), layout="constrained")
    sections = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    _draw_numbers(sections[0], names, parts)
    for number, (name, by_level) in enumerate(categories.items(), 1):
        axes = sections[1].add_subplot(math.ceil(len(categories) / 4), 4, number)
        by_level.draw(axes, name)
        axes.set_xlabel(label(response, 24))
    axes = sections[-1].add_subplot(sections[-1].add_gridspec(1, 4)[1:3])
    _draw_correlations(axes, names, correlations[np.ix_(chosen, chosen)])
    return figure


def _categories(texts: dict[str, ByLevel], are_named: bool) -> dict[str, ByLevel]:
    if are_named:
        if long := [name for name, own in texts.items() if own.sketches is None]:
            raise DataError(f"{quote(long[0])} has over {MAX_LEVELS} levels, so it cannot be drawn")
        return texts
    strengths = {name: own.strength() for name, own in texts.items()}
    usable = [name for name, own in strengths.items() if not math.isnan(own)]
    strongest = sorted(usable, key=lambda name: -strengths[name])[:_MAX_CATEGORIES]
    return {name: texts[name] for name in usable if name in strongest}


def _draw_numbers(section: SubFigure, names: list[str], parts: list[Any]) -> None:
    """`parts` has each column's sketch, and then the cloud of each but the first."""
    num_rows = math.ceil(len(names) / 4)
    grid = section.add_gridspec(3 * num_rows, 4, height_ratios=[2.4, 0.35, 0.9] * num_rows)
    for number, (name, sketch) in enumerate(zip(names, parts)):
        row, column = divmod(number, 4)
        density = section.add_subplot(grid[3 * row + 2 if number else slice(0, 1), column])
        box = section.add_subplot(grid[3 * row + 1, column], sharex=density)
        _draw_density(density, sketch)
        draw_box(box, sketch)
        box.set_axis_off()
        top = density
        if number:
            top = section.add_subplot(grid[3 * row, column], sharex=density)
            parts[len(names) + number - 1].draw(top)
            parts[len(names) + number - 1].draw_trend(top)
            top.set_ylabel(label(names[0], 24))
            top.spines[["top", "right"]].set_visible(False)
        top.set_title(label(name, 28))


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


def _draw_correlations(axes: Axes, names: list[str], matrix: Array) -> None:
    axes.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    shown = [label(name, 20) for name in names]
    axes.set_xticks(range(len(names)), shown, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), shown)
    axes.set_title("Correlation")
    for (i, j), value in np.ndenumerate(matrix):
        colour = "white" if abs(value) > 0.6 else "black"
        axes.text(j, i, f"{value:.2f}", ha="center", va="center", color=colour, fontsize="small")
