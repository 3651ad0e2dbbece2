"""What aliased columns and absent levels leave undetermined is never given as an answer."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lineal
from support import close, dataset, linear_data, pieces

AWKWARD = dataset("awkward")  # no row has both g = c and h = s
GRID = pd.DataFrame({"g": list("acc"), "h": list("ssp"), "x": 50.0, "y": 20.0})


def quietly(function, *arguments, **keywords):
    with pytest.warns(lineal.CollinearityWarning):
        return function(*arguments, **keywords)


@pytest.mark.parametrize("model", [lineal.ols, lineal.huber, lineal.quantile])
@pytest.mark.parametrize(
    "formula",
    ["y ~ g * h", "y ~ g:h", "y ~ x + C(g, base='c') * C(h, base='s')", "y ~ 0 + x:g:h"],
)
def test_an_empty_cell_is_an_unseen_level(model, formula, tmp_path):
    quietly(model, formula, AWKWARD).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    for call in fit.predict, fit.evaluate, lambda rows: fit.predict_one(rows.iloc[1].to_dict()):
        with pytest.raises(lineal.DataError, match="is 'c' and .* is 's'.*unseen="):
            call(GRID)
    values = fit.predict(GRID, unseen="nan")
    assert np.isnan(values).tolist() == [False, True, False]
    close([fit.predict_one(row, unseen="nan") for row in GRID.to_dict("records")], values)
    assert fit.evaluate(GRID, unseen="nan").n == 2
    assert np.isfinite(fit.predict(AWKWARD)).all()
    if model is lineal.ols and "x" not in formula:
        means = AWKWARD.groupby(["g", "h"]).y.mean()
        close(
            fit.predict_interval(GRID, unseen="nan")["fit"],
            [means["a", "s"], None, means["c", "p"]],
        )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_a_row_that_breaks_a_dependence_warns_and_has_no_interval(dtype, scale):
    X, y = linear_data()
    X = (np.column_stack([X, X[:, 0] - 2 * X[:, 1]]) * scale).astype(dtype)
    fit, reduced = quietly(lineal.ols, X, y), lineal.ols(X[:, :3], y)
    close(fit.predict_interval(X), reduced.predict_interval(X[:, :3]), 1e-6)
    new = X[:2] + np.array([[0, 0, 5, 0], [0, 0, 0, 0.01]]) * scale
    close(fit.predict_one(new[0]), reduced.predict_one(new[0, :3]), 1e-6)
    for call in (
        fit.predict,
        lambda rows: fit.predict(sparse.csr_array(rows)),
        lambda rows: fit.predict_one(rows[1]),
    ):
        with pytest.warns(lineal.CollinearityWarning, match="among 'x0', 'x1', 'x3'"):
            call(new)
    limits = quietly(fit.predict_interval, new).to_numpy()
    assert np.isnan(limits).tolist() == [[False] * 6, [False] + [True] * 5]


def test_a_dependence_among_unix_times():
    rng = np.random.default_rng(0)
    start, duration = 1.7e9 + rng.uniform(0, 3e7, 500), rng.uniform(0, 300, 500)
    table = pd.DataFrame({"start": start, "end": start + duration, "duration": duration})
    fit = quietly(lineal.ols, "y ~ .", table.assign(x=rng.random(500), y=rng.random(500)))
    assert "apart 'start', 'end', 'duration'." in " ".join(fit.summary().split())
    assert np.isfinite(fit.predict_interval(table.assign(x=0))["se"]).all()
    assert np.isnan(
        quietly(fit.predict_interval, table.assign(x=0, duration=duration + 1))["se"]
    ).all()


@pytest.mark.parametrize("people", [6, 60])
@pytest.mark.parametrize("model", [lineal.ols, lineal.huber])
def test_every_column_of_a_dependence_is_named_and_unstarred(people, model):
    rng, person = np.random.default_rng(0), np.arange(people).repeat(8)
    schooling, x = 8.0 + person % 5, rng.standard_normal(len(person))
    y = schooling + 3 * x + rng.standard_normal(len(x)) / 10
    table = {"y": y, "schooling": schooling, "x": x, "person": person}
    with pytest.warns(lineal.CollinearityWarning, match=r"apart 'Intercept', 'schooling', 'C\(pe"):
        fit = model("y ~ schooling + x + C(person)", table)
    assert fit.p[1] < 1e-10
    starred = [line.split()[0] for line in fit.summary().splitlines() if line.endswith("*")]
    assert "x" in starred and "schooling" not in starred and "Intercept" not in starred
    assert "apart 'Intercept', 'schooling'" in " ".join(fit.summary().split())


def doses():
    """Site 0 has every dose, site 1 lacks the base, and site 2 lacks the last."""
    rng, dose = np.random.default_rng(0), [*"abc" * 10, *"bc" * 15, *"ab" * 15]
    x, noise = rng.standard_normal((2, 90))
    return pd.DataFrame({"site": np.arange(90) // 30, "dose": dose, "x": x, "y": x + noise})


@pytest.mark.parametrize("formula", ["y ~ dose + x", "y ~ dose * x"])
def test_a_group_or_window_that_lacks_the_base_level(formula):
    table = doses()
    groups, windows = (
        lineal.ols_by(formula, pieces(table, 7), "site"),
        lineal.ols_rolling(formula, table, 30),
    )
    coef, se = (groups[name].to_numpy().reshape(3, -1) for name in ("coef", "se"))
    close(windows.coef[29::30], coef)
    assert np.array_equal(np.isnan(se), np.isnan(coef))
    own = [lineal.ols(formula, rows) for _, rows in table.groupby("site")]
    close(coef[0], own[0].coef)
    shared = {"x": own[1].coef[2]} if "+" in formula else {}
    close(coef[1], [shared.get(name) for name in windows.names])
    close(coef[2], [dict(zip(own[2].names, own[2].coef)).get(name) for name in windows.names])
    for statuses in groups.status.unique(), windows.status[29::30]:
        assert statuses[0] == "ok"
        assert statuses[1].endswith("no rows have the level 'a' of 'dose'")
        assert statuses[2].endswith("no rows have the level 'c' of 'dose'")


def test_cell_means_do_not_need_the_base_level():
    table = doses()
    coef = lineal.ols_by("y ~ 0 + dose", table, "site").coef
    close(coef, table.groupby(["site", "dose"]).y.mean().unstack().to_numpy())
