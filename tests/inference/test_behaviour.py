"""Coverage and verdicts by seeded simulation, and the meaning of counts."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import shapiro

import lineal
from support import close, linear_data, mixed_table, pieces


def noise_of(kind, rng, X):
    n = len(X)
    e = rng.standard_normal(n)
    return {
        "clean": e,
        "curved": e + X[:, 0] ** 2,
        "unequal": e * np.exp(X[:, 0] / 2),
        "serial": np.convolve(e, [1, 0.6], "same"),
        "clustered": e + np.repeat(rng.standard_normal(n // 5), 5),
        "skewed": rng.exponential(1, n),
        "outlier": e + 12 * (np.arange(n) == 17),
    }[kind]


@pytest.mark.parametrize(
    ("kind", "keywords"),
    [
        ("clean", {}),
        ("unequal", {"cov": "HC3"}),
        ("serial", {"cov": "HAC", "lags": 10}),
        ("clustered", {"cluster": np.arange(600) // 5}),
    ],
)
def test_intervals_cover_95_percent(kind, keywords):
    rng, hits = np.random.default_rng(0), []
    for _ in range(800):
        X = rng.standard_normal((600, 1))
        low, high = lineal.ols(X, 1 + 2 * X[:, 0] + noise_of(kind, rng, X), **keywords).conf_int().T
        hits.append((low < [1, 2]) & (high > [1, 2]))
    close(np.mean(hits, axis=0), [0.95, 0.95], atol=0.025)


def test_prediction_intervals_cover_95_percent():
    hits = []
    for seed in range(300):
        X, y = linear_data(seed, 40, 2)
        table = lineal.ols(X[:15], y[:15]).predict_interval(X[15:])
        hits.append(
            (table["pred_low"] < y[15:]).to_numpy() & (table["pred_high"] > y[15:]).to_numpy()
        )
    close(np.mean(hits), 0.95, atol=0.015)


def failure_rates(kind, trials, n=500):
    rng, verdicts = np.random.default_rng(1), []
    for _ in range(trials):
        X = rng.standard_normal((n, 2))
        checks = lineal.ols(X, X @ [2, 1] + noise_of(kind, rng, X)).check()
        verdicts.append({key: check.ok is False for key, check in checks.items()})
    return pd.DataFrame(verdicts).mean()


def test_checks_are_quiet_on_clean_data():
    assert failure_rates("clean", 200).max() <= 0.04


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("curved", ["reset"]),
        ("unequal", ["breusch_pagan", "white"]),
        ("serial", ["durbin_watson", "breusch_godfrey"]),
        ("skewed", ["jarque_bera", "shapiro"]),
        ("outlier", ["outliers"]),
    ],
)
def test_checks_find_what_is_planted(kind, keys):
    assert failure_rates(kind, 20)[keys].min() == 1


@pytest.mark.parametrize("n", [3, 4, 5, 6, 11, 12, 5000])
def test_shapiro_wilk_at_every_size_against_scipy(n):
    fit = lineal.ols(np.empty((n, 0)), np.random.default_rng(n).standard_normal(n))
    actual = fit.check()["shapiro"]
    close([actual.statistic, actual.p], shapiro(fit.residuals()), 1e-4)


def test_a_significant_but_tiny_departure_passes():
    X, y = linear_data(n=500_000, p=1)
    checks = lineal.ols(X, y + 0.01 * X[:, 0] ** 2).check()
    assert checks["reset"].p < 1e-6
    assert checks["reset"].ok
    assert checks["shapiro"].ok is None
    assert "5,000" in str(checks)


def test_collinearity_sample_size_and_exact_fits():
    X, y = linear_data(n=30)
    X[:, 2] = X[:, 0] + X[:, 2] / 50
    checks = lineal.ols(X, y).check()
    assert (checks["collinearity"].ok, checks["sample_size"].ok) == (False, False)
    assert lineal.ols(X, X @ [1, 2, 3]).check()["reset"].ok is None
    assert lineal.ols("y ~ g", mixed_table()).check()["reset"].ok is None
    assert lineal.ols(*linear_data(n=300, p=50)).check()["white"].ok is None


@pytest.mark.parametrize(
    "keywords", [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cov": "HAC", "lags": 4}, {"cluster": "g"}]
)
@pytest.mark.parametrize("weights", [None, "x"])
def test_counts_equal_repeated_rows(keywords, weights):
    table = mixed_table(n=120).assign(k=lambda t: t.k - (t.z > 1))
    counted = lineal.ols(
        "y ~ x + z * h", pieces(table, 50), counts="k", weights=weights, **keywords
    )
    repeated = lineal.ols(
        "y ~ x + z * h", table.loc[table.index.repeat(table.k)], weights=weights, **keywords
    )
    for name in ("n", "coef", "se", "f", "aic", "adj_r2", "rmse"):
        close(getattr(counted, name), getattr(repeated, name), 1e-10)
    close(*([check.statistic for check in fit.check().values()] for fit in (counted, repeated)))
    close(counted.evaluate(table), repeated.evaluate(table.loc[table.index.repeat(table.k)]))
    close(
        counted.influence().iloc[:, :-1], repeated.influence().groupby(level=0).first().iloc[:, :-1]
    )


def test_rows_that_have_changed_are_refused():
    X, y = linear_data()
    fit = lineal.ols(X, y)
    y[3] += 0.01
    with pytest.raises(lineal.DataError, match="no longer"):
        fit.influence()
    assert "Coefficients" in fit.summary()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x9 = 0", "cannot read"),
        ("x0 = 0, x0 = 1", "contradict"),
        ("", "cannot read"),
        ("x0 =", "cannot read"),
    ],
)
def test_bad_hypotheses(text, message):
    with pytest.raises(lineal.FormulaError, match=message):
        lineal.ols(*linear_data()).test(text)


def test_rows_that_were_reordered_are_refused():
    table = mixed_table()
    fit = lineal.ols("y ~ x", table)
    table[["x", "y"]] = table.sort_values("y")[["x", "y"]].to_numpy()
    with pytest.raises(lineal.DataError, match="order"):
        fit.check()
