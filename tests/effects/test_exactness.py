"""Absorbing gives the fit with dummies, on designs and scales that strain an iterative solver."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, exact_fit, pieces


def levels_of(design, n, rng):
    rows = np.arange(n)
    if design == "random":
        return [rng.integers(0, size, n) for size in (n // 12, 30, 5)]
    if design == "disconnected":
        a = rng.integers(0, n // 12, n)
        return [a, a % 7 * 4 + rng.integers(0, 4, n)]
    if design == "chain":
        return [rows // 8, (rows + 4) // 8]
    if design == "chain among the narrower":
        return [rng.permutation(n) // 6, rows // 20, (rows + 10) // 20]
    if design == "nested":
        a = rng.integers(0, n // 12, n)
        return [a // 5, rng.integers(0, 6, n), a]
    if design == "age, period and cohort":
        period, cohort = rng.integers(0, 10, n), rng.integers(0, 14, n)
        return [period, cohort, period - cohort, rng.integers(0, 40, n)]
    return [rng.integers(0, n // 12, n)]


DESIGNS = ["one", "random", "disconnected", "chain", "chain among the narrower", "nested"]
DESIGNS += ["age, period and cohort"]


def panel(design, n=1200, seed=0):
    """Values are multiples of 2 ** -16, so that adding 1e9 to them rounds nothing."""
    rng = np.random.default_rng(seed)
    codes = dict(zip("abcd", levels_of(design, n, rng)))

    def column():
        effects = sum(rng.standard_normal(n)[own] for own in codes.values())
        return np.round((effects + rng.standard_normal(n)) * 2**16) / 2**16

    x, z = column(), column()
    table = pd.DataFrame(codes | {"x": x, "z": z, "y": 2 * x - z + column()})
    return table.assign(w=np.exp(rng.normal(0, 2, n))), " + ".join(codes)


def with_dummies(table, effects, weights):
    """By NumPy, which gives the slopes and the residuals."""
    dummies = [pd.get_dummies(table[name], dtype=float) for name in effects.split(" + ")]
    roots = np.sqrt(table[weights].to_numpy()) if weights else np.ones(len(table))
    matrix = np.column_stack([table.x, table.z, *dummies])
    solution = np.linalg.lstsq(matrix * roots[:, None], table.y * roots, rcond=1e-12)[0]
    return solution[:2], table.y.to_numpy() - matrix @ solution


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("design", DESIGNS)
def test_slopes_and_residuals_are_those_with_dummies(design, weights):
    table, effects = panel(design)
    slopes, residuals = with_dummies(table, effects, weights)
    for source in (table, pieces(table, 250)):
        fit = lineal.ols(f"y ~ x + z | {effects}", source, weights=weights)
        assert fit.converged and not fit.n_singletons
        close(fit.coef, slopes, 1e-11)
        close(fit.residuals(), residuals, 0, 1e-8)
        close(fit.predict(table), table.y - residuals, 0, 1e-8)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("offset", ["common", "by level"])
def test_offsets_of_a_billion_cost_nothing(design, weights, offset):
    table, effects = panel(design)
    last = table[effects[-1]].to_numpy()
    shift = 1e9 if offset == "common" else 1e9 * (1 + last * 7 % 5)
    expected = lineal.ols(f"y ~ x + z | {effects}", table, weights=weights, cluster="a")
    moved = table.assign(x=table.x + shift, y=table.y - shift)
    for source in (moved, pieces(moved, 500)):
        fit = lineal.ols(f"y ~ x + z | {effects}", source, weights=weights, cluster="a")
        assert fit.converged
        close(fit.coef, expected.coef, 1e-10)
        close(fit.se, expected.se, 1e-7)


@pytest.mark.parametrize("scale", [1e-120, 1e120])
@pytest.mark.parametrize("design", ["one", "chain"])
def test_units_do_not_matter(design, scale):
    table, effects = panel(design)
    expected = lineal.ols(f"y ~ x + z | {effects}", table, weights="w")
    scaled = table.assign(x=table.x * scale, w=table.w * scale**0.5)
    fit = lineal.ols(f"y ~ x + z | {effects}", scaled, weights="w")
    close(fit.coef * [scale, 1], expected.coef, 1e-11)
    close(fit.t, expected.t, 1e-10)


def test_against_exact_arithmetic():
    table, _ = panel("chain", n=96)
    dummies = [pd.get_dummies(table[name], dtype=float, drop_first=True) for name in "ab"]
    exact, _ = exact_fit(np.column_stack([table.x, table.z, *dummies]), table.y.to_numpy())
    close(lineal.ols("y ~ x + z | a + b", table).coef, exact[1:3], 1e-14)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("term", ["fixed", "rest", "single"])
def test_what_the_effects_determine_is_aliased(design, weights, term):
    table, effects = panel(design, n=6000)
    rng = np.random.default_rng(1)
    fixed = sum(rng.uniform(1, 9, 6000)[table[name]] for name in effects.split(" + "))
    table = table.assign(fixed=fixed, rest=fixed - table.x, single=fixed.astype(np.float32))
    expected = lineal.ols(f"y ~ x + z | {effects}", table, weights=weights)
    for source in (table, pieces(table, 2500)):
        with pytest.warns(lineal.CollinearityWarning, match=f"absorbed effects.*'{term}'"):
            fit = lineal.ols(f"y ~ x + {term} + z | {effects}", source, weights=weights)
        assert fit.aliased == [term] and fit.converged
        close(fit.coef[[0, 2]], expected.coef, 1e-10)
        close(fit.se[[0, 2]], expected.se, 1e-9)


def test_a_chain_of_fifty_thousand_levels():
    """On a chain each cell has an effect of its own, so one effect per cell is the same model."""
    table, _ = panel("chain", n=200_000)
    table["fixed"] = np.sqrt(table.b + 1.0)
    with pytest.warns(lineal.CollinearityWarning):
        fit = lineal.ols("y ~ x + z + fixed | a + b", table, weights="w")
    by_cell = lineal.ols("y ~ x + z | a:b", table, weights="w")
    assert fit.aliased == ["fixed"] and fit.iterations < 50 and fit.df_resid == by_cell.df_resid
    close(fit.coef[:2], by_cell.coef, 1e-12)


def test_a_response_that_the_effects_determine_has_no_slopes():
    table, _ = panel("random")
    fit = lineal.ols("y ~ x | a + b", table.assign(y=np.sqrt(table.a) + np.sin(table.b)))
    assert fit.coef.tolist() == [0] and np.isnan(fit.p).all() and np.isnan(fit.within_r2)
    assert "The effects determine the response" in fit.summary()


def test_two_effects_count_their_connected_sets():
    table, _ = panel("disconnected")
    fit = lineal.ols("y ~ x + z | a + b", table)
    with warnings.catch_warnings(action="ignore"):
        dummies = lineal.ols("y ~ x + z + C(a) + C(b)", table)
    assert (fit.rank, fit.df_resid) == (dummies.rank, dummies.df_resid)
    for name in ("sigma", "r2", "adj_r2", "aic", "bic", "rmse", "tss"):
        close(getattr(fit, name), getattr(dummies, name), 1e-11)
    close(fit.se, dummies.se[1:3], 1e-11)
    assert "in 7 connected sets" in fit.summary()


@pytest.mark.parametrize("design", ["one", "random", "chain among the narrower"])
def test_the_thread_count_changes_no_bit(design):
    table, effects = panel(design, n=300_000 if design != "chain among the narrower" else 12_000)
    if design == "random":
        table["a"] %= 2000
    fits = [
        lineal.ols(f"y ~ x * z + I(x**2) | {effects}", table, cluster="a", threads=threads)
        for threads in (1, 2, 5)
    ]
    results = [(f.coef.tobytes(), f.se.tobytes(), list(f.fixed_effects()["value"])) for f in fits]
    assert results[0] == results[1] == results[2]


def test_repeated_cells_are_merged_along_a_stream():
    rng, n = np.random.default_rng(0), 2_400_000
    table = pd.DataFrame({"a": rng.integers(0, 50, n), "b": rng.integers(0, 9, n)})
    table["x"] = rng.standard_normal(n) + table.b
    table["y"] = table.x + table.a + rng.standard_normal(n)
    fit = lineal.ols("y ~ x | a + b", pieces(table, 300_000))
    close(fit.coef, lineal.ols("y ~ x + C(a) + C(b)", table).coef[1], 1e-12)


def test_a_solver_that_is_stopped_says_so(monkeypatch):
    monkeypatch.setattr("lineal.solvers.absorption.MAX_ITERATIONS", 2)
    with pytest.warns(lineal.ConvergenceWarning, match="did not converge"):
        fit = lineal.ols("y ~ x | a + b", panel("chain")[0])
    assert (fit.converged, fit.iterations) == (False, 2) and "NOT converged" in fit.summary()
