"""Tests under robust and clustered covariances, and the errors that those cannot measure."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lineal
from support import REFERENCE, close, dataset, pieces

R = json.loads((REFERENCE / "robust.json").read_text())
TABLE = dataset("awkward").dropna().query("w > 0").assign(five=lambda table: table.site % 5)
COVARIANCES = {"HC1": {"cov": "HC1"}, "HC3": {"cov": "HC3"}, "site": {"cluster": "site"}}


@pytest.mark.parametrize("cluster", ["five", "site"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_clustered_tests_are_those_of_fixest(cluster, weights, tmp_path):
    expected = R[f"fixest_{cluster}{'_weighted' * bool(weights)}"]
    fit = lineal.ols("y ~ x + z + g", TABLE, cluster=cluster, weights=weights)
    fit.save(tmp_path / "fit.json")
    for own in fit, lineal.load(tmp_path / "fit.json"):
        close(own.se, expected["se"])
        close(own.p, expected["p"])
        close(own.conf_int(), expected["conf_int"])
        joint = own.test("g[T.b] = 0, g[T.c] = 0")
        close([joint.statistic, joint.df[1]], [expected["wald_f"], expected["df"]])
        close(joint.p, stats.f.sf(expected["wald_f"], 2, expected["df"]))
        limits = own.predict_interval({"x": [0], "z": [0], "g": ["a"], "w": [1]})
        close([limits["conf_low"][0], limits["conf_high"][0]], expected["conf_int"][0])
        assert f"tests on {expected['df']} degrees of freedom" in own.summary()


@pytest.mark.parametrize("name", COVARIANCES)
@pytest.mark.parametrize("data", [TABLE, pieces(TABLE, 31)], ids=["table", "pieces"])
def test_compare_and_anova_follow_the_covariance(name, data):
    def fit(formula, rows=data):
        return lineal.ols(formula, rows, weights="w", **COVARIANCES[name])

    large, df = fit("y ~ x * g + z"), 24 if name == "site" else len(TABLE) - 7
    nested = lineal.compare(fit("y ~ x + z"), large)
    close(nested["f_change"][1], R[name]["nested_f"])
    close(nested["p_change"][1], stats.f.sf(R[name]["nested_f"], 4, df))
    other_columns = lineal.compare(fit("y ~ poly(x, 3)"), fit("y ~ x", pieces(TABLE, 50)))
    close(other_columns["f_change"][1], R[name]["curve_f"])

    table = large.anova(2)
    close(table["f"][:-1], R[name]["anova_f"])
    close(table["p"][:-1], stats.f.sf(R[name]["anova_f"], table["df"][:-1], df))
    if name != "site":  # car knows nothing of clusters
        close(table["p"][:-1], R[name]["anova_p"])
    with pytest.warns(UserWarning, match=r"classical tests.*anova\(2\)"):
        close(large.anova()["f"], lineal.ols("y ~ x * g + z", data, weights="w").anova()["f"])


def test_compare_does_not_drop_the_smaller_fits_covariance():
    with pytest.raises(lineal.DataError, match="smaller is HC1"):
        lineal.compare(lineal.ols("y ~ x", TABLE, cov="HC1"), lineal.ols("y ~ x + z", TABLE))


def trial(arms):
    """Twenty rows in each cluster, whose treatment `arms` lists."""
    rng, cluster = np.random.default_rng(0), np.arange(len(arms)).repeat(20)
    x, noise = rng.standard_normal((2, len(cluster)))
    treated = np.array(arms)[cluster]
    return pd.DataFrame({"y": x + treated + noise, "x": x, "treated": treated, "c": cluster})


@pytest.mark.parametrize(
    ("formula", "arms", "unmeasured"),
    [
        ("y ~ treated", [0, 1], ["Intercept", "treated"]),
        ("y ~ treated + x", [0, 1], ["Intercept", "treated"]),
        ("y ~ I(treated + 2000) + x", [0, 1], ["Intercept", "I(treated + 2000)"]),
        ("y ~ treated + x", [0] * 9 + [1], ["treated"]),
        ("y ~ treated + x", [0] + [1] * 9, ["Intercept", "treated"]),
        ("y ~ x * treated", [0] * 9 + [1], ["treated", "x:treated"]),
        ("y ~ x + C(c)", [0, 0, 1], ["Intercept", "C(c)[T.1]", "C(c)[T.2]"]),
        ("y ~ treated + x", [0, 0, 1, 1], []),
    ],
)
def test_an_effect_that_rests_on_one_cluster_has_no_error(formula, arms, unmeasured, tmp_path):
    table = trial(arms)
    lineal.ols(formula, pieces(table, 33), cluster="c").save(tmp_path / "fit.json")
    for fit in lineal.ols(formula, table, cluster="c"), lineal.load(tmp_path / "fit.json"):
        assert [name for name, se in zip(fit.names, fit.se) if np.isnan(se)] == unmeasured
        assert np.isnan(fit.p).sum() == np.isnan(fit.conf_int()[:, 0]).sum() == len(unmeasured)
        assert ("a single cluster" in " ".join(fit.summary().split())) == bool(unmeasured)
        assert np.isnan(fit.f) == bool(unmeasured)
        assert all(np.isnan(fit.test(f"{name} = 0").p) for name in unmeasured)
        assert np.isnan(fit.predict_interval(table)["se"]).any() == bool(unmeasured)


def test_a_level_with_a_constant_response_keeps_its_contrast():
    table = trial([0] * 10).assign(g=list("ab") * 100)
    table.loc[table.g == "b", "y"] = 0
    close(*lineal.ols("y ~ g", table, cluster="c").se)


@pytest.mark.parametrize("cov", ["HC0", "HC2", "HC3"])
def test_rows_of_leverage_one_spoil_only_their_own_errors(cov):
    fit = lineal.ols("y ~ x + C(many, base='m10')", TABLE, cov=cov)
    close(fit.se[1], R["without_singletons"][cov])
    sizes = TABLE.many.value_counts().sort_index().drop("m10")
    assert np.isnan(fit.se).tolist() == [False, False, *(sizes == 1)]
    assert "a single row" in " ".join(fit.summary().split())


@pytest.mark.parametrize("count", [3, 30])
@pytest.mark.parametrize(
    "effect", ["state * post", "state * x", "I(1 - treated)", "scale(treated)", "treated:post"]
)
def test_one_treated_cluster_has_no_error_however_it_is_coded(effect, count):
    rng = np.random.default_rng(count)
    table = pd.DataFrame(rng.normal(size=(8 * count, 3)), columns=["y", "x", "z"])
    table = table.assign(id=table.index // 8, post=table.index % 2, treated=1 * (table.index < 8))
    table["state"] = np.where(table.treated, "CA", "other")
    for data in table, pieces(table, 7):
        assert np.isnan(lineal.ols(f"y ~ z + {effect}", data, cluster="id").se[-1])
    table["state"], table["treated"] = table.id % 2 * 1.0, table.id % 2
    if count > 3:
        assert np.isfinite(lineal.ols(f"y ~ z + {effect}", table, cluster="id").se).all()


def test_more_columns_than_clusters_leave_no_false_blind_spot():
    rng = np.random.default_rng(0)
    for count in range(2, 12):
        X, y, ids = rng.normal(size=(300, 15)), rng.normal(size=300), np.arange(300) % count
        Z = np.column_stack([np.ones(300), X])
        shares = np.linalg.pinv(Z) * (y - Z @ np.linalg.lstsq(Z, y)[0]) @ np.eye(count)[ids]
        expected = np.sqrt((shares**2).sum(axis=1) * count / (count - 1))
        close(lineal.ols(X, y, cluster=ids, cov="HC0").se, expected, 1e-8)


@pytest.mark.parametrize("count", [6, 100])
@pytest.mark.parametrize(("offset", "scale"), [(0, 1e-9), (1.7e9, 1e4), (1.7e9, 1)])
def test_each_clusters_own_trend_has_no_error_at_any_scale(offset, scale, count):
    y, z, t = np.random.default_rng(0).normal(size=(3, 20 * count))
    table = {"y": y + 1e8, "z": z, "t": offset + scale * t, "id": np.arange(20 * count) % count}
    fit = lineal.ols("y ~ z + C(id) * t", table, cluster="id")
    assert [name for name, se in zip(fit.names, fit.se) if not np.isnan(se)] == ["z"]
