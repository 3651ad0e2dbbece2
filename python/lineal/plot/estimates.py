"""Plots that need no rows: coefficients, penalty paths, losses and errors by degree."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lineal.plot.canvas import BLUE, GREY, RED, add_legend, label, new_figure
from lineal.results.fit import Fit
from lineal.results.penalized import DescentFit, Path, PenalizedFit
from lineal.results.with_errors import FitWithErrors
from lineal.selection.degrees import DegreeSelection

_MAX_COEFFICIENTS = 40
_MAX_PATHS, _MAX_NAMED_PATHS = 200, 10


def coefficients(fit: Fit, level: float = 0.95, *, standardize: bool = True) -> Figure:
    """Plot the slopes from the largest down, with confidence intervals where the fit has them.

    A slope's size is its standardised one: the slope times its column's standard deviation.

    Parameters
    ----------
    fit : Fit
        Of many slopes, the largest 40 are shown.
    level : float, default 0.95
        That of the intervals.
    standardize : bool, default True
        False draws the slopes in their own units, in the same order.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> lineal.plot.coefficients(lineal.ols("mpg ~ weight + year", auto)).axes[0].get_title()
    'Coefficients with 95% intervals'
    """
    first, title, moments = (
        int(fit.model.design.formula.intercept),
        "Coefficients",
        fit.model.moments,
    )
    deviations = moments.deviations[:-1] if moments else np.ones(len(fit.coef) - first)
    sizes = np.nan_to_num(np.abs(fit.coef[first:])) * deviations
    order = np.argsort(-sizes, kind="stable")[:_MAX_COEFFICIENTS]
    units, xlabel = np.ones(len(order)), "Estimate, per unit of each term"
    if standardize and moments:
        units, xlabel = deviations[order], "Estimate, per standard deviation of each term"
    figure, (axes,) = new_figure(size=(6.4, 1.3 + 0.28 * max(len(order), 2)))
    shown, places, names = first + order, np.arange(len(order)), fit.names
    axes.axvline(0, color=GREY, linewidth=0.8)
    if isinstance(fit, FitWithErrors):
        low, high = fit.conf_int(level)[shown].T * units
        axes.hlines(places, low, high, BLUE)
        title += f" with {level:.0%} intervals"
    axes.plot(fit.coef[shown] * units, places, "o", color=BLUE, markersize=5)
    axes.set_yticks(places, [label(names[j], 32) for j in shown])
    if len(shown) < len(sizes):
        title += f" ({len(shown)} of {len(sizes):,})"
    axes.set(title=title, xlabel=xlabel, ylim=(max(len(shown), 1) - 0.5, -0.5))
    return figure


def path(result: Path | PenalizedFit) -> Figure:
    """Plot the standardised slopes by alpha, with the cross-validated errors if there are any.

    Parameters
    ----------
    result : Path or PenalizedFit
        From `lasso_path`, or a fit that chose its alpha, which is then marked.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> len(lineal.plot.path(lineal.lasso("mpg ~ weight + year", auto)).axes)
    2
    """
    fits = getattr(result, "path", result)
    if not isinstance(fits, Path):
        raise ValueError("this has no path: fit without alpha=, or use lineal.lasso_path")
    num_panels, height = (1, 4.4) if fits.cv_mse is None else (2, 6.2)
    figure, panels = new_figure(num_panels, 1, (7, height))
    slopes = fits.slopes if fits.deviations is None else fits.slopes * fits.deviations
    sizes = np.abs(slopes).max(axis=0)
    for rank, j in enumerate(np.argsort(-sizes)[: min(_MAX_PATHS, np.count_nonzero(sizes))]):
        if rank < _MAX_NAMED_PATHS:
            panels[0].plot(fits.alphas, slopes[:, j], label=" " + label(fits.names[j], 20))
        else:
            panels[0].plot(fits.alphas, slopes[:, j], color="#bbbbbb", linewidth=0.6, zorder=0)
    ylabel = "Slope" if fits.deviations is None else "Slope per standard deviation"
    panels[0].set(title="Penalty path", ylabel=ylabel)
    add_legend(figure, panels[0])
    if fits.cv_mse is not None:
        panels[1].plot(fits.alphas, fits.cv_mse, color=BLUE)
        if fits.cv_se is not None:
            band = fits.cv_mse - fits.cv_se, fits.cv_mse + fits.cv_se
            panels[1].fill_between(fits.alphas, *band, color=BLUE, alpha=0.2, linewidth=0)
        panels[1].set(ylabel="Cross-validated MSE")
    for axes in panels:
        axes.set(xscale="log", xlabel="alpha")
        if isinstance(result, PenalizedFit):
            axes.axvline(result.alpha, color=RED, linestyle="--", linewidth=1)
    return figure


def loss(fit: DescentFit) -> Figure:
    """Plot the loss of a gradient descent after each epoch.

    Parameters
    ----------
    fit : DescentFit
        From `lineal.sgd` or `lineal.SGD`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> lineal.plot.loss(lineal.sgd("mpg ~ weight", auto)).axes[0].get_xlabel()
    'Epoch'
    """
    if not isinstance(fit, DescentFit):
        raise ValueError("only a fit from lineal.sgd or lineal.SGD has a loss history")
    history = fit.loss_history
    figure, (axes,) = new_figure()
    style = "o-" if len(history) < 40 else "-"
    axes.plot(np.arange(1, len(history) + 1), history, style, color=BLUE, markersize=4)
    scale = "log" if history.max() > 20 * history.min() > 0 else "linear"
    axes.set(title="Gradient descent", xlabel="Epoch", ylabel="Loss", yscale=scale)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def degrees(selection: DegreeSelection) -> Figure:
    """Plot the training and validation errors by degree.

    Parameters
    ----------
    selection : DegreeSelection
        From `lineal.select_degree`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> lineal.plot.degrees(lineal.select_degree("mpg ~ weight", auto)).axes[0].get_ylabel()
    'RMSE'
    """
    figure, (axes,) = new_figure()
    axes.plot(selection.degrees, selection.train_rmse, "o-", color=BLUE, label="Training")
    axes.plot(selection.degrees, selection.validation_rmse, "o-", color=RED, label="Validation")
    axes.axvline(selection.degree, color=GREY, linestyle="--", linewidth=1, label="Best")
    is_steep = selection.validation_rmse.max() > 20 * selection.train_rmse.min() > 0
    axes.set(title="Error by polynomial degree", xlabel="Degree", xticks=selection.degrees)
    axes.set(ylabel="RMSE", yscale="log" if is_steep else "linear")
    add_legend(figure, axes)
    return figure
