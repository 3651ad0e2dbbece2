import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal
from support import close, linear_data, mixed_table, pieces

pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")


@pytest.mark.parametrize("source", ["pandas", "polars", "file"])
@pytest.mark.parametrize("by", [["id"], ["h", "id"]])
def test_groups_equal_a_loop(source, by, tmp_path, small_blocks):
    table = mixed_table(n=600).assign(id=np.random.default_rng(0).geometric(0.05, 600))
    table["z"] = table.z.where(table.id % 5 > 0, 2 * table.x).where(table.index % 50 > 0)
    table.to_csv(tmp_path / "a.csv", index=False)
    data = {"pandas": table, "polars": pl.from_pandas(table), "file": tmp_path / "a.csv"}[source]
    actual = lineal.ols_by("y ~ x + z", data, by, weights="k", missing="drop")
    actual = actual if source == "pandas" else actual.to_pandas()
    assert len(actual) == 3 * table.groupby(by).ngroups
    for (key, rows), (found_key, result) in zip(table.groupby(by), actual.groupby(by, sort=False)):
        assert (key, len(rows.dropna())) == (found_key, result.n.iloc[0])
        if len(rows.dropna()) < 2:
            assert result.coef.isna().all()
            continue
        fit = lineal.ols("y ~ x + z", rows, weights="k", missing="drop")
        close(result[["coef", "se", "p", "r2"]].T, [fit.coef, fit.se, fit.p, [fit.r2] * 3])
        assert (result.status.iloc[0] == "ok") == (not fit.aliased and fit.df_resid > 0)


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("size", [1, 99])
def test_groups_that_cannot_be_fitted_do_not_stop_the_others(missing, size):
    table = pd.DataFrame(
        {
            "g": list("ddaaabccc"),
            "x": [1, 2, 1, 2, 3, 1, 5, 5, 5],
            "y": [None, None, 1, 3, 8, 1, 1, 2, 3],
        }
    )
    actual = lineal.ols_by("y ~ x", pieces(table.astype({"y": float}), size), "g", missing=missing)
    close(actual.coef, [-3, 3.5, *[None] * 6])
    assert [status.split()[0] for status in actual.status[::2]] == ["ok", "only", "the", "no"]


def test_a_missing_value_is_never_dropped_unasked():
    table = mixed_table().assign(x=lambda t: t.x.where(t.index != t.index[t.h == "q"][0]))
    actual = lineal.ols_by("y ~ x", table, "h")
    assert actual.coef.isna().tolist() == [False, False, True, True]
    assert 'missing="drop"' in actual.status[3]


@pytest.mark.parametrize("window", [1, 3, 20, 128, 200, 300, 700, None])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_window_equals_a_fresh_fit(window, intercept):
    X, y = linear_data(n=900)
    X[100:330, 2], X[40], y[40] = 2 * X[100:330, 0], 1e12, -1e13
    y[[5, 500]], weights = np.nan, np.arange(900) % 7 / 2
    options = {"weights": weights, "missing": "drop", "intercept": intercept}
    actual = lineal.ols_rolling(X, y, window=window, **options)
    assert np.isnan(actual.coef[: (window or 1) - 1]).all()
    for end in range((window or 1) - 1, 900, 3):
        rows = slice(end + 1 - window if window else 0, end + 1)
        if not (weights[rows] * (y[rows] == y[rows])).any():
            assert np.isnan(actual.coef[end]).all()
        elif not rows.start <= 40 <= end:  # such windows are limited by their conditioning
            fit = lineal.ols(X[rows], y[rows], **options | {"weights": weights[rows]})
            close(
                [*actual.coef[end], *actual.se[end], actual.r2[end]],
                [*fit.coef, *fit.se, fit.r2],
                1e-8,
                1e-11,
            )


def test_long_expanding_and_formula_windows():
    X, y = linear_data(n=20_000)
    actual = lineal.ols_rolling(X, y)
    for end in (3, 127, 128, 4096, 19_999):
        close(actual.se[end], lineal.ols(X[: end + 1], y[: end + 1]).se)
    table = mixed_table()
    close(
        lineal.ols_rolling("y ~ log(x) + h", pieces(table, 70), window=50).coef[-1],
        lineal.ols("y ~ log(x) + h", table[-50:]).coef,
    )


