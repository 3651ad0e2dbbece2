"""Every lasso solver runs to a duality gap of 1e-6 on scikit-learn's scale."""

import celer
import numpy as np
import pytest
import skglm
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model

import lineal
from inputs import regression, with_constant

GAP = 1e-6
PLAIN = {"standardize": False, "tol": GAP}


def centred(X, y):
    return np.asfortranarray(X - X.mean(axis=0)), y - y.mean()


def largest_alpha(X, y):
    return np.abs(X.T @ (y - y.mean())).max() / len(y)


@pytest.fixture(scope="module")
def tall():
    return centred(*regression(200_000, 100, 0.5, 25))


def test_ridge(race, tall):
    peers = {"scikit-learn": (lambda: linear_model.Ridge(2000).fit(*tall).coef_, 4)}
    race(
        "ridge, 200,000 × 100",
        lambda: lineal.ridge(*tall, alpha=0.01, standardize=False).slopes,
        peers,
    )


def test_ridge_leave_one_out(race, tall):
    alphas = np.geomspace(1, 1e-6, 50)
    peers = {"scikit-learn": (lambda: linear_model.RidgeCV(alphas * 200_000).fit(*tall).coef_, 30)}
    race(
        "ridge, leave-one-out, 50 alphas",
        lambda: lineal.ridge(*tall, alphas=alphas, standardize=False).slopes,
        peers,
    )


def test_tall_path(race, tall):
    alphas = largest_alpha(*tall) * np.geomspace(1, 1e-3, 100)
    peers = {
        "scikit-learn": (lambda: linear_model.lasso_path(*tall, alphas=alphas, tol=GAP)[1].T, 3)
    }
    race(
        "lasso path, 200,000 × 100",
        lambda: lineal.lasso_path(*tall, alphas=alphas, **PLAIN).slopes,
        peers,
        1e-3,
    )


def test_tall_cross_validation(race, tall):
    peers = {"scikit-learn": (lambda: linear_model.LassoCV(cv=10, tol=GAP).fit(*tall).coef_, 25)}
    race("lasso, 10-fold, 200,000 × 100", lambda: lineal.lasso(*tall, **PLAIN).slopes, peers, 1e-2)


def sparse_problem():
    rng = np.random.default_rng(0)
    X = sparse.random_array((10_000, 50_000), density=1e-3, format="csc", rng=rng)
    return sparse.csc_matrix(X), X[:, :300] @ rng.normal(0, 3, 300) + rng.standard_normal(10_000)


PROBLEMS = {
    "500 × 20,000": lambda: centred(*regression(500, 20_000, 0.5, 25)),
    "sparse 10,000 × 50,000": sparse_problem,
    "1,000 × 5,000, correlated 0.95": lambda: centred(*regression(1000, 5000, 0.95, 25)),
    "442 × 10": lambda: centred(*regression(442, 10, 0.5)),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_one_lasso(race, name):
    X, y = PROBLEMS[name]()
    alpha = largest_alpha(X, y) / 20

    def objective(slopes, intercept):
        used = np.flatnonzero(slopes)
        return (
            np.mean((y - X[:, used] @ slopes[used] - intercept) ** 2) / 2
            + alpha * np.abs(slopes).sum()
        )

    def peer(model):
        return lambda: objective(model.fit(X, y).coef_, model.intercept_), 2

    def ours():
        fit = lineal.lasso(X, y, alpha=alpha, **PLAIN)
        return objective(fit.slopes, fit.intercept)

    peers = {
        "scikit-learn": peer(linear_model.Lasso(alpha, tol=GAP, max_iter=100_000)),
        "celer": peer(celer.Lasso(alpha, tol=GAP)),
        "skglm": peer(skglm.Lasso(alpha, tol=GAP * np.std(y))),
    }
    race(f"lasso, {name}", ours, peers, 1e-4)


def test_wide_path(race):
    X, y = PROBLEMS["500 × 20,000"]()
    alphas = largest_alpha(X, y) * np.geomspace(1, 1e-2, 100)

    def sizes(slopes):
        return np.abs(slopes).sum(axis=1)

    peers = {
        "celer": (lambda: sizes(celer.celer_path(X, y, "lasso", alphas=alphas, tol=GAP)[1].T), 3)
    }
    race(
        "lasso path, 500 × 20,000",
        lambda: sizes(lineal.lasso_path(X, y, alphas=alphas, **PLAIN).slopes),
        peers,
        1e-3,
    )


def test_sgd(race):
    X, y = regression(1_000_000, 20)
    peer = linear_model.SGDRegressor(penalty=None, max_iter=5, tol=None, random_state=0)
    race(
        "SGD, 1M × 20, 5 epochs",
        lambda: lineal.sgd(X, y, epochs=5).slopes,
        {"scikit-learn": (lambda: peer.fit(X, y).coef_, 10)},
        0.05,
    )
    assert lineal.sgd(X, y, epochs=5).r2 >= peer.score(X, y)


def test_median(race):
    X, y = regression(100_000, 20)
    design = with_constant(X)
    race(
        "median regression, 100,000 × 20",
        lambda: lineal.quantile(X, y).coef,
        {"statsmodels": (lambda: sm.QuantReg(y, design).fit().params, 5)},
        1e-3,
    )
