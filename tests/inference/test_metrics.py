import numpy as np
import pytest
from sklearn import metrics as peer

import lineal
from lineal import metrics
from support import close, linear_data

PEERS = {
    metrics.mae: peer.mean_absolute_error,
    metrics.mape: peer.mean_absolute_percentage_error,
    metrics.mse: peer.mean_squared_error,
    metrics.rmse: peer.root_mean_squared_error,
    metrics.r2: peer.r2_score,
}


@pytest.mark.parametrize("metric", PEERS)
@pytest.mark.parametrize("n", [7, 300_000])
def test_against_scikit_learn(metric, n):
    X, y = linear_data(n=n, p=1)
    predicted, weights = X[:, 0] + 1, np.arange(n) % 3
    close(metric(y, predicted), PEERS[metric](y, predicted), 1e-12)
    close(metric(y, predicted, weights), PEERS[metric](y, predicted, sample_weight=weights), 1e-12)


def test_sums_and_a_large_offset():
    truth, predicted = np.array([1, 2, 3, 6]) + 10**12, np.array([2, 2, 2, 5]) + 10**12
    assert (metrics.rss(truth, predicted), metrics.tss(truth)) == (3, 14)
    close(metrics.adj_r2(truth, predicted, n_predictors=1), 1 - 3 / 14 * 3 / 2)


def test_undefined_values_are_nan_with_a_warning():
    with pytest.warns(RuntimeWarning, match="zero"):
        assert np.isnan(metrics.mape([0, 1], [1, 1]))
    with pytest.warns(RuntimeWarning, match="all equal"):
        assert np.isnan(metrics.r2([0.1] * 999, [0.2] * 999))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [1]), "2 rows"),
        (([], []), "no values"),
        (([1, 2], [1, None]), "y_pred is missing.*row 1"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(lineal.DataError, match=message):
        metrics.rmse(*arguments)


def test_evaluate():
    X, y = linear_data()
    fit = lineal.ols(X[:150], y[:150])
    scores, predicted = fit.evaluate(X[150:], y[150:]), fit.predict(X[150:])
    for name in ("rmse", "mae", "mape", "r2"):
        close(getattr(scores, name), PEERS[getattr(metrics, name)](y[150:], predicted))
    assert scores.n == 50