@pytest.mark.parametrize("as_frames", [False, True])
def test_many_targets_equal_a_loop(as_frames):
    X, _ = linear_data(n=300)
    X = np.column_stack([X, X[:, 0] - X[:, 1]])
    Y = np.random.default_rng(1).standard_normal((300, 60)) + X[:, :1]
    Y[:, 1], Y[:, 2], Y[9, 30], X[4, 0] = Y[:, 0], 7, np.nan, np.nan
    options = {"weights": np.arange(300) % 4, "missing": "drop"}
    fits = lineal.ols_many(*(map(pd.DataFrame, (X, Y)) if as_frames else (X, Y)), **options)
    assert len(fits) == 60
    for fit, y in zip(fits, Y.T):
        alone = lineal.ols(X, y, **options)
        close([*fit.coef, *fit.p, fit.n, fit.aic], [*alone.coef, *alone.p, alone.n, alone.aic])
    close(fits[59].influence(), alone.influence())
    with pytest.raises(lineal.DataError, match="column 30 of Y.*row 4"):
        lineal.ols_many(X[5:], Y[5:])


@pytest.mark.parametrize("cov", ["HC0", "hc1", "HC2", "HC3", "HAC"])
@pytest.mark.parametrize("sides", [{}, {"weights": "x"}, {"counts": "k"}])
@pytest.mark.parametrize("size", [600, 70])
def test_robust_groups_equal_a_loop(cov, sides, size):
    table = mixed_table(n=600).assign(id=np.random.default_rng(1).integers(0, 6, 600))
    table["z"] = 1e6 + table.z.where(table.index % 50 > 0)
    options = {"cov": cov, "missing": "drop", **sides}
    actual = lineal.ols_by("y ~ x + z + h", pieces(table, size), "id", **options)
    fits = [lineal.ols("y ~ x + z + h", rows, **options) for _, rows in table.groupby("id")]
    close(actual["se"], [fit.se for fit in fits])
    close(actual["p"], [fit.p for fit in fits], 1e-6)


@pytest.mark.parametrize("window", [None, 12])
@pytest.mark.parametrize("min_rows", [None, 5])
@pytest.mark.parametrize("by", ["h", ["h", "k"], "array"])
def test_rolling_groups_equal_fits_of_their_windows(window, min_rows, by):
    table = mixed_table(n=150)
    table["z"] = table.z.where(table.index % 11 > 0)
    keys = table.h.to_numpy() if by == "array" else by
    options = {"by": keys, "min_rows": min_rows, "missing": "drop"}
    actual, expected = lineal.ols_rolling("y ~ x + z", table, window, **options), {}
    for _, group in table.groupby(keys):
        for end in range(1, len(group) + 1):
            rows = group.iloc[max(0, end - (window or end)) : end]
            is_due = len(rows.dropna()) >= min_rows if min_rows else len(rows) >= (window or 0)
            if not is_due:
                assert np.isnan(actual.coef[rows.index[-1]]).all()
                assert actual.status[rows.index[-1]] != "ok"
            elif len(rows.dropna()) > 3:
                expected[rows.index[-1]] = lineal.ols("y ~ x + z", rows, missing="drop")
    close(actual.coef[list(expected)], [fit.coef for fit in expected.values()])
    close(actual.se[list(expected)], [fit.se for fit in expected.values()])


def test_a_row_with_no_key_is_in_no_window():
    table = {"y": [1, 2, 99, 4.0], "x": [1, 2, 3, 4], "g": ["a", "a", None, "a"]}
    with pytest.raises(lineal.DataError, match="'g' has a missing value at row 2"):
        lineal.ols_rolling("y ~ .", table, 2, by="g")
    fits = lineal.ols_rolling("y ~ .", table, 2, by="g", missing="drop")
    close(fits.coef[:, 1], [None, 1, None, 1])


@pytest.mark.parametrize("scale", [1e-160, 1, 1e145])
@pytest.mark.parametrize("width", [2, 23, 26])
def test_rolling_at_any_scale_and_width(scale, width):
    X, y = linear_data(n=130, p=width)
    X[40:95, 1] = 0
    fits = lineal.ols_rolling(X * scale, y, 45)
    expected = [lineal.ols(X[end - 45 : end], y[end - 45 : end]).coef for end in range(45, 131)]
    close(fits.coef[44:] * [1, *[scale] * width], expected, 1e-8, 1e-11)
