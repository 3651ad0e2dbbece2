"""Every block of every `lm` case that R computed."""

import functools
import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import lineal
from support import REFERENCE, close, pieces, r_cases

CASES = r_cases("lm")


def table_of(name):
    return pd.read_csv(REFERENCE / CASES[name]["data_file"])


@functools.cache
def fitted(name, source, function=lineal.ols, **keywords):
    case = CASES[name]
    data = {
        "file": REFERENCE / case["data_file"],
        "frame": table_of(name),
        "pieces": pieces(table_of(name), 23),
    }
    with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
        return function(
            case["formula_py"],
            data[source],
            weights=case["options"]["weights"],
            missing="drop",
            **keywords,
        )


@functools.cache
def checks(fit):
    return fit.check()


class Answers(dict):
    """One block of R's. It keeps track of what no comparison has read."""

    def __init__(self, values):
        super().__init__(values)
        self.unread = values.keys() - {"call", "note", "r_warnings"}

    def __getitem__(self, key):
        self.unread.discard(key)
        return super().__getitem__(key)


def same(expected, tolerance=1e-8, **actual):
    for key, value in actual.items():
        close(value, expected[key], tolerance)


def compare(block, values, fit, refit):
    block(fit, expected := Answers(values), refit)
    assert not expected.unread


def as_in_r(name):
    parts = re.sub(r"\[(T\.)?|\]|[() ]", "", name.replace("^", "**")).split(":")
    return sorted(parts)


def coefficients(fit, expected, _):
    if "names_py" in expected:
        assert fit.names == expected["names_py"] and len(fit.names) == len(expected["names"])
    else:
        assert list(map(as_in_r, fit.names)) == list(map(as_in_r, expected["names"]))
    assert [name in fit.aliased for name in fit.names] == expected["aliased"]
    same(expected, **{name: fit.coefficients()[name] for name in ("coef", "se", "t", "p")})


def summary(fit, expected, refit):
    same(expected, n=fit.n, rank=fit.rank, df_residual=fit.df_resid, sigma=fit.sigma, rss=fit.rss)
    same(expected, r_squared=fit.r2, adj_r_squared=fit.adj_r2, f=fit.f, f_p=fit.f_p)
    same(expected, f_df=[fit.rank - ("Intercept" in fit.names), fit.df_resid])
    assert fit.n_dropped == len(expected["rows_with_na"])
    left_out = set(expected["rows_with_na"] + expected["rows_with_zero_weight"])
    assert left_out.isdisjoint(refit(source="frame").influence().index + 1)


def residual_quantiles(fit, expected, refit):
    shown = refit(source="file").summary().split("Max\n")[1].split()[:5]
    close(list(map(float, shown)), expected["values"], 1e-3)
    close(refit(source="frame")._quartiles, expected["values"])
    assert expected["probs"] == [0, 0.25, 0.5, 0.75, 1]


def anova(kind, fit, expected, _):
    table = fit.anova(kind)
    assert list(map(as_in_r, table["term"])) == list(map(as_in_r, expected["terms"]))
    same(expected, **{name: table[name] for name in ("df", "sum_sq", "f", "p")})


def errors(keywords, fit, expected, refit):
    se, r_se = refit(**keywords).se, np.array(expected["se"], float)
    # R also prints errors for effects that rest on one row or cluster. See test_sandwiches.py.
    is_unmeasured = np.isnan(se) & np.array(
        ["many[" in name or name == "Intercept" for name in fit.names]
    )
    is_unmeasured &= "many" in fit.terms
    close(se[~is_unmeasured], r_se[~is_unmeasured])


def clustered(column, fit, expected, refit):
    errors({"cluster": column}, fit, expected, refit)
    assert f"{expected['n_clusters']:,} clusters" in refit(cluster=column).summary()


def vif(fit, expected, _):
    table = fit.vif()
    assert list(map(as_in_r, table["term"])) == list(map(as_in_r, expected["terms"]))
    values, df = np.array(table["vif"]), np.array(table["df"])
    same(expected, gvif=values, df=df, gvif_adjusted=values ** (0.5 / df))


def loocv(fit, expected, refit):
    scores = refit(function=lineal.cross_validate, folds="loo")
    press = scores.rmse**2 * fit.model.totals.weight  # R's figure is the root of this over n
    same(expected, rmse=(press / scores.n) ** 0.5, press=press)


def influence(fit, expected, refit):
    rows = np.searchsorted(refit(source="frame").influence().index, np.array(expected["rows"]) - 1)
    table = {name: np.array(fit.influence()[name])[rows] for name in fit.influence().columns}
    same(
        expected,
        hat=table["leverage"],
        rstandard=table["standardized"],
        rstudent=table["studentized"],
    )
    same(expected, cooks_distance=table["cooks_d"], dffits=table["dffits"])
    if "dfbetas" in expected:
        same(expected, 1e-6, dfbetas=fit.dfbetas().to_numpy()[rows, :-1])


