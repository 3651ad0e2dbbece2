import json

import numpy as np
import pytest

import lineal
from support import REFERENCE, close, dataset

TABLE = dataset("awkward").dropna().query("w > 0")
NEW = {"x": [40.0, 60.0]}
INVERSES = {
    "I(100 * log(y + 10))": lambda v: np.exp(v / 100) - 10,
    "I(log(y + 10) / log(2))": lambda v: 2**v - 10,
    "log10(1000 - y)": lambda v: 1000 - 10**v,
    "I(-y / 3)": lambda v: -3 * v,
    "I(1 / (y + 100))": lambda v: 1 / v - 100,
    "I((y + 50) ** 0.25)": lambda v: v**4 - 50,
    "I(y ** 3)": np.cbrt,
    "I(1.01 ** y)": lambda v: np.log(v) / np.log(1.01),
    "exp(y / 90)": lambda v: 90 * np.log(v),
    "sqrt(log1p(y + 50))": lambda v: np.expm1(v**2) - 50,
    "boxcox(y + 50, -0.5)": lambda v: (1 - v / 2) ** -2 - 50,
    "scale(y)": lambda v: TABLE.y.mean() + TABLE.y.std() * v,
    "y": lambda v: v,
}


@pytest.mark.parametrize("response", INVERSES)
def test_every_column_is_on_the_original_scale(response):
    fit, undo = lineal.ols(f"{response} ~ x", TABLE), INVERSES[response]
    inner, outer = fit.predict_interval(NEW), fit.predict_interval(NEW, original_scale=True)
    fitted = inner["fit"].to_numpy()
    for values in outer["fit"], fit.predict(NEW, original_scale=True):
        close(values, undo(fitted))
    close(fit.predict_one(40, original_scale=True), undo(fitted[0]))
    for kind in "conf", "pred":
        names = f"{kind}_low", f"{kind}_high"
        close(outer[names], np.sort(undo(inner[names].to_numpy())))
    step = inner["se"].to_numpy() * 1e-4
    close(outer["se"], abs(undo(fitted + step) - undo(fitted - step)) / 2e-4, 1e-6)
    errors = TABLE.y - undo(fit.predict(TABLE))
    close(fit.evaluate(TABLE, original_scale=True).mae, errors.abs().mean())


def test_the_standard_error_is_that_of_the_delta_method_in_r():
    fit = lineal.ols("I(100 * log(y + 10)) ~ x", TABLE)
    expected = json.loads((REFERENCE / "robust.json").read_text())["delta_method"]
    close(fit.predict_interval([60], original_scale=True)["se"], expected)


def test_a_limit_past_a_pole_is_infinite():
    fit = lineal.ols("I(1 / y) ~ x", {"x": [1, 2, 3, 4], "y": [1, 9, 2, 30]})
    limits = fit.predict_interval([4], original_scale=True)
    assert 0 < limits["pred_low"][0] < limits["fit"][0] < limits["pred_high"][0] == np.inf


@pytest.mark.parametrize("response", ["abs(y)", "I(y ** 2)", "I(y / x)", "I(y > 15)", "I(y % 7)"])
def test_a_transform_with_no_inverse_is_refused(response):
    with pytest.raises(lineal.FormulaError, match="no original scale.*Leave out original_scale"):
        lineal.ols(f"{response} ~ x", TABLE).predict(NEW, original_scale=True)
