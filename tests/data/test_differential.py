"""Every source gives the same answer in every function, on random formulas and messy tables.

LINEAL_TEST_SEEDS=500 makes a long run of it. Least squares is also held to NumPy on a design that
formulaic builds, so that the sources cannot all be wrong together.
"""

import gzip
import itertools
import os
import re

import dask.dataframe as dd
import duckdb
import formulaic
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import lineal
from support import close

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SEEDS = range(int(os.environ.get("LINEAL_TEST_SEEDS", 10)))
TERMS = "x z flag g C(k) C(f) log(x) I(x*z) scale(z) poly(x,2) x:g z*g g*C(k) twice".split()


def draw_table(rng):
    """Every number is exact in each dtype that it may get, and in a file."""
    n = int(rng.integers(120, 260))
    x, z, k = rng.integers(8, 80, n) / 8, rng.integers(-300, 300, n), rng.integers(1, 4, n)
    g = rng.choice(["b", "c", "é d", "rare"], n, p=[0.4, 0.3, 0.25, 0.05])
    y = np.round((30 + x + z / 90 + (g == "c") + rng.standard_t(5, n)) * 1024) / 1024
    table = pd.DataFrame({"y": y, "x": x, "z": z, "k": k, "g": g, "twice": 2 * x})
    table = table.assign(flag=rng.random(n) < 0.4, f=rng.choice([0.1, 0.7, 12.3], n))
    table = table.assign(w=rng.integers(0, 9, n) / 4, n=rng.integers(0, 4, n))
    table = table.assign(site=rng.integers(0, 12, n), fold=rng.integers(0, 3, n))
    table = table.convert_dtypes().astype({"y": float, "x": float, "f": float})
    for name in rng.choice(["y", "x", "z", "k", "g", "f", "flag", "w", "site"], rng.integers(4)):
        table[name] = table[name].mask(rng.random(n) < 0.08)
    if rng.random() < 0.6:  # which gives batches of one level, and of nothing but gaps
        by = rng.choice(["g", "k", "x", "y", "site", "w"])
        table = table.sort_values(by, na_position=rng.choice(["first", "last"]), kind="stable")
    return table.reset_index(drop=True)


def retyped(rng, table):
    choices = {
        "x": ["float32", "Float64", "float64[pyarrow]", object],
        "z": ["Int16", "float32", "int32[pyarrow]", object],
        "k": ["UInt8", "float64"],
        "f": ["float32", "Float32", "float64"],
        "g": ["string", object, "category"],
        "site": ["Int64", "float64"],
    }
    return table.astype({name: own[rng.integers(len(own))] for name, own in choices.items()})


def sources(rng, table, folder):
    """By name, a function that gives the source afresh."""
    edges = [0, 0, *np.sort(rng.integers(0, len(table), 7)), len(table), len(table)]
    parts = [table[start:end] for start, end in itertools.pairwise(edges)]
    typed, arrow = retyped(rng, table), pa.table(table).replace_schema_metadata()
    table.to_csv(folder / "a.csv", index=False)
    (folder / "a.csv.gz").write_bytes(gzip.compress((folder / "a.csv").read_bytes()))
    (folder / "parts").mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(folder / "parts" / f"{number:02}.parquet", index=False)
        part.to_csv(folder / f"part-{number}.csv", index=False, sep=";", decimal=",")
    libraries = [lambda part: retyped(rng, part), pl.from_pandas, pa.table]
    mixed = [libraries[rng.integers(3)](part) for part in parts]
    masked = {
        name: np.ma.array(column.bfill().ffill().tolist(), mask=column.isna())
        for name, column in table.items()
    }
    repeatable = {
        "retyped": typed,
        "polars": pl.from_pandas(table).cast({"f": pl.Float32, "g": pl.Categorical, "k": pl.Int8}),
        "arrow": arrow,
        "masked": masked,
        "lists": arrow.to_pydict(),
        "records": arrow.to_pylist(),
        "text": table.astype({"x": "string", "z": "string", "y": "string"}),
        "mixed": mixed,
        "lazy": pl.from_pandas(table).lazy(),
        "csv": folder / "a.csv",
        "gzip": str(folder / "a.csv.gz"),
        "glob": str(folder / "part-*.csv"),
        "paths": [str(folder / f"part-{number}.csv") for number in range(len(parts))],
        "folder": folder / "parts",
        "dataset": pyarrow.dataset.dataset(folder / "parts"),
        "duckdb": duckdb.connect().from_arrow(arrow),
        "dask": dd.from_map(lambda number: parts[number], range(len(parts)), meta=table[:0]),
    }
    once = {"generator": lambda: iter(mixed), "reader": lambda: arrow.to_reader(37)}
    return {name: lambda own=own: own for name, own in repeatable.items()} | once


def numbers(table):
    frame = table if isinstance(table, pd.DataFrame) else table.to_pandas()
    return frame.select_dtypes("number").to_numpy(float).ravel()


def drawn(figure):
    points = [own.get_offsets().data for axes in figure.axes for own in axes.collections]
    plt.close(figure)
    return np.sort(np.concatenate(points).ravel())


