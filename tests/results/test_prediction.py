import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal
from support import AUTO, close, linear_data, mixed_table

TABLE = mixed_table()


def test_columns_match_by_name():
    table = pd.DataFrame({"a": [0, 1, 2, 4], "b": [1, 0, 3, 1]})
    for fit in (
        lineal.ols(table, table.a + 10 * table.b),
        lineal.ols("y ~ a + b", table.eval("y = a + 10 * b")),
    ):
        new = pd.DataFrame({"b": [0], "a": [1]})
        close(
            [
                *fit.predict(new),
                fit.predict_one(new.iloc[0]),
                fit.predict_one({"b": 0, "a": 1}),
                fit.predict_one([1, 0]),
            ],
            [1] * 4,
        )
        with pytest.raises(lineal.DataError, match="no column 'b'"):
            fit.predict_one({"a": 1})


def test_unseen_levels():
    fit, new = lineal.ols("y ~ x + g", TABLE), {"x": [1, 2, None], "g": ["b", "new", "b"]}
    for call in (lambda: fit.predict(new), lambda: fit.predict_one({"x": 1, "g": "new"})):
        with pytest.raises(lineal.DataError, match="'g' has the level 'new'"):
            call()
    close(fit.predict(new, unseen="nan"), [fit.intercept + fit.slopes[0], None, None])


def test_bad_rows():
    fit = lineal.ols(*linear_data())
    assert np.isnan([fit.predict_one([1, None, 2]), *fit.predict([[1, np.nan, 2]])]).all()
    for call, row in [
        (fit.predict, np.ones((2, 4))),
        (fit.predict_one, [1, 2]),
        (fit.predict_one, [1, 2, "a"]),
        (fit.predict, [[1, 2, np.inf]]),
        (fit.predict_one, [1, 2, np.inf]),
    ]:
        with pytest.raises(lineal.DataError):
            call(row)


@pytest.mark.parametrize(
    "response", ["log(x)", "sqrt(x)", "boxcox(x, 0.3)", "log10(x)", "log1p(x)", "log(x + 1)"]
)
def test_original_scale(response):
    fit = lineal.ols(f"{response} ~ I({response})", TABLE)
    close(fit.predict(TABLE, original_scale=True), TABLE.x)
    close(fit.predict_one({"x": 3}, original_scale=True), 3)


def test_tables_follow_the_input():
    shifted = TABLE.set_axis(TABLE.index + 100).assign(x=lambda t: t.x.where(t.k > 1))
    fit = lineal.ols("y ~ x", shifted, missing="drop")
    assert fit.influence().index.equals(shifted.dropna().index)
    assert fit.predict_interval(shifted).index.equals(shifted.index)
    assert isinstance(lineal.ols("mpg ~ weight", AUTO).coefficients(), pl.DataFrame)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_predict_to(name, tmp_path, small_blocks):
    fit = lineal.ols("mpg ~ weight + C(origin)", AUTO)
    assert fit.predict_to(AUTO, tmp_path / name, keep=["name", "weight"]) == 392
    written = (pd.read_parquet if "parquet" in name else pd.read_csv)(tmp_path / name)
    assert written.name.tolist() == pd.read_csv(AUTO).name.tolist()
    close(written.prediction, fit.predict(AUTO), 1e-14)
    with pytest.raises(lineal.DataError, match="overwrite"):
        fit.predict_to(lineal.csv(tmp_path / name), tmp_path / name)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(lineal.DataError, match="level '9'"):
        fit.predict_to([{"weight": [1], "origin": [k]} for k in (1, 9)], tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_written_text_stays_text_and_no_row_is_lost(tmp_path):
    fit, out = lineal.ols("y ~ x", TABLE), tmp_path / "out.csv"
    fit.predict_to({"x": [1, 2, 3], "=id": ["=1+1", "-2.5", "@a"]}, out, keep="=id")
    assert [line.split(",")[0] for line in out.read_text().splitlines()] == [
        "'=id",
        "'=1+1",
        "-2.5",
        "'@a",
    ]
    fit.predict_to({"x": [1, None, 3]}, out)
    assert pd.read_csv(out).prediction.isna().tolist() == [False, True, False]


def test_a_fit_cannot_be_changed():
    fit = lineal.ols(*linear_data())
    with pytest.raises(AttributeError):
        fit.coef = None
    for values in (fit.coef, fit.slopes, fit.se, fit.cov, fit.p):
        with pytest.raises(ValueError, match="read-only"):
            values[0] = 0


def test_the_summary():
    fit = lineal.ols("mpg ~ horsepower", AUTO)
    assert fit.equation(4) == "mpg = 39.94 - 0.1578*horsepower"
    for text in ("R-squared: 0.6059", "RMSE: 4.893", "on 390 degrees of freedom", "AIC", "Median"):
        assert text in str(fit)
    assert "uncentred" in lineal.ols("mpg ~ 0 + horsepower", AUTO).summary()
    hostile = lineal.ols(TABLE[["x"]].rename(columns={"x": "<script>\x1b[2J"}), TABLE.y)
    assert "<script>" not in hostile._repr_html_()
    assert "\x1b" not in str(hostile) + hostile.equation() + str(hostile.check())
