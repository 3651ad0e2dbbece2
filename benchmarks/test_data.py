import subprocess
import sys

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.formula.api as smf

import lineal
from inputs import FORMULA, PEAK, csv_file, python, table


def test_import(race):
    def ours():
        python("import numpy, lineal")

    race(
        "`import numpy, lineal`",
        ours,
        {"`import numpy`": (lambda: python("import numpy") or None, 110 / 140)},
    )


def test_small_formula(race):
    frame, formula = table(200, 2, 3), "y ~ x0 + x1 + g"
    peers = {"statsmodels": (lambda: smf.ols(formula, frame).fit().bse.sort_values(), 5)}
    race("formula, 200 rows, 3 terms", lambda: np.sort(lineal.ols(formula, frame).se), peers)


def test_category(race):
    frame, formula = table(1_000_000, 5, 50), "y ~ x0 + x1 + x2 + x3 + x4"
    absorbing = formula + " | g"
    peers = {"pyfixest, absorbing it": (lambda: pyfixest.feols(absorbing, frame, "iid").se(), 4)}
    race(
        "formula, 1M rows, 5 numbers, 50 levels",
        lambda: lineal.ols(formula + " + g", frame).se[1:6],
        peers,
    )


def test_predict_one(race):
    frame, row = table(1000, 2, 5), {"x0": 1.0, "x1": 2.0, "g": "g0003"}
    ours, theirs, one = (
        lineal.ols("y ~ x0 + x1 + g", frame),
        smf.ols("y ~ x0 + x1 + g", frame).fit(),
        pd.DataFrame([row]),
    )
    race(
        "`predict_one`, dict with a category",
        lambda: ours.predict_one(row),
        {"statsmodels": (lambda: theirs.predict(one), 100)},
    )


def test_further_model(race):
    accumulator = lineal.accumulate(FORMULA, csv_file())
    peers = {"reading the file": (lambda: lineal.accumulate(FORMULA, csv_file()) and None, 100)}
    race(
        "a further model from its accumulator",
        lambda: lineal.ols("y ~ x1 + x5", accumulator).se,
        peers,
    )


def test_help(benchmark, record):
    benchmark.pedantic(
        subprocess.check_output, ([sys.executable, "-m", "lineal", "--help"],), rounds=7
    )
    seconds = benchmark.stats.stats.median
    record("`lineal --help`", f"{seconds * 1000:.0f} ms", "under 300 ms", seconds < 0.3)


def test_memory_of_an_array_fit(record):
    script = "import numpy, lineal; X = numpy.random.default_rng(0).random((500_000, 51))"
    script += "; lineal.ols(X[:9, :1], X[:9, 1])"
    extra = float(
        python(
            f"{script}; before = {PEAK}; lineal.ols(X[:, 1:], X[:, 0]).se; print({PEAK} - before)"
        )
    )
    record("extra memory, `ols` on 500,000 × 50", f"{extra:.1f} MB", "under 20 MB", extra < 20)
