import numpy as np
import pytest
from scipy import sparse

import lineal
from support import close, dataset, linear_data, mixed_table, pieces

REAL = {"auto": "mpg ~ . - name", "boston": "medv ~ ."}


@pytest.mark.parametrize("name", REAL)
@pytest.mark.parametrize("batch_size", ["auto", 1, 100, "full"])
def test_raw_data_comes_within_one_percent(name, batch_size):
    best = lineal.ols(REAL[name], dataset(name)).rmse ** 2
    fit = lineal.sgd(REAL[name], dataset(name), batch_size=batch_size)
    assert best * (1 - 1e-12) <= fit.rmse**2 <= 1.01 * best
    close(fit.loss_history[-1], np.mean(fit.residuals() ** 2) / 2)


def test_large_units_need_no_tuning():
    x = np.linspace(500, 4000, 50)
    close(lineal.sgd(x, 100 * x + 50_000).coef, [50_000, 100], 1e-4)


def test_units_and_seeds():
    X, y = linear_data()
    fit = lineal.sgd(X, y)
    close(lineal.sgd(X * 1e6 + 3, y / 1e4).slopes * 1e10, fit.slopes)
    assert (
        lineal.sgd(X, y).coef.tolist()
        == fit.coef.tolist()
        != lineal.sgd(X, y, seed=1).coef.tolist()
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", ["auto", "full"])
@pytest.mark.parametrize("standardize", [True, False])
def test_penalties_reach_the_elastic_net(form, batch_size, standardize):
    X, y = linear_data(n=2000, p=4)
    X = np.column_stack([X * [1, 3, 0.5, 2], linear_data(1, 2000)[0].clip(0)])
    options = {"weights": 1 + np.arange(2000) % 4, "standardize": standardize}
    fit = lineal.sgd(form(X), y, l1=0.2, l2=0.2, batch_size=batch_size, epochs=100, **options)
    close(fit.coef, lineal.elastic_net(X, y, alpha=0.4, **options).coef, atol=0.02)
    assert not fit.slopes[4:].any()


def test_full_batch_is_plain_gradient_descent():
    X, y = linear_data()
    Z, slopes = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(3)
    for _ in range(5):
        slopes += 0.1 * Z.T @ (y - Z @ slopes) / len(y)
    close(
        lineal.sgd(X, y, batch_size="full", learning_rate=0.1, epochs=5).slopes,
        slopes / X.std(axis=0),
    )


@pytest.mark.parametrize("batch_size", [1, "full"])
def test_divergence_raises(batch_size):
    with pytest.raises(ValueError, match="diverged with learning_rate=5"):
        lineal.sgd(*linear_data(), learning_rate=5, batch_size=batch_size)


def test_sorted_long_and_streamed_rows():
    X, y = linear_data(n=70_003, p=5)
    order = np.argsort(y)
    assert lineal.sgd(X[order], y[order], epochs=3).rmse < 1.002 * lineal.ols(X, y).rmse
    table = mixed_table().sort_values("y")
    assert (
        lineal.sgd("y ~ x + z * h", pieces(table, 100)).rmse
        < 1.005 * lineal.ols("y ~ x + z * h", table).rmse
    )


@pytest.mark.parametrize("size", [1, 500])
def test_online(size):
    X, y = linear_data(n=4000)
    X, model = X * [1000, 1, 0.001] + 7, lineal.SGD()
    for start in range(0, len(y), size):
        model.add(X[start : start + size], y[start : start + size])
    assert model.fit().evaluate(X, y).rmse < 1.01 * lineal.ols(X, y).rmse
    assert "not known" in model.fit().summary()


def test_nearly_dependent_columns_do_not_stall_the_defaults():
    years, (X, y) = np.arange(1990, 2026), linear_data()
    close(lineal.sgd(years, (years - 2008) ** 2, degree=2).r2, 1)
    twins = np.column_stack([X[:, 0], X[:, 0] + 0.005 * X[:, 1]])
    assert lineal.sgd(twins, y).rmse < 1.005 * lineal.ols(twins, y).rmse
