"""Splines, ranges, offsets, fills and contrasts, by every route."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal
from support import ANSWERS, REFERENCE, close, dataset, pieces

TRIAL, NEW = dataset("trial"), pd.DataFrame(ANSWERS["new"])
CASES = {case["formula"]: case for case in ANSWERS["fits"]}


@pytest.mark.parametrize("formula", CASES)
@pytest.mark.parametrize("source", ["table", "pieces", "file", "accumulator"])
def test_fits_equal_r(formula, source, small_blocks):
    data = {"pieces": pieces(TRIAL, 9), "file": REFERENCE / "data" / "trial.csv"}.get(source, TRIAL)
    if source == "accumulator":
        fit = lineal.accumulate(formula, data, missing="drop").fit()
    else:
        fit = lineal.ols(formula, data, missing="drop")
    for name in "coef", "se", "r2", "f", "aic":
        close(getattr(fit, name), CASES[formula][name])


@pytest.mark.parametrize("formula", CASES)
def test_predictions_equal_r(formula, tmp_path):
    case, fit = CASES[formula], lineal.ols(formula, TRIAL, missing="drop")
    fit.save(tmp_path / "fit.json")
    for own in fit, lineal.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit)):
        close(own.predict(pl.from_pandas(NEW)), case["predicted"])
        close([own.predict_one(row) for row in NEW.to_dict("records")], case["predicted"])
        close(own.predict_interval(NEW).se, case["predicted_se"])
        close(own.influence(TRIAL)["fitted"][:6], case["fitted"])
    close(lineal.ols(fit.formula, TRIAL, missing="drop").coef, case["coef"])


@pytest.mark.parametrize("formula", [f for f in CASES if "bs(" in f or "ns(" in f or "offset" in f])
def test_the_equation_gives_r_predictions(formula):
    right = lineal.ols(formula, TRIAL, missing="drop").equation(17).partition(" = ")[2]
    for level in ("high", "low", "mid", "fish", "meat"):
        right = right.replace(f" = {level}]", f" == '{level}')")
    functions = {"max": np.maximum, "log": np.log, "fill": pd.Series.fillna}
    values = eval(right.replace("[", "("), functions, dict(NEW))
    close(values, CASES[formula]["predicted"], 1e-7)
