"""Plots that need no rows: coefficients, penalty paths, losses and errors by degree."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineal.plot.canvas import BLUE, GREY, RED, label, new_figure

_MAX_COEFFICIENTS = 40
_MAX_PATHS, _MAX_NAMED_PATHS = 200, 10


def coefficients(fit: Any, level: float = 0.95) -> Figure:
    """The slopes, with confidence intervals where the fit has them. Of many, the strongest 40."""
    first, has_errors = int(fit._design.formula.intercept), hasattr(fit, "se")
    strengths = np.nan_to_num(np.abs(fit.t if has_errors else fit.coef))[first:]
    shown = first + np.sort(np.argsort(-strengths, kind="stable")[:_MAX_COEFFICIENTS])
    figure, (axes,) = new_figure(size=(6.4, 1.3 + 0.28 * max(len(shown), 2)))
    places, names = np.arange(len(shown)), fit.names
    axes.axvline(0, color=GREY, linewidth=0.8)
    if has_errors:
        axes.hlines(places, *fit.conf_int(level)[shown].T, BLUE)
    axes.plot(fit.coef[shown], places, "o", color=BLUE, markersize=5)
    axes.set_yticks(places, [label(names[j], 32) for j in shown])
    title = f"Coefficients with {level:.0%} intervals" if has_errors else "Coefficients"
    if len(shown) < len(strengths):
        title += f" ({len(shown)} of {len(strengths):,})"
    axes.set(
        title=title, xlabel="Estimate, per unit of each term", ylim=(max(len(shown), 1) - 0.5, -0.5)
    )
    return figure


def path(result: Any) -> Figure:
    """Slopes by alpha, from `lasso_path` or from a fit that chose its alpha, with that choice."""
    found = getattr(result, "path", result)
    if not hasattr(found, "alphas"):
        raise ValueError("this has no path: fit without alpha=, or use lineal.lasso_path")
    has_errors = found.cv_mse is not None
    figure, panels = new_figure(1 + has_errors, 1, (7, 6.2 if has_errors else 4.4))
    sizes = np.abs(found.slopes).max(axis=0)
    for rank, j in enumerate(np.argsort(-sizes)[: min(_MAX_PATHS, np.count_nonzero(sizes))]):
        named = {"label": " " + label(found.names[j], 20)}
        style = (
            named
            if rank < _MAX_NAMED_PATHS
            else {"color": "#bbbbbb", "linewidth": 0.6, "zorder": 0}
        )
        panels[0].plot(found.alphas, found.slopes[:, j], **style)
    panels[0].set(title="Penalty path", ylabel="Slope")
    if sizes.any():
        panels[0].legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    if has_errors:
        panels[1].plot(found.alphas, found.cv_mse, color=BLUE)
        if found.cv_se is not None:
            band = found.cv_mse - found.cv_se, found.cv_mse + found.cv_se
            panels[1].fill_between(found.alphas, *band, color=BLUE, alpha=0.2, linewidth=0)
        panels[1].set(ylabel="Cross-validated MSE")
    for axes in panels:
        axes.set(xscale="log", xlabel="alpha")
        if result is not found:
            axes.axvline(result.alpha, color=RED, linestyle="--", linewidth=1)
    return figure


def loss(fit: Any) -> Figure:
    """The loss of a gradient descent after each epoch."""
    if not hasattr(fit, "loss_history"):
        raise ValueError("only a fit from lineal.sgd or lineal.SGD has a loss history")
    history = fit.loss_history
    figure, (axes,) = new_figure()
    axes.plot(
        np.arange(1, len(history) + 1),
        history,
        "o-" if len(history) < 40 else "-",
        color=BLUE,
        markersize=4,
    )
    is_steep = history.max() > 20 * history.min() > 0
    axes.set(
        title="Gradient descent",
        xlabel="Epoch",
        ylabel="Loss",
        yscale="log" if is_steep else "linear",
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def degrees(selection: Any) -> Figure:
    """Training and validation error by degree, from `select_degree`."""
    figure, (axes,) = new_figure()
    axes.plot(selection.degrees, selection.train_rmse, "o-", color=BLUE, label="Training")
    axes.plot(selection.degrees, selection.validation_rmse, "o-", color=RED, label="Validation")
    axes.axvline(selection.degree, color=GREY, linestyle="--", linewidth=1, label="Best")
    is_steep = selection.validation_rmse.max() > 20 * selection.train_rmse.min() > 0
    axes.set(
        title="Error by polynomial degree",
        xlabel="Degree",
        ylabel="RMSE",
        xticks=selection.degrees,
        yscale="log" if is_steep else "linear",
    )
    axes.legend(frameon=False)
    return figure
