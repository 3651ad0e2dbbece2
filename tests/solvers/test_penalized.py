import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import lineal
from support import close, dataset, linear_data, mixed_table, pieces, r_cases


@pytest.mark.parametrize("name", r_cases("glmnet"))
@pytest.mark.parametrize("block", ["standardized", "unstandardized"])
def test_against_glmnet(name, block):
    case = r_cases("glmnet")[name]
    expected = case["results"][block]
    for l1, l2, coefficients in zip(
        case["options"]["l1"], case["options"]["l2"], expected["coef_exact"]
    ):
        options = {
            "alpha": l1 + l2,
            "l1_ratio": l1 / (l1 + l2),
            "standardize": expected["standardize"],
        }
        close(
            lineal.elastic_net(case["formula_py"], dataset("diabetes"), **options).coef,
            coefficients,
        )


def random_problem(seed, form):
    rng = np.random.default_rng(seed)
    n, p = {"tall": (300, 12), "wide": (40, 150), "sparse": (120, 90)}[form]
    X = rng.standard_normal((n, p))
    X[:, 1:] += rng.choice([0.3, 0.95]) * X[:, :-1]
    X = X * rng.uniform(0.1, 10, p) + rng.uniform(-2, 2, p)
    X *= rng.random((n, p)) < (0.15 if form == "sparse" else 1)
    X[:, 5] = X[:, 4]
    return X, 4 + X[:, :4] @ [1, -1, 0.5, 2] + rng.standard_normal(n), rng


@pytest.mark.parametrize("form", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("seed", range(24))
def test_optimality_conditions(form, seed):
    X, y, rng = random_problem(seed, form)
    weights, factors = (
        rng.uniform(0.2, 2, len(y)),
        rng.choice([0, 1, 1, 2.5], X.shape[1], p=[0.04, 0.32, 0.32, 0.32]),
    )
    factors = factors if seed % 2 else np.ones_like(factors)
    ratio, alpha = [1, 0.5, 0][seed % 3], 10 ** rng.uniform(-3, 0)
    flags = {
        name: bool(rng.random() < share)
        for name, share in (("positive", 0.3), ("intercept", 0.7), ("standardize", 0.6))
    }
    given = sparse.csc_array(X) if form == "sparse" else X
    fit = lineal.elastic_net(
        given,
        y,
        alpha=alpha,
        l1_ratio=ratio,
        weights=weights,
        penalty_factor=factors,
        tol=1e-13,
        **flags,
    )

    weights = weights / weights.sum()
    scales = np.sqrt(weights @ (X - weights @ X) ** 2) if flags["standardize"] else 1
    residuals, b = y - X @ fit.slopes - fit.intercept, fit.slopes * scales
    pull = (weights * residuals) @ X / scales - alpha * (1 - ratio) * factors * b
    bound = alpha * ratio * factors
    assert np.count_nonzero(b) > 0
    close(pull[b != 0], (bound * np.sign(b))[b != 0], atol=1e-7)
    assert ((pull if flags["positive"] else np.abs(pull)) <= bound + 1e-7).all()
    assert b.min() >= 0 or not flags["positive"]
    close(weights @ residuals if flags["intercept"] else fit.intercept, 0, atol=1e-10)
    close(fit.residuals(), residuals, atol=1e-9)


@pytest.mark.parametrize("form", ["tall", "wide", "sparse"])
def test_the_reported_gap_is_true(form):
    X, y, _ = random_problem(0, form)
    with pytest.warns(lineal.ConvergenceWarning, match="max_iter"):
        fit = lineal.lasso(
            sparse.csr_array(X) if form == "sparse" else X,
            y,
            alpha=0.003,
            max_iter=1,
            standardize=False,
        )
    X, y = X - X.mean(axis=0), y - y.mean()
    residuals = y - X @ fit.slopes
    dual = residuals * min(1, 0.003 * len(y) / np.abs(X.T @ residuals).max())
    gap = (
        residuals @ residuals / 2
        + 0.003 * len(y) * np.abs(fit.slopes).sum()
        - dual @ (y - dual / 2)
    )
    close(fit.gap, gap / (y @ y), 1e-6)


def test_near_copies_of_a_column():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 1)) + 1e-4 * rng.standard_normal((200, 5))
    y = X @ [3, -2, 1, 0, 0] + 0.1 * rng.standard_normal(200)
    fit = lineal.lasso(X, y, alpha=1e-5, standardize=False)
    assert fit.gap < 1e-12
    close(np.abs(X.T @ fit.residuals()).max() / 200, 1e-5, 1e-6)


def test_the_intercept_is_not_penalised():
    x = np.linspace(-1, 1, 21)
    close(lineal.ridge(x, 100 + x, alpha=1).coef, [100, 0.5], 1e-13)


@pytest.mark.parametrize("shape", [(30, 4), (70, 200)])
def test_ridge_leave_one_out_equals_refitting(shape):
    X, y = linear_data(1, *shape)
    n, weights = len(y), 1 + np.arange(len(y)) % 3
    path = lineal.ridge(X, y, alphas=[2, 0.05], weights=weights, standardize=False).path
    for alpha, mse in zip(path.alphas, path.cv_mse):
        errors = []
        for i in range(n):
            rest = np.arange(n) != i
            scaled = alpha * weights.sum() / weights[rest].sum()
            errors.append(
                y[i]
                - lineal.ridge(
                    X[rest], y[rest], alpha=scaled, weights=weights[rest], standardize=False
                ).predict_one(X[i])
            )
        close(mse, np.average(np.square(errors), weights=weights))


