"""Two-stage least squares against its definition, and its refusals."""

import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, dataset

PANEL = dataset("panel").dropna().reset_index(drop=True)
PANEL["dear"] = np.where(PANEL.price > 0.5, "yes", "no")
ONES, DEAR = np.ones(len(PANEL)), (PANEL.dear == "yes") * 1.0
KINDS = pd.get_dummies(PANEL.kind, dtype=float).to_numpy()
P = PANEL
MODELS = {
    "y ~ 1 | price ~ tax": ([ONES, P.price], [ONES, P.tax]),
    "y ~ 0 + x | price ~ tax + cost": ([P.price, P.x], [P.x, P.tax, P.cost]),
    "y ~ x | dear ~ tax + kind": ([ONES, DEAR, P.x], [P.x, P.tax, KINDS]),
    "y ~ x | price + price:x ~ tax:kind + tax:x": (
        [ONES, P.price, P.x, P.price * P.x],
        [ONES, P.x, KINDS * P.tax.to_numpy()[:, None], P.tax * P.x],
    ),
}


@pytest.mark.parametrize("formula", MODELS)
def test_it_is_least_squares_on_the_fitted_columns(formula):
    X, Z = map(np.column_stack, MODELS[formula])
    fitted = Z @ np.linalg.lstsq(Z, X)[0]
    coef, bread = np.linalg.lstsq(fitted, P.y)[0], np.linalg.inv(fitted.T @ fitted)
    residuals = P.y.to_numpy() - X @ coef
    scores = fitted * residuals[:, None]
    lagged = scores[1:].T @ scores[:-1]
    covariances = {
        "classical": bread * (residuals @ residuals) / (len(P) - len(coef)),
        "HC0": bread @ scores.T @ scores @ bread,
        "HAC": bread @ (scores.T @ scores + (lagged + lagged.T) / 2) @ bread,
    }
    for kind, expected in covariances.items():
        fit = lineal.iv(formula, P, cov=kind, lags=1 if kind == "HAC" else None)
        for own in (fit, pickle.loads(pickle.dumps(fit))):
            close(own.coef, coef)
            close(own.cov, expected)
            close(own.residuals(P), residuals)
            new = P.drop(columns=["y", "tax", "cost"])
            close(own.predict(new), X @ coef)
            close(own.predict_interval(new)["se"] ** 2, np.sum(X @ expected * X, axis=1))
        for name, stage in fit.first_stage.items():
            close(stage.predict(P), fitted[:, fit.names.index(name)])


@pytest.mark.parametrize("effects", ["", "| firm", "| person + year"])
def test_a_first_stage_is_an_ordinary_fit(effects):
    fit = lineal.iv(f"y ~ x {effects} | price ~ tax + cost", P, cluster="state")
    stage, expected = (
        fit.first_stage["price"],
        lineal.ols(f"price ~ x + tax + cost {effects}", P, cluster="state"),
    )
    assert stage.summary().splitlines()[0] == expected.summary().splitlines()[0]
    close(stage.se, expected.se)
    close(stage.residuals(), expected.residuals())
    close(fit.check()["weak_instruments"].statistic, expected.test("tax = 0, cost = 0").statistic)


def test_offsets_cost_nothing():
    table = P.assign(**{name: np.round(P[name] * 1024) / 1024 for name in ("x", "price", "tax")})
    moved = table.assign(x=table.x + 1e9, price=table.price - 1e9, tax=table.tax + 1e9)
    a, b = (lineal.iv("y ~ x | price ~ tax + cost", own, cov="HC1") for own in (table, moved))
    close(b.coef[1:], a.coef[1:], 1e-10)
    close(b.se[1:], a.se[1:], 1e-9)
    close(b.iv_tests()["statistic"], a.iv_tests()["statistic"], 1e-9)


def test_from_an_accumulator():
    formula = "y ~ x | firm | price ~ tax + cost"
    fit = lineal.iv(formula, lineal.accumulate("y ~ cost + x + z + price + tax | firm", P))
    close(fit.se, lineal.iv(formula, P).se)


def test_an_aliased_exogenous_term_is_only_left_out():
    with pytest.warns(lineal.CollinearityWarning, match="'state'"):
        fit = lineal.iv("y ~ state + x | firm + year | price ~ tax + cost", P, cov="HC1")
    expected = lineal.iv("y ~ x | firm + year | price ~ tax + cost", P, cov="HC1")
    close(fit.se[[0, 2]], expected.se)
    close(fit.iv_tests()["statistic"], expected.iv_tests()["statistic"])


def test_weak_instruments_are_pointed_out(tmp_path):
    fit = lineal.iv("y ~ x | price ~ wind", P)
    assert "weak for 'price'" in fit.summary() and fit.check()["weak_instruments"].ok is False
    fit.report(tmp_path / "report.html")
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lineal.iv("y ~ x | price + volume ~ tax", P), "too few instruments: 1 usable"),
        (
            lambda: lineal.iv("y ~ x | price ~ I(2 * x)", P),
            "too few.*'I\\(2 \\* x\\)' adds nothing",
        ),
        (lambda: lineal.iv("y ~ x | firm + year | price ~ state", P), "too few.*absorbed effects"),
        (lambda: lineal.iv("y ~ x + price | price ~ tax", P), "'price' is in two parts"),
        (lambda: lineal.iv("y ~ x | price ~ 1", P), "a term on each side"),
        (lambda: lineal.iv("y ~ x | price ~ tax | firm", P), "out of order"),
        (lambda: lineal.iv("y ~ x", P), "a formula with instruments"),
        (lambda: lineal.ols("y ~ x | price ~ tax", P), "lineal.iv"),
        (lambda: lineal.iv("y ~ x | price ~ tax", P, cov="HC3"), "leverage"),
        (lambda: lineal.iv("y ~ x | price ~ tax", P).anova(), "Use test"),
        (lambda: lineal.iv("y ~ x | price ~ tax", P).influence(), "leverage"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
