"""Wide rows are used as they are from any source, and never become a square factor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Lasso

import lineal
from support import close, linear_data, pieces


@pytest.fixture
def no_factor(monkeypatch):
    monkeypatch.delattr("lineal.factors.labelled.LabelledFactor.of")


@pytest.mark.parametrize("source", ["table", "pieces", "iterator", "csv", "parquet"])
def test_a_wide_table_with_a_category_and_gaps(source, tmp_path, small_blocks, no_factor):
    X, _ = linear_data(n=41, p=120)
    g = np.array(list("abc" * 14))[:41]
    y = 3 * X[:, 0] - 2 * X[:, 1] + 2 * (g == "c") + X[:, 2] ** 3 / 9
    table = pd.DataFrame(X).add_prefix("x").assign(g=g, y=y)
    table.loc[40, "x7"] = np.nan
    table.to_csv(tmp_path / "csv", index=False)
    table.to_parquet(tmp_path / "parquet")

    def data():
        tables = {"table": table, "pieces": pieces(table, 6), "iterator": iter(pieces(table, 6))}
        return tables.get(source, tmp_path / source)

    X, y = np.column_stack([X, g == "b", g == "c"])[:40], y[:40]
    fit = lineal.lasso("y ~ .", data(), alpha=0.1, standardize=False, missing="drop")
    close(fit.slopes, Lasso(0.1, tol=1e-12).fit(X, y).coef_, atol=1e-7)
    assert (fit.n, fit.dropped) == (40, {"x7": 1})
    for function in lineal.lasso, lineal.ridge:
        tuned, expected = (
            function("y ~ .", data(), folds=4, missing="drop"),
            function(X, y, folds=4),
        )
        close([tuned.alpha, *tuned.path.cv_mse], [expected.alpha, *expected.path.cv_mse], 1e-5)


def test_a_stream_that_proves_long_goes_on_as_a_factor():
    X, y = linear_data(n=300, p=70)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    fit = lineal.lasso("y ~ .", iter(pieces(table, 20)), alpha=0.1, standardize=False)
    assert fit.model.factor.rows == 300
    close(fit.slopes, Lasso(0.1, tol=1e-12).fit(X, y).coef_, atol=1e-7)
