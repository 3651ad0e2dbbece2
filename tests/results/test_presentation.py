"""Summaries, printed tables, equations, tables of models, and other packages' habits."""

import pickle
import re

import maketables
import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal
from support import AUTO, close, dataset

CARS = dataset("auto")
FIT = lineal.ols("mpg ~ weight + horsepower + C(origin)", CARS)


def test_a_summary_aligns_its_decimals_and_takes_digits():
    lines = FIT.summary().split("Pr(>|t|)\n")[1].splitlines()[:5]
    points = [[match.start() for match in re.finditer(r"(?<=\d)\.", line)][:3] for line in lines]
    assert points == [points[0]] * 5
    for model in lineal.ols, lineal.ridge, lineal.huber, lineal.quantile, lineal.sgd:
        fit = model("mpg ~ weight", CARS)
        assert f" {fit.coef[1]:.2g}" in fit.summary(2) and f"{fit.r2:.9g}" in fit.summary(digits=9)


@pytest.mark.parametrize("data", [AUTO, CARS])
def test_tables_print_whole_and_stay_frames(data):
    kind = pl.DataFrame if data is AUTO else pd.DataFrame
    for table in lineal.describe(data), lineal.ols("mpg ~ C(horsepower)", data).coefficients():
        assert isinstance(table, kind) and type(copy := pickle.loads(pickle.dumps(table))) is kind
        assert copy.equals(table)
        for text in str(table), repr(table), table._repr_html_():
            assert all(name in text for name in [*table.columns, *table[table.columns[0]]])
    assert len(str(lineal.ols("mpg ~ weight", data).influence()).splitlines()) < 30


def test_printed_names_stay_text():
    table = lineal.describe({"<b>\x1b[2J": [1.0, 2]})
    assert "\x1b" not in str(table) and "<b>" not in table._repr_html_()


def test_an_equation_has_the_digits_that_it_needs_and_no_more():
    assert lineal.ols([1, 2, 3], [0.3, 0.5, 0.7]).equation() == "y = 0.1 + 0.2*x0"
    assert lineal.ols("mpg ~ horsepower", CARS).equation() == "mpg = 39.936 - 0.157845*horsepower"
    assert not re.search(r"[1-9]\d{8}", lineal.ols("mpg ~ C(origin) / weight", CARS).equation())
    for formula in "poly(year, 4)", "scale(year) * log(weight)", "ns(weight, 4) + I(year**3)":
        for model in lineal.ols, lineal.ridge:
            fit = model(f"mpg ~ {formula}", CARS)
            right = fit.equation().partition(" = ")[2]
            values = eval(right, {"log": np.log, "max": np.maximum}, dict(CARS))
            close(values, fit.predict(CARS), 0, 5e-4 * CARS.mpg.std())
            assert len(right) < 0.8 * len(fit.equation(17))


def test_a_table_of_models():
    absorbed = lineal.ols("log(mpg) ~ weight | year", CARS, cluster="year")
    folded = lineal.ols("mpg ~ year + C(horsepower)", CARS)
    text = lineal.table({"<plain>": FIT, "within": absorbed}, folded, digits=4)
    rows = [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]
    assert rows[0] == ["<plain>", "within", "(3)"] and "<plain>" not in text._repr_html_()
    at = rows.index(["weight", *(f"{fit.coef['weight']:#.4g}***" for fit in (FIT, absorbed))])
    assert rows[at + 1] == [f"({fit.se['weight']:#.4g})" for fit in (FIT, absorbed)]
    assert ["year effects", "no", "yes", "no"] in rows and "[T.100]" not in text
    assert ["horsepower effects", "no", "no", "yes"] in rows
    assert ["Standard errors", "classical", "by year", "classical"] in rows
    kept = lineal.table(FIT, absorbed, keep=["C(origin)", "weight"])
    assert "Intercept" not in kept and kept.index("[T.3]") < kept.index("weight")
    with pytest.raises(lineal.FormulaError, match="keep names 'wieght'"):
        lineal.table(FIT, keep="wieght")


def test_maketables_takes_any_fit():
    absorbed = lineal.ols("mpg ~ weight | year", CARS, cluster="year")
    others = [lineal.lasso("mpg ~ weight", AUTO), lineal.iv("mpg ~ 1 | weight ~ cylinders", AUTO)]
    table = maketables.ETable([FIT, absorbed, *others], model_stats=["N", "r2_within", "se_type"])
    text = table.make("tex")
    for part in FIT.coef["horsepower"], FIT.se["horsepower"], absorbed.within_r2:
        assert f"{part:.3f}" in text
    assert "by year" in text and absorbed.__maketables_stat__("n_clusters") == 13


def test_habits_get_their_answer():
    assert [FIT.coef["weight"], FIT.se["const"], FIT.p["C(origin)[T.2]"]] == [
        FIT.coef[1],
        FIT.se[0],
        FIT.p[3],
    ]
    close(FIT.t[["horsepower", "weight"]], FIT.t[[2, 1]])
    for plain in FIT.coef * 2, FIT.coef[1:], pickle.loads(pickle.dumps(FIT.coef)):
        assert type(plain) is np.ndarray
    assert type(FIT.coef.sum()) is np.float64
    ours = lineal.ols("mpg ~ C(origin, base=3)", CARS, cov="HC1")
    theirs = lineal.ols(formula="mpg ~ C(origin, Treatment('3'))", data=CARS, cov="hc1")
    close([theirs.coef, theirs.se], [ours.coef, ours.se])


@pytest.mark.parametrize(
    ("habit", "spelling"),
    [
        (lambda: FIT.params, "fit.coef"),
        (lambda: FIT.fit(), "already fitted"),
        (lambda: FIT.steps, "stepwise"),
        (lambda: FIT.coef["wieght"], "no coefficient 'wieght'"),
        (lambda: FIT.conf_int(0.05), "pass 0.95"),
        (lambda: lineal.ols("mpg ~ weight", CARS, cov_type="HC3"), 'cov="HC3"'),
        (lambda: lineal.ols("mpg ~ Q('weight')", CARS), "backticks"),
        (lambda: lineal.ols("mpg ~ C(origin, Treatment(1))", CARS), "base="),
    ],
)
def test_other_habits_get_the_spelling(habit, spelling):
    with pytest.raises(Exception, match=spelling):
        habit()
