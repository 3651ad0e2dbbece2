"""Plots of a fit's residuals and predictions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtr, ndtri

from lineal.common import Array, merge_each
from lineal.design import DesignBatch, ModelData
from lineal.design.arguments import open_new_rows
from lineal.inference.influence import influence, sets_a_slope
from lineal.inference.quantiles import Sketch, quantiles
from lineal.plot.canvas import GREY, RED, Cloud, add_legend, label, new_figure
from lineal.plot.unusual import Unusual
from lineal.results.fit import Fit, Rows
from lineal.results.model import FittedModel, LeastSquaresModel, split_rows
from lineal.text import plural


def diagnostics(fit: Fit, data: Rows = None, *, columns: int = 2) -> Figure:
    """Plot residuals against fitted values, normal quantiles, scale-location and leverage.

    Each panel names its three most unusual rows. The normal quantiles have a pointwise 95% band.

    Parameters
    ----------
    fit : Fit
        Only `ols` with no absorbed effects has the panel of leverage.
    data : source or tuple, optional
        The fitted rows, for a fit that lacks them.
    columns : int, default 2
        The panels side by side.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> len(lineal.plot.diagnostics(lineal.ols("mpg ~ weight", auto)).axes)
    4
    """
    formula = fit.model.design.formula
    has_leverage = fit.model.has_estimate and not formula.absorbed and not formula.instrumented
    estimate = None
    if isinstance(fit.model, LeastSquaresModel) and has_leverage:
        estimate = fit.model.estimate
    unit = fit.model.totals.residual_norm / math.sqrt(fit.n) or np.nan

    def step(batch: DesignBatch, residuals: Array) -> list[Any]:
        fitted, last = batch.used_response() - residuals, []
        weighted = residuals * np.sqrt(batch.used_weights())
        if estimate:
            measures = influence(estimate, batch, residuals)
            scaled = measures["standardized"]
            lone = np.flatnonzero(measures["leverage"] == 1)
            count = np.count_nonzero(sets_a_slope(estimate, batch, lone))
            last = [
                Cloud.of(measures["leverage"], scaled),
                Cloud.of(np.ones(count), np.zeros(count)),
                Unusual.of(batch, measures["cooks_d"], x=measures["leverage"], y=scaled),
            ]
        else:
            scaled = weighted / unit
        sketch = Sketch.of(scaled[np.isfinite(scaled)], 8000)
        spread = Cloud.of(fitted, np.sqrt(np.abs(scaled)))
        outliers = Unusual.of(
            batch, np.abs(scaled), fitted=fitted, weighted=weighted, scaled=scaled
        )
        return [Cloud.of(fitted, weighted), sketch, spread, outliers, *last]

    fitted_rows = fit.model.fitted_rows(data, "the diagnostic plots")
    raw, sketch, spread, outliers, *leverage = fitted_rows.with_places().reduce(step, merge_each)
    num_panels = 4 if estimate else 3
    rows = -(-num_panels // columns)
    figure, panels = new_figure(rows, columns, (4.8 * columns, 3.7 * rows))
    for cloud, axes in ((raw, panels[0]), (spread, panels[2])):
        cloud.draw(axes)
        cloud.draw_trend(axes)
    panels[0].axhline(0, color=GREY, linewidth=0.8)
    kind = "Residual" if fitted_rows.data.roles.weights is None else "Weighted residual"
    panels[0].set(title="Residuals against fitted", xlabel="Fitted value", ylabel=kind)
    _draw_quantiles(panels[1], sketch, outliers)
    outliers.draw(panels[0], outliers.column("fitted"), outliers.column("weighted"))
    outliers.draw(panels[2], outliers.column("fitted"), np.sqrt(np.abs(outliers.column("scaled"))))
    panels[2].set(title="Scale-location", xlabel="Fitted value", ylabel="√|standardised residual|")
    if estimate:
        cloud, decisive, influential = leverage
        _draw_leverage(panels[3], cloud, decisive, estimate.solution.rank())
        influential.draw(panels[3], influential.column("x"), influential.column("y"))
        add_legend(figure, panels[3])
    for unused in panels[num_panels:]:
        unused.remove()
    return figure


def _draw_quantiles(axes: Axes, sketch: Sketch, outliers: Unusual) -> None:
    axes.set(title="Normal Q-Q", xlabel="Normal quantile", ylabel="Standardised residual")
    if not len(sketch.values):
        return
    normal = ndtri((np.cumsum(sketch.counts) - sketch.counts / 2) / sketch.counts.sum())
    Cloud(normal, sketch.values, np.ones(len(normal))).draw(axes)
    _, low, _, high, _ = quantiles(sketch.values, sketch.counts)
    slope = (high - low) / (2 * ndtri(0.75))
    axes.axline((0, (low + high) / 2), slope=slope, color=RED, linewidth=1)
    # Of n uniform values, the one of rank k has the law Beta(k, n + 1 - k).
    n, places = sketch.counts.sum(), np.linspace(normal[0], normal[-1], 100)
    ranks = n * ndtr(places) + 0.5
    bottom, top = (ndtri(betaincinv(ranks, n + 1 - ranks, chance)) for chance in (0.025, 0.975))
    band = (low + high) / 2 + slope * np.array([bottom, top])
    axes.fill_between(places, band[0], band[1], color=RED, alpha=0.15, linewidth=0, zorder=0)
    scaled = outliers.column("scaled")
    outliers.draw(axes, np.interp(scaled, sketch.values, normal), scaled)


def _draw_leverage(axes: Axes, cloud: Cloud, decisive: Cloud, rank: int) -> None:
    cloud.draw(axes)
    if len(decisive.x):  # their residuals are zero, and cannot be standardised
        name = f"{plural(decisive.counts.sum(), 'row')} of leverage 1, setting a slope alone"
        axes.scatter(decisive.x, decisive.y, 70, RED, marker="X", label=name, zorder=3)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(title="Residuals against leverage", xlabel="Leverage", ylabel="Standardised residual")
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    axes.locator_params("x", nbins=5)
    leverage = np.linspace(0, min(axes.get_xlim()[1], 1), 200)[1:]
    contour = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    if contour[-1] < np.abs(axes.get_ylim()).max():
        axes.plot(leverage, contour, "--", color=RED, linewidth=1, label="Cook's distance 0.5")
        axes.plot(leverage, -contour, "--", color=RED, linewidth=1)


def rows_to_plot(model: FittedModel, data: Rows) -> ModelData:
    """The fitted rows, or hold-out rows given as a source or as (X, y)."""
    if data is None:
        return model.own_rows(None, "this plot")
    X, y, *sides = split_rows(data)
    source, name = open_new_rows(model.design.formula, X, y), model.data.roles.weights
    weights = sides[0] if sides else source.find(name) if isinstance(name, str) else None
    unseen = "nan" if model.effects else "raise"  # even the fitted rows may have singletons
    return model.on(source, unseen=unseen, weights=weights)


def predicted(fit: Fit, data: Rows = None) -> Figure:
    """Plot predicted against actual values.

    Parameters
    ----------
    fit : Fit
        Any fit.
    data : source or tuple, optional
        Other rows to plot, as a source or `(X, y)`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> lineal.plot.predicted(lineal.ols("mpg ~ weight", auto)).axes[0].get_xlabel()
    'Actual mpg'
    """
    predictor = fit.model.predictor

    def step(batch: DesignBatch) -> Cloud:
        actual = batch.used_response()
        return Cloud.of(actual, actual - predictor.residuals(batch))

    cloud = rows_to_plot(fit.model, data).reduce(step, Cloud.merge)
    figure, (axes,) = new_figure(size=(5.2, 4.4))
    cloud.draw(axes)
    middle = float(np.mean(axes.get_xlim()))
    axes.axline((middle, middle), slope=1, color=RED, linewidth=1)
    name = label(fit.model.design.formula.response.name)
    axes.set(title="Predicted against actual", xlabel=f"Actual {name}", ylabel=f"Predicted {name}")
    return figure
