"""`linear_combination`, as a matrix and as a grid of new rows."""

import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.inference import linear_combination
from lineal.results.prediction import rows_for_intervals
from support import close, linear_data, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")


def at_rows(fit, rows):
    (batch,) = (
        rows_for_intervals(fit.model, rows, "raise", None)._replace(dependence=None).batches()
    )
    return linear_combination(fit.model.estimate, batch)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("intercept", [True, False])
def test_values_errors_and_tests_against_the_textbook(cov, intercept):
    X, y = linear_data()
    design = np.column_stack([np.ones(len(y)), X]) if intercept else X
    inverse = np.linalg.pinv(design)
    residuals, leverage = y - design @ inverse @ y, np.diag(design @ inverse)
    variances = residuals @ residuals / (len(y) - len(inverse))
    if cov == "HC3":
        variances = (residuals / (1 - leverage)) ** 2
    covariance = (inverse * variances) @ inverse.T
    fit = lineal.ols(X, y, intercept=intercept, cov=cov)
    L = np.random.default_rng(0).standard_normal((2, design.shape[1]))
    combination = linear_combination(fit.model.estimate, L)
    departure, spread = L @ inverse @ y - 1, L @ covariance @ L.T
    close(combination.value, departure + 1)
    close(combination.se**2, np.diag(spread))
    close(combination.f_test(1.0).statistic, departure @ np.linalg.solve(spread, departure) / 2)
    assert combination.is_estimable.all()
    close(at_rows(fit, X[:5]).se ** 2, np.diag(design @ covariance @ design.T)[:5])


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_a_dependent_column_is_estimable_only_together_with_its_sources(scale):
    X, y = linear_data(p=2)
    X = np.round(X * 64) * [scale, 1]
    fit = lineal.ols(np.column_stack([X, 2 * X[:, 0]]), y)
    L = np.array([[0, 1, 0, 2], [0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]], float)
    assert linear_combination(fit.model.estimate, L).is_estimable.tolist() == [1, 1, 1, 0, 0]
    close(fit.test("x0 + 2*x2 = 0").p, lineal.ols(X, y).p[1])


def test_an_empty_cell_is_not_estimable():
    table = mixed_table().query("g != 'late' and not (g == 'c' and h == 'q')")
    grid = pd.DataFrame({"g": ["b", "c", "c", "d"], "h": ["q", "p", "q", "q"]})
    means = at_rows(lineal.ols("y ~ g * h", table), grid)
    assert means.is_estimable.tolist() == [True, True, False, True]
    close(means.value[0], table.query("g == 'b' and h == 'q'").y.mean())
