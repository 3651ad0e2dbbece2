import io

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.colors import to_rgb

import lineal
from lineal import plot
from support import AUTO, close, dataset, linear_data, pieces

HOSTILE = "<script>$\\bad{$[red]"
TABLE = dataset("auto").rename(columns={"weight": HOSTILE})
TRIAL = dataset("trial")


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
    close(plot.loss(descent).axes[0].lines[0].get_ydata(), descent.loss_history)
    close(plot.degrees(selection).axes[0].lines[1].get_ydata(), selection.validation_rmse)
    close(
        plot.explore(TABLE, "mpg").axes[-1].images[0].get_array(),
        np.array(TABLE.corr(numeric_only=True)),
    )


@pytest.mark.parametrize("model", [lineal.ols, lineal.lasso])
def test_units_do_not_decide_what_stands_out(model, tmp_path):
    cars = dataset("auto").assign(acceleration=lambda own: own.acceleration / 1e6)
    model("mpg ~ acceleration + year + weight", cars).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    axes, order = plot.coefficients(fit).axes[0], ["weight", "year", "acceleration"]
    assert [tick.get_text() for tick in axes.get_yticklabels()] == order
    close(axes.lines[1].get_xdata(), fit.coef[order] * cars[order].std(ddof=0))
    close(plot.coefficients(fit, standardize=False).axes[0].lines[1].get_xdata(), fit.coef[order])
    if hasattr(fit, "path"):
        assert [line.get_label().strip() for line in plot.path(fit).axes[0].lines[:3]] == order


@pytest.mark.parametrize("is_streamed", [False, True])
def test_diagnostics_name_rows_and_draw_trends_to_the_ends(is_streamed):
    table = TRIAL.set_axis([f"row {k}" for k in TRIAL.index])
    streamed = [own.to_dict("list") for own in pieces(table, 20)]
    fit = lineal.ols("y ~ x + gappy", streamed if is_streamed else table, missing="drop")
    rows, panels = (
        lineal.ols("y ~ x + gappy", table, missing="drop").influence(),
        plot.diagnostics(fit).axes,
    )
    for axes, sizes in zip(panels, [rows.standardized.abs()] * 3 + [rows.cooks_d], strict=True):
        names = [name[4:] if is_streamed else name for name in sizes.nlargest(3).index]
        assert [text.get_text() for text in axes.texts] == names
    close(panels[0].lines[0].get_xdata()[[0, -1]], [rows.fitted.min(), rows.fitted.max()])
    band = panels[1].collections[1].get_paths()[0]
    assert band.contains_points(panels[1].collections[0].get_offsets()).mean() > 0.8


def test_points_have_their_group_s_colour_and_lose_the_other_terms():
    fit = lineal.ols("y ~ x * diet + z + offset(size)", TRIAL)
    axes = plot.fit(fit).axes[0]
    for points, line, diet in zip(axes.collections, axes.lines, ["fish", "meat"]):
        held = TRIAL.assign(z=TRIAL.z.mean(), size=TRIAL["size"].mean())
        expected = (fit.predict(held) + fit.residuals())[TRIAL.diet == diet]
        close(points.get_offsets()[:, 1], expected)
        close(points.get_facecolor()[0, :3], to_rgb(line.get_color()))


def test_categories_alone_get_their_means():
    axes = plot.fit(lineal.ols("y ~ dose * diet", TRIAL)).axes[0]
    close([line.get_ydata() for line in axes.lines], TRIAL.groupby(["diet", "dose"]).y.mean())
    assert [tick.get_text() for tick in axes.get_xticklabels()] == ["high", "low", "mid"]


def test_no_legend_is_clipped():
    wide = TRIAL.assign(g=["abcdefghij"[k % 10] + "W" * 50 for k in TRIAL.index])
    line = lineal.ols("y ~ x", wide)
    figures = [plot.fit(lineal.ols(f"y ~ {own} + g", wide)) for own in ("x", "diet")]
    figures += [plot.fit(*[line] * 9), plot.path(lineal.lasso_path("y ~ g + x", wide))]
    for figure in figures:
        figure.draw_without_rendering()
        box = figure.legends[0].get_window_extent()
        assert (box.min >= 0).all() and (box.max <= figure.bbox.max).all()
        assert not box.overlaps(figure.axes[0].get_tightbbox())


def test_explore_includes_categories_but_not_identifiers():
    table = TRIAL[["y", "x", "diet"]].assign(id=[f"r{k}" for k in TRIAL.index])
    panels = {axes.get_title(): axes for axes in plot.explore(pieces(table, 50), "y").axes}
    medians = [own.get_segments()[0][0, 0] for own in panels["diet"].collections[1::2]]
    close(medians, TRIAL.groupby("diet").y.median())
    assert "id" not in panels


def test_an_axis_of_dates_shows_dates():
    days = (np.datetime64("2024-01-01") + 15 * TRIAL.block.to_numpy()).astype(str)
    figure = plot.fit(lineal.ols("y ~ ns(day, 3)", TRIAL.assign(day=days)))
    figure.draw_without_rendering()
    assert "Jul" in [tick.get_text() for tick in figure.axes[0].get_xticklabels()]