def check(key, fit, expected, _):
    verdict = checks(fit)[key]
    same(expected, statistic=verdict.statistic)
    if key not in ("durbin_watson", "shapiro"):
        same(expected, df=verdict.df)
    if key != "durbin_watson":  # tseries takes 1 - pchisq(), so its p-value has only 16 decimals
        close(verdict.p, expected["p"], atol=2e-16 * (key == "jarque_bera"))


def predict(fit, expected, _):
    table = fit.predict_interval(expected["newdata"])
    same(expected, fit=table["fit"], se_fit=table["se"], confidence_lower=table["conf_low"])
    same(
        expected,
        confidence_upper=table["conf_high"],
        prediction_lower=table["pred_low"],
        prediction_upper=table["pred_high"],
    )
    close(fit.predict(expected["newdata"]), expected["fit"])
    close(fit.predict_one({k: v[0] for k, v in expected["newdata"].items()}), expected["fit"][0])


def breusch_godfrey_3(fit, expected, refit):
    """lineal reports order 1. R's order 3 must follow from its residuals and design."""
    e, width = fit.residuals(), len(fit.slopes)
    block = next(refit(source="frame").model.fitted_rows(None, "").data.batches())
    X = lineal._core.transform(block.rows, np.zeros(width + 1), None)[:, :-1]
    roots = np.sqrt(block.used_weights() * np.ones(len(e)))
    lags = [np.append(np.zeros(k), (e * roots)[:-k]) for k in (1, 2, 3)]
    columns = np.column_stack([X * roots[:, None], *[roots] * (len(fit.coef) - width), *lags])
    with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
        statistic = fit.n * lineal.ols(columns, e * roots, intercept=False).r2
    same(expected, statistic=statistic, df=3, p=chi2.sf(statistic, 3))


BLOCKS = {
    **{f.__name__: f for f in (coefficients, summary, residual_quantiles, influence, predict)},
    **{f.__name__: f for f in (breusch_godfrey_3, vif, loocv)},
    "confint": lambda fit, r, _: same(r, lower=fit.conf_int()[:, 0], upper=fit.conf_int()[:, 1]),
    "likelihood": lambda fit, r, _: same(
        r, loglik=fit.loglik, aic=fit.aic, bic=fit.bic, df=fit.rank + 1
    ),
    "newey_west": functools.partial(errors, {"cov": "HAC", "lags": 3}),
    "breusch_godfrey_1": functools.partial(check, "breusch_godfrey"),
    **{f"anova_type{kind}": functools.partial(anova, kind) for kind in (1, 2)},
    **{f"hc{k}": functools.partial(errors, {"cov": f"HC{k}"}) for k in range(4)},
    **{
        key: functools.partial(check, key)
        for key in ("breusch_pagan", "white", "durbin_watson", "reset", "jarque_bera", "shapiro")
    },
}


@pytest.mark.parametrize("source", ["file", "frame", "pieces"])
@pytest.mark.parametrize(
    ("name", "block"),
    [
        (name, block)
        for name, case in CASES.items()
        for block, values in case["results"].items()
        if "unavailable" not in values
    ],
)
def test_block(name, block, source):
    by_cluster = functools.partial(clustered, CASES[name]["options"]["cluster"])

    def refit(source=source, **keywords):
        return fitted(name, source, **keywords)

    blocks = BLOCKS | {"cluster": by_cluster}
    compare(blocks[block], CASES[name]["results"][block], refit(), refit)


def test_the_comparison_fails_on_a_key_that_either_side_does_not_know():
    name = next(iter(CASES))
    fit, values = fitted(name, "frame"), CASES[name]["results"]["confint"]
    with pytest.raises(AssertionError, match="middle"):
        compare(BLOCKS["confint"], values | {"middle": 0}, fit, None)
    with pytest.raises(KeyError, match="lowre"):
        same(values, lowre=values["lower"], upper=values["upper"])


@pytest.mark.parametrize("cov", ["classical", "HC3"])
def test_wald_tests_follow_the_covariance(cov):
    case = r_cases("wald")["awkward_wald"]
    fit = lineal.ols(
        case["formula_py"], REFERENCE / case["data_file"], weights="w", missing="drop", cov=cov
    )
    actual = fit.test("g[T.b] = g[T.c], 2*x + z = 1")
    same(case["results"][cov], statistic=actual.statistic, p=actual.p, f=fit.f)
    assert actual.df == (2, fit.df_resid)
    close(fit.test("x = 0").p, fit.p[1])
