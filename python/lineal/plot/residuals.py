"""Plots of a fit's residuals and predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from lineal.common import Array
from lineal.fitting.block import Block
from lineal.inference.influence import Influence
from lineal.inference.quantiles import Sketch, quantiles
from lineal.plot.canvas import GREY, RED, Cloud, label, merge_each, new_figure

if TYPE_CHECKING:
    from lineal.results.fit import Fit


def diagnostics(fit: "Fit", data: Any = None, *, columns: int = 2) -> Figure:
    """Residuals against fitted values, normal quantiles, scale-location and leverage.

    Only a least-squares fit has the last. `data` is the fitted rows, for a fit that lacks them.
    """
    estimate = getattr(fit, "_estimate", None)
    influence, unit = estimate and Influence.of(estimate), fit.rmse or np.nan

    def step(block: Block, residuals: Array) -> list[Any]:
        if influence:
            measures = influence.columns(block, residuals)
            fitted, scaled = measures["fitted"], measures["standardized"]
        else:
            fitted, scaled = (
                block.used_response() - residuals,
                residuals * np.sqrt(block.used_weights()) / unit,
            )
        return [
            Cloud.of(fitted, residuals),
            Sketch.of(scaled[np.isfinite(scaled)], 8000),
            Cloud.of(fitted, np.sqrt(np.abs(scaled))),
            *([Cloud.of(measures["leverage"], scaled)] if influence else []),
        ]

    raw, sketch, spread, *leverage = fit._rows(data, "the diagnostic plots").reduce(
        step, merge_each
    )
    rows = -(-(3 + len(leverage)) // columns)
    figure, panels = new_figure(rows, columns, (4.8 * columns, 3.7 * rows))
    for cloud, axes in ((raw, panels[0]), (spread, panels[2])):
        cloud.draw(axes)
        cloud.draw_trend(axes)
    panels[0].axhline(0, color=GREY, linewidth=0.8)
    panels[0].set(title="Residuals against fitted", xlabel="Fitted value", ylabel="Residual")
    _draw_quantiles(panels[1], sketch)
    panels[2].set(title="Scale-location", xlabel="Fitted value", ylabel="√|standardised residual|")
    if influence:
        _draw_leverage(panels[3], leverage[0], influence.rank)
    for unused in panels[3 + len(leverage) :]:
        unused.remove()
    return figure


def _draw_quantiles(axes: Any, sketch: Sketch) -> None:
    axes.set(title="Normal Q-Q", xlabel="Normal quantile", ylabel="Standardised residual")
    if not len(sketch.values):
        return
    normal = ndtri((np.cumsum(sketch.counts) - sketch.counts / 2) / sketch.counts.sum())
    Cloud(normal, sketch.values, np.ones(len(normal))).draw(axes)
    low, high = quantiles(sketch.values, sketch.counts, np.array([0.25, 0.75]))
    axes.axline(
        (0, (low + high) / 2), slope=(high - low) / (2 * ndtri(0.75)), color=RED, linewidth=1
    )


def _draw_leverage(axes: Any, cloud: Cloud, rank: int) -> None:
    cloud.draw(axes)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set(title="Residuals against leverage", xlabel="Leverage", ylabel="Standardised residual")
    axes.set(xlim=(0, axes.get_xlim()[1]), ylim=axes.get_ylim())
    axes.locator_params("x", nbins=5)
    leverage = np.linspace(0, min(axes.get_xlim()[1], 1), 200)[1:]
    contour = np.sqrt(0.5 * rank * (1 - leverage) / leverage)
    if contour[-1] < np.abs(axes.get_ylim()).max():
        axes.plot(leverage, contour, "--", color=RED, linewidth=1, label="Cook's distance 0.5")
        axes.plot(leverage, -contour, "--", color=RED, linewidth=1)
        axes.legend(frameon=False, loc="upper right")


def rows_to_plot(fit: "Fit", data: Any) -> Any:
    """The fitted rows, or hold-out rows given as a source or as (X, y)."""
    if data is None:
        return fit._rows(None, "this plot").data
    X, y = data if isinstance(data, tuple) else (data, None)
    return fit._other_rows(
        X, y, fit._reading[1]._replace(weights=None, counts=None, groups=()), "raise"
    )


def predicted(fit: "Fit", data: Any = None) -> Figure:
    """Predicted against actual values, on the fitted rows or on `data`."""
    plane = fit._plane

    def step(block: Block) -> Cloud:
        actual = block.used_response()
        return Cloud.of(actual, actual - plane.residuals(block.rows)[0])

    cloud = rows_to_plot(fit, data).reduce(step, Cloud.merge)
    figure, (axes,) = new_figure(size=(5.2, 4.4))
    cloud.draw(axes)
    middle = float(np.mean(axes.get_xlim()))
    axes.axline((middle, middle), slope=1, color=RED, linewidth=1)
    name = label(fit._design.formula.response.name)
    axes.set(title="Predicted against actual", xlabel=f"Actual {name}", ylabel=f"Predicted {name}")
    return figure
