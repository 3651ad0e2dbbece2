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
    # The descent can reach the optimum, and rounding may then put it just below.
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


@pytest.mark.parametrize("size", [1, 50, 1000])
def test_online_slopes_follow_a_change_of_scaling(size):
    t, x = np.arange(20_000.0), np.random.default_rng(0).standard_normal(20_000)
    X, y, model = np.column_stack([t, x]), t / 1000 + 2 * x, lineal.SGD()
    for start in range(0, len(y), size):
        model.add(X[start : start + size], y[start : start + size])
    close(model.fit().slopes, [0.001, 2], 0.01)


def test_online_survives_a_column_that_suddenly_grows():
    X, y = linear_data(n=40_000, p=2, noise=0.1)
    X[:1000, 0] *= 1e-7
    y, model = X @ [1, 2] + y - linear_data(n=40_000, p=2, noise=0)[1], lineal.SGD()
    for start in range(0, len(y), 100):
        model.add(X[start : start + 100], y[start : start + 100])
    close(model.fit().slopes, [1, 2], 0.05)


def difficult(name):
    rng = np.random.default_rng(0)
    if name in ("years", "cubic years"):
        years = np.arange(1990.0, 2026)
        X = years[:, None] ** np.arange(1, 3 if name == "years" else 4)
        return X, (years - 2008) ** X.shape[1] + rng.standard_normal(36)
    if name == "powers":
        x = rng.uniform(0, 1, 2000)
        return x[:, None] ** np.arange(1, 9), np.sin(9 * x) + rng.normal(0, 0.01, 2000)
    X, y = linear_data(n=2000, p=30)
    if name == "twins":
        return np.column_stack([X[:, 0], X[:, 0] + 1e-4 * X[:, 1]]), y
    if name == "walks":
        return np.cumsum(X, axis=1) + 30 * X[:, :1], y
    if name == "rare":
        return X * (rng.random(X.shape) < 0.002), y
    return X * rng.choice([1e-8, 1, 1e8], 30), y


def objective(fit, X, y, l1=0, l2=0):
    sizes = np.abs(fit.slopes) * X.std(axis=0)
    return fit.rmse**2 / 2 + l1 * sizes.sum() + l2 * (sizes @ sizes) / 2


@pytest.mark.parametrize(
    "name", ["years", "cubic years", "powers", "twins", "walks", "rare", "scales"]
)
@pytest.mark.parametrize("penalty", [{}, {"l1": 1e-3}, {"l2": 1e-5}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_descent_itself_converges(name, penalty, form):
    X, y = difficult(name)
    fit = lineal.sgd(form(X), y, **penalty)
    alpha, l1_ratio = sum(penalty.values()), float("l1" in penalty)
    best = lineal.elastic_net(X, y, alpha=alpha, l1_ratio=l1_ratio) if alpha else lineal.ols(X, y)
    reached, least = (objective(own, X, y, **penalty) for own in (fit, best))
    assert fit.converged and fit.iterations == len(fit.loss_history)
    assert least * (1 - 1e-6) <= reached <= least * 1.00101
    close(fit.loss_history[-1], reached, 1e-6)
    close(fit.solver.gap, 1 - least / reached, 0, 1e-5)


def test_an_exact_parabola_in_years():
    years = np.arange(1990, 2026)
    fit = lineal.sgd(years, (years - 2008) ** 2, degree=2)
    close(fit.coef, [2008**2, -2 * 2008, 1], 1e-5)
    assert fit.loss_history[0] > 1  # the first epoch is far from it, and the history says so


@pytest.mark.parametrize("shape", [(3000, 1100), (300, 2100)])
def test_many_columns_that_share_a_large_factor(shape):
    rng, (n, p) = np.random.default_rng(0), shape
    X = rng.standard_normal((n, p)) + 30 * rng.standard_normal((n, 1))
    y = X @ rng.standard_normal(p) * 1.5 / p**0.5 + 0.08 * rng.standard_normal(n)
    fit, design = lineal.sgd(X, y), np.column_stack([np.ones(n), X])
    least = np.std(y - design @ np.linalg.lstsq(design, y)[0])
    assert fit.converged and fit.rmse <= 1.001 * least + 1e-4


def test_dependent_columns_share_their_effect():
    X, y = linear_data()
    close(
        lineal.sgd(X[:, [0, 0, 1, 2]], y, tol=1e-12).slopes[:2],
        [lineal.ols(X, y).coef[1] / 2] * 2,
        1e-5,
    )


def test_a_descent_that_stalls_says_so():
    X, y = difficult("twins")
    with pytest.warns(lineal.ConvergenceWarning, match="gradient descent stopped"):
        fit = lineal.sgd(X, y, learning_rate=0.01)
    close(fit.solver.gap, 1 - (lineal.ols(X, y).rmse / fit.rmse) ** 2, 1e-6)
    assert fit.converged is False


def test_a_small_slope_beside_one_that_explains_nearly_everything():
    X, y = linear_data(n=1000, p=2, noise=0.1)
    fit = lineal.sgd(X, y + 1e7 * X[:, 0])
    assert fit.converged
    close(fit.slopes[1], 2, 0.01)


def drifting_streams():
    rng = np.random.default_rng(0)
    t, (x, z, noise) = np.linspace(0, 10, 2000), rng.standard_normal((3, 2000))
    levels = np.arange(2000) // 400
    return {
        "powers of time": (t[:, None] ** np.arange(1, 5), t + noise / 10),
        "a sensor that wakes up": (np.c_[x, 20 + z * np.where(t < 8, 1e-4, 5)], x + noise / 2),
        "one wild value": (np.c_[x, np.where(np.arange(2000) == 1200, 9999, z)], x + noise / 2),
        "sorted levels": (np.eye(5)[levels], np.sin(levels) + noise / 3),
    }


@pytest.mark.parametrize("name", drifting_streams())
@pytest.mark.parametrize("size", [1, 10, 250])
def test_a_stream_whose_columns_grow(name, size):
    (X, y), learner = drifting_streams()[name], lineal.SGD()
    for start in range(0, len(y), size):
        learner.add(X[start : start + size], y[start : start + size])
    design = np.column_stack([np.ones(len(y)), X])
    best = 1 - np.var(y - design @ np.linalg.lstsq(design, y)[0]) / np.var(y)
    assert learner.fit().evaluate(X, y).r2 > best - 0.01
