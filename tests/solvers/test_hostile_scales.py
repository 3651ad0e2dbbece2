"""Penalised fits at offsets of 1e9 and scales of 1e±8, by every route."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import lineal
from support import close, linear_data

ROUTES = {
    "dense": lambda X, y: (X, y),
    "sparse": lambda X, y: (sparse.csr_array(X), y),
    "factor": lambda X, y: (lineal.accumulate(X, y),),
}
SHAPES = {"tall": (150, 12), "wide": (70, 130)}


def hostile(seed, shape):
    """The columns as they are stored, and the same values exactly centred near zero."""
    rng = np.random.default_rng(seed)
    n, p = SHAPES[shape]
    plain = np.round(rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.4) * 1024) / 1024
    plain[:, 1:] += plain[:, :-1] / 2
    scales = np.exp2(rng.choice([-27, 0, 0, 0, 27], p))  # about 1e-8 and 1e8, with no rounding
    scales[:3] = np.exp2([27, -27, 0])
    offsets = np.where(scales == 1, rng.choice([0, 1e9], p), 0)
    offsets[2] = 1e9
    y = np.round((plain[:, :4] @ [1, -2, 1.5, 1] + rng.standard_normal(n) / 4) * 1024) / 1024
    return plain * scales + offsets, y + 1e9, plain * scales, y


def ridge_slopes(X, y, penalties):
    """Least squares with the penalties as further rows, on columns of unit length."""
    stacked = np.vstack([X - X.mean(axis=0), np.diag(np.sqrt(len(y) * penalties))])
    norms = np.linalg.norm(stacked, axis=0)
    targets = np.append(y - y.mean(), np.zeros(X.shape[1]))
    return np.linalg.lstsq(stacked / norms, targets)[0] / norms


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_ridge(route, shape, standardize, seed):
    X, y, centred, small_y = hostile(seed, shape)
    sizes, alphas = centred.std(axis=0), [1, 0.01]
    arguments, keywords = ROUTES[route](X, y), {"standardize": standardize}
    path = lineal.lasso_path(*arguments, l1_ratio=0, alphas=alphas, **keywords)
    for alpha, along_path in zip(alphas, path.slopes):
        expected = ridge_slopes(centred, small_y, alpha * sizes ** (2 * standardize))
        fit = lineal.ridge(*arguments, alpha=alpha, **keywords)
        assert np.abs(expected * sizes).max() > 0.1
        close(fit.slopes * sizes, expected * sizes, 0, 1e-9)
        close(along_path * sizes, expected * sizes, 0, 1e-9)
        close(fit.rmse, np.std(small_y - centred @ expected), 1e-6)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("seed", range(3))
def test_the_elastic_net_meets_its_optimality_conditions(route, shape, standardize, l1_ratio, seed):
    X, y, centred, small_y = hostile(seed, shape)
    keywords = {"alpha": 0.05, "l1_ratio": l1_ratio, "standardize": standardize}
    fit = lineal.elastic_net(*ROUTES[route](X, y), tol=1e-13, **keywords)
    assert fit.converged and np.count_nonzero(fit.slopes) >= 2
    sizes = centred.std(axis=0)
    units = sizes if standardize else np.ones_like(sizes)
    residuals = small_y - centred @ fit.slopes
    pull = (residuals - residuals.mean()) @ centred / len(y) / sizes
    pull -= 0.05 * (1 - l1_ratio) * fit.slopes * units**2 / sizes
    bound, is_used = 0.05 * l1_ratio * units / sizes, fit.slopes != 0
    close(pull[is_used], (bound * np.sign(fit.slopes))[is_used], 0, 1e-6)
    assert (np.abs(pull) <= bound + 1e-6).all()
    close(fit.predict(X) - 1e9, small_y - residuals + residuals.mean(), 0, 1e-5)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", [lineal.lasso, lineal.ridge])
def test_cross_validation_agrees_between_routes(shape, model):
    X, y, centred, small_y = hostile(0, shape)
    keywords = {"alphas": [0.5, 0.1, 0.03], "folds": 10}
    expected = model(centred / centred.std(axis=0), small_y, **keywords).path.cv_mse
    for route in ROUTES.values():
        close(model(*route(X, y), **keywords).path.cv_mse, expected, 1e-5)


def test_one_huge_column_does_not_hide_the_others():
    X, y = linear_data(0, 80, 200)
    X[:, 0] *= 1e8
    fit = lineal.ridge(X, y, alpha=0.1, standardize=False)
    close(fit.slopes[1:], ridge_slopes(X, y, np.full(200, 0.1))[1:], 0, 1e-10)
    assert fit.r2 > 0.99


@pytest.mark.parametrize("levels", [20, 1700])
@pytest.mark.parametrize("standardize", [True, False])
def test_sparse_one_hot_columns_beside_unix_times(levels, standardize):
    rng = np.random.default_rng(0)
    groups, seconds = np.arange(4000) % levels, rng.uniform(0, 60, 4000).round(3) + 1.7e9
    X = np.column_stack([np.eye(levels)[groups], seconds])
    y = np.sin(groups) + 0.05 * (seconds - 1.7e9) + rng.standard_normal(4000)
    dense, fit = (
        lineal.ridge(given, y, alpha=1e-3, standardize=standardize)
        for given in (X, sparse.csr_array(X))
    )
    # The objective's curvature is at least alpha, so the gap bounds the distance to the minimum.
    distance = np.linalg.norm((fit.slopes - dense.slopes) * X.std(axis=0) ** standardize)
    assert distance <= np.sqrt(2e-14 * y.var() / 1e-3)
    close(fit.slopes[-1], 0.05, 0.05)


def test_sparse_columns_that_are_nearly_dependent():
    """A group's own clock is its dummy times 1.7e9, and a little more."""
    rng = np.random.default_rng(0)
    dummies, seconds = np.eye(5)[np.arange(600) % 5], rng.uniform(0, 60, 600)
    X = np.hstack([dummies, dummies * (seconds[:, None] + 1.7e9)])
    y = dummies @ np.arange(5) * seconds + rng.standard_normal(600)
    fit = lineal.ridge(sparse.csr_array(X), y, alpha=0)
    close(fit.slopes[5:], np.arange(5), 0, 0.02)


