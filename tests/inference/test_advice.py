"""`check()` sees what matters, and its advice fits the model."""

import json

import numpy as np
import pytest

import lineal
from support import AUTO, REFERENCE, close, dataset, pieces

R = json.loads((REFERENCE / "robust.json").read_text())
ANSCOMBE = R["anscombe"]


def test_a_row_that_sets_a_slope_is_reported_and_plotted():
    fit = lineal.ols("y ~ x", ANSCOMBE)
    verdict = fit.check()["outliers"]
    assert verdict.ok is False and f"row {ANSCOMBE['x'].index(19)} is 1" in verdict.advice
    panel = lineal.plot.diagnostics(fit).axes[3]
    assert panel.collections[-1].get_offsets().tolist() == [[1, 0]]
    assert "1 row of leverage 1" in panel.figure.legends[0].get_texts()[0].get_text()


def test_a_level_with_one_row_sets_no_slope():
    assert (
        "leverage" not in lineal.ols("y ~ x + many", dataset("awkward")).check()["outliers"].advice
    )


@pytest.mark.parametrize(
    ("formula", "keywords", "done"),
    [
        ("mpg ~ weight", {"cov": "HC3"}, ["HC3", "are off"]),
        ("mpg ~ weight", {"cov": "HAC"}, ["HC3", "HAC", "cluster"]),
        ("mpg ~ weight", {"cluster": "year"}, ["HC3", "HAC", "cluster"]),
        ("log(mpg) ~ horsepower", {}, ["log()", "boxcox"]),
        ("mpg ~ poly(weight, 2) + year", {"weights": "cylinders"}, ["poly(", "weights="]),
        ("mpg ~ name", {}, ["lasso", "poly("]),
    ],
)
def test_no_advice_to_do_what_was_done(formula, keywords, done):
    checks = lineal.ols(formula, AUTO, **keywords).check()
    assert sum(check.ok is False for check in checks.values()) > 1
    assert [word for word in done for check in checks.values() if word in check.advice] == []


def test_the_plain_fit_gets_that_advice():
    text = repr(lineal.ols("mpg ~ weight", AUTO).check())
    assert all(word in text for word in ("HC3", "HAC", "cluster=", "log()", "boxcox", "poly("))


def test_an_ok_beside_a_tiny_p_says_why():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(400_000)
    checks = lineal.ols(x, x + 0.01 * x**2 + rng.standard_normal(len(x))).check()
    assert checks["reset"].ok and checks["reset"].p < 1e-10
    assert "too small to matter" in repr(checks).splitlines()[2]


def test_small_groups_in_order_are_not_serial_correlation():
    rng, group = np.random.default_rng(0), np.arange(100).repeat(4)
    p_values = []
    for _ in range(200):
        checks = lineal.ols("y ~ C(group)", {"y": rng.standard_normal(400), "group": group}).check()
        assert checks["breusch_godfrey"].ok or not checks["durbin_watson"].ok
        p_values.append(checks["durbin_watson"].p)
    assert np.mean(np.less(p_values, 0.05)) <= 0.08 and 0.4 < np.mean(p_values) < 0.65
    walk = np.cumsum(rng.standard_normal(400))
    assert not lineal.ols("y ~ C(group)", {"y": walk, "group": group}).check()["durbin_watson"].ok


def test_the_durbin_watson_p_is_near_that_of_r():
    table = dataset("awkward").dropna().query("w > 0").sort_values(["g", "x"], kind="stable")
    whole, parts = (lineal.ols("y ~ x + g * z", data).check() for data in (table, pieces(table, 9)))
    close(whole["durbin_watson"].p, R["durbin_watson_p"], atol=0.01)
    close(parts["durbin_watson"].p, whole["durbin_watson"].p)


def test_no_logarithm_is_advised_for_a_response_that_has_none():
    text = repr(lineal.ols("mpg ~ weight", dataset("auto").eval("mpg = mpg - 9")).check())
    assert "poly(" in text and "log()" not in text and "boxcox" not in text
