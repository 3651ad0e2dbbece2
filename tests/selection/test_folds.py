"""Cross-validation gives what refits give, by the folds that were asked for."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import lineal
from support import close, exact_fit, linear_data, mixed_table, pieces


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_leave_one_out_with_a_far_row(far):
    X, y = linear_data(n=24, p=2)
    X[5, 0], X[17, 1] = far, -far
    errors = []
    for row in range(len(y)):
        coefficients, _ = exact_fit(np.delete(X, row, 0), np.delete(y, row))
        errors.append(y[row] - np.append(1, X[row]) @ np.array(coefficients, float))
    table = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1]})
    for data in (X, y), ("y ~ .", pieces(table, 5)), ("y ~ .", dd.from_pandas(table, 3)):
        scores = lineal.cross_validate(*data, folds="loo")
        close(
            [scores.n, scores.mae, scores.rmse**2],
            [24, np.abs(errors).mean(), np.square(errors).mean()],
        )


def test_more_fold_ids_than_a_short_integer_holds():
    X, y = linear_data(n=34_000, p=1)
    ids = np.random.default_rng(0).permutation(len(y))
    basis = np.linalg.qr(np.column_stack([np.ones(len(y)), X])).Q
    errors = (y - basis @ (y @ basis)) / (1 - (basis**2).sum(axis=1))
    close(
        lineal.cross_validate(X, y, folds=ids).folds["mae"],
        np.abs(errors)[np.argsort(ids)],
        atol=1e-11,
    )


@pytest.mark.parametrize("folds", ["k", "loo"])
def test_a_cell_that_training_lacks_is_skipped(folds):
    table = mixed_table(n=90).query("g != 'late' and (g != 'c' or h != 'q')")
    table = pd.concat([table, table[:1].assign(g="c", h="q", y=1000.0)], ignore_index=True)
    ids, errors = table.k if folds == "k" else table.index, []
    for row in table.index[:-1]:
        same_cell = (table.g == table.g[row]) & (table.h == table.h[row])
        errors.append(table.y[row] - table.y[same_cell & (ids != ids[row])].mean())
    with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
        for keywords in {}, {"method": "householder"}:  # a keyword makes it refit
            scores = lineal.cross_validate("y ~ g * h", table, folds=folds, **keywords)
            close([scores.n_skipped, scores.mae], [1, np.abs(errors).mean()])


@pytest.mark.parametrize("function", [lineal.cross_validate, lineal.lasso, lineal.ridge])
def test_an_accumulator_cannot_deal_again(function):
    X, y = linear_data()
    for keywords in {"folds": 3}, {"seed": 4}:
        with pytest.raises(lineal.DataError, match="dealt its rows to 10 folds with seed 0"):
            function(lineal.accumulate(X, y), **keywords)
    expected = function(X, y, folds=3, seed=4).rmse
    for keywords in {}, {"folds": 3, "seed": 4}:
        close(function(lineal.accumulate(X, y, folds=3, seed=4), **keywords).rmse, expected)


def test_folds_run_on_across_partitions():
    table = mixed_table(n=60)
    scores = lineal.cross_validate("y ~ x", dd.from_pandas(table, npartitions=20))
    assert scores.folds["n"].tolist() == [6] * 10
    close(scores.folds["rmse"], lineal.cross_validate("y ~ x", table).folds["rmse"])


def test_a_row_with_no_fold_is_in_no_fit():
    table = mixed_table().assign(fold=lambda rows: rows.k.where(rows.x > 3))
    keywords = {"folds": "fold", "missing": "drop", "model": lineal.ridge, "alpha": 0}
    expected = lineal.cross_validate("y ~ x", table.dropna(), folds="fold").rmse
    close(lineal.cross_validate("y ~ x", table, **keywords).rmse, expected)


@pytest.mark.filterwarnings("ignore:An ill-conditioned")  # only by its scale, which does no harm
@pytest.mark.parametrize("far", [1e5, 1e9])
@pytest.mark.parametrize("intercept", [True, False])
def test_ridges_leave_one_out_with_a_far_row(far, intercept):
    X, y = linear_data(n=30)
    X[5, 0], X[:, 2] = far, np.arange(30) == 9  # and a row that has a column to itself
    weights, alphas, errors = 1.0 + np.arange(30) % 3, [10, 0.1], np.empty((30, 2))
    for (row, place), _ in np.ndenumerate(errors):
        train = (np.delete(values, row, 0) for values in (X, y, weights))
        refit = Ridge(alphas[place], fit_intercept=intercept).fit(*train)
        errors[row, place] = y[row] - refit.predict(X[[row]])[0]
    model = lineal.sklearn.RidgeCV(alphas, fit_intercept=intercept, store_cv_results=True)
    close(model.fit(X, y, weights).cv_results_, weights[:, None] * errors**2, 1e-6)
    keywords = {"weights": weights, "standardize": False, "intercept": intercept}
    path = lineal.ridge(X, y, alphas=np.divide(alphas, weights.sum()), **keywords).path
    close(path.cv_mse, np.average(errors**2, 0, weights), 1e-6)
