"""Times every public function on one input, and measures its peak memory.

`python growth.py AXIS SIZE FOLDER` prints one JSON object. It needs Linux's /proc.
"""

import ctypes
import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

os.environ["MPLBACKEND"] = "agg"

import matplotlib.pyplot as plt

import lineal


def table(rows, columns=5, levels=8, groups=50):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1))
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(columns)])
    codes = rng.permutation(rows) % levels
    y = 60 + X[:, :5].sum(axis=1) + np.sin(codes) + rng.standard_normal(rows)
    return frame.assign(y=y, level=codes, group=rng.permutation(rows) % groups)


def calls(axis, size, folder):
    shapes = {"rows": (size,), "columns": (10_000, size), "levels": (100_000, 5, size)}
    frame = data = table(*shapes.get(axis, (300_000, 5, 3, size)))
    if axis == "rows":
        frame.to_parquet(data := folder / "rows.parquet", row_group_size=100_000)
    formula, both = "y ~ . - group - level + C(level)", ("y ~ . - group - level + C(level)", data)
    X, Y = frame.drop(columns=["y", "level", "group"]), frame[["y", "group"]]
    fit, small = lineal.ols(*both), lineal.ols("y ~ x0 + C(level)", data)
    fit.save(folder / "fit.json")

    by_groups = {
        "ols, clustered": lambda: lineal.ols(*both, cluster="group").se,
        "ols_by": lambda: lineal.ols_by(formula, data, "group"),
        "cross_validate, fold ids": lambda: lineal.cross_validate(*both, folds="group"),
        "lasso, fold ids": lambda: lineal.lasso(*both, folds="group", alphas=[0.1, 0.01]),
    }
    if axis == "groups":
        return by_groups
    if axis != "rows":  # fifty fits of the whole width say nothing more than one
        del by_groups["cross_validate, fold ids"], by_groups["lasso, fold ids"]
    plain = "ols ridge lasso elastic_net lasso_path sgd quantile huber accumulate boxcox".split()
    plain += ["cross_validate", "stepwise"]
    methods = "check influence dfbetas residuals vif summary equation coefficients".split()
    return {
        **{name: lambda name=name: getattr(lineal, name)(*both) for name in plain},
        **by_groups,
        "ols, HC3": lambda: lineal.ols(*both, cov="HC3").se,
        "ols, HAC": lambda: lineal.ols(*both, cov="HAC").se,
        "cross_validate, loo": lambda: lineal.cross_validate(*both, folds="loo"),
        "cross_validate, lasso": lambda: lineal.cross_validate(
            *both, model=lineal.lasso, alpha=0.1, folds=3
        ),
        "best_subsets": lambda: lineal.best_subsets("y ~ x0 + x1 + x2 + C(level)", data),
        "select_degree": lambda: lineal.select_degree("y ~ x0 + C(level)", data, max_degree=3),
        "ols_rolling": lambda: lineal.ols_rolling(
            formula, data if axis == "rows" else frame[:300], 250
        ),
        "ols_many": lambda: lineal.ols_many(X, Y),
        "Accumulator": lambda: lineal.Accumulator(formula).add(data).fit(),
        "RunningLine": lambda: lineal.RunningLine().add(frame.x0, frame.y).slope,
        "SGD": lambda: lineal.SGD().add(X, frame.y),
        "compare": lambda: lineal.compare(small, fit),
        "train_test_split": lambda: fit.evaluate(lineal.train_test_split(data)[1]),
        **{
            name: lambda name=name: getattr(lineal, name)(data)
            for name in ("describe", "correlation", "covariance")
        },
        **{name: getattr(fit, name) for name in methods},
        **{
            name: lambda name=name: getattr(fit, name)(data)
            for name in ("predict", "predict_interval", "evaluate")
        },
        "predict_to": lambda: fit.predict_to(data, folder / "out.parquet", "group"),
        "anova": lambda: fit.anova(2),
        "test": lambda: fit.test("x0 = x1"),
        "save": lambda: fit.save(folder / "saved.json"),
        "load": lambda: lineal.load(folder / "fit.json"),
        "metrics": lambda: lineal.metrics.rmse(frame.y, frame.x0),
        "plot.explore": lambda: lineal.plot.explore(data, "y"),
        "plot.fit": lambda: lineal.plot.fit(fit),
        "report": lambda: fit.report(folder / "report.html"),
        "sklearn": lambda: lineal.sklearn.RidgeCV().fit(X, frame.y),
    }


def megabytes(field):
    return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1024


def measure(call):
    """Seconds, and the megabytes by which the resident memory rose."""
    plt.close("all")
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = megabytes("VmRSS:"), time.perf_counter()
    call()
    return time.perf_counter() - start, megabytes("VmHWM:") - before


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    axis, size, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    for warm_up in calls("rows", 2000, folder).values():
        warm_up()
    results = {}
    for name, call in calls(axis, size, folder).items():
        results[name] = measure(call)
        print(name, results[name], file=sys.stderr, flush=True)
    print(json.dumps(results))
