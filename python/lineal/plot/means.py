"""The data by the levels of a category, with the fitted means."""

from __future__ import annotations

import numpy as np
from matplotlib.figure import Figure

from lineal.common import merge_each
from lineal.design import DesignBatch
from lineal.plot.canvas import BLUE, Cloud, add_legend, label, new_figure
from lineal.plot.inputs import Groups, categories_of
from lineal.plot.residuals import rows_to_plot
from lineal.results.fit import Fit, Rows

_MAX_LEVELS = 40


def plot_means(fit: Fit, data: Rows, x: str, by: str | None, level: float) -> Figure:
    """The work of `plot.fit` along a category."""
    model, variable, groups = fit.model, categories_of(fit)[x], Groups.chosen(fit, by, x)
    levels, formula = model.design.levels[variable.name], model.design.formula
    if by is None and len(levels) * len(groups.levels) > _MAX_LEVELS:
        groups = Groups()
    shown, count = levels[:_MAX_LEVELS], len(groups.levels)
    table = fit.means(x, groups.name or None, at={x: shown}, level=level)
    means, lows, highs = (
        np.reshape(table[own], (count, -1)) for own in ("mean", "conf_low", "conf_high")
    )
    has_others = not {x, groups.name}.issuperset(formula.inputs)
    is_partial = has_others and not np.isnan(means).any()

    def step(batch: DesignBatch) -> list[Cloud]:
        codes = model.design.used_level_codes(batch, variable)
        jitter = np.random.default_rng(batch.raw.start).uniform(-0.49, 0.49, len(codes))
        y = model.predictor.residuals(batch) if is_partial else batch.used_response()
        return groups.clouds(fit, batch, np.where(codes < len(shown), codes + jitter, np.nan), y)

    clouds = rows_to_plot(model, data).reduce(step, merge_each)
    figure, (axes,) = new_figure(size=(max(6.4, 0.22 * len(shown)), 4.4))
    width = 0.8 / count
    for number, cloud in enumerate(clouds):
        centres = np.arange(len(shown)) + width * (number - (count - 1) / 2)
        codes, colour = np.rint(cloud.x).astype(int), groups.colour(number)
        y = cloud.y + means[number, codes] if is_partial else cloud.y
        Cloud(centres[codes] + 0.7 * width * (cloud.x - codes), y, cloud.counts).draw(axes, colour)
        axes.vlines(centres, lows[number], highs[number], "black", linewidth=2, zorder=3)
        name = f"{groups.name} = {groups.levels[number]}" if groups.name else "Mean"
        style = {"markerfacecolor": colour or BLUE, "markeredgecolor": "black", "markersize": 8}
        axes.plot(centres, means[number], "D", zorder=4, label=" " + label(name), **style)  # type: ignore[arg-type]
    names = [label(own, 20) for own in shown]
    is_crowded = len(names) * max(map(len, names)) > 60
    axes.set_xticks(range(len(names)), names, rotation=90 * is_crowded)
    title = f"Means with {level:.0%} intervals" if np.isfinite(lows).any() else "Means"
    title += ", and partial residuals" * is_partial
    if len(shown) < len(levels):
        title += f"\nThe first {len(shown)} of {len(levels):,} levels"
    axes.set_title(title, fontsize="medium")
    axes.set(xlabel=label(x), ylabel=label(formula.response.name))
    if groups.name:
        add_legend(figure, axes)
    return figure
