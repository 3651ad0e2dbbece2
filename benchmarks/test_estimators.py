import pytest
from sklearn import linear_model

import lineal
import lineal.sklearn as ours
from inputs import regression


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
def test_large_fit(race, name):
    X, y = regression(500_000, 50)
    plain = {
        "LinearRegression": lambda: lineal.ols(X, y).slopes,
        "Ridge": lambda: lineal.ridge(X, y, alpha=1 / len(y), standardize=False).slopes,
        "Lasso": lambda: lineal.lasso(X, y, alpha=1, standardize=False).slopes,
    }[name]
    race(
        f"`{name}.fit`, 500,000 × 50",
        lambda: getattr(ours, name)().fit(X, y).coef_,
        {"lineal's function": (plain, 1 / 1.15)},
    )


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso"])
def test_small_fit(race, name):
    X, y = regression(100, 3)
    own, peer = getattr(ours, name)(), getattr(linear_model, name)()
    race(
        f"`{name}.fit`, 100 × 3",
        lambda: own.fit(X, 9 * y).coef_,
        {"scikit-learn": (lambda: peer.fit(X, 9 * y).coef_, 3)},
        1e-3,
    )


def test_one_prediction(race):
    X, y = regression(100, 3)
    own, peer, row = (
        ours.LinearRegression().fit(X, y),
        linear_model.LinearRegression().fit(X, y),
        X[:1],
    )
    race(
        "`LinearRegression.predict`, one row",
        lambda: own.predict(row),
        {"scikit-learn": (lambda: peer.predict(row), 3)},
    )
