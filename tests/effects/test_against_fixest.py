"""Absorbed effects, clusters and instruments give fixest's values, from every source."""

import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest

import lineal
from support import REFERENCE, close, dataset, pieces

CASES = json.loads((REFERENCE / "panels.json").read_text())
PANEL = dataset("panel")


def title(case):
    errors = "+".join(case["cluster"]) or case["cov"]
    return f"{case['formula']}, {errors}{', weighted' * case['weights']}"


def fit_case(case, data):
    function = lineal.iv if "tests" in case else lineal.ols
    weights, cluster = "w" if case["weights"] else None, case["cluster"] or None
    return function(
        case["formula"], data, weights=weights, cov=case["cov"], cluster=cluster, missing="drop"
    )


def assert_same(fit, case):
    assert fit.n == case["n"]
    for name in ("coef", "se", "p", "r2", "adj_r2", "within_r2"):
        close(getattr(fit, name, np.nan), case[name])
    if "tests" in case:
        tests = fit.iv_tests()
        close(np.column_stack([tests["statistic"], tests["p"]]), case["tests"])
        assert list(fit.first_stage) == list(case["first_stage"])
        for name, stage in case["first_stage"].items():  # fixest puts the instruments first
            close(sorted(fit.first_stage[name].coef), sorted(stage["coef"]))
            close(sorted(fit.first_stage[name].se), sorted(stage["se"]))


@pytest.mark.parametrize("case", CASES, ids=title)
def test_a_frame_and_its_saved_fit(case, tmp_path):
    fit = fit_case(case, dataset(case["table"]))
    assert_same(fit, case)
    fit.save(tmp_path / "fit.json")
    loaded = lineal.load(tmp_path / "fit.json")
    assert type(loaded) is type(fit) and loaded.formula == fit.formula
    assert_same(loaded, case)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    path = tmp_path_factory.mktemp("panel") / "panel.parquet"
    PANEL.to_parquet(path, row_group_size=100)
    return {
        "csv": REFERENCE / "data" / "panel.csv",
        "parquet": path,
        "polars": pl.from_pandas(PANEL),
        "sorted pieces": pieces(PANEL.sort_values(["kind", "person"]), 97),
        "dask": dd.from_pandas(PANEL, npartitions=3),
    }


@pytest.mark.parametrize("source", ["csv", "parquet", "polars", "sorted pieces", "dask"])
@pytest.mark.parametrize("case", CASES[3:-1:5], ids=title)
def test_every_source(case, source, sources):
    assert_same(fit_case(case, sources[source]), case)


def test_the_return_to_education():
    formula = "lwage ~ exper + expersq | educ ~ motheduc + fatheduc"
    fit = lineal.iv(formula, dataset("mroz"), missing="drop")
    place = fit.names.index("educ")
    assert (round(fit.coef[place], 4), round(fit.se[place], 4)) == (0.0614, 0.0314)


@pytest.mark.parametrize("case", [case for case in CASES if case["weights"]][::4], ids=title)
def test_counts_are_repeated_rows(case):
    counts = np.random.default_rng(0).choice([0, 1, 1, 1, 2, 3], len(PANEL))
    function = lineal.iv if "tests" in case else lineal.ols
    options = {"cov": case["cov"], "cluster": case["cluster"] or None, "missing": "drop"}
    counted = function(case["formula"], PANEL, weights="w", counts=counts, **options)
    repeated = fit_case(case, PANEL.loc[PANEL.index.repeat(counts)])
    for name in ("n", "coef", "se", "df_resid", "r2", "aic", "n_singletons"):
        close(getattr(counted, name, 0), getattr(repeated, name, 0))