@pytest.mark.parametrize("shape", [(20, 50), (70, 200), (20, 19), (30, 8)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_leave_one_out_at_a_tiny_alpha(shape, offset):
    X, y = linear_data(0, *shape)
    X = np.round(X * 1024) / 1024
    X[:, 0] = np.arange(len(y)) == 3  # least squares fits that row exactly, at any shape
    errors = []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        means = X[rest].mean(axis=0)
        slopes = np.linalg.lstsq(X[rest] - means, y[rest] - y[rest].mean(), 1e-10)[0]
        errors.append(y[row] - y[rest].mean() - (X[row] - means) @ slopes)
    fit = lineal.ridge(X + offset, y, alphas=[1e-15], standardize=False)
    close(fit.path.cv_mse, np.mean(np.square(errors)), 1e-5 if offset else 1e-8)


def test_the_grid_goes_on_for_prices_in_dollars():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 4))
    y = 3e5 + X @ [9e4, 4e4, -2e4, 0] + 3.5e4 * rng.standard_normal(500)
    fit = lineal.elastic_net(X, y)
    close(fit.r2, linear_model.LinearRegression().fit(X, y).score(X, y), 1e-3)
    close(np.diff(np.log(fit.path.alphas)), np.full(len(fit.path.alphas) - 1, np.log(1e-3) / 99))


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("largest", [1e3, 1e5])
@pytest.mark.parametrize("p", [3, 300])
def test_the_grid_goes_on_below_one_large_slope(route, largest, p):
    X, noise = linear_data(0, 200, p)[0], np.random.default_rng(1).standard_normal(200)
    fit = lineal.lasso(*ROUTES[route](X, X[:, :3] @ [largest, 1, 0.5] + noise / 10))
    close(fit.slopes[:3], [largest, 1, 0.5], 0, 0.05)


def test_the_grid_crosses_the_gap_between_two_scales():
    X, y = linear_data(0, 300, 2, noise=0.1)
    fit = lineal.lasso(X * [1e8, 1], y, standardize=False)
    close(fit.slopes * [1e8, 1], [1, 2], 0.02)


def test_a_grid_that_brackets_its_best_alpha_stays_as_it_is():
    X, y = linear_data(0, 100, 3, noise=3)
    assert len(lineal.lasso(np.hstack([X, linear_data(1, 100, 20)[0]]), y).path.alphas) == 100
    assert len(lineal.lasso(X, 1e6 * X[:, 0] + y, alphas=[9e5, 8e5]).path.alphas) == 2


def with_empty_levels(seed):
    rng = np.random.default_rng(seed)
    groups, x = rng.integers(0, 30, 60), rng.standard_normal(60)
    y = rng.standard_normal(30)[groups] + x + rng.standard_normal(60)
    return np.column_stack([np.eye(30)[groups], x]), y


@pytest.mark.parametrize("route", ["dense", "sparse"])
@pytest.mark.parametrize("scale", [1, 1e4, 1e8])
@pytest.mark.parametrize("seed", range(10))
def test_dependent_columns_beside_empty_or_large_ones(route, scale, seed):
    X, y = with_empty_levels(seed)
    best = linear_model.LinearRegression().fit(X, y).score(X, y)
    X[:, -1] *= scale
    for fit in (
        lineal.ridge(*ROUTES[route](X, y), alpha=0, standardize=False),
        lineal.ridge(*ROUTES[route](X, y), alpha=1e-9, penalty_factor=np.arange(31) == 30),
        lineal.sgd(*ROUTES[route](X, y), tol=1e-7),
    ):
        close(fit.r2, best, 1e-6)
        assert fit.converged and np.abs(fit.slopes).max() < 10
    close(lineal.ridge(X, y).alpha, lineal.ridge(X[:, X.any(axis=0)], y).alpha)


def test_leave_one_out_passes_over_a_row_with_a_free_column_of_its_own():
    X, y = linear_data()
    X, keywords = np.column_stack([X, np.arange(200) == 0]), {"standardize": False}
    fit = lineal.ridge(
        X, y, penalty_factor=[1, 1, 1, 0], alphas=np.array([1, 0.01]) / 200, **keywords
    )
    rest = lineal.ridge(X[1:, :3], y[1:], alphas=np.array([1, 0.01]) / 199, **keywords)
    close(fit.path.cv_mse, rest.path.cv_mse)


@pytest.mark.parametrize("seed", range(20))
def test_no_intercept_with_a_response_far_from_zero(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([1.7e9 + rng.uniform(0, 3600, 40), np.eye(6)[rng.integers(0, 6, 40)]])
    y = 1e4 + X[:, 1:] @ rng.standard_normal(6) + rng.standard_normal(40)
    keywords = {"alpha": 0.05, "positive": True}
    fit = lineal.elastic_net(X, y, intercept=False, standardize=False, **keywords)
    pull = fit.residuals() @ X[:, 1:] / 40 - 0.025 * fit.slopes[1:]
    assert pull.max() <= 0.025 + 1e-4
    close(pull * fit.slopes[1:], 0.025 * fit.slopes[1:], 0, 1e-4)
