import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from statsmodels.stats import diagnostic, stattools

import lineal
from inputs import regression, with_constant


@pytest.fixture(scope="module")
def data():
    X, y = regression(1_000_000, 20, effects=18)
    return X, y, with_constant(X)


@pytest.mark.parametrize("kind", ["HC3", "clustered"])
def test_robust_errors(race, data, kind):
    X, y, design = data
    groups = np.random.default_rng(0).integers(0, 1000, len(y))
    ours, theirs, target = {
        "HC3": ({"cov": "HC3"}, {"cov_type": "HC3"}, 25),
        "clustered": (
            {"cluster": groups},
            {"cov_type": "cluster", "cov_kwds": {"groups": groups}},
            10,
        ),
    }[kind]
    peers = {"statsmodels": (lambda: sm.OLS(y, design).fit(**theirs).bse, target)}
    race(f"{kind} errors, 1M × 20", lambda: lineal.ols(X, y, **ours).se, peers)


def test_cross_validation(race, data):
    X, y, _ = data
    split = PredefinedSplit(lineal._core.deal_folds(0, len(y), 10, 0))
    peers = {"scikit-learn": (lambda: cross_val_score(LinearRegression(), X, y, cv=split), 50)}
    race(
        "10-fold cross-validation, 1M × 20", lambda: lineal.cross_validate(X, y).folds["r2"], peers
    )


def test_r2(race):
    X, y = regression(1_000_000, 1)
    race(
        "R², 1M values",
        lambda: lineal.metrics.r2(y, X[:, 0]),
        {"scikit-learn": (lambda: r2_score(y, X[:, 0]), 8)},
    )


def test_influence(race, data):
    X, y, design = data
    peers = {"statsmodels": (lambda: sm.OLS(y, design).fit().get_influence().cooks_distance[0], 10)}
    race("fit and `influence()`, 1M × 20", lambda: lineal.ols(X, y).influence()["cooks_d"], peers)


def test_check(race, data):
    X, y, design = data
    keys = ("reset", "breusch_pagan", "white", "durbin_watson", "breusch_godfrey", "jarque_bera")

    def ours():
        checks = lineal.ols(X, y).check()
        return [checks[key].statistic for key in keys]

    def theirs():
        fit = sm.OLS(y, design).fit()
        return [
            diagnostic.linear_reset(fit, use_f=True).statistic,
            diagnostic.het_breuschpagan(fit.resid, design)[0],
            diagnostic.het_white(fit.resid, design)[0],
            stattools.durbin_watson(fit.resid),
            diagnostic.acorr_breusch_godfrey(fit, 1)[0],
            stattools.jarque_bera(fit.resid)[0],
        ]

    race("fit and `check()`, 1M × 20", ours, {"statsmodels, six of the tests": (theirs, 10)})


def test_stepwise(race, data):
    X, y, design = data

    def backward():
        kept = list(range(21))
        while True:
            fit = sm.OLS(y, design[:, kept]).fit()
            weakest = 1 + np.argmin(fit.tvalues[1:] ** 2)
            if fit.pvalues[weakest] < 0.1:
                return fit.params
            kept.pop(weakest)

    race(
        "`stepwise` by p-value, 1M × 20",
        lambda: lineal.stepwise(X, y, criterion="p").coef,
        {"statsmodels": (backward, 10)},
    )
