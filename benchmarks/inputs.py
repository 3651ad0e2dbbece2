"""Seeded inputs for the benchmarks."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

DATA = Path(__file__).parent / "data"
COLUMNS = [f"x{j}" for j in range(10)]
FORMULA = "y ~ " + " + ".join(COLUMNS)
PEAK = "int(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1]) / 1000"


def regression(n, p, correlation=0.0, effects=None):
    """Neighbouring columns have the given correlation. With `effects`, only so many matter."""
    rng = np.random.default_rng([n, p])
    X = rng.standard_normal((n, p))
    for j in range(1, p if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    slopes = rng.standard_normal(p) * (rng.permutation(p) < (effects or p))
    return X, 1 + X @ slopes + rng.standard_normal(n)


def table(n, p, levels=0):
    X, y = regression(n, p)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(p)]).assign(y=y)
    if levels:
        frame["g"] = np.array([f"g{k:04}" for k in range(levels)])[
            np.random.default_rng(0).integers(0, levels, n)
        ]
    return frame


def written(name, write):
    """A file that `write(path)` makes, unless an earlier run has."""
    if not (path := DATA / name).exists():
        DATA.mkdir(exist_ok=True)
        write(partial := path.with_name("partial"))
        partial.rename(path)
    return path


def csv_file(copies=1):
    """5M rows of 11 columns with four decimals, 420 MB, so many times over."""

    def write(path):
        frame = pl.from_pandas(table(5_000_000, 10) * 7)
        with open(path, "wb") as file:
            for copy in range(copies):
                frame.write_csv(file, include_header=copy == 0, float_precision=4)

    return written(f"numbers_{copies}.csv", write)


def python(code, stdin=None):
    return subprocess.check_output([sys.executable, "-c", code], stdin=stdin, text=True)


def with_constant(X):
    return np.column_stack([np.ones(len(X)), X])
