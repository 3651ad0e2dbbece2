"""Gathers a fit's results and plots, and fills in the template."""

from __future__ import annotations

import base64
import io
import os

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from lineal import plot
from lineal.common import FilePath
from lineal.inference.checks import TITLES
from lineal.plot.curves import numeric_inputs
from lineal.report.words import describe_coefficients, describe_quality
from lineal.results.fit import Fit, Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.penalized import DescentFit, PenalizedFit
from lineal.results.summary import MAX_ROWS
from lineal.sources import atomic_file
from lineal.text import number, p_value


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    plt.close(figure)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _plots(fit: Fit, data: Rows, has_rows: bool) -> list[dict[str, str]]:
    def shown(caption: str, figure: Figure, narrow: Figure | None = None) -> dict[str, str]:
        small = _image(narrow) if narrow else ""
        return {"caption": caption, "wide": _image(figure), "narrow": small}

    plots = []
    if has_rows:
        if len(numeric_inputs(fit)) == 1:
            plots.append(shown("The data and the fitted curve.", plot.fit(fit, data=data)))
        plots.append(shown("A good fit stays close to the diagonal.", plot.predicted(fit, data)))
    if fit.terms:
        plots.append(shown("Each term's coefficient, in its own units.", plot.coefficients(fit)))
    if isinstance(fit, PenalizedFit) and fit.path:
        plots.append(shown("The dashed line marks the chosen penalty.", plot.path(fit)))
    if isinstance(fit, DescentFit):
        plots.append(shown("The loss should level off.", plot.loss(fit)))
    if has_rows:
        caption = "The red trends should be flat, and the Q-Q points should follow their line."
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
    with plt.ioff():
        page = environment.get_template("page.html").render(
            fit=fit,
            equation=fit.equation() if len(fit.coef) <= MAX_ROWS else None,
            quality=describe_quality(fit),
            coefficients=describe_coefficients(fit, MAX_ROWS),
            checks=fit.check(data) if has_checks and isinstance(fit, LeastSquaresFit) else {},
            titles=TITLES,
            has_rows=has_rows,
            plots=_plots(fit, data, has_rows),
        )
    with atomic_file(path) as file:
        file.write(page.encode())
