"""The data with one or more fitted curves."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from lineal.errors import DataError
from lineal.fitting.block import Block
from lineal.plot.canvas import GREY, LINE_COLOURS, Cloud, label, new_figure
from lineal.plot.residuals import rows_to_plot
from lineal.sources.batch import Labels, Request
from lineal.sources.source import MissingColumn

if TYPE_CHECKING:
    from lineal.results.fit import Fit

_MAX_RESIDUAL_LINES = 2000


def categories_of(model: "Fit") -> dict[str, list[str]]:
    """The levels of each input that is categorical."""
    design = model._design
    found = [v for v in design.formula.predictors if v.name in design.levels]
    plain = [v for v in found if v.expression.input_role(True) == "label"]
    return {variable.inputs[0]: list(design.levels[variable.name]) for variable in plain}


def _numeric_inputs(model: "Fit") -> list[str]:
    return [name for name in model._design.formula.inputs if name not in categories_of(model)]


def _read(model: "Fit", data: Any, x: str) -> tuple[Cloud, Cloud, dict[str, float]]:
    """The points, their fitted values if they are few, and the numeric inputs' means."""
    names, plane = _numeric_inputs(model), model._plane

    def step(block: Block) -> tuple[Cloud, Cloud, Any]:
        read = {
            request[0]: values
            for request, values in block.batch.columns.items()
            if not isinstance(values, Labels)
        }
        columns = {
            name: block.used(
                read[name] if name in read else block.batch.columns[Request(name, "number")]
            )
            for name in names
        }
        y, few = block.used_response(), slice(_MAX_RESIDUAL_LINES)
        fitted = (y - plane.residuals(block.rows)[0])[few]
        sums = [(np.nansum(c, dtype=float), np.count_nonzero(c == c)) for c in columns.values()]
        return Cloud.of(columns[x], y), Cloud.of(columns[x][few], fitted), np.array(sums)

    points, fitted, sums = rows_to_plot(model, data).reduce(
        step, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1]), a[2] + b[2])
    )
    return points, fitted, dict(zip(names, sums[:, 0] / np.maximum(sums[:, 1], 1)))


def fit(
    *fits: "Fit",
    data: Any = None,
    x: str | None = None,
    residuals: bool = False,
    level: float = 0.95,
) -> Figure:
    """The response against the input `x`, by default the first, with each fit's curve.

    Other inputs are held at their means or first levels. A single least-squares curve gets its
    confidence and prediction bands. `data` plots hold-out rows instead of the fitted ones.
    """
    if not fits or not (inputs := _numeric_inputs(fits[0])):
        raise DataError("this plot needs a fit with a numeric input; try lineal.plot.predicted")
    if (x := x or inputs[0]) not in inputs:
        raise MissingColumn(x, inputs)
    points, fitted, means = _read(fits[0], data, x)
    grid = np.linspace(points.x.min(), points.x.max(), 200)
    curves = []
    for model in fits:
        held: dict[str, Any] = {name: levels[0] for name, levels in categories_of(model).items()}
        others = [name for name in _numeric_inputs(model) if name not in means]
        own_means = _read(model, data, others[0])[2] if others else means
        held |= {name: own_means[name] for name in _numeric_inputs(model)}
        name, levels = next(iter(categories_of(model).items()), ("", []))
        if len(fits) == 1 and 0 < len(levels) <= len(LINE_COLOURS):
            curves += [(model, held | {name: value}, f"{name} = {value}") for value in levels]
        else:
            curves.append((model, held, f"{model.title}: {model.formula}" if fits[1:] else "Fit"))

    figure, (axes,) = new_figure()
    if residuals and points.counts.sum() <= _MAX_RESIDUAL_LINES:
        axes.vlines(points.x, fitted.y, points.y, GREY, linewidth=0.5, alpha=0.6, zorder=0)
    points.draw(axes)
    for number, (model, held, name) in enumerate(curves):
        rows = {key: [value] * len(grid) for key, value in held.items()} | {x: grid}
        colour = LINE_COLOURS[number % len(LINE_COLOURS)]
        axes.plot(
            grid, model.predict(rows, unseen="nan"), color=colour, label=" " + label(name, 60)
        )
        if len(fits) == 1 and hasattr(model, "predict_interval"):
            bands = model.predict_interval(rows, level, unseen="nan")
            shown = [("conf", "confidence", 0.25), ("pred", "prediction", 0.08)][
                : 2 if len(curves) == 1 else 1
            ]
            for key, kind, alpha in shown:
                text = f" {level:.0%} {kind} band" if len(curves) == 1 else None
                axes.fill_between(
                    grid,
                    bands[f"{key}_low"],
                    bands[f"{key}_high"],
                    color=colour,
                    alpha=alpha,
                    linewidth=0,
                    label=text,
                )
    axes.set(xlabel=label(x), ylabel=label(fits[0]._design.formula.response.name))
    if any(len(_numeric_inputs(model)) > 1 for model in fits):
        axes.set_title("With the other inputs at their means", fontsize="medium")
    figure.legend(
        frameon=False, loc="outside lower center", ncols=1 if len(fits) > 1 else 3, fontsize="small"
    )
    return figure
