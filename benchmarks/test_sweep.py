"""Every function, through each interface, on untidy inputs that nothing was tuned to.

The aim here is only that no case is slower than its peer. Run it with `make bench ONLY=sweep`.
"""

import functools
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model, metrics, model_selection

import lineal
import lineal.sklearn
from inputs import regression, with_constant


def fastest(call, budget=0.25):
    times = []
    while sum(times) < budget and len(times) < 200:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


@pytest.fixture
def duel(add_row):
    def run(work, ours, peer_name, peer):
        with warnings.catch_warnings(action="ignore"):
            own = min(fastest(ours), fastest(ours, 0.001))
            add_row(work, own, peer_name, fastest(peer), 1)
        time.sleep(0.1)

    return run


KINDS = {
    "float32": lambda X, y: (X.astype(np.float32), y),
    "integer years": lambda X, y: ((2000 + 9 * X).astype(np.int32), y),
    "correlated prices": lambda X, y: (1e4 + X + 30 * X[:, :1], y),
    "near-perfect": lambda X, y: (X, X.sum(axis=1) + 1e-9 * y),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("n", "p"),
    [(100, 1), (100, 7), (100, 97), (10_000, 33), (10_000, 129), (600, 513), (3_000_000, 7)],
)
def test_sweep_of_shapes(duel, kind, n, p):
    X, y = KINDS[kind](*regression(n, p))
    design = with_constant(X)
    duel(
        f"`ols`, {n:,} × {p}, {kind}",
        lambda: lineal.ols(X, y).se,
        "`lstsq`",
        lambda: np.linalg.lstsq(design, y),
    )


@functools.lru_cache(1)
def untidy(n):
    rng = np.random.default_rng(n)
    X, y = regression(n, 7, 0.8)
    frame = pd.DataFrame(X, columns=list("abcdefg")).assign(y=y, w=rng.uniform(1, 2, n))
    frame["gappy"] = frame.g.where(rng.random(n) > 0.02)
    for name, levels in zip("hij", (3, 8, 12)):
        frame[name] = np.array([f"{name}{k}" for k in range(levels)])[rng.integers(0, levels, n)]
    return X, y, frame


def cases(X, y, frame, path):
    mixed, design, numbers = "y ~ a + gappy + b:h + i + j", with_constant(X), frame.iloc[:, :8]
    fit, model, polars = (
        lineal.ols(X, y),
        linear_model.LinearRegression().fit(X, y),
        pl.from_pandas(frame),
    )
    options = {"weights": "w", "missing": "drop"}

    def wls(table=frame):
        return smf.wls(mixed, table, weights=table.w).fit()

    def estimator(name):
        return (
            lambda: getattr(lineal.sklearn, name)().fit(X, y),
            "scikit-learn",
            lambda: getattr(linear_model, name)().fit(X, y),
        )

    return {
        "pandas, categories, gaps, weights": (
            lambda: lineal.ols(mixed, frame, **options).se,
            "statsmodels",
            wls,
        ),
        "the same in Polars": (lambda: lineal.ols(mixed, polars, **options).se, "statsmodels", wls),
        "the same in CSV": (
            lambda: lineal.ols(mixed, path, **options).se,
            "statsmodels",
            lambda: wls(pd.read_csv(path)),
        ),
        "frame as X": (
            lambda: lineal.ols(frame.iloc[:, :7], frame.y),
            "scikit-learn",
            lambda: linear_model.LinearRegression().fit(frame.iloc[:, :7], frame.y),
        ),
        "`predict`": (lambda: fit.predict(X), "scikit-learn", lambda: model.predict(X)),
        "`predict_interval`": (
            lambda: lineal.ols(X, y).predict_interval(X),
            "statsmodels",
            lambda: sm.OLS(y, design).fit().get_prediction(design).summary_frame(),
        ),
        "`summary`": (
            lambda: lineal.ols(X, y).summary(),
            "statsmodels",
            lambda: str(sm.OLS(y, design).fit().summary()),
        ),
        "HAC errors": (
            lambda: lineal.ols(X, y, cov="HAC", lags=8).se,
            "statsmodels",
            lambda: sm.OLS(y, design).fit(cov_type="HAC", cov_kwds={"maxlags": 8}).bse,
        ),
        "`cross_validate`": (
            lambda: lineal.cross_validate(X, y),
            "scikit-learn",
            lambda: model_selection.cross_val_score(model, X, y, cv=10),
        ),
        "`huber`": (lambda: lineal.huber(X, y), "statsmodels", lambda: sm.RLM(y, design).fit()),
        "`mae`": (
            lambda: lineal.metrics.mae(y, X[:, 0]),
            "scikit-learn",
            lambda: metrics.mean_absolute_error(y, X[:, 0]),
        ),
        "`train_test_split`": (
            lambda: lineal.train_test_split(X, y),
            "scikit-learn",
            lambda: model_selection.train_test_split(X, y, test_size=0.2),
        ),
        "`describe`": (lambda: lineal.describe(numbers), "pandas", numbers.describe),
        "`correlation`": (lambda: lineal.correlation(numbers), "pandas", numbers.corr),
        **{
            f"`{name}`": estimator(name)
            for name in ("RidgeCV", "ElasticNet", "LassoCV", "SGDRegressor")
        },
    }


@pytest.mark.parametrize("n", [100, 10_000, 1_000_000])
def test_sweep_of_functions(duel, n, tmp_path):
    X, y, frame = untidy(n)
    pl.from_pandas(frame).write_csv(tmp_path / "a.csv")
    for work, case in cases(X, y, frame, tmp_path / "a.csv").items():
        duel(f"{work}, {n:,} rows", *case)
