import numpy as np
import pytest
from scipy.optimize import linprog

import lineal
from support import REFERENCE, close, dataset, linear_data, mixed_table, pieces, r_cases


def test_stackloss():
    median = r_cases("quantile")["stackloss_median"]["results"]["fit"]
    fit = lineal.quantile("stack_loss ~ .", dataset("stackloss"))
    close([*fit.coef, fit.loss], [*median["coef"], median["objective"]], 1e-12)
    huber = r_cases("huber")["stackloss_huber"]["results"]["converged"]
    fit = lineal.huber("stack_loss ~ .", dataset("stackloss"))
    close([*fit.coef, *fit.se, fit.scale], [*huber["coef"], *huber["se"], huber["scale"]])


@pytest.mark.parametrize("case", r_cases("robust").values(), ids=r_cases("robust"))
def test_weighted_fits_and_their_errors_against_r(case):
    options = dict(case["options"])
    fit = getattr(lineal, options.pop("model"))(
        case["formula_py"], REFERENCE / case["data_file"], missing="drop", **options
    )
    close([*fit.coef, *fit.se], [*case["results"]["coef"], *case["results"]["se"]])


@pytest.mark.parametrize("seed", range(20))
def test_quantiles_reach_the_linear_programme(seed):
    rng = np.random.default_rng(seed)
    n, q, intercept = int(rng.integers(6, 300)), rng.choice([0.02, 0.3, 0.5, 0.9]), seed % 4 > 0
    X, y = linear_data(seed, n)
    y += rng.standard_cauchy(n)
    if seed % 2:  # ties
        X, y = X.round(), y.round()
    design = np.column_stack([np.ones(n)] * intercept + [X])
    optimum = -linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(q - 1, q)).fun
    close(lineal.quantile(X, y, q=q, intercept=intercept).loss, optimum, 1e-9)


@pytest.mark.parametrize("model", [lineal.quantile, lineal.huber])
def test_counts_streams_aliasing_and_exact_fits(model):
    table = mixed_table(n=151)
    repeated = model("y ~ x + z", table.loc[table.index.repeat(table.k)])
    counted = model("y ~ x + z", iter(pieces(table, 40)), counts="k")
    close([*counted.coef, *counted.se], [*repeated.coef, *repeated.se])
    with pytest.warns(lineal.CollinearityWarning):
        aliased = model("y ~ x + I(2 * x) + z", table, counts="k")
    close(aliased.se, np.insert(counted.se, 2, np.nan))
    x = np.arange(21.0)
    close(model(x, 1 + 2 * x).coef, [1, 2])
    close(model(x + 1.7e9, 2 * x + 500 * (x == 3)).slopes, 2)
    with pytest.warns(lineal.ConvergenceWarning, match="max_iter"):
        model("y ~ x", table, max_iter=1)


@pytest.mark.parametrize("model", [lineal.quantile, lineal.huber])
@pytest.mark.parametrize("wild", [1e9, 1e20, -1e20, 1e120])
@pytest.mark.parametrize("slope", [0, 2, 1e8])
@pytest.mark.parametrize("share", [0.001, 0.2])
def test_how_far_out_a_wild_response_lies_does_not_matter(model, wild, slope, share):
    """Both estimates depend only on the side of the plane that such a row is on."""
    X, y = linear_data(n=1000)
    plane, is_wild = slope * X[:, 0], np.arange(1000) < 1000 * share
    expected = model(X, np.where(is_wild, np.sign(wild) * 1e3, y))
    fit = model(X, np.where(is_wild, wild, y) + plane)
    close(fit.coef - [0, slope, 0, 0], expected.coef, atol=1e-6)
    close(fit.predict(X) - plane, expected.predict(X), atol=1e-6)
    close(fit.residuals()[~is_wild], expected.residuals()[~is_wild], atol=1e-6)


@pytest.mark.parametrize("model", [lineal.quantile, lineal.huber])
@pytest.mark.parametrize("slope", [0, 2])
def test_one_wild_response_beside_an_exact_line(model, slope):
    x = np.arange(50.0)
    close(model(x, np.where(x == 7, 1e20, 5 + slope * x)).coef, [5, slope], atol=1e-12)


def test_a_wild_row_that_the_optimum_passes_through():
    """A level of its own fits the row exactly, however far out it is."""
    X, y = linear_data(n=200)
    y[0] = 1e9
    fit, rest = lineal.quantile(np.column_stack([X, np.arange(200) == 0]), y), (X[1:], y[1:])
    close(fit.coef[:-1], lineal.quantile(*rest).coef)
    close(fit.predict_one([*X[0], 1]), 1e9, 1e-12)


def test_a_high_quantile_among_the_wild_rows():
    X, y = linear_data(n=300)
    y[:60] = 1e12 * (2 + X[:60, 0] ** 2)
    design = np.column_stack([np.ones(300), X])
    optimum = -linprog(-y / 1e12, A_eq=design.T, b_eq=np.zeros(4), bounds=(-0.1, 0.9)).fun
    close(lineal.quantile(X, y, q=0.9).loss / 1e12, optimum, 1e-9)


def test_a_level_of_two_rows_that_disagree_gets_their_midpoint_as_in_r():
    X, y = linear_data(n=42, p=1)
    y[41] = -9999
    fit = lineal.huber(np.column_stack([X, np.arange(42) >= 40]), y)
    close(fit.residuals()[40], -fit.residuals()[41], 1e-6)
