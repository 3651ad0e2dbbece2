"""The data with one or more fitted curves."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from lineal.common import Array, merge_each
from lineal.design import DesignBatch
from lineal.errors import DataError
from lineal.plot.canvas import GREY, LINE_COLOURS, Cloud, add_legend, label, new_figure
from lineal.plot.inputs import Groups, categories_of, first_labels, numeric_inputs
from lineal.plot.means import plot_means
from lineal.plot.residuals import rows_to_plot
from lineal.results.fit import Fit, Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.prediction import predict_without_effects
from lineal.sources import MissingColumn, Request

_MAX_RESIDUAL_LINES = 2000
_Held = dict[str, str | float]  # a value for each input


class _Points(NamedTuple):
    clouds: list[Cloud]  # by group: the response, or the residuals where other inputs are held
    spreads: Cloud  # 1 / sqrt(weight), where the rows have weights
    sums: Array  # of each numeric input, and its count
    is_date: bool  # the input along the axis

    def merge(self, other: _Points) -> _Points:
        clouds = merge_each(self.clouds, other.clouds)
        return _Points(
            clouds,
            self.spreads.merge(other.spreads),
            self.sums + other.sums,
            self.is_date or other.is_date,
        )


def _read(fit: Fit, data: Rows, x: str, groups: Groups, is_partial: bool) -> tuple[_Points, _Held]:
    """The points, and the numeric inputs' means."""
    names = numeric_inputs(fit)

    def step(batch: DesignBatch) -> _Points:
        columns = {name: batch.used(batch.raw.columns[Request(name, "number")]) for name in names}
        y = fit.model.predictor.residuals(batch) if is_partial else batch.used_response()
        spreads = Cloud.of(y[:0], y[:0])
        if batch.weights is not None:
            spreads = Cloud.of(columns[x], 1 / np.sqrt(batch.used(batch.weights).astype(float)))
        sums = [(np.nansum(c, dtype=float), np.count_nonzero(c == c)) for c in columns.values()]
        return _Points(
            groups.clouds(fit, batch, columns[x], y),
            spreads,
            np.array(sums),
            batch.raw.kind_of(x) == "date",
        )

    points = rows_to_plot(fit.model, data).reduce(step, _Points.merge)
    return points, dict(zip(names, points.sums[:, 0] / np.maximum(points.sums[:, 1], 1)))


def _along(held: _Held, x: str, values: Array) -> dict[str, Array]:
    return {name: np.repeat(value, len(values)) for name, value in held.items()} | {x: values}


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
    by: str | None = None,
    residuals: bool = False,
    level: float = 0.95,
) -> Figure:
    """Plot the response against one input, with each fit's curve, or its means along a category.

    Other inputs are held fixed, and the points are then partial residuals: the first fit's curve
    plus each row's residual. Beside a curve, numbers and absorbed effects are held at their means,
    and categories at their first levels. Means are those of `Fit.means`.

    Parameters
    ----------
    *fits : Fit
        A single least-squares fit also gets its confidence and prediction bands.
    data : source or tuple, optional
        Other rows to plot, as a source or `(X, y)`.
    x : str, optional
        The input along the axis. By default the first numeric one, or else the first category.
    by : str, optional
        For a single fit, the category that has a curve and a colour for each level. By default,
        the first with at most ten.
    residuals : bool, default False
        Join each point to its curve.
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
    if not fits or not (inputs := [*numeric_inputs(fits[0]), *categories_of(fits[0])]):
        raise DataError("this plot needs a fit with an input; try lineal.plot.predicted")
    if (x := x or inputs[0]) not in inputs:
        raise MissingColumn(x, inputs)
    if len(fits) > 1 and (by is not None or x in categories_of(fits[0])):
        raise DataError("only a single fit can be drawn by the levels of a category")
    if x in categories_of(fits[0]):
        return plot_means(fits[0], data, x, by, level)
    groups = Groups.chosen(fits[0], by, x) if len(fits) == 1 else Groups()
    return _plot_curves(fits, data, x, groups, residuals, level)


def _plot_curves(
    fits: tuple[Fit, ...], data: Rows, x: str, groups: Groups, joins: bool, level: float
) -> Figure:
    first, formula = fits[0], fits[0].model.design.formula
    is_partial = bool(formula.absorbed) or not {x, groups.name}.issuperset(formula.inputs)
    (clouds, spreads, _, is_date), means = _read(first, data, x, groups, is_partial)
    curves: list[tuple[Fit, _Held, str]] = []
    for model in fits:
        others = [name for name in numeric_inputs(model) if name not in means]
        own = _read(model, data, others[0], Groups(), False)[1] if others else means
        held = {name: own[name] for name in numeric_inputs(model)} | first_labels(model)
        if groups.name:
            curves += [
                (model, held | {groups.name: k}, f"{groups.name} = {k}") for k in groups.levels
            ]
        else:
            curves.append((model, held, f"{model.title}: {model.formula}" if fits[1:] else "Fit"))

    figure, (axes,) = new_figure()
    joins = joins and sum(cloud.counts.sum() for cloud in clouds) <= _MAX_RESIDUAL_LINES
    for number, (cloud, (_, held, _)) in enumerate(zip(clouds, curves)):
        if len(cloud.x) and (is_partial or joins):
            on_curve = predict_without_effects(first.model, _along(held, x, cloud.x))
            cloud = cloud._replace(y=cloud.y + on_curve) if is_partial else cloud
            if joins:
                axes.vlines(cloud.x, on_curve, cloud.y, GREY, linewidth=0.5, alpha=0.6, zorder=0)
        cloud.draw(axes, groups.colour(number))
    every_x = np.concatenate([cloud.x for cloud in clouds])
    for number, (model, held, name) in enumerate(curves):
        # A group's curve keeps to its own rows, since a spline can stray far beyond them.
        span = clouds[number].x if groups.name and len(np.unique(clouds[number].x)) > 1 else every_x
        rows = _along(held, x, np.linspace(span.min(), span.max(), 200))
        colour = groups.colour(number) or LINE_COLOURS[number % len(LINE_COLOURS)]
        curve = predict_without_effects(model.model, rows)
        axes.plot(rows[x], curve, color=colour, label=" " + label(name, 60))
        has_bands = len(fits) == 1 and model.model.has_estimate and not model.model.effects
        if has_bands and isinstance(model, LeastSquaresFit):
            _draw_bands(axes, model, rows, x, level, colour, spreads if len(curves) == 1 else None)
    axes.set(xlabel=label(x), ylabel=label(formula.response.name))
    if is_date:  # Matplotlib counts days from 1970 too
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    if is_partial:
        axes.set_title("Partial residuals, with the other inputs held fixed", fontsize="medium")
    elif any(len(model.model.design.formula.inputs) > 1 for model in fits[1:]):
        axes.set_title("With any other inputs held fixed", fontsize="medium")
    add_legend(figure, axes)
    return figure
