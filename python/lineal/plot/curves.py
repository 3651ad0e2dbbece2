"""The data with one or more fitted curves."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.common import Array, merge_each
from lineal.design import DesignBatch
from lineal.errors import DataError
from lineal.plot.canvas import GREY, LINE_COLOURS, Cloud, label, new_figure
from lineal.plot.residuals import rows_to_plot
from lineal.results.fit import Fit, Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.prediction import predict_without_effects
from lineal.sources import MissingColumn, Request

_MAX_RESIDUAL_LINES = 2000


def _categories_of(fit: Fit) -> dict[str, list[str]]:
    """The levels of each input that is categorical."""
    design = fit.model.design
    return {
        variable.inputs[0]: list(design.levels[variable.name])
        for variable in design.formula.predictors
        if variable.name in design.levels and variable.label_column is not None
    }


def numeric_inputs(fit: Fit) -> list[str]:
    """The columns that a curve can be drawn along."""
    categories = _categories_of(fit)
    inputs = (name for own in fit.model.design.formula.predictors for name in own.inputs)
    return [name for name in dict.fromkeys(inputs) if name not in categories]


class _Points(NamedTuple):
    observed: Cloud
    fitted: Cloud  # only where the rows are few
    spreads: Cloud  # 1 / sqrt(weight), where the rows have weights
    sums: Array  # of each numeric input, and its count

    def merge(self, other: _Points) -> _Points:
        clouds = merge_each(list(self[:3]), list(other[:3]))
        return _Points(clouds[0], clouds[1], clouds[2], self.sums + other.sums)


def _read(fit: Fit, data: Rows, x: str) -> tuple[_Points, dict[str, float]]:
    """The points, and the numeric inputs' means."""
    names, predictor = numeric_inputs(fit), fit.model.predictor

    def step(batch: DesignBatch) -> _Points:
        columns = {name: batch.used(batch.raw.columns[Request(name, "number")]) for name in names}
        y, few = batch.used_response(), slice(_MAX_RESIDUAL_LINES)
        fitted = Cloud.of(columns[x][few], (y - predictor.residuals(batch))[few])
        spreads = Cloud.of(y[:0], y[:0])
        if batch.weights is not None:
            spreads = Cloud.of(columns[x], 1 / np.sqrt(batch.used(batch.weights).astype(float)))
        sums = [(np.nansum(c, dtype=float), np.count_nonzero(c == c)) for c in columns.values()]
        return _Points(Cloud.of(columns[x], y), fitted, spreads, np.array(sums))

    points = rows_to_plot(fit.model, data).reduce(step, _Points.merge)
    return points, dict(zip(names, points.sums[:, 0] / np.maximum(points.sums[:, 1], 1)))


def _draw_bands(
    axes: Axes,
    model: LeastSquaresFit,
    rows: dict[str, Array],
    x: str,
    level: float,
    colour: str,
    spreads: Cloud | None,
) -> None:
    """A curve that is alone gets `spreads`, and with them a prediction band and both names."""
    bands = model.predict_interval(rows, level, weights=np.ones(len(rows[x])), unseen="nan")
    style: dict[str, Any] = {"color": colour, "lw": 0}
    name = None if spreads is None else f" {level:.0%} confidence band"
    axes.fill_between(
        rows[x], bands["conf_low"], bands["conf_high"], alpha=0.25, label=name, **style
    )
    if spreads is None:
        return
    name = f" {level:.0%} prediction band"
    if model.model.estimate.is_weighted:  # a row's limits depend on its weight
        if not len(order := np.argsort(spreads.x)):
            return
        rows = {key: own[:1].repeat(len(order)) for key, own in rows.items()}
        rows[x] = spreads.x[order]
        bands = model.predict_interval(rows, level, weights=spreads.y[order] ** -2.0, unseen="nan")
        name += ", at each row's weight"
    axes.fill_between(
        rows[x], bands["pred_low"], bands["pred_high"], alpha=0.08, label=name, **style
    )


def fit(
    *fits: Fit,
    data: Rows = None,
    x: str | None = None,
    residuals: bool = False,
    level: float = 0.95,
) -> Figure:
    """Plot the response against one input, with each fit's curve.

    Other inputs are held at their means or first levels, and absorbed effects at their mean.

    Parameters
    ----------
    *fits : Fit
        A single least-squares fit also gets its confidence and prediction bands.
    data : source or tuple, optional
        Other rows to plot, as a source or `(X, y)`.
    x : str, optional
        The input along the axis. By default, the first numeric one.
    residuals : bool, default False
        Join each point to its fitted value.
    level : float, default 0.95
        That of the bands.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> len(lineal.plot.fit(lineal.ols("mpg ~ weight + C(origin)", auto)).axes[0].lines)
    3
    """
    if not fits or not (inputs := numeric_inputs(fits[0])):
        raise DataError("this plot needs a fit with a numeric input; try lineal.plot.predicted")
    if (x := x or inputs[0]) not in inputs:
        raise MissingColumn(x, inputs)
    (points, fitted, spreads, _), means = _read(fits[0], data, x)
    grid = np.linspace(points.x.min(), points.x.max(), 200)
    curves = []
    for model in fits:
        held: dict[str, str | float] = {k: own[0] for k, own in _categories_of(model).items()}
        others = [name for name in numeric_inputs(model) if name not in means]
        own_means = _read(model, data, others[0])[1] if others else means
        held |= {name: own_means[name] for name in numeric_inputs(model)}
        name, levels = next(iter(_categories_of(model).items()), ("", []))
        if len(fits) == 1 and 0 < len(levels) <= len(LINE_COLOURS):
            curves += [(model, held | {name: value}, f"{name} = {value}") for value in levels]
        else:
            curves.append((model, held, f"{model.title}: {model.formula}" if fits[1:] else "Fit"))

    figure, (axes,) = new_figure()
    if residuals and points.counts.sum() <= _MAX_RESIDUAL_LINES:
        axes.vlines(points.x, fitted.y, points.y, GREY, linewidth=0.5, alpha=0.6, zorder=0)
    points.draw(axes)
    for number, (model, held, name) in enumerate(curves):
        rows = {key: np.repeat(value, len(grid)) for key, value in held.items()} | {x: grid}
        colour = LINE_COLOURS[number % len(LINE_COLOURS)]
        curve = predict_without_effects(model.model, rows)
        axes.plot(grid, curve, color=colour, label=" " + label(name, 60))
        has_bands = len(fits) == 1 and model.model.has_estimate and not model.model.effects
        if has_bands and isinstance(model, LeastSquaresFit):
            _draw_bands(axes, model, rows, x, level, colour, spreads if len(curves) == 1 else None)
    axes.set(xlabel=label(x), ylabel=label(fits[0].model.design.formula.response.name))
    if any(len(numeric_inputs(model)) > 1 for model in fits):
        axes.set_title("With the other inputs at their means", fontsize="medium")
    if any(model.model.effects for model in fits):
        axes.set_title("With the effects and any other inputs at their means", fontsize="medium")
    ncols = 1 if len(fits) > 1 else 3
    figure.legend(frameon=False, loc="outside lower center", ncols=ncols, fontsize="small")
    return figure
