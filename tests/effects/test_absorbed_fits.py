"""What a fit with absorbed effects can do, and what it says about the rest."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import lineal
from lineal.cli import main
from support import REFERENCE, close, dataset, pieces

PATH = str(REFERENCE / "data" / "panel.csv")
PANEL = dataset("panel").dropna().reset_index(drop=True)
FULL = PANEL[PANEL.groupby("person").y.transform("size") > 1].reset_index(drop=True)
DUMMIES = lineal.ols("y ~ x + z + C(person) + C(year)", FULL)


@pytest.fixture(params=["fitted", "saved", "pickled"])
def fit(request, tmp_path):
    fit = lineal.ols("y ~ x + z | person + year", PANEL)
    fit.save(tmp_path / "fit.json")
    copies = {
        "saved": lineal.load(tmp_path / "fit.json"),
        "pickled": pickle.loads(pickle.dumps(fit)),
    }
    return copies.get(request.param, fit)


def test_it_predicts_and_tests_as_the_fit_with_dummies(fit):
    assert fit.names == ["x", "z"] and fit.n_singletons == len(PANEL) - len(FULL) > 0
    close(fit.predict(FULL), DUMMIES.predict(FULL))
    close(fit.predict_one(FULL.iloc[3].to_dict()), DUMMIES.predict(FULL)[3])
    close(fit.residuals(PANEL), DUMMIES.residuals())
    close(fit.evaluate(FULL).mae, DUMMIES.evaluate(FULL).mae)
    close(fit.test("x = 1, x + 2*z = 0").p, DUMMIES.test("x = 1, x + 2*z = 0").p)
    close(fit.f, DUMMIES.test("x = 0, z = 0").statistic)
    close(fit.anova(2)["f"][:2], DUMMIES.anova(2)["f"][:2])
    close(fit.check(PANEL)["jarque_bera"].statistic, DUMMIES.check()["jarque_bera"].statistic)
    assert fit.check(PANEL)["durbin_watson"].ok is None
    assert fit.equation(3).endswith("*z + effect[person] + effect[year]")


def test_the_effects_are_those_of_the_dummies(fit):
    table = pd.DataFrame(
        {name: list(fit.fixed_effects()[name]) for name in ("effect", "level", "value")}
    )
    people, years = (table[table.effect == name] for name in ("person", "year"))
    assert list(years.level) == [str(year) for year in range(2001, 2011)]
    assert list(people.level) == list(map(str, sorted(set(FULL.person))))
    close(years.value, [0, *DUMMIES.coef[-9:]])
    close(people.value, DUMMIES.intercept + np.append(0, DUMMIES.coef[3:-9]))


def test_a_level_with_no_effect_is_unseen(fit):
    with pytest.raises(lineal.DataError, match="'person' has the level .* singletons"):
        fit.predict(PANEL)
    assert np.isnan(fit.predict(PANEL, unseen="nan")).sum() == fit.n_singletons
    row = FULL.iloc[0].to_dict()
    assert np.isnan(fit.predict_one(row | {"year": None}))
    assert np.isnan(fit.predict_one(row | {"year": 1999}, unseen="nan"))


def test_levels_that_no_rows_connect_are_not_added_up():
    table = PANEL.assign(shop=PANEL.state * 2 + PANEL.year % 2)
    fit = pickle.loads(pickle.dumps(lineal.ols("y ~ x | firm + shop", table)))
    close(fit.predict(table), table.y - fit.residuals(table))
    apart = {"x": 0, "firm": "f1", "shop": 4}
    with pytest.raises(lineal.DataError, match="No chain of fitted rows connects"):
        fit.predict_one(apart)
    assert np.isnan(fit.predict_one(apart, unseen="nan"))


@pytest.mark.parametrize("effects", ["firm", "year + firm"])
def test_a_new_row_that_breaks_an_aliased_term_is_warned_of(effects):
    with pytest.warns(lineal.CollinearityWarning):
        fit = lineal.ols(f"y ~ x + state | {effects}", PANEL)
    row = PANEL.iloc[0].to_dict()
    for own in (fit, pickle.loads(pickle.dumps(fit))):
        close(own.predict(PANEL)[0], own.predict_one(row))
        with pytest.warns(lineal.CollinearityWarning, match="'state'"):
            own.predict_one(row | {"state": row["state"] + 1})


def test_singletons_are_left_out_until_none_is():
    table = {"a": list("ppqqrrrs"), "b": list("tuuvvvvv"), "x": [9, 1, 5, 3, 1, 2, 4, 7]}
    table |= {"y": [1e15, 2, 9, 1, 2, 4, 8, 0], "g": list("AAABBBBB")}
    fit = lineal.ols("y ~ x | a + b", table)
    assert (fit.n, fit.n_singletons, fit.fixed_effects().shape) == (3, 5, (2, 3))
    close(fit.coef, 2, 1e-12)
    with pytest.raises(lineal.DataError, match="none remains"):
        lineal.ols("y ~ g | x + a", {name: own[:4] for name, own in table.items()})


@pytest.mark.parametrize("effects", ["person", "person + year"])
def test_a_level_that_only_singletons_have_is_no_column(effects):
    table = PANEL.assign(kind=PANEL.kind.where(PANEL.person.isin(FULL.person), "_lone"))
    fit = lineal.ols(f"y ~ x + kind | {effects}", table, cov="HC1")
    assert fit.names == ["x", "kind[T.b]", "kind[T.c]"]
    close(fit.se, lineal.ols(f"y ~ x + kind | {effects}", FULL, cov="HC1").se)


def test_effects_alone():
    fit = lineal.ols("y ~ 1 | person + year", FULL, cluster="firm")
    close(fit.r2, lineal.ols("y ~ C(person) + C(year)", FULL).r2)
    assert fit.names == [] and "no slopes" in fit.summary()


def test_combinations_whose_labels_hold_colons_stay_apart():
    table = {"a": ["p:q", "p"] * 3, "b": ["r", "q:r"] * 3, "y": [1, 5, 2, 6, 3, 7]}
    close(lineal.ols("y ~ 1 | a:b", table).predict(table)[:2], [2, 6])


@pytest.mark.parametrize("effect", ["person", "region:year"])
def test_one_effect_takes_one_pass_and_accumulates(effect):
    formula = f"y ~ x + kind | {effect}"
    expected = lineal.ols(formula, PANEL)
    singly, halves = lineal.Accumulator(formula), [lineal.Accumulator(formula) for _ in range(2)]
    for number, row in enumerate(PANEL.to_dict("records")):
        singly.add(row)
        if number == 400:
            singly = pickle.loads(pickle.dumps(singly))
    merged = halves[0].add(PANEL[:300]).merge(halves[1].add(PANEL[300:]))
    wider = lineal.accumulate(f"y ~ x + z + kind | {effect}", PANEL)
    fits = [singly.fit(), merged.fit(), lineal.ols(formula, wider)]
    for fit in [*fits, lineal.ols(formula, iter(pieces(PANEL, 50)))]:
        for name in ("coef", "se", "n", "n_singletons", "within_r2", "r2", "aic"):
            close(getattr(fit, name), getattr(expected, name), 1e-11)
        close(fit.residuals(PANEL), expected.residuals())


def test_compare():
    small, large = (lineal.ols(f"y ~ {terms} | person + year", FULL) for terms in ("x", "x + z"))
    close(lineal.compare(small, large)["p_change"][1], large.p[1])
    pooled, one = lineal.ols("y ~ x + z", FULL), lineal.ols("y ~ x + z | person", FULL)
    expected = lineal.compare(pooled, lineal.ols("y ~ x + z + C(person)", FULL), DUMMIES)
    close(lineal.compare(pooled, one, large)["f_change"], expected["f_change"])
    assert np.isnan(lineal.compare(one, lineal.ols("y ~ x + z | firm", FULL))["f_change"][1])
    robust = [lineal.ols(own.formula, FULL, cluster="firm") for own in (one, small, large)]
    close(lineal.compare(*robust[1:])["p_change"][1], robust[2].p[1])
    with pytest.warns(UserWarning, match="no robust covariance"):
        assert np.isnan(lineal.compare(robust[0], robust[2])["f_change"][1])


def test_cross_validation():
    absorbed = lineal.cross_validate("y ~ x | firm + year", PANEL, folds=4)
    close(absorbed.rmse, lineal.cross_validate("y ~ x + firm + C(year)", PANEL, folds=4).rmse)
    assert lineal.cross_validate("y ~ x | person", PANEL, folds=4).n_skipped > 0


def test_plots_and_the_report(fit, tmp_path):
    curve = lineal.plot.fit(fit, data=PANEL).axes[0].lines[0]
    close(np.interp(FULL.x.mean(), *curve.get_data()), FULL.y.mean())
    fit.report(tmp_path / "report.html", PANEL)
    plt.close("all")
    assert "the effects of person and year leave" in (tmp_path / "report.html").read_text()


def test_the_dot_leaves_out_what_follows_the_bar():
    table = PANEL[["y", "x", "firm", "price", "tax"]]
    assert lineal.ols("y ~ . | firm", table).terms == ["x", "price", "tax"]
    assert lineal.iv("y ~ . | firm | price ~ tax", table).formula == "y ~ x | firm | price ~ tax"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.influence(), "leverage"),
        (lambda fit: fit.predict_interval(FULL), "errors of the effects"),
        (lambda fit: lineal.ols(fit.formula, PANEL, cov="HC3"), "leverage"),
        (lambda fit: lineal.ols(fit.formula, iter([PANEL])), "only once"),
        (lambda fit: lineal.cross_validate(fit.formula, PANEL, folds="loo"), "leverage"),
        (lambda fit: lineal.Accumulator(fit.formula).add(PANEL), "only one effect"),
        (lambda fit: lineal.Accumulator("y ~ x | firm", half_life=9).add(PANEL), "half_life"),
        (lambda fit: lineal.lasso(fit.formula, PANEL), "only ols and iv"),
        (lambda fit: lineal.ols_by(fit.formula, PANEL, "kind"), "only ols and iv"),
        (lambda fit: lineal.ridge(lineal.accumulate("y ~ x | firm", PANEL)), "only ols and iv"),
        (
            lambda fit: lineal.ols("y ~ x | firm", lineal.accumulate("y ~ x + firm", PANEL)),
            "not absorbed",
        ),
        (lambda fit: lineal.ols("y ~ x | region^year", PANEL), "write a:b"),
        (lambda fit: lineal.ols("y ~ x | firm | year", PANEL), "out of order"),
        (lambda fit: lineal.ols("y ~ x + (1 | firm)", PANEL), "no brackets"),
        (lambda fit: lineal.ols("y ~ x | frim", PANEL), "Did you mean 'firm'"),
        (lambda fit: lineal.ols("y ~ x | z", PATH), "'z' has a missing value at line"),
        (lambda fit: lineal.ols("y ~ x", PANEL, cluster=["firm", "yaer"]), "Did you mean 'year'"),
    ],
)
def test_what_does_not_apply_says_why(call, message):
    fit = lineal.ols("y ~ x + z | person + year", PANEL)
    with pytest.raises(ValueError, match=message):
        call(fit)


def test_every_spelling_of_several_ways():
    expected = lineal.ols("y ~ x", PANEL, cluster=["firm", "year"])
    for ways in (PANEL[["firm", "year"]], ("firm", PANEL.year), [PANEL.firm, list(PANEL.year)]):
        close(lineal.ols("y ~ x", PANEL, cluster=ways).se, expected.se)
    close(lineal.ols(PANEL.x, PANEL.y, cluster=[PANEL.firm, PANEL.year]).se, expected.se)
    by_row = lineal.ols("y ~ x", PANEL, cluster=list(PANEL.firm))
    close(by_row.se, lineal.ols("y ~ x", PANEL, cluster=["firm"]).se)


def test_the_command_line(tmp_path):
    model, formula = str(tmp_path / "fit.json"), "y ~ x | firm + region:year | price ~ tax + cost"
    flags = ["--cluster", "firm,year", "--json", "--save", model, "--check", "--cv", "3"]
    with open(PATH, "rb") as rows:
        result = CliRunner().invoke(main, ["fit", "-", formula, *flags], input=rows.read())
    record, fit = json.loads(result.stdout), lineal.iv(formula, PATH, cluster=["firm", "year"])
    close([*record["se"], record["within_r2"]], [*fit.se, fit.within_r2])
    assert record["model"] == "iv" and record["iv_tests"][-1]["test"] == "Sargan"
    predicted = CliRunner().invoke(main, ["predict", model, PATH]).stdout.split()[1:]
    close(predicted, fit.predict(dataset("panel")))


def test_compare_does_not_test_with_a_rank_that_counts_levels_twice():
    panel = FULL.assign(sector=pd.factorize(FULL.person)[0] % 3)
    fits = [lineal.ols(f"y ~ x | person + year{more}", panel) for more in ("", " + sector:year")]
    with pytest.warns(UserWarning, match="degrees of freedom are not known"):
        assert np.isnan(lineal.compare(*fits)["f_change"][1])


def test_a_stream_may_fill_the_same_arrays_again():
    random = np.random.default_rng(0)
    whole = {"id": np.arange(60_000) % 20_000, "x": random.normal(size=60_000)}
    whole["y"] = whole["x"] + random.normal(size=60_000)

    def stream():
        buffers = {name: own[:1000].copy() for name, own in whole.items()}
        for start in range(0, 60_000, 1000):
            for name, buffer in buffers.items():
                buffer[:] = whole[name][start : start + 1000]
            yield buffers

    close(lineal.ols("y ~ x | id", stream()).coef, lineal.ols("y ~ x | id", whole).coef)


def test_long_identifiers_that_were_written_as_floats_keep_their_labels(tmp_path):
    panel = FULL.assign(person=pd.factorize(FULL.person)[0] + 1e15)
    panel.to_csv(tmp_path / "floats.csv", index=False)
    fit = lineal.ols("y ~ x + z | person + year", tmp_path / "floats.csv")
    close(fit.predict(panel), DUMMIES.predict(FULL))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_times_too_close_to_tell_apart_are_refused_as_levels(library):
    ticks = np.datetime64("2020-01-01", "ns") + np.arange(12) // 3
    with pytest.raises(lineal.DataError, match="'tick'.*less than a microsecond"):
        lineal.ols("y ~ 1 | tick", library({"tick": ticks, "y": np.arange(12.0)}))


@pytest.mark.parametrize("effects", ["person", "person + year"])
def test_a_constant_response_has_no_r_squared(effects):
    fit = lineal.ols(f"y ~ x | {effects}", FULL.assign(y=0.1), weights=1 + np.arange(len(FULL)) % 7)
    assert np.isnan(fit.r2) and fit.coef[0] == 0
