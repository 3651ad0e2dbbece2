import numpy as np
import pytest

import lineal
from support import close, linear_data


def aliased_fit(X, y, **keywords):
    with pytest.warns(lineal.CollinearityWarning) as caught:
        fit = lineal.ols(X, y, **keywords)
    assert repr(fit.aliased[0]) in str(caught[0].message)
    return fit


def test_columns_of_very_different_scale_are_kept():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0, 1e7, 500), rng.integers(0, 2, 500)
    fit = lineal.ols(np.column_stack([a, b]), 1e-7 * a + 3 * b)
    close([*fit.slopes, fit.r2], [1e-7, 3, 1], 1e-13)


def test_timestamps_and_a_cubic_in_years():
    i = np.arange(100)
    close(lineal.ols(1.7e9 + 60 * i, 2 + i / 2).slopes, 1 / 120, 1e-15)
    years = np.arange(1990, 2026)
    y = (years - 2008.0) ** 3 - 50 * (years - 2008)
    for X in (years, years.astype(np.float32)):
        close(lineal.ols(X, y, degree=3).predict(X), y, atol=1e-5)


def test_the_later_of_dependent_columns_is_aliased():
    X, y = linear_data()
    fit = aliased_fit(np.column_stack([X[:, :2], X[:, 1] + 5, X[:, 2]]), y)
    plain = lineal.ols(X, y)
    assert (fit.aliased, fit.rank, fit.slopes[2]) == (["x2"], 4, 0)
    close(fit.se, np.insert(plain.se, 3, np.nan), 1e-12)
    close(fit.residuals(), plain.residuals(), atol=1e-12)


@pytest.mark.parametrize("n", [100, 1_000_000])
def test_a_duration_inherits_the_rounding_of_its_timestamps(n):
    rng = np.random.default_rng(1)
    start, duration = 1.7e9 + rng.uniform(0, 1e6, n), rng.uniform(0, 100, n)
    fit = aliased_fit(np.column_stack([start, start + duration, duration]), rng.standard_normal(n))
    assert fit.aliased == ["x2"]


def test_one_hot_columns_and_float32_sums():
    rng = np.random.default_rng(2)
    y = rng.standard_normal(500_000)
    assert aliased_fit(np.eye(4)[rng.integers(0, 4, len(y))], y).aliased == ["x3"]
    X = rng.standard_normal((len(y), 2)).astype(np.float32)
    assert aliased_fit(np.column_stack([X, X.sum(axis=1)]), y).aliased == ["x2"]
    stamps = (1.7e9 + rng.uniform(0, 3e7, len(y))).astype(np.float32)
    assert lineal.ols(stamps, y).aliased == []


def test_a_dependence_survives_many_single_rows():
    accumulator, (X, y) = lineal.Accumulator(), linear_data(n=100_000, p=2)
    for (a, b), value in zip(X.tolist(), y.tolist()):
        accumulator.add((a, b, a + b), value)
    assert aliased_fit(accumulator, None).aliased == ["x2"]


@pytest.mark.parametrize("n", [10, 20_000])
def test_a_constant_response(n):
    fit = lineal.ols(linear_data(n=n)[0], np.full(n, 0.1))
    assert fit.coef.tolist() == [0.1, 0, 0, 0]
    assert np.isnan([fit.r2, fit.f, *fit.t, *fit.p]).all()
    assert "constant" in fit.summary()


def test_too_few_rows_or_a_constant_column():
    assert aliased_fit(np.full(9, 0.3), np.arange(9)).coef[0] == 4
    line = lineal.ols([1, 3], [2, 8])
    close([*line.coef, *line.se], [-1, 3, None, None], 1e-15)
    assert "no residual degrees of freedom" in line.summary()
    X, y = linear_data(n=5, p=60)
    wide = aliased_fit(X, y)
    assert wide.aliased == [f"x{j}" for j in range(4, 60)]
    assert np.isnan(wide.se).all()
    close(wide.predict(X), y, 1e-12)
