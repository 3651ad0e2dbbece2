"""Gathers a fit's results and plots, and fills in the template."""

import base64
import io
import os
from typing import Any

import jinja2
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from lineal import plot
from lineal.inference.checks import TITLES
from lineal.plot.curves import categories_of
from lineal.report.words import describe_coefficients, describe_quality
from lineal.results.summary import MAX_ROWS
from lineal.sources.output import atomic_file
from lineal.text import number, p_value


def _image(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    plt.close(figure)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _plots(fit: Any, data: Any, has_rows: bool) -> list[dict[str, str]]:
    def shown(caption: str, figure: Figure, narrow: Figure | None = None) -> dict[str, str]:
        return {
            "caption": caption,
            "wide": _image(figure),
            "narrow": _image(narrow) if narrow else "",
        }

    plots = []
    if has_rows:
        if len(fit._design.formula.inputs) - len(categories_of(fit)) == 1:
            plots.append(shown("The data and the fitted curve.", plot.fit(fit, data=data)))
        plots.append(shown("A good fit stays close to the diagonal.", plot.predicted(fit, data)))
    if fit.terms:
        plots.append(shown("Each term's coefficient, in its own units.", plot.coefficients(fit)))
    if getattr(fit, "path", None):
        plots.append(shown("The dashed line marks the chosen penalty.", plot.path(fit)))
    if hasattr(fit, "loss_history"):
        plots.append(shown("The loss should level off.", plot.loss(fit)))
    if has_rows:
        caption = "The red trends should be flat, and the Q-Q points should follow their line."
        plots.append(
            shown(caption, plot.diagnostics(fit, data), plot.diagnostics(fit, data, columns=1))
        )
    return plots


def write_report(fit: Any, path: str | os.PathLike[str], data: Any) -> None:
    has_rows = data is not None or (fit._data is not None and fit._data.source.is_repeatable)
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
            checks=fit.check(data) if has_rows and hasattr(fit, "check") else {},
            titles=TITLES,
            has_rows=has_rows,
            plots=_plots(fit, data, has_rows),
        )
    with atomic_file(path) as file:
        file.write(page.encode())
