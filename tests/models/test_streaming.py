import pickle

import numpy as np
import pytest

import lineal
from support import close, dataset, linear_data, mixed_table, pieces

TABLE = mixed_table()


def test_running_line_on_cars():
    cars, line = dataset("cars"), lineal.RunningLine()
    assert np.isnan(line.slope)
    for speed, distance in zip(cars.speed[:30].tolist(), cars.dist[:30].tolist()):
        line.add(speed, distance)
    line = line.merge(lineal.RunningLine().add(cars.speed[30:], cars.dist[30:]))
    close([line.intercept, line.slope, line.fit().adj_r2], [-17.579, 3.932, 0.6438], 2e-4)
    close([line.correlation, line.n], [0.8068949, 50], 1e-7)


def test_half_life_equals_decaying_weights():
    X, y = linear_data(n=900)
    expected = lineal.ols(X, y, weights=0.5 ** (np.arange(899, -1, -1) / 120))
    first, second = (
        lineal.Accumulator(half_life=120).add(X[:300], y[:300]),
        lineal.Accumulator(half_life=120),
    )
    for row, value in zip(X[300:700], y[300:700]):
        second.add(row, value)
    fit = first.merge(second.add(X[700:], y[700:])).fit()
    close([*fit.coef, fit.r2, fit.n], [*expected.coef, expected.r2, 900], 1e-12)


def test_half_life_follows_a_change_and_keeps_honest_errors():
    fits = []
    for seed in range(300):
        (X, y), line = linear_data(seed, 20_000, 1), lineal.RunningLine(half_life=10)
        fits.append(line.add(X, -y).add(X, y).fit())
    close(np.mean([fit.slopes for fit in fits]), 1, 0.05)
    close(np.mean([fit.se[1] for fit in fits]), np.std([fit.slopes for fit in fits]), 0.15)


def test_a_failed_add_changes_nothing_and_a_fit_is_a_snapshot():
    accumulator = lineal.Accumulator("y ~ x + g").add(TABLE[:100])
    fit = accumulator.fit()
    for bad in (
        [TABLE[100:], TABLE.assign(x=np.nan)],
        {"y": 1, "x": np.inf, "g": "b"},
        {"y": 1, "x": 1},
    ):
        with pytest.raises(lineal.DataError):
            accumulator.add(bad)
    assert accumulator.fit().coef.tolist() == fit.coef.tolist()
    assert (accumulator.add(TABLE[100:]).n, fit.n) == (400, 100)


@pytest.mark.parametrize("formula", ["y ~ x + z", "log(x) ~ y + z * h + g + C(k)"])
def test_rows_from_dicts(formula):
    accumulator = lineal.Accumulator(formula)
    for row in TABLE.to_dict("records"):
        accumulator.add(row)
    close(accumulator.fit().coef, lineal.ols(formula, TABLE).coef, 1e-11)


def test_accumulators_with_different_levels_merge():
    formula = "y ~ x + g + C(k) + x:h"
    parts = [
        TABLE[TABLE.g == "c"],
        TABLE[(TABLE.g != "c") & (TABLE.k == 1)],
        TABLE[(TABLE.g != "c") & (TABLE.k > 1)],
    ]
    a, b, c = (lineal.accumulate(formula, part) for part in parts)
    close(a.merge(b).merge(c).fit().se, lineal.ols(formula, TABLE).se, 1e-11)
    assert a.n == len(parts[0])
    with pytest.raises(lineal.DataError, match="different models"):
        a.merge(lineal.accumulate("y ~ x", TABLE))


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ 0 + g", "y ~ z:h + C(k)", "x ~ y + h"])
def test_sub_models_need_no_new_read(formula):
    accumulator = lineal.accumulate("y ~ x + z * h + g + C(k)", iter(pieces(TABLE, 64)))
    fit, expected = lineal.ols(formula, accumulator), lineal.ols(formula, TABLE)
    assert fit.names == expected.names
    close(fit.se, expected.se, 1e-11)


def test_sub_models_warn_of_outside_drops():
    accumulator = lineal.accumulate(
        "y ~ x + z", TABLE.assign(z=TABLE.z.where(TABLE.k > 1)), missing="drop"
    )
    with pytest.warns(UserWarning, match="'z'"):
        assert lineal.ols("y ~ x", accumulator).n == (TABLE.k > 1).sum()
    with pytest.raises(lineal.FormulaError, match="no term 'log"):
        lineal.ols("y ~ log(x)", accumulator)


@pytest.mark.parametrize(
    "make",
    [
        lineal.RunningLine,
        lambda: lineal.Accumulator(half_life=40),
        lambda: lineal.Accumulator(folds=3),
        lambda: lineal.SGD(l1=0.01),
    ],
)
def test_saving_and_resuming_changes_no_bit(make, tmp_path):
    X, y = linear_data(n=500, p=1)

    def feed(model, start, end):
        model.add(X[start : start + 50], y[start : start + 50])
        for row in range(start + 50, end):
            model.add(X[row], y[row])
        return model

    straight = feed(feed(make(), 0, 250), 250, 500).fit().coef.tolist()
    feed(make(), 0, 250).save(tmp_path / "half.json")
    for resumed in (
        lineal.load(tmp_path / "half.json"),
        pickle.loads(pickle.dumps(feed(make(), 0, 250))),
    ):
        assert feed(resumed, 250, 500).fit().coef.tolist() == straight