def questions(formula, keywords, fit, folder):
    """Each takes a source, and gives numbers."""

    def model(function, *attributes, **own):
        def ask(data):
            result = function(formula, data, **keywords, **own)
            return np.concatenate([np.ravel(getattr(result, name)) for name in attributes])

        return ask

    def written(data):
        fit.predict_to(data, folder / "out.parquet", "site", level=0.9, unseen="nan")
        return numbers(pl.read_parquet(folder / "out.parquet").cast(pl.Float64, strict=False))

    def fitted(data, **own):
        return lineal.ols(formula, data, **keywords, **own)

    def split(data):
        parts = lineal.train_test_split(data)
        return sum(fit.evaluate(part, counts="n", unseen="nan").n for part in parts)

    scores, penalised = ("rmse", "mae", "n", "n_skipped"), ("rmse", "alpha")
    accumulate = lineal.accumulate
    return {
        "ols": model(lineal.ols, "coef", "se", "n", "n_dropped", "aic", "rmse"),
        "HC3": model(lineal.ols, "se", cov="HC3"),
        "HAC": model(lineal.ols, "se", cov="HAC"),
        "clusters": model(lineal.ols, "p", cluster="site"),
        "ridge": model(lineal.ridge, *penalised, folds=4, alphas=[0.01, 0.1, 1]),
        "lasso": model(lineal.lasso, *penalised, folds="fold", alphas=[0.01, 0.1, 1]),
        "elastic_net": model(lineal.elastic_net, "coef", alpha=0.05),
        "lasso_path": model(lineal.lasso_path, "alphas", alphas=3),
        "sgd": model(lineal.sgd, "loss_history", batch_size="full", epochs=3, learning_rate=0.01),
        "quantile": model(lineal.quantile, "loss", q=0.3),
        "huber": model(lineal.huber, "coef", "se"),
        "rolling": model(lineal.ols_rolling, "coef", "n", window=90),
        "stepwise": model(lineal.stepwise, "rss", "rank"),
        "boxcox": model(lineal.boxcox, "loglik"),
        "select_degree": model(lineal.select_degree, "validation_rmse", max_degree=2),
        "folds": model(lineal.cross_validate, "rmse", "r2", "n", folds=5),
        "loo": model(lineal.cross_validate, *scores, folds="loo"),
        "refits": model(lineal.cross_validate, *scores, folds=3, model=lineal.ridge, alpha=0.1),
        "best_subsets": lambda data: lineal.best_subsets(formula, data, **keywords)["rss"],
        "ols_by": lambda data: numbers(lineal.ols_by(formula, data, "fold", **keywords)),
        "accumulate": lambda data: accumulate(formula, data, half_life=70, **keywords).fit().se,
        "add": lambda data: lineal.Accumulator("y ~ x * g", **keywords).add(data).fit().se,
        "compare": lambda data: numbers(lineal.compare(fitted(data), fit)),
        "predict": lambda data: fit.predict(data, unseen="nan"),
        "predict_interval": lambda data: numbers(fit.predict_interval(data, unseen="nan")),
        "predict_to": written,
        "evaluate": lambda data: fit.evaluate(data, weights="w", unseen="nan"),
        "residuals": fit.residuals,
        "influence": lambda data: numbers(fit.influence(data)),
        "dfbetas": lambda data: numbers(fit.dfbetas(data)),
        "check": lambda data: [own.statistic for own in fit.check(data).values()],
        "train_test_split": split,
        "describe": lambda data: numbers(lineal.describe(data))[:36],
        "covariance": lambda data: lineal.covariance(data, missing="drop")["y"].to_numpy()[:3],
        "plot": lambda data: drawn(lineal.plot.predicted(fitted(data))),
    }


def outcome(ask, data):
    try:
        return np.ravel(ask(data)).astype(float)
    except (lineal.DataError, lineal.FormulaError) as error:
        return error


def check_against_numpy(fit, formula, table, keywords):
    roles = [keywords[role] for role in ("weights", "counts") if keywords[role]]
    rows = table.dropna(subset=[*fit.model.design.formula.inputs, "y", *roles])
    rows = rows[(rows[roles] > 0).all(axis=1)].astype({"z": float, "k": float, "flag": float})
    response, design = formulaic.model_matrix(formula, rows.astype({"g": object}))
    roots = np.sqrt(rows[roles].astype(float).prod(axis=1).to_numpy())[:, None]
    X, y = design.to_numpy(float) * roots, response.to_numpy() * roots
    coefficients, _, rank, _ = np.linalg.lstsq(X / np.maximum(abs(X).max(axis=0), 1e-9), y, 1e-10)
    residuals = y - X / np.maximum(abs(X).max(axis=0), 1e-9) @ coefficients
    close([fit.rank, *fit.residuals()], [rank, *(residuals / roots).ravel()], atol=1e-8)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_source_gives_one_answer_in_every_function(seed, tmp_path, small_blocks):
    rng = np.random.default_rng(seed)
    table = draw_table(rng)
    formula = "y ~ x + " + " + ".join(rng.choice(TERMS, rng.integers(1, 4), replace=False))
    keywords = {"weights": rng.choice(["w", None]), "counts": rng.choice(["n", None])}
    keywords["missing"] = "drop"
    fit = lineal.ols(formula, table, **keywords)
    check_against_numpy(fit, formula, table, keywords)

    made, differences = sources(rng, table, tmp_path), []
    for number, (question, ask) in enumerate(questions(formula, keywords, fit, tmp_path).items()):
        expected = outcome(ask, table)
        for name in list(made)[(seed + number) % 5 :: 5]:  # five seeds make every pair
            actual = outcome(ask, made[name]())
            if name in ("generator", "reader") and re.search("only once|another read", str(actual)):
                continue
            if isinstance(expected, Exception) or isinstance(actual, Exception):
                is_same = type(actual) is type(expected)
            else:
                is_same = actual.shape == expected.shape
                is_same = is_same and np.allclose(actual, expected, 1e-6, 1e-8, equal_nan=True)
            if not is_same:
                differences.append(f"{question} from {name}: {actual!s:.150} for {expected!s:.150}")
    assert not differences, "\n".join([f"{formula}, {keywords}", *differences])
