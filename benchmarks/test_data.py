import gzip
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyfixest
import pytest
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression

import lineal
from inputs import csv_file, table

COLUMNS = [f"x{j}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(COLUMNS)


def python(code, stdin=None):
    return subprocess.check_output([sys.executable, "-c", code], stdin=stdin, text=True)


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


@pytest.mark.parametrize(("levels", "target"), [(50, 4), (2000, None)])
def test_category(race, levels, target):
    frame, formula = table(1_000_000, 5, levels), "y ~ x0 + x1 + x2 + x3 + x4"
    peers = {
        "pyfixest, absorbing it": (
            lambda: pyfixest.feols(formula + " | g", frame, vcov="iid").se(),
            target,
        )
    }
    race(
        f"formula, 1M rows, 5 numbers, {levels:,} levels",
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


def test_csv(race):
    path = csv_file()

    def by_pandas():
        frame = pd.read_csv(path)
        return LinearRegression().fit(frame[COLUMNS], frame.y).coef_

    def by_polars_ds():
        return (
            pl.scan_csv(path)
            .select(polars_ds.lin_reg(*COLUMNS, target="y", add_bias=True))
            .collect()
            .item()[:10]
        )

    def only_reading():
        for _ in pl.scan_csv(path).collect_batches():
            pass

    peers = {
        "pandas, scikit-learn": (by_pandas, 4),
        "polars-ds": (by_polars_ds, 1.3),
        "Polars, only reading": (only_reading, 1 / 1.15),
    }
    race("CSV, 5M × 11, 480 MB", lambda: lineal.ols(FORMULA, path).slopes, peers)


def test_further_model(race):
    accumulator = lineal.accumulate(FORMULA, csv_file())
    peers = {"reading the file": (lambda: lineal.accumulate(FORMULA, csv_file()) and None, 100)}
    race(
        "a further model from its accumulator",
        lambda: lineal.ols("y ~ x1 + x5", accumulator).se,
        peers,
    )


def test_command_line(race):
    def ours():
        subprocess.check_output([sys.executable, "-m", "lineal", "fit", csv_file(), FORMULA])

    script = f"""
import pandas, statsmodels.formula.api as smf
smf.ols({FORMULA!r}, pandas.read_csv({str(csv_file())!r})).fit().summary()
"""
    race(
        "`lineal fit` on that CSV",
        ours,
        {"pandas, statsmodels": (lambda: python(script) or None, 3)},
    )


def test_help(benchmark, record):
    benchmark.pedantic(
        subprocess.check_output, ([sys.executable, "-m", "lineal", "--help"],), rounds=7
    )
    seconds = benchmark.stats.stats.median
    record("`lineal --help`", f"{seconds * 1000:.0f} ms", "under 300 ms", seconds < 0.3)


PEAK = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) / 1000"


@pytest.mark.parametrize(
    "case", ["480 MB CSV", "4.8 GB CSV", "480 MB CSV in gzip", "4.8 GB pipe", "`check()` on 480 MB"]
)
def test_memory_of_a_stream(record, case):
    path = csv_file(10 if "4.8" in case else 1)
    if "gzip" in case and not (path := path.with_suffix(".csv.gz")).exists():
        with open(csv_file(), "rb") as source, gzip.open(path, "wb", 1) as target:
            shutil.copyfileobj(source, target)
    source = "-" if "pipe" in case else str(path)
    call = f"lineal.ols({FORMULA!r}, {source!r}){'.check()' * ('check' in case)}"
    script = f"import lineal, time; start = time.time(); {call}; print({PEAK}, time.time() - start)"
    with subprocess.Popen(
        ["cat", path if source == "-" else "/dev/null"], stdout=subprocess.PIPE
    ) as pipe:
        peak, seconds = map(float, python(script, pipe.stdout).split())
    record(f"peak memory, {case}", f"{peak:.0f} MB, {seconds:.2g} s", "under 600 MB", peak < 600)


def test_memory_of_an_array_fit(record):
    script = "import numpy, lineal; X = numpy.random.default_rng(0).random((500_000, 51))"
    script += "; lineal.ols(X[:9, :1], X[:9, 1])"
    extra = float(
        python(
            f"{script}; before = {PEAK}; lineal.ols(X[:, 1:], X[:, 0]).se; print({PEAK} - before)"
        )
    )
    record("extra memory, `ols` on 500,000 × 50", f"{extra:.1f} MB", "under 20 MB", extra < 20)
