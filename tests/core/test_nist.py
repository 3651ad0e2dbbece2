import json
from fractions import Fraction

import numpy as np
import pytest
from scipy.linalg import solve_triangular

import lineal
from support import REFERENCE, digits

CERTIFIED = json.loads((REFERENCE / "nist" / "certified.json").read_text())


def design(name):
    table = np.loadtxt(REFERENCE / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    powers = range(1, CERTIFIED[name]["model"]["degree"] + 1)
    X = [[float(Fraction(x) ** k) for x in row for k in powers] for row in table[:, 1:]]
    return np.array(X), table[:, 0]


@pytest.mark.parametrize("name", CERTIFIED)
def test_coefficients_from_the_float64_design(name):
    case, (X, y) = CERTIFIED[name], design(name)
    intercept, attainable = case["model"]["intercept"], case["attainable_digits_float64_design"]
    fit = lineal.ols(X, y, intercept=intercept)
    assert digits(fit.coef, case["coefficients"]) >= attainable - 1
    # Long data is promised 12 digits, since there a further pass is not free.
    long = lineal.ols(np.tile(X, (500, 1)), np.tile(y, 500), intercept=intercept)
    assert digits(long.coef, case["coefficients"]) >= min(12, attainable - 1)


@pytest.mark.parametrize("name", CERTIFIED)
def test_errors_are_as_good_as_lapack_householder(name):
    case, (X, y) = CERTIFIED[name], design(name)
    intercept = case["model"]["intercept"]
    fit = lineal.ols(X, y, intercept=intercept)
    R = np.linalg.qr(np.column_stack([np.ones(len(y))] * intercept + [X, y]), mode="r")
    sigma = abs(R[-1, -1]) / np.sqrt(case["df_residual"])
    errors = sigma * np.linalg.norm(solve_triangular(R[:-1, :-1], np.eye(len(R) - 1)), axis=1)
    r2 = 1 - R[-1, -1] ** 2 / np.sum(R[int(intercept) :, -1] ** 2)
    certified = case["standard_deviations"]
    assert digits(fit.se, certified) >= digits(errors, certified) - 1
    assert digits(fit.r2, case["r_squared"]) >= digits(r2, case["r_squared"]) - 1


@pytest.mark.parametrize("name", CERTIFIED)
def test_coefficients_from_a_formula_on_the_file(name):
    case = CERTIFIED[name]
    terms = [f"poly({x}, {case['model']['degree']}, raw=True)" for x in case["model"]["predictors"]]
    formula = f"y ~ {int(case['model']['intercept'])} + {' + '.join(terms)}"
    fit = lineal.ols(formula, REFERENCE / "nist" / f"{name}.csv")
    assert digits(fit.coef, case["coefficients"]) >= case["attainable_digits"] - 1


def test_degree_keeps_filip_to_13_digits():
    X, y = design("Filip")
    assert digits(lineal.ols(X[:, 0], y, degree=10).coef, CERTIFIED["Filip"]["coefficients"]) >= 13
