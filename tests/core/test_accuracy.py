"""Properties checked against exact arithmetic."""

import functools

import numpy as np
import pytest

import lineal
from support import close, digits, exact_fit, linear_data

SHAPES = ["plain", "near_perfect", "offset", "sorted", "drifting", "wild_first", "wild_samples"]


@functools.cache
def problem(condition, shape, n=1200, p=4):
    rng = np.random.default_rng([int(np.log10(condition)), SHAPES.index(shape)])
    rotation = np.linalg.qr(rng.standard_normal((p, p)))[0]
    X = rng.standard_normal((n, p)) * np.geomspace(1, 1 / condition, p) @ rotation
    if shape == "offset":
        X += 1.7e9 / condition
    elif shape == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif shape == "drifting":
        X += np.linspace(0, 30, n)[:, None] * rotation[0]
    elif shape == "wild_first":
        X[0] *= 1e7 / condition**0.5
    elif shape == "wild_samples":  # the rows that the first guess at the centre comes from
        X[(2 * np.arange(9) + 1) * n // 18] += 1e4 / condition**0.25
    y = (
        3
        + X @ rng.uniform(1, 2, p)
        + rng.standard_normal(n) * (1e-9 if shape == "near_perfect" else 0.1)
    )
    return X, y, *exact_fit(X, y)


def householder_digits(X, y, expected):
    """The worst that LAPACK's QR of the centred data gives over 20 row orders."""
    rng, actual = np.random.default_rng(0), []
    for _ in range(20):
        rows = np.column_stack([X, y])[rng.permutation(len(y))]
        means = rows.mean(axis=0)
        R = np.linalg.qr(rows - means, mode="r")
        slopes = np.linalg.solve(R[:-1, :-1], R[:-1, -1])
        actual.append(digits([means[-1] - means[:-1] @ slopes, *slopes], expected))
    return min(actual)


cases = pytest.mark.parametrize(
    ("condition", "shape"), [(c, s) for c in (1, 1e1, 1e2, 1e4, 1e8, 1e12) for s in SHAPES]
)


@cases
def test_a_fit_in_memory_has_12_digits(condition, shape):
    X, y, coefficients, rss = problem(condition, shape)
    fit = lineal.ols(X, y)
    assert digits(fit.coef, coefficients) >= 12
    assert digits(fit.rss, rss) >= 10


@cases
@pytest.mark.parametrize("batch", [7, 300, 1200])
def test_one_pass_is_as_good_as_householder(condition, shape, batch):
    X, y, coefficients, _ = problem(condition, shape)
    accumulator = lineal.Accumulator()
    for start in range(0, len(y), batch):
        accumulator.add(X[start : start + batch], y[start : start + batch])
    floor = min(12, householder_digits(X, y, coefficients) - 1)
    assert digits(accumulator.fit().coef, coefficients) >= floor


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("condition", [1, 30, 1e3])
def test_the_fast_kernel_costs_no_accuracy_on_long_data(condition, shape):
    X, y, coefficients, _ = problem(condition, shape, n=14_000, p=3)
    floor = min(12, householder_digits(X, y, coefficients) - 1)
    assert digits(lineal.Accumulator().add(X, y).fit().coef, coefficients) >= floor
    fast, careful = lineal.ols(X, y), lineal.ols(X, y, method="householder")
    close(fast.se, careful.se, 1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_single_rows_and_merge_order(shape):
    X, y, coefficients, _ = problem(1e2, shape)
    parts = [lineal.Accumulator() for _ in range(5)]
    for i, (row, value) in enumerate(zip(X, y)):
        parts[i * 5 // len(y)].add(row, value)
    floor = min(12, householder_digits(X, y, coefficients) - 1)
    for order in ([0, 1, 2, 3, 4], [3, 0, 4, 2, 1]):
        merged = functools.reduce(lineal.Accumulator.merge, [parts[k] for k in order])
        assert digits(merged.fit().coef, coefficients) >= floor


@pytest.mark.parametrize("intercept", [True, False])
def test_weights_over_many_magnitudes(intercept):
    X, y = linear_data(n=400)
    weights = 10.0 ** np.random.default_rng(1).uniform(-12, 12, 400)
    coefficients, rss = exact_fit(X, y, weights, intercept)
    fit = lineal.ols(X, y, weights=weights, intercept=intercept)
    assert digits(fit.coef, coefficients) >= 12
    assert digits(fit.rss, rss) >= 10


@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("unit", [1e-150, 1e-9, 1e150])
def test_units_change_nothing(n, unit):
    X, y = linear_data(n=n)
    plain, scales = lineal.ols(X, y), np.array([unit, 1, 1 / unit])
    scaled = lineal.ols(X * scales, y)
    close(scaled.coef * [1, *scales], plain.coef, 1e-12)
    close(scaled.t, plain.t, 1e-12)
    close(lineal.ols(X * unit, y * unit).t, plain.t, 1e-12)


@pytest.mark.parametrize("shape", [(200_000, 3), (30_000, 40), (3000, 300)])
@pytest.mark.parametrize("method", ["auto", "householder"])
def test_thread_count_changes_no_bit(shape, method):
    X, y = linear_data(0, *shape)
    X[:, 0] += 1e6  # brings refinement in
    fits = [lineal.ols(X, y, threads=threads, method=method, cov="HC3") for threads in (1, 2, 5)]
    assert len({fit.coef.tobytes() + fit.se.tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("p", [1, 2, 3, 4, 7, 8, 9, 31, 33, 65, 129, 270])
@pytest.mark.parametrize("method", ["auto", "householder"])
def test_every_width_agrees_with_lapack(p, method):
    X, y = linear_data(p, 601, p)
    design = np.column_stack([np.ones(601), X])
    coefficients, (rss,), *_ = np.linalg.lstsq(design, y)
    fit = lineal.ols(X, y, method=method)
    close(fit.coef, coefficients, 1e-10)
    close(fit.se**2, np.diag(np.linalg.inv(design.T @ design)) * rss / (600 - p), 1e-10)
