"""Gathers a fit's results and plots, and fills in the template."""

from __future__ import annotations

import base64
import io
import os
from collections import Counter

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from lineal import plot
from lineal.common import FilePath
from lineal.inference.checks import TITLES
from lineal.plot.inputs import categories_of, numeric_inputs
from lineal.report.words import describe_checks, describe_coefficients, describe_quality
from lineal.results.fit import Fit, Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.penalized import DescentFit, PenalizedFit
from lineal.results.summary import MAX_ROWS
from lineal.sources import atomic_file
from lineal.text import number, p_value

_MAX_CURVES = 4
_MAX_OPEN_EQUATION = 400  # characters


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    plt.close(figure)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _inputs_to_draw(fit: Fit) -> list[str]:
    """The only numeric input, or those that enter as curves, or else the first category."""
    formula, numeric = fit.model.design.formula, numeric_inputs(fit)
    if len(numeric) <= 1:
        return numeric or list(categories_of(fit))[:1]
    uses = Counter(name for own in formula.predictors for name in own.inputs * len(own.part_names))
    return [name for name in numeric if uses[name] > 1][:_MAX_CURVES]


def _plots(fit: Fit, data: Rows, has_rows: bool) -> list[dict[str, str]]:
    def shown(caption: str, figure: Figure, narrow: Figure | None = None) -> dict[str, str]:
        small = _image(narrow) if narrow else ""
        return {"caption": caption, "wide": _image(figure), "narrow": small}

    plots = []
    if has_rows:
        for name in _inputs_to_draw(fit):
            plots.append(
                shown(f"The data and the fit along {name}.", plot.fit(fit, data=data, x=name))
            )
        plots.append(shown("A good fit stays close to the diagonal.", plot.predicted(fit, data)))
    if fit.terms:
        plots.append(shown("The slopes by their standardised size.", plot.coefficients(fit)))
    if isinstance(fit, PenalizedFit) and fit.path:
        plots.append(shown("The dashed line marks the chosen penalty.", plot.path(fit)))
    if isinstance(fit, DescentFit):
        plots.append(shown("The loss should level off.", plot.loss(fit)))
    if has_rows:
        caption = "The red trends should be flat, and most Q-Q points within their band."
        wide, narrow = (plot.diagnostics(fit, data, columns=count) for count in (2, 1))
        plots.append(shown(caption, wide, narrow))
    return plots


def write_report(fit: Fit, path: FilePath, data: Rows) -> None:
    """The work of `Fit.report`."""
    has_rows = data is not None or fit.model.data.source.is_repeatable
    has_checks = has_rows and fit.model.has_estimate
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(os.path.dirname(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"number": number, "p_value": p_value}
    checks = fit.check(data) if has_checks and isinstance(fit, LeastSquaresFit) else None
    coefficients, num_left_out = describe_coefficients(fit, MAX_ROWS)
    equation = fit.equation() if len(fit.coef) <= MAX_ROWS else ""
    with plt.ioff():
        page = environment.get_template("page.html").render(
            fit=fit,
            equation=equation,
            is_equation_short=len(equation) <= _MAX_OPEN_EQUATION,
            quality=describe_quality(fit),
            coefficients=coefficients,
            num_left_out=num_left_out,
            checks=checks or {},
            verdict=describe_checks(checks) if checks else "",
            titles=TITLES,
            has_rows=has_rows,
            plots=_plots(fit, data, has_rows),
        )
    with atomic_file(path) as file:
        file.write(page.encode())
