import itertools
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import train_test_split

import lineal
from support import AUTO, REFERENCE, close, dataset, linear_data, mixed_table, pieces, r_cases

TABLE = mixed_table()


@pytest.mark.parametrize("case", r_cases("step").values(), ids=r_cases("step"))
@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("direction", ["backward", "forward", "both"])
def test_stepwise_against_r(case, criterion, direction):
    expected = case["results"][f"{criterion}_{direction}"]
    fit = lineal.stepwise(
        case["formula_py"], REFERENCE / case["data_file"], criterion=criterion, direction=direction
    )
    moves = [
        f"{'+' if action == 'add' else '-'} {term}" for action, term in fit.steps[1:, :2].rows()
    ]
    assert [text.replace("C(", "factor(") for text in fit.terms + moves] == expected[
        "terms"
    ] + expected["moves"]
    close(
        [*fit.steps["criterion"], *fit.coef, fit.aic, fit.bic],
        [*expected["criterion_path"], *expected["coef"], expected["aic"], expected["bic"]],
    )


@pytest.mark.parametrize("criterion", ["aic", "p"])
@pytest.mark.parametrize("direction", ["forward", "both"])
def test_stepwise_respects_marginality_and_keeps_its_rows(criterion, direction):
    table = TABLE.assign(
        y=TABLE.y + 5 * (1 + TABLE.z) * (TABLE.h == "q"), k=TABLE.k.where(TABLE.index > 9)
    )
    fit = lineal.stepwise(
        "y ~ x + z * h + k", table, criterion=criterion, direction=direction, missing="drop"
    )
    assert {"x", "z", "h", "z:h"} <= set(fit.terms)
    assert len(fit.residuals()) == fit.n == 390


def test_stepwise_on_arrays_predicts_from_all_the_columns():
    X, y = linear_data()
    X = np.column_stack([linear_data(1)[0], X])
    fit = lineal.stepwise(X, y, criterion="bic")
    assert fit.terms == ["x3", "x4", "x5"]
    close(X @ fit.slopes + fit.intercept, fit.predict(X))
    close([*fit.predict(X)[:2], fit.predict_one(X[2])], (y - fit.residuals())[:3])


def test_best_subsets_against_r():
    case = r_cases("best_subsets")["boston_best_subsets"]
    actual, expected = (
        lineal.best_subsets(case["formula_py"], dataset("boston")),
        case["results"]["subsets"],
    )
    assert list(actual.terms) == [np.atleast_1d(terms).tolist() for terms in expected["terms"]]
    close(
        actual[["rss", "adj_r2", "cp", "bic"]].T,
        [expected[key] for key in ("rss", "adj_r_squared", "cp", "bic")],
    )


@pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")
@pytest.mark.parametrize("seed", range(6))
def test_best_subsets_equal_brute_force(seed):
    X, y = linear_data(seed, 30, 7, noise=5)
    X[:, 6] = X[:, 0] + X[:, 1] + (seed % 2) * X[:, 6] / 10
    best = [
        min(lineal.ols(X[:, s], y).rss for s in itertools.combinations(range(7), k))
        for k in range(1, 8)
    ]
    close(lineal.best_subsets(X, y)["rss"], best)


@pytest.mark.parametrize("case", r_cases("boxcox").values(), ids=r_cases("boxcox"))
def test_boxcox_against_r(case):
    actual, expected = (
        lineal.boxcox(case["formula_py"], REFERENCE / case["data_file"]),
        case["results"],
    )
    close(
        [actual.power, *actual.interval],
        [expected["optimum"]["lambda"], expected["confint"]["lower"], expected["confint"]["upper"]],
        1e-6,
    )
    close(actual.loglik, expected["optimum"]["loglik"])
    close(round(actual.power, 3), expected["grid"]["lambda"])
    profile = dict(actual.profile.rows())
    close(
        [profile[power] for power in expected["profile"]["lambda"]], expected["profile"]["loglik"]
    )


def test_cross_validation_against_r():
    case, cars = r_cases("cv")["cars_cv10"], dataset("cars")
    expected, ids = case["results"]["cv"], case["options"]["fold_ids"]
    for model in (lineal.ols, lambda *arguments, **keywords: lineal.ols(*arguments, **keywords)):
        for arguments in (
            ("dist ~ speed", cars),
            (cars.speed.to_numpy(), cars.dist),
            (cars[["speed"]], cars.dist),
        ):
            actual = lineal.cross_validate(*arguments, folds=ids, model=model)
            close(
                [actual.rmse, *actual.folds["rmse"]],
                [expected["pooled_rmse"], *expected["fold_rmse"]],
            )
            close(actual.mae, np.abs(cars.dist - expected["predictions"]).mean())


def test_folds_are_balanced_and_ignore_batching():
    whole = lineal.cross_validate("y ~ x + h", TABLE, folds=7)
    assert np.ptp(whole.folds["n"]) == 1
    close(lineal.cross_validate("y ~ x + h", pieces(TABLE, 13), folds=7).folds, whole.folds)
    summed = lineal.cross_validate(lineal.accumulate("y ~ x + h", pieces(TABLE, 29), folds=7))
    close([summed.rmse, summed.r2, summed.mae], [whole.rmse, whole.r2, None])
    assert lineal.cross_validate("y ~ x + h", TABLE, folds=7, seed=1).rmse != whole.rmse


@pytest.mark.parametrize("folds", [5, "loo"])
def test_rows_with_an_unseen_level_are_skipped_and_counted(folds):
    table, options = TABLE[-60:], {"folds": folds, "weights": "k"}
    fast = lineal.cross_validate("y ~ x + g", table, **options)
    slow = lineal.cross_validate("y ~ x + g", table, model=lineal.ridge, alpha=0, **options)
    assert (fast.n, fast.n_skipped) == (slow.n, slow.n_skipped) == (59, 1)
    close([fast.rmse, fast.mape], [slow.rmse, slow.mape])


