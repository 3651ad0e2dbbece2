"""Combinations, marginal means, their differences and type III tests, against R."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import lineal
from lineal.inference.ranges import range_critical, range_p
from support import ANSWERS, REFERENCE, close, dataset, pieces

TRIAL = dataset("trial")
pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")


def fit_of(case, route, folder):
    options = {"missing": "drop", "weights": "w" if case["weighted"] else None}
    if case["errors"] != "classical":
        options |= {"cluster": "block"} if case["errors"] == "cluster" else {"cov": case["errors"]}
    data = {"table": TRIAL, "pieces": pieces(TRIAL, 7)}.get(route, REFERENCE / "data" / "trial.csv")
    fit = lineal.ols(case["formula"], data, **options)
    if route != "saved":
        return fit
    fit.save(folder / "fit.json")
    return lineal.load(folder / "fit.json")


@pytest.mark.parametrize("case", ANSWERS["means"], ids=lambda case: case["formula"])
@pytest.mark.parametrize("route", ["table", "pieces", "saved"])
def test_means_and_their_pairs_equal_emmeans(case, route, tmp_path):
    fit, question = fit_of(case, route, tmp_path), {key: case[key] for key in ("of", "by", "at")}
    means = fit.means(**question)
    for name, levels in case["levels"].items():
        assert [str(level).removesuffix(".0") for level in means[name]] == levels
    for name in "mean", "se", "conf_low":
        close(means[name], case[name])
    for adjust, expected in case["pairs"].items():
        pairs = fit.pairwise(**question, adjust=adjust)
        assert list(pairs["contrast"]) == expected["contrast"]
        close(pairs["coef"], expected["coef"])
        close(pairs["se"], expected["se"])
        is_tukey = adjust == "tukey"  # R finds its quantile to no more than four decimals
        close(pairs["p"], expected["p"], 1e-8, 1e-8 * is_tukey)
        close(pairs["conf_low"], expected["conf_low"], 1e-8, 1e-4 * is_tukey)


@pytest.mark.parametrize("case", ANSWERS["anovas"], ids=lambda case: case["formula"])
@pytest.mark.parametrize("coding", ["dose", "C(dose, base='mid')", "C(dose, Sum)", "C(dose, Poly)"])
def test_type_three_equals_car_in_any_coding(case, coding, tmp_path):
    own = case | {"formula": case["formula"].replace("dose", coding)}
    table = fit_of(own, "saved", tmp_path).anova(3)
    for name in "df", "f", "p", *["sum_sq"] * bool(case["sum_sq"]):
        close(table[name], case[name])


def test_type_three_with_an_empty_cell_tests_only_what_is_estimable():
    fit = lineal.ols("y ~ arm * diet + x", TRIAL)
    table, second = fit.anova("III").set_index("term"), fit.anova(2).set_index("term")
    assert table.f[["Intercept", "arm", "diet"]].isna().all()
    close(table.loc[["x", "arm:diet"]], second.loc[["x", "arm:diet"]])


def test_the_studentized_range():
    for case in ANSWERS["ranges"]:
        close(range_p(np.array([case["q"]]), case["k"], case["df"]), case["p"], 0, 1e-6)
    q = np.array([0, 0.1, 3, 12, 30, np.inf, np.nan])
    for df in 0.7, 1, 9, 1e3, 1e7:  # the range of two is their difference
        close(range_p(q, 2, df)[:4], 2 * stats.t.sf(q / 2**0.5, df)[:4], 1e-8)
        close(range_p(q, 2, df)[4:], 2 * stats.t.sf(q / 2**0.5, df)[4:], 1e-6, 1e-60)
    for size, df in (3, 2), (3, 3), (5, 20), (200, 6), (1000, 300):
        close(stats.studentized_range.sf(range_critical(0.95, size, df), size, df), 0.05, 1e-7)


@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}, {"weights": "w"}, {"cluster": "block"}])
def test_absorbing_an_effect_changes_no_answer(options):
    absorbed = lineal.ols("y ~ dose * diet + log(x) | site", TRIAL, **options)
    dummies = lineal.ols("y ~ dose * diet + log(x) + C(site)", TRIAL, **options)
    close(absorbed.means("dose")["mean"], dummies.means("dose")["mean"])
    columns = ["coef", "se", "p", "conf_low"]
    close(absorbed.pairwise("dose", "diet")[columns], dummies.pairwise("dose", "diet")[columns])
    close(absorbed.anova(3).f, dummies.anova(3).f.drop([0, 4]))
    close(absorbed.fitted(), dummies.fitted())
    with pytest.raises(lineal.FormulaError, match="'site' is absorbed"):
        absorbed.means("site")


@pytest.mark.parametrize("model", [lineal.ols, partial(lineal.quantile, q=0.37), lineal.huber])
def test_a_combination_is_a_coefficient_of_another_coding(model, tmp_path):
    model("y ~ dose + x", TRIAL).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    other = model("y ~ C(dose, base='low') + I((x - 4) / 2)", TRIAL).coefficients()
    texts = ["Intercept + dose[T.low] + 4*x", "-dose[T.low]", "dose[T.mid] = dose[T.low]", "x/0.5"]
    table = fit.estimate(texts)
    assert list(table["term"]) == texts and table.columns == list(other)
    close(table[:, 1:], other.iloc[:, 1:], 1e-7)
    close(fit.test([texts[2]]).p, other.p[2], 1e-7)
    close(fit.pairwise("dose", adjust="none")["se"][2], other.se[2], 1e-7)


def test_the_ways_to_write_combinations():
    fit = lineal.ols("y ~ x + z + size", TRIAL)
    _, x, z, size = fit.coef
    table = fit.estimate("(x + z) / 2 - size*3 + 1, -(`x` - 2*(z - 1))")
    assert list(table.term) == ["(x + z) / 2 - size*3 + 1", "-(`x` - 2*(z - 1))"]
    close(table.coef, [(x + z) / 2 - 3 * size + 1, 2 * z - 2 - x])
    same = ["x = z", "z = size"], "x = z = size", [[0, 1, -1, 0], [0, 1, 0, -1]]
    close([fit.test(own).p for own in same], [fit.test("x = z, z = size").p] * 3)
    for text in "x * z", "1 / x", "x / 0":
        with pytest.raises(lineal.FormulaError, match="not linear"):
            fit.estimate(text)


def test_what_is_not_estimable_is_nan():
    fit = lineal.ols("y ~ x + I(2 * x)", TRIAL)
    table = fit.estimate(["x", "I(2 * x)", "x + 2 * I(2 * x)"])
    close(table.coef, [None, None, fit.coef[1]])
    close(table.se, [None, None, fit.se[1]])


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_means_keep_their_digits_at_an_offset(offset):
    table = TRIAL.assign(x=TRIAL.block + offset)
    expected = lineal.ols("y ~ dose + block", TRIAL).means("dose")
    close(lineal.ols("y ~ dose + x", table).means("dose").iloc[:, 1:], expected.iloc[:, 1:])


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (-0.5, 10)])
@pytest.mark.parametrize("formula", ["y ~ dose * sex", "y ~ dose * exp(sex)"])
def test_a_number_with_two_values_counts_as_a_category(values, formula):
    table = TRIAL.assign(sex=np.take(values, TRIAL.treated))
    expected = lineal.ols("y ~ dose * C(sex)", table).means("dose")["mean"]
    close(lineal.accumulate(formula, pieces(table, 20)).fit().means("dose")["mean"], expected)


def test_means_of_computed_categories_and_of_fits_without_errors():
    table = lineal.ols("y ~ cut(x, [0, 4, 9])", TRIAL).means("x")
    assert list(table.x) == ["(0,4]", "(4,9]"]
    close(table["mean"], TRIAL.groupby(pd.cut(TRIAL.x, [0, 4, 9])).y.mean())
    ridge = lineal.ridge("y ~ dose", TRIAL, alpha=0.1)
    close(ridge.means("dose")["mean"], ridge.predict({"dose": ["high", "low", "mid"]}))
    assert ridge.coefficients().iloc[:, 2:].isna().all(axis=None)
    close(ridge.coefficients().coef, ridge.coef)


def test_bad_questions_name_their_cause():
    fit = lineal.ols("y ~ dose + x", TRIAL)
    for call, message in [
        (lambda: fit.means("diet"), "no predictor 'diet'"),
        (lambda: fit.means("x"), "'x' is a number"),
        (lambda: fit.means("dose", by="dose"), "each once"),
        (lambda: fit.means("dose", at={"dose": "none"}), "some of 'high'"),
        (lambda: fit.pairwise("dose", adjust="sidak"), "adjust must be"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("data", [TRIAL, pieces(TRIAL, 13), REFERENCE / "data" / "trial.csv"])
def test_tables_per_row_give_each_row_s_place(data, small_blocks):
    fit = lineal.ols("y ~ gappy", data, missing="drop")
    for table in fit.influence(), fit.dfbetas():
        assert list(table["row"]) == list(TRIAL.dropna().index)
    close(fit.fitted(), fit.predict(TRIAL.dropna()))


@pytest.mark.parametrize(
    "formula", ["y ~ dose * flag", "y ~ x * flag", "y ~ x * flag | site + block"]
)
@pytest.mark.parametrize(
    "route", ["table", "nullable", "lists", "text", "polars", "csv", "parquet"]
)
def test_type_three_averages_over_true_and_false(formula, route, tmp_path):
    table = TRIAL.assign(flag=TRIAL.treated > 0)
    table.to_csv(tmp_path / "a.csv")
    table.to_parquet(tmp_path / "a.parquet")
    data = {
        "table": table,
        "nullable": table.astype({"flag": "boolean"}),
        "lists": table.to_dict("list"),
        "text": table.astype({"flag": str}),
        "polars": pl.from_pandas(table),
    }.get(route, tmp_path / f"a.{route}")
    lineal.ols(formula, data).save(tmp_path / "fit.json")
    expected = lineal.ols(formula.replace("flag", "C(treated)"), table).anova(3).f
    close(lineal.load(tmp_path / "fit.json").anova(3)["f"], expected)


def test_a_saved_wide_fit_still_tests_its_other_terms():
    table = pd.concat([TRIAL] * 15).assign(shop=np.arange(2550) % 601)
    fit = lineal.ols("y ~ C(shop) + dose * diet + x", table, cov="HC1")
    with pytest.warns(UserWarning, match="not their covariances"):
        saved = pickle.loads(pickle.dumps(fit)).anova(3)
    close(saved["f"][2:], fit.anova(3).f[2:])


def test_multiples_with_labels_go_by_name():
    fit = lineal.ols("y ~ x + z", TRIAL.assign(**{"x-z": TRIAL.w}))
    for given in {"z": 2, "x": 1}, pd.Series({"z": 2, "x": 1}), pd.DataFrame({"z": [2], "x": [1]}):
        close(fit.estimate(given).coef, fit.coef["x"] + 2 * fit.coef["z"])
    odd = lineal.ols("y ~ x + z + `x-z`", TRIAL.assign(**{"x-z": TRIAL.w}))
    close(odd.estimate(["x - z", "`x-z`"]).coef, [odd.coef[1] - odd.coef[2], odd.coef[3]])


def test_names_may_be_spelled_as_in_the_formula():
    fit = lineal.ols("y~I(x**2)+cut(z,[-9,1,9])", TRIAL, bounds={"I(x**2)": (1, 2)})
    assert fit.coef["I(x**2)"] == 1 and "I(x**2)" in fit.coef and "z" not in fit.coef
    assert len(fit.means("cut(z,[-9,1,9])")) == 2
    assert "cut" not in lineal.table(fit, keep="I(x**2)")


def test_dates_label_their_means():
    table = TRIAL.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(TRIAL.block, "D"))
    fit, days = lineal.ols("y ~ day", table), ["2024-01-05", "2024-01-15"]
    assert list(fit.means("day", at={"day": days}).day) == days
    pair = fit.pairwise("day", at={"day": days})
    assert pair.contrast[0] == "(2024-01-05) - (2024-01-15)"
    close(pair.coef, -10 * fit.coef["day"])
