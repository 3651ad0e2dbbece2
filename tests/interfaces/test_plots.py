import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import lineal
from lineal import plot
from support import AUTO, close, dataset, linear_data

HOSTILE = "<script>$\\bad{$[red]"
TABLE = dataset("auto").rename(columns={"weight": HOSTILE})


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="png", dpi=30)
    plt.close("all")


def test_the_curve_is_the_fit():
    curve, line = (lineal.ols(f"mpg ~ poly(`{HOSTILE}`, {degree})", TABLE) for degree in (2, 1))
    axes = plot.fit(curve, line, residuals=True).axes[0]
    for drawn, fit in zip(axes.lines, (curve, line), strict=True):
        close(drawn.get_ydata(), fit.predict(drawn.get_xdata()))
    assert len(plot.fit(curve, data=TABLE[:30]).axes[0].collections[0].get_offsets()) == 30
    assert len(plot.fit(lineal.ols("mpg ~ year + C(origin)", AUTO)).axes[0].lines) == 3


def test_long_data_is_thinned_but_keeps_its_extremes():
    X, y = linear_data(n=300_000, p=1)
    y[1234] = 40
    fit = lineal.ols(X, y)
    points = plot.diagnostics(fit).axes[0].collections[0].get_offsets()
    assert len(points) < 20_000
    close([points[:, 1].min(), points[:, 1].max()], [fit.residuals().min(), fit.residuals().max()])
    assert plot.predicted(fit).axes[0].collections[0].get_offsets()[:, 0].max() == 40
    assert plot.fit(fit).axes[0].collections[0].get_offsets()[:, 1].max() == 40


def test_plots_of_estimates():
    lasso, descent = lineal.lasso("mpg ~ . - name", TABLE), lineal.sgd("mpg ~ year", TABLE)
    selection = lineal.select_degree("mpg ~ horsepower", TABLE)
    close(plot.path(lasso).axes[1].lines[0].get_ydata(), lasso.path.cv_mse)
    close(plot.coefficients(lasso).axes[0].lines[1].get_xdata(), lasso.slopes)
    close(plot.loss(descent).axes[0].lines[0].get_ydata(), descent.loss_history)
    close(plot.degrees(selection).axes[0].lines[1].get_ydata(), selection.validation_rmse)
    close(
        plot.explore(TABLE, "mpg").axes[-1].images[0].get_array(),
        np.array(TABLE.corr(numeric_only=True)),
    )


@pytest.mark.parametrize("model", [lineal.ols, lineal.lasso, lineal.sgd, lineal.quantile])
def test_the_report_is_one_inert_file(model, tmp_path):
    model(f"mpg ~ `{HOSTILE}` + C(origin)", TABLE).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|srcset|href)="(\w+)', page)) == {"data"}
    assert "Where origin is 3, mpg is" in page
    assert ("Breusch-Pagan" in page) == (model is lineal.ols)


def test_a_report_without_rows(tmp_path):
    lineal.accumulate("mpg ~ year", AUTO).fit().report(tmp_path / "report.html")
    assert "does not hold its rows" in (tmp_path / "report.html").read_text()
