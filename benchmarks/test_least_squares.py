import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.stats
from river import linear_model as river

import lineal
import lineal._core
from inputs import regression, with_constant

# Targets against lstsq, against solvers without standard errors, and against lstsq at κ = 1e8.
SHAPES = {
    (100, 3): (1.5, None, None),
    (1000, 10): (4, None, None),
    (2_000_000, 10): (20, 2, 6),
    (500_000, 50): (30, 2, 6),
    (100_000, 200): (15, 1.5, 3),
    (20_000, 1000): (5, 1, None),
}


def solve(X, y, **keywords):
    fit = lineal.ols(X, y, **keywords)
    fit.se  # noqa: B018
    return fit.coef


def unsafe_peers(X, design, y, target):
    peers = {"normal equations": (lambda: np.linalg.solve(design.T @ design, design.T @ y), target)}
    try:
        from sklearnex.linear_model import LinearRegression
    except ImportError:
        return peers

    def onedal():
        model = LinearRegression().fit(X, y)
        return np.append(model.intercept_, model.coef_)

    return peers | {"oneDAL": (onedal, target)}


@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_arrays(race, n, p):
    X, y = regression(n, p)
    design, (target, unsafe, _) = with_constant(X), SHAPES[n, p]
    peers = {"`lstsq`": (lambda: np.linalg.lstsq(design, y)[0], target)}
    race(
        f"`ols`, {n:,} × {p:,}",
        lambda: solve(X, y),
        peers | (unsafe_peers(X, design, y, unsafe) if unsafe else {}),
    )


@pytest.mark.parametrize(("n", "p"), [shape for shape, targets in SHAPES.items() if targets[2]])
def test_ill_conditioned(race, n, p):
    X, y = regression(n, p)
    X = X * np.geomspace(1, 1e-8, p) @ np.linalg.qr(regression(p, p)[0])[0]
    design = with_constant(X)
    peers = {"`lstsq`": (lambda: np.linalg.lstsq(design, y)[0], SHAPES[n, p][2])}
    race(f"`ols`, {n:,} × {p}, κ = 1e8", lambda: solve(X, y), peers, 1e-5)


@pytest.mark.parametrize("layout", ["column-major", "strided", "float32", "weighted"])
@pytest.mark.parametrize(("n", "p"), [(2_000_000, 10), (500_000, 50)])
def test_layouts(race, layout, n, p):
    X, y = regression(n, p)
    other = {
        "column-major": np.asfortranarray,
        "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        "float32": np.float32,
        "weighted": np.asarray,
    }[layout](X)
    weights = np.full(n, 0.7) if layout == "weighted" else None
    slowdown = 2 if layout == "strided" else 1.5  # every other column spans twice the memory
    peers = {"lineal, row-major float64": (lambda: solve(X, y), 1 / slowdown)}
    race(f"`ols`, {n:,} × {p}, {layout}", lambda: solve(other, y, weights=weights), peers, 1e-6)


@pytest.mark.parametrize("name", ["ols", "RunningLine"])
def test_simple_regression(race, name):
    X, y = regression(20_000_000, 1)
    x = X[:, 0]
    ours = {
        "ols": lambda: solve(x, y)[1],
        "RunningLine": lambda: lineal.RunningLine().add(x, y).slope,
    }
    race(
        f"`{name}`, 20M points",
        ours[name],
        {"`linregress`": (lambda: scipy.stats.linregress(x, y).slope, 8)},
    )


@pytest.mark.parametrize("method", ["predict", "predict_one"])
def test_one_prediction(race, method):
    X, y = regression(1000, 20)
    fit, row = lineal.ols(X, y), X[:1] if method == "predict" else X[0]
    slopes, intercept, predict = fit.slopes, fit.intercept, getattr(fit, method)
    race(
        f"`{method}`, one row of 20",
        lambda: predict(row),
        {"`x @ w + b`": (lambda: row @ slopes + intercept, 1)},
    )


@pytest.mark.parametrize(
    ("model", "p"), [(lineal.RunningLine, 1), (lineal.Accumulator, 5), (lineal.Accumulator, 20)]
)
def test_one_addition(race, model, p):
    X, y = regression(100, p)
    ours, theirs, value = model().add(X, y), river.LinearRegression(), float(y[0])
    row, named = float(X[0, 0]) if p == 1 else X[0], dict(enumerate(X[0].tolist()))
    peers = {"river": (lambda: theirs.learn_one(named, value), 2)}
    race(f"`{model.__name__}.add`, one row of {p}", lambda: ours.add(row, value), peers)


@pytest.mark.parametrize("level", lineal._core.LEVELS[1:])
def test_other_instruction_levels(record, level):
    script = """
import timeit, numpy, lineal
X = numpy.random.default_rng(0).random((500_000, 50))
y = X[:, 0] ** 2
print(numpy.median(timeit.repeat(lambda: lineal.ols(X, y).se, number=1, repeat=7)))
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"LINEAL_ISA": level}
    )
    record(f"`ols`, 500,000 × 50, {level}", f"{float(output) * 1000:.0f} ms", "", True)


def test_ten_times_the_rows(race):
    X, y = regression(20_000_000, 10)
    peers = {"lineal, a tenth of the rows": (lambda: solve(X[:2_000_000], y[:2_000_000]), 1 / 12)}
    race("`ols`, 20,000,000 × 10", lambda: solve(X, y), peers, 1e-2)
