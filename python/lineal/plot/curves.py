"""The data with one or more fitted curves."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lineal.common import Array, Table
from lineal.design import DesignBatch
from lineal.errors import DataError
from lineal.plot.canvas import GREY, LINE_COLOURS, Cloud, label, new_figure
from lineal.plot.residuals import rows_to_plot
from lineal.results.fit import Fit, Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.sources import MissingColumn, Request

_MAX_RESIDUAL_LINES = 2000


def _categories_of(fit: Fit) -> dict[str, list[str]]:
    """The levels of each input that is categorical."""
    design = fit.model.design
    return {
        variable.inputs[0]: list(design.levels[variable.name])
        for variable in design.formula.predictors
        if variable.name in design.levels and variable.expression.input_role(True) == "label"
    }


def numeric_inputs(fit: Fit) -> list[str]:
    """The columns that a curve can be drawn along."""
    categories = _categories_of(fit)
    return [name for name in fit.model.design.formula.inputs if name not in categories]


def _read(fit: Fit, data: Rows, x: str) -> tuple[Cloud, Cloud, dict[str, float]]:
    """The points, their fitted values if they are few, and the numeric inputs' means."""
    names, predictor = numeric_inputs(fit), fit.model.predictor

    def step(batch: DesignBatch) -> tuple[Cloud, Cloud, Array]:
        columns = {name: batch.used(batch.raw.columns[Request(name, "number")]) for name in names}
        y, few = batch.used_response(), slice(_MAX_RESIDUAL_LINES)
        fitted = (y - predictor.residuals(batch))[few]
        sums = [(np.nansum(c, dtype=float), np.count_nonzero(c == c)) for c in columns.values()]
        return Cloud.of(columns[x], y), Cloud.of(columns[x][few], fitted), np.array(sums)

    points, fitted, sums = rows_to_plot(fit.model, data).reduce(
        step, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1]), a[2] + b[2])
    )
    return points, fitted, dict(zip(names, sums[:, 0] / np.maximum(sums[:, 1], 1)))


def _draw_bands(axes: Axes, x: Array, bands: Table, colour: str, level: float | None) -> None:
    """Given the `level`, the curve is alone, and gets both bands with their names."""
    for key, kind, alpha in ("conf", "confidence", 0.25), ("pred", "prediction", 0.08):
        if level or key == "conf":
            low, high = bands[f"{key}_low"], bands[f"{key}_high"]
            name = f" {level or 0:.0%} {kind} band"
            axes.fill_between(x, low, high, color=colour, alpha=alpha, lw=0, label=level and name)


def fit(
    *fits: Fit,
    data: Rows = None,
    x: str | None = None,
    residuals: bool = False,
    level: float = 0.95,
) -> Figure:
    """Plot the response against one input, with each fit's curve.

    Other inputs are held at their means or first levels.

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
    points, fitted, means = _read(fits[0], data, x)
    grid = np.linspace(points.x.min(), points.x.max(), 200)
    curves = []
    for model in fits:
        held: dict[str, str | float] = {k: own[0] for k, own in _categories_of(model).items()}
        others = [name for name in numeric_inputs(model) if name not in means]
        own_means = _read(model, data, others[0])[2] if others else means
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
        curve = model.predict(rows, unseen="nan")
        axes.plot(grid, curve, color=colour, label=" " + label(name, 60))
        if len(fits) == 1 and isinstance(model, LeastSquaresFit):
            bands = model.predict_interval(rows, level, unseen="nan")
            _draw_bands(axes, grid, bands, colour, level if len(curves) == 1 else None)
    axes.set(xlabel=label(x), ylabel=label(fits[0].model.design.formula.response.name))
    if any(len(numeric_inputs(model)) > 1 for model in fits):
        axes.set_title("With the other inputs at their means", fontsize="medium")
    ncols = 1 if len(fits) > 1 else 3
    figure.legend(frameon=False, loc="outside lower center", ncols=ncols, fontsize="small")
    return figure
