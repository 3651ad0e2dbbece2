"""Predictions for new levels, and from fewer inputs than a model was fitted on."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lineal
from support import close, dataset, linear_data

TRIAL = dataset("trial")
pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ dose + diet + x",
        "y ~ 0 + dose * x + diet",
        "y ~ dose * diet + ns(x, 2):diet",
        "y ~ C(dose, Sum) * C(diet, base='meat') + offset(x)",
        "y ~ x + diet | dose",
        "y ~ x | dose + diet",
        "y ~ dose + x + I(2 * x) | diet",
    ],
)
def test_a_new_level_has_the_mean_of_the_levels_predictions(formula, tmp_path):
    lineal.ols(formula, TRIAL).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    new = pd.DataFrame(
        {"dose": ["?", "low", "?", "mid"], "diet": ["fish", "?", "!", "meat"], "x": 3}
    )
    expected = []
    for row in new.itertuples():
        doses = TRIAL.dose.unique() if row.dose == "?" else [row.dose]
        diets = TRIAL.diet.unique() if row.diet in "?!" else [row.diet]
        cells = pd.DataFrame(itertools.product(doses, diets, [3]), columns=new.columns)
        expected.append(fit.predict(cells).mean())
    close(fit.predict(new, unseen="mean"), expected)
    close([fit.predict_one(row, unseen="mean") for row in new.to_dict("records")], expected)
    new.to_csv(tmp_path / "new.csv", index=False)
    fit.predict_to(tmp_path / "new.csv", tmp_path / "out.csv", unseen="mean")
    close(pd.read_csv(tmp_path / "out.csv").prediction, expected)
    assert fit.evaluate(new.assign(y=expected), unseen="mean").rmse < 1e-12


def test_a_mean_over_an_empty_cell_is_not_estimable():
    fit, new = lineal.ols("y ~ arm * diet", TRIAL), {"arm": ["?", "?"], "diet": ["fish", "meat"]}
    cell_means = TRIAL.query("diet == 'meat'").groupby("arm").y.mean()
    close(fit.predict(new, unseen="mean"), [None, cell_means.mean()])
    assert np.isnan(fit.predict_one({"arm": "?", "diet": "fish"}, unseen="mean"))
    with pytest.raises(ValueError, match="no interval"):
        fit.predict_interval(new, unseen="mean")


def test_a_new_level_takes_the_mean_in_its_connected_set():
    table = TRIAL.assign(firm=TRIAL.dose + TRIAL.diet, year=TRIAL.site.astype(str) + TRIAL.diet)
    fit = lineal.ols("y ~ x | firm + year", table)
    cells = {"x": [1] * 3, "firm": ["lowfish", "midfish", "highfish"], "year": ["2fish"] * 3}
    actual = fit.predict_one({"x": 1, "firm": "new", "year": "2fish"}, unseen="mean")
    close(actual, fit.predict(cells).mean())


def test_inputs_with_no_effect_are_not_needed():
    fit = lineal.lasso("y ~ z + w + arm + C(site):w", TRIAL, alpha=0.55)
    assert np.flatnonzero(fit.slopes).tolist() == [0]
    expected = fit.intercept + 2 * fit.slopes[0]
    for row in {"z": 2}, {"z": 2, "w": None, "arm": "new"}:
        close(fit.predict_one(row), expected)
        close(fit.predict({name: [value] for name, value in row.items()}), expected)
    close(fit.predict_one([2, None, "x", 1]), expected)
    assert fit.evaluate(TRIAL[["y", "z"]]) == fit.evaluate(TRIAL)


@pytest.mark.parametrize("form", [np.array, list, sparse.csr_array, pd.DataFrame])
def test_a_gap_in_a_column_with_no_effect_does_no_harm(form):
    fit = lineal.lasso(*linear_data(), alpha=1.2)
    assert fit.slopes[0] == 0 < fit.slopes[2]
    rows, expected = [[np.nan, 1, 2], [1, 1, np.nan]], fit.predict_one([0, 1, 2])
    close(fit.predict(form(rows)), [expected, None])
    close(fit.predict_one(rows[0]), expected)


@pytest.mark.parametrize("unseen", ["raise", "mean"])
def test_a_row_of_texts_is_read_as_a_file_would_be(unseen):
    table = TRIAL.assign(flag=TRIAL.treated > 0, diet=TRIAL.diet.where(TRIAL.site > 1))
    fit = lineal.ols("y ~ C(flag) + C(diet, missing='level') + dose", table)
    expected = fit.predict_one({"flag": True, "diet": None, "dose": "low"})
    for gap in "", "NA":
        row = {"flag": "true", "diet": gap, "dose": " low"}
        close(fit.predict_one(row, unseen=unseen), expected)
        close(fit.predict(pd.DataFrame([row]), unseen=unseen), expected)
