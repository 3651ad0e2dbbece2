"""Splines and bounds beside plain fits of the same width, and one-row predictions with them."""

import timeit

import numpy as np
import polars as pl
import pytest

import lineal
from inputs import csv_file, regression, table


def nothing_from(call):
    """The plain fit answers another question, so only its time is compared."""
    return lambda: (call(), None)[1]


@pytest.mark.parametrize(
    ("n", "terms", "width"),
    [
        (200, "ns(x0, 5)", 5),
        (100_000, "bs(x0, df=8) + x1 + x2", 10),
        (1_000_000, "ns(x0, 4)", 4),
        (1_000_000, "bs(x0, df=8) + x1 + x2", 10),
        (1_000_000, "ns(x0, 5) + ns(x1, 5) + bs(x2, df=10)", 20),
        (300_000, "bs(x0, df=50)", 50),
    ],
)
def test_splines(race, n, terms, width):
    frame = pl.from_pandas(table(n, width))
    race(
        f"`{terms}`, {n:,} rows",
        lambda: lineal.ols(f"y ~ {terms}", frame).coef,
        {"plain fit": (nothing_from(lambda: lineal.ols("y ~ .", frame).coef), 0.5)},
    )


def test_spline_from_a_file(race):
    path = csv_file()
    race(
        "`bs(x0, df=8) + x1 + x2`, CSV of 5M rows",
        lambda: lineal.ols("y ~ bs(x0, df=8) + x1 + x2", path).coef,
        {"plain fit": (nothing_from(lambda: lineal.ols("y ~ .", path).coef), 0.5)},
    )


@pytest.mark.parametrize(("n", "p"), [(200, 10), (100_000, 10), (1_000_000, 10), (100_000, 200)])
@pytest.mark.parametrize("model", ["ols", "lasso"])
def test_bounds(race, n, p, model):
    X, y = regression(n, p, correlation=0.8)
    fit, options = getattr(lineal, model), {"alpha": 0.01} if model == "lasso" else {}
    race(
        f"`{model}`, no slope negative, {n:,} × {p} correlated",
        lambda: fit(X, y, bounds=(0, None), **options).coef,
        {"plain fit": (nothing_from(lambda: fit(X, y, **options).coef), 0.5)},
    )


def test_served_row(record):
    frame, formula = table(10_000, 2, 20), "y ~ ns(x0, 5) + fill(x1, 'median') + g"
    fit, row = lineal.ols(formula, frame), {"x0": 0.5, "x1": None, "g": "new"}
    rounds = timeit.repeat(lambda: fit.predict_one(row, unseen="mean"), number=5000, repeat=7)
    time = np.median(rounds) / 5000 * 1e6
    work = "`predict_one` with a spline, a gap to fill and a new level"
    record(work, f"{time:.3g} µs", "microseconds", time < 100)