def test_select_degree_finds_a_cubic_in_years():
    rng = np.random.default_rng(0)
    year = rng.uniform(1990, 2025, 60)
    y = (year - 2008) ** 3 - 50 * (year - 2008) + rng.normal(0, 40, 60)
    actual = lineal.select_degree(year, y)
    assert actual.validation_rmse[2] < actual.validation_rmse[1] / 10
    assert actual.degree == 1 + actual.validation_rmse.argmin()
    assert lineal.select_degree(year, (year - 2008) ** 3).degree == 3
    assert (np.diff(actual.train_rmse) < 0).all()
    close(actual.validation_rmse[1], lineal.cross_validate(year, y, degree=2).rmse)


def test_splits_in_memory_are_those_of_scikit_learn():
    X, y = linear_data(n=101)
    for ours, theirs in zip(
        lineal.train_test_split(X, y, test_size=0.3, seed=4),
        train_test_split(X, y, test_size=0.3, random_state=4),
    ):
        assert np.array_equal(ours, theirs)
    assert (
        lineal.train_test_split(pl.from_pandas(TABLE))[1]["x"].to_list()
        == lineal.train_test_split(TABLE)[1].x.tolist()
    )


def test_a_file_splits_into_two_lazy_sources(small_blocks):
    fit = lineal.ols("mpg ~ weight", AUTO)
    train, test = (fit.predict(part) for part in lineal.train_test_split(AUTO, test_size=0.25))
    assert abs(len(test) - 98) <= 3
    assert sorted([*train, *test]) == sorted(fit.predict(AUTO))


def test_compare():
    line, curve, other = (
        lineal.ols(f"mpg ~ {terms}", AUTO)
        for terms in ("horsepower", "poly(horsepower, 2)", "weight * year")
    )
    close(lineal.compare(line, curve, other)["f_change"], [None, curve.t[2] ** 2, None])
    for stranger in (
        lineal.ols("log(mpg) ~ weight", AUTO),
        lineal.ols("mpg ~ weight", dataset("auto")[1:]),
    ):
        with pytest.raises(lineal.DataError):
            lineal.compare(line, stranger)
    with pytest.raises(lineal.DataError, match="differ in their response"):
        lineal.compare(lineal.ols("scale(y) ~ z", TABLE), lineal.ols("scale(x) ~ z + k", TABLE))


def test_describe_correlation_and_covariance_against_pandas():
    table = dataset("airquality").assign(label="a")
    numeric = table.drop(columns="label")
    for data in (table, pieces(table, 20)):
        actual = lineal.describe(data).set_index("column")
        close(
            actual[["n", "mean", "sd", "min", "q1", "median", "q3", "max"]][:-1],
            numeric.describe().T,
        )
        assert (actual.missing["Ozone"], actual.outliers["Ozone"], actual.levels["label"]) == (
            37,
            2,
            1,
        )
        pd.testing.assert_frame_equal(
            lineal.correlation(data, missing="drop"), numeric.dropna().corr()
        )
        close(lineal.covariance(data, missing="drop"), numeric.dropna().cov())


def test_describe_estimates_long_streams_closely(monkeypatch):
    monkeypatch.setattr("lineal.selection.description._SKETCH_VALUES", 0)
    values = np.random.default_rng(0).standard_normal(200_000)
    actual = lineal.describe([{"v": part} for part in np.split(values, 20)]).row(0, named=True)
    close(
        [actual[key] for key in ("min", "q1", "median", "q3", "max")],
        np.quantile(values, [0, 0.25, 0.5, 0.75, 1]),
        atol=0.01,
    )
    assert not actual["exact"]
    assert math.isclose(actual["outliers"], 0.007 * len(values), rel_tol=0.1)


def test_describe_counts_the_outliers_of_a_long_drifting_stream(monkeypatch):
    monkeypatch.setattr("lineal.selection.description._SKETCH_VALUES", 0)
    values = 1e9 + np.random.default_rng(0).standard_t(4, 600_000) + np.linspace(0, 3, 600_000)
    actual = lineal.describe([{"v": part} for part in np.split(values, 30)]).row(0, named=True)
    low, high = np.quantile(values, [0.25, 0.75])
    close([actual["q1"], actual["q3"]], [low, high], rtol=0, atol=0.01)
    assert (actual["min"], actual["max"]) == (values.min(), values.max())
    is_outside = np.abs(values - (low + high) / 2) > 2 * (high - low)
    close(actual["outliers"], is_outside.sum(), 0.02)


def test_the_one_standard_error_rule_takes_the_lowest_degree_within_it():
    auto, folds = dataset("auto"), np.arange(392) % 8
    x, y = (auto.horsepower.to_numpy() - 100) / 40, auto.mpg.to_numpy()

    def error(degree, is_held):
        curve = np.polyfit(x[~is_held], y[~is_held], degree)
        return np.mean((np.polyval(curve, x[is_held]) - y[is_held]) ** 2)

    errors = np.array([[error(d, folds == k) for k in range(8)] for d in range(1, 9)])
    means, best = errors.mean(axis=1), errors.mean(axis=1).argmin()
    lowest = np.argmax(means <= means[best] + errors[best].std(ddof=1) / math.sqrt(8))
    chosen = lineal.select_degree(x, y, max_degree=8, folds=folds, rule="1se")
    assert chosen.degree == lowest + 1 < best + 1
