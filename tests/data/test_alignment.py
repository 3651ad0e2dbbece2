"""Wherever two pandas objects meet and their row labels differ, it is an error."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lineal
from support import close, mixed_table, pieces

T = mixed_table(n=60).assign(w=lambda table: table.x)
X, A = T[["x", "z"]], T[["x", "z"]].to_numpy()
FIT, ARRAY_FIT = lineal.ols("y ~ x + z", T), lineal.ols(A, T.y)

# Each takes `other`, whose labels are those of T, or not.
MEETINGS = {
    "weights": lambda other: lineal.ols("y ~ x", T, weights=other.w),
    "counts": lambda other: lineal.huber("y ~ x", T, counts=other.k),
    "clusters": lambda other: lineal.ols("y ~ x", T, cluster=other.g),
    "folds": lambda other: lineal.cross_validate("y ~ x", T, folds=other.k),
    "lasso folds": lambda other: lineal.lasso(X, T.y, folds=other.k),
    "groups": lambda other: lineal.ols_by("y ~ x", T, "h", weights=other.w),
    "pieces": lambda other: lineal.ols("y ~ x", pieces(T, 7), weights=other.w),
    "X and y": lambda other: lineal.ols(X, other.y),
    "two Series": lambda other: lineal.ols(T.x, other.y),
    "y as a frame": lambda other: lineal.ols(X, other[["y"]]),
    "y and weights": lambda other: lineal.ols(A, T.y, weights=other.w),
    "sparse": lambda other: lineal.lasso(sparse.csr_array(A), T.y, weights=other.w, alpha=0.1),
    "weights and counts": lambda other: lineal.ols(A, A[:, 0] ** 2, weights=T.w, counts=other.k),
    "dict of Series": lambda other: lineal.ols("y ~ x", {"y": T.y, "x": other.x}),
    "dict and y": lambda other: lineal.ols({"x": T.x}, other.y),
    "dict and weights": lambda other: lineal.ols("y ~ x", dict(T), weights=other.w),
    "responses": lambda other: lineal.ols_many(X, other[["y", "k"]]),
    "dict of responses": lambda other: lineal.ols_many(A, {"a": T.y, "b": other.k}),
    "responses and weights": lambda other: lineal.ols_many(A, T[["y", "k"]], weights=other.w),
    "evaluate": lambda other: FIT.evaluate(X, other.y),
    "evaluate by position": lambda other: ARRAY_FIT.evaluate(X, other.y),
    "evaluate weights": lambda other: FIT.evaluate(T, weights=other.w),
    "intervals": lambda other: FIT.predict_interval(T, weights=other.w),
    "fitted rows": lambda other: FIT.residuals((X, other.y)),
    "accumulator": lambda other: lineal.Accumulator().add(X, T.y, weights=other.w),
    "online": lambda other: lineal.SGD().add(X, T.y).add(X, other.y),
    "metrics": lambda other: lineal.metrics.rmse(T.y, other.x),
    "metric weights": lambda other: lineal.metrics.mae(T.y.to_numpy(), T.x, other.w),
    "split": lambda other: lineal.train_test_split(X, other.y),
    "correlation": lambda other: lineal.correlation({"a": T.x, "b": other.y}),
}


@pytest.mark.parametrize("meeting", MEETINGS)
def test_labels_that_differ_are_refused(meeting):
    MEETINGS[meeting](T.copy())
    for other in T.sort_values("y"), T.set_axis(T.index + 1):
        with pytest.raises(lineal.DataError, match=r"meets.*\.loc.*to_numpy"):
            MEETINGS[meeting](other)


def test_both_ways_out_work():
    ordered = T.sort_values("y")
    expected = np.polyfit(T.x, T.y, 1, w=T.w**0.5)[::-1]
    close(lineal.ols("y ~ x", ordered, weights=T.w.loc[ordered.index]).coef, expected)
    close(lineal.ols("y ~ x", ordered, weights=ordered.w.to_numpy()).coef, expected)


def test_penalty_factors_with_names_match_by_them():
    factors = pd.Series({"z": 0.0, "x": 5.0})
    expected = lineal.lasso(X, T.y, alpha=0.1, penalty_factor=[5, 0]).coef
    close(lineal.lasso(X, T.y, alpha=0.1, penalty_factor=factors).coef, expected)
    with pytest.raises(ValueError, match="penalty_factor has no entry for 'z'"):
        lineal.lasso(X, T.y, alpha=0.1, penalty_factor=factors.rename({"z": "zz"}))


def test_equal_labels_may_differ_in_type():
    X, y = pd.DataFrame({"x": [1.0, 2, 3]}), pd.Series([3.0, 5, 7])
    times = pd.date_range("2020", periods=3, tz="UTC")
    for ours, theirs in (X.index, X.index.astype("Int64")), (times, times.tz_convert("Asia/Tokyo")):
        close(lineal.ols(X.set_axis(ours), y.set_axis(theirs)).coef, [1, 2])
