"""Least squares under bounds and constraints."""

import itertools
import pickle

import numpy as np
import pytest
from scipy.optimize import nnls

import lineal
from support import ANSWERS, REFERENCE, close, dataset, pieces

TRIAL = dataset("trial")
IGNORES_ALIASING = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")


@pytest.mark.parametrize("case", ANSWERS["restricted"])
@pytest.mark.parametrize("route", ["table", "file", "accumulator", "saved"])
def test_against_quadprog(case, route, tmp_path, small_blocks):
    formula, data = case["formula"], REFERENCE / "data" / "trial.csv"
    options = {key: case[key] for key in ("bounds", "constraints")}
    weights = "w" if case["weighted"] else None
    if route == "accumulator":
        fit = lineal.ols(lineal.accumulate(formula, pieces(TRIAL, 30), weights=weights), **options)
    else:
        fit = lineal.ols(formula, TRIAL if route == "table" else data, weights=weights, **options)
    if route == "saved":
        fit.save(tmp_path / "fit.json")
        fit = pickle.loads(pickle.dumps(lineal.load(tmp_path / "fit.json")))
    close(fit.coef, case["coef"], 1e-8, 1e-12)
    close(fit.se, np.where(np.isin(fit.names, fit.binding), np.nan, case["se"]), 1e-8, 1e-9)
    close([fit.rss, fit.df_resid], [case["rss"], case["df"]])
    close(fit.fitted(TRIAL), fit.predict(TRIAL))
    assert fit.converged and "active set" in fit.summary()


def by_enumeration(X, y, lower, upper, row, total):
    """The best feasible fit among all the choices of bounds to hold."""
    best = np.inf
    for held in map(np.array, itertools.product(*zip(lower, upper, [np.nan] * len(lower)))):
        if np.isinf(held).any():
            continue
        rows = np.vstack([np.eye(len(held))[~np.isnan(held)], row])
        sides = np.append(held[~np.isnan(held)], total)
        system = np.block([[X.T @ X, rows.T], [rows, np.zeros((len(rows),) * 2)]])
        values = np.linalg.lstsq(system, np.append(X.T @ y, sides))[0][: len(held)]
        if np.allclose(rows @ values, sides) and np.allclose(values, values.clip(lower, upper)):
            best = min(best, np.sum((y - X @ values) ** 2))
    return best


@IGNORES_ALIASING
@pytest.mark.parametrize("seed", [*range(60), 95, 331, 577, 1398])
def test_random_problems_reach_the_least_at_any_scale(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rng.choice([3, 30]), 4)).cumsum(axis=1)
    X[:, 3] = X[:, seed % 4]
    y = X @ rng.standard_normal(4) + rng.standard_normal(len(X))
    lower, upper = rng.choice([-np.inf, -0.5, 0, 0.2], 5), rng.choice([0.2, 1, np.inf], 5)
    row, total = rng.integers(-1, 2, 5) * (seed % 3 > 0), rng.choice([0, 1.0]) * (seed % 3 > 0)
    expected = by_enumeration(np.column_stack([np.ones(len(y)), X]), y, lower, upper, row, total)
    scales = np.append(1, 2.0 ** rng.integers(-30, 30, 4))
    names = ["Intercept", "x0", "x1", "x2", "x3"]
    text = " + ".join(f"{k * scale}*{name}" for k, scale, name in zip(row, scales, names))
    options = {"bounds": dict(zip(names, zip(lower / scales, upper / scales)))}
    options["constraints"] = f"{text} = {total}" if seed % 3 else None
    if expected == np.inf:
        with pytest.raises(lineal.FormulaError, match="no coefficients meet"):
            lineal.ols(X * scales[1:], y, **options)
        return
    fit = lineal.ols(X * scales[1:], y, **options)
    values = np.nan_to_num(fit.coef) * scales
    assert fit.converged and (lower <= values).all() and (values <= upper).all()
    close([fit.rss, row @ values], [expected, total], 1e-9, 1e-12)
    close(np.sum(fit.residuals() ** 2), expected, 1e-9, 1e-12)


