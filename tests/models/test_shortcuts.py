"""The array shortcut and the single-row shortcut give what the general path gives."""

import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal.models import least_squares
from lineal.results import prediction
from support import close, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")

FORMULAS = [
    "y ~ x + z",
    "y ~ 0 + x + z",
    "y ~ x * g + h",
    "y ~ 0 + g:h + z",
    "y ~ poly(x, 2, raw=True):h + C(k) + I(x * z)",
    "log(x) ~ abs(z) + g / y",
]


def hostile_arrays(seed):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([3, 20, 300, 5000])), int(rng.integers(1, 9))
    plain = rng.standard_normal((n, p))
    y = plain @ rng.standard_normal(p) + rng.standard_normal(n) + rng.choice([0, 1e9])
    X = plain * 10.0 ** rng.choice([-8, 0, 0, 8], p) + rng.choice([0, 0, 1e3], p)
    X[:, rng.random(p) < 0.2] = 1e9 + plain[:, :1].round()  # often the same column twice
    X = X.astype(rng.choice(["f8", "f8", "f4", "i8"]), order=rng.choice(["C", "F"]))
    return X, y, bool(seed % 3)


@pytest.mark.parametrize("seed", range(60))
def test_plain_arrays_fit_as_any_other_rows_do(seed, monkeypatch):
    X, y, intercept = hostile_arrays(seed)
    assert least_squares.fit_arrays(X, y, intercept) is not None
    short = lineal.ols(X, y, intercept=intercept)
    monkeypatch.setattr(least_squares, "fit_arrays", lambda *_: None)
    general = lineal.ols(X, y, intercept=intercept)
    assert short._state().keys() == general._state().keys()
    assert short.summary() == general.summary()
    for name in ("coef", "se", "r2", "aic", "n", "rank"):
        np.testing.assert_array_equal(getattr(short, name), getattr(general, name))
    np.testing.assert_array_equal(short.residuals(), general.residuals())


@pytest.mark.parametrize("seed", range(30))
def test_a_row_of_numbers_is_predicted_as_in_a_batch(seed):
    X, y, intercept = hostile_arrays(seed)
    fit, rows = lineal.ols(X, y, intercept=intercept), X[:3].astype(float)
    expected = prediction.predict(fit.model, rows, "raise")
    rounding = 1e-15 * (np.abs(y).max() + np.abs(fit.slopes) @ np.abs(rows).max(axis=0))
    close(fit.predict(rows), expected, 0, rounding)
    close(fit.predict(sparse.csr_array(rows)), expected, 0, 4 * rounding)
    for form in (np.asarray, list, lambda row: {f"x{j}": value for j, value in enumerate(row)}):
        close([fit.predict_one(form(row)) for row in rows], expected, 0, rounding)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("offset", [0, 1e6])
def test_named_rows_are_added_and_predicted_as_in_a_batch(formula, offset, monkeypatch):
    table = mixed_table(1, 300)
    table = table.assign(z=table.z + offset, y=table.y * 1e8)
    records, whole = table.to_dict("records"), lineal.ols(formula, table)
    accumulator = lineal.Accumulator(formula)
    for record in records:
        accumulator.add(record)
    assert accumulator._stream.buffer is not None
    close(accumulator.fit().coef, whole.coef, 1e-6)
    close(accumulator.fit().rss, whole.rss, 1e-8)
    expected = whole.predict(table)
    monkeypatch.delattr(prediction, "predict")
    close(list(map(whole.predict_one, records)), expected, 0, 1e-7 * expected.std())


@pytest.mark.parametrize("bad", [np.nan, None, np.inf, "text"])
@pytest.mark.parametrize("formula", FORMULAS[::2])
def test_a_bad_row_has_the_fate_that_it_has_in_a_batch(formula, bad):
    def outcome(call):
        try:
            return repr(float(call()))
        except lineal.DataError as error:
            return str(error)

    table = mixed_table()
    fit, row = lineal.ols(formula, table), table.iloc[0].to_dict() | {"x": bad}
    batch = {name: [value] for name, value in row.items()}
    assert outcome(lambda: fit.predict_one(row)) == outcome(lambda: fit.predict(batch)[0])
    one, many = (lineal.Accumulator(formula).add(table).add(table.iloc[1]) for _ in range(2))
    assert outcome(lambda: one.add(row).n) == outcome(lambda: many.add(batch).n)