@pytest.mark.parametrize("form", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("model", [lineal.lasso, lineal.ridge])
def test_cross_validation_scales_inside_each_fold(form, model):
    X, y, rng = random_problem(3, form)
    X, folds = np.delete(X, 5, axis=1), rng.integers(0, 4, len(y))
    fit = model(
        sparse.csr_array(X) if form == "sparse" else X, y, folds=folds, alphas=[1, 0.2, 0.05]
    )
    for alpha, mse in zip(fit.path.alphas, fit.path.cv_mse):
        errors = [
            y[folds == k] - model(X[folds != k], y[folds != k], alpha=alpha).predict(X[folds == k])
            for k in range(4)
        ]
        close(mse, np.mean(np.concatenate(errors) ** 2), 1e-6)
    assert fit.alpha == fit.path.alphas[fit.path.cv_mse.argmin()]


def test_streamed_equals_in_memory():
    table, formula = mixed_table(), "y ~ log(x) + z * h + g"
    expected = lineal.lasso(formula, table, rule="1se")
    assert expected.alpha > lineal.lasso(formula, table).alpha
    assert "Pr(" not in expected.summary()
    for arguments in (
        (formula, iter(pieces(table, 37))),
        (lineal.accumulate(formula, pieces(table, 91)),),
    ):
        fit = lineal.lasso(*arguments, rule="1se")
        close([fit.alpha, *fit.coef], [expected.alpha, *expected.coef])


def test_a_path_starts_where_the_first_slope_enters():
    X, y, _ = random_problem(1, "wide")
    path = lineal.lasso_path(pd.DataFrame(X), y)
    assert (path.slopes.shape, path.slopes[0].any(), path.slopes[1].any()) == (
        (100, 150),
        False,
        True,
    )
    fit = lineal.lasso(X, y, alpha=path.alphas[60])
    close(X @ path.slopes[60] + path.intercepts[60], fit.predict(X), atol=1e-6)


@pytest.mark.parametrize("model", [lineal.lasso, lineal.ridge, lineal.elastic_net])
def test_edge_cases(model):
    X, y = linear_data()
    close(model(X, y, alpha=0).coef, lineal.ols(X, y).coef, 1e-12)
    close(
        model(np.column_stack([X, np.full(200, 0.1)]), y, alpha=0.1).coef,
        [*model(X, y, alpha=0.1).coef, 0],
    )
    assert model(X, np.full(200, 0.1)).coef.tolist() == [0.1, 0, 0, 0]
    assert model(X[:1], y[:1], alpha=1).coef.tolist() == [y[0], 0, 0, 0]
    with pytest.raises(ValueError, match="alpha must be"):
        model(X, y, alpha=-1)
    with pytest.raises(lineal.DataError, match="give alpha="):
        model(X[:1], y[:1])
    X[7, 1] = np.nan
    for given in (X, sparse.csr_array(X), np.tile(X, 99)):
        with pytest.raises(lineal.DataError, match="'x1' has a missing value at row 7"):
            model(given, y, alpha=1)
        assert model(given, y, alpha=1, missing="drop").n == 199


@pytest.mark.parametrize("form", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize("seed", range(3))
def test_bounded_fits_meet_the_optimality_conditions(form, l1_ratio, seed):
    X, y, rng = random_problem(seed, form)
    ranges = [(0, None), (None, 0), (-0.05, 0.3), (0.1, 0.2), (None, -0.1), (None, None)]
    bounds = {f"x{j}": ranges[rng.integers(6)] for j in range(X.shape[1])}
    given = sparse.csr_array(X) if form == "sparse" else X
    fit = lineal.elastic_net(given, y, alpha=0.05, l1_ratio=l1_ratio, bounds=bounds, tol=1e-13)
    low, high = np.array(list(bounds.values()), float).T
    low, high = np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf)
    assert fit.converged and ((low <= fit.slopes) & (fit.slopes <= high)).all()
    assert ((fit.slopes == low) | (fit.slopes == high)).any()
    # A proximal gradient step leaves the optimum where it is.
    scales = X.std(axis=0)
    moved = fit.slopes * scales + (X / scales).T @ fit.residuals() / len(y)
    shrunk = np.sign(moved) * np.maximum(abs(moved) - 0.05 * l1_ratio, 0)
    shrunk /= 1 + 0.05 * (1 - l1_ratio)
    close(np.clip(shrunk, low * scales, high * scales), fit.slopes * scales, 0, 1e-5)


def test_bounds_hold_along_a_path_and_in_cross_validation():
    X, y = linear_data()
    assert lineal.lasso_path(X, y, bounds=(None, 1.2)).slopes.max() == 1.2
    assert lineal.ridge(X, y, bounds={"x2": (0, 1)}).slopes[2] == 1
    close(lineal.lasso(X, -y, bounds=(0, None), alpha=0.1).slopes, [0, 0, 0])
    with pytest.raises(lineal.FormulaError, match="'x9', which is no coefficient"):
        lineal.lasso(X, y, bounds={"x9": (0, 1)})
    with pytest.raises(ValueError, match=r"\(low, high\) for 'x0'"):
        lineal.lasso(X, y, bounds={"x0": (2, 1)})