@pytest.mark.parametrize("shape", [(400, 60), (25, 80)])
def test_non_negative_fits_equal_scipy(shape):
    rng = np.random.default_rng(2)
    X = 5 + rng.standard_normal(shape).cumsum(axis=1)
    y = X[:, ::9].sum(axis=1) + 20 * rng.standard_normal(len(X))
    fit = lineal.ols(X, y, intercept=False, bounds=(0, None))
    close(fit.coef, nnls(X, y, maxiter=9999)[0], 1e-8, 1e-11)
    close(fit.predict(X + 1), (X + 1) @ fit.coef)  # the solution is unique, so nothing is warned of


@pytest.mark.parametrize("options", [{}, {"cov": "HC1"}, {"cluster": "block"}, {"weights": "w"}])
@pytest.mark.parametrize("bar", ["", " | site", " | site + arm"])
@pytest.mark.parametrize("offset", [0, 2.0**30])
def test_a_constraint_is_a_substitution(options, bar, offset):
    table = TRIAL.assign(x=TRIAL.block + offset)
    restrictions = {"constraints": "x + z = 1", "bounds": {"size": (3, None)}}
    fit = lineal.ols(f"y ~ x + z + size + diet{bar}", table, **restrictions, **options)
    formula = f"y ~ I(block - z) + diet + offset(z + 3 * size){bar}"
    same = lineal.ols(formula, table, **options)
    close(fit.coef[-4:], [same.coef[-2], 1 - same.coef[-2], 3, same.coef[-1]])
    close(fit.se[-4:], [same.se[-2], same.se[-2], None, same.se[-1]])
    close(fit.residuals(), same.residuals(), 1e-8, 1e-6 if offset else 1e-10)
    close(fit.pairwise("diet").p, same.pairwise("diet").p)
    close(fit.estimate(["x + z", "size"])[["coef", "se", "p"]], [[1, 0, None], [3, None, None]])
    if not bar:
        close(fit.influence(), same.influence(), 1e-5)
        close(
            fit.predict_interval(table, weights="w"),
            same.predict_interval(table, weights="w"),
            1e-7,
        )
        assert fit.check()["collinearity"].ok is None


def test_constraints_can_identify_what_the_data_does_not():
    table = TRIAL.assign(a=TRIAL.diet == "fish", b=TRIAL.diet == "meat")
    fit = lineal.ols("y ~ a + b", table, constraints="a + b = 0")
    same = lineal.ols("y ~ C(diet, Sum)", table)
    close([fit.coef[:2], fit.se[:2]], [same.coef, same.se])


def test_tests_under_constraints():
    free = lineal.ols("y ~ x + z + size", TRIAL)
    fit = lineal.ols("y ~ x + z + size", TRIAL, constraints=["x = z", "2*x = 2*z"])
    close(fit.test("size").p, fit.p[3])
    one = lineal.ols("y ~ x + z + size", TRIAL, constraints="x = z")
    close(lineal.compare(one, free).f_change[1], (one.rss - free.rss) / free.sigma**2)
    for call in lambda: fit.test("x = z"), fit.anova, fit.vif:
        with pytest.raises(ValueError, match="fit's own|not defined under"):
            call()
    with pytest.raises(lineal.FormulaError, match="no coefficients meet"):
        lineal.ols("y ~ x + z", TRIAL, constraints="x = z, x = z + 1")


def test_a_bound_does_not_hide_that_the_solution_is_one_of_many():
    with pytest.warns(lineal.CollinearityWarning, match="cannot tell apart 'treated', 'I"):
        fit = lineal.ols("y ~ treated + I(2 * treated)", TRIAL, bounds=(0, 0.5))
    assert not fit.binding and np.isnan(fit.estimate("treated").coef[0])
    close(fit.rss, lineal.ols("y ~ treated", TRIAL).rss)
