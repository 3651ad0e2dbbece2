"""Weights and half-lives in errors of prediction."""

import json

import numpy as np
import pytest

import lineal
from support import REFERENCE, close, dataset, linear_data

R = json.loads((REFERENCE / "robust.json").read_text())
TABLE = dataset("awkward").dropna().query("w > 0").assign(w=lambda table: table.x**-2)
NEW = {"x": [30, 70]}


@pytest.mark.parametrize("weights", ["w", TABLE.w], ids=["column", "array"])
def test_a_prediction_interval_needs_the_rows_weight(weights, tmp_path):
    expected = np.array(R["weighted_prediction"])
    lineal.ols("y ~ x", TABLE, weights=weights).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    given = fit.predict_interval(NEW, weights=[30**-2, 70**-2])
    close(given["fit", "pred_low", "pred_high"], expected)
    for some, is_known in (None, [False, False]), ([30**-2, np.nan], [True, False]):
        with pytest.warns(UserWarning, match="NaN for new rows.*weights="):
            limits = fit.predict_interval(NEW, weights=some)
        close(limits["pred_low"], np.where(is_known, expected[:, 1], np.nan))
        close(limits["fit", "conf_low"], given["fit", "conf_low"])


def test_the_plotted_band_uses_each_rows_weight():
    fit = lineal.ols("y ~ x", TABLE, weights="w")
    band = lineal.plot.fit(fit).axes[0].collections[-1].get_paths()[0].vertices
    limits = fit.predict_interval(TABLE)
    close(band[:, 1].max(), limits.pred_high.max())
    close(band[band[:, 0] == TABLE.x.min(), 1].min(), limits.pred_low[TABLE.x.idxmin()])


@pytest.mark.parametrize("model", ["ols", "ridge", "lasso", "sgd", "quantile", "huber"])
def test_rmse_is_a_weighted_mean(model, tmp_path):
    getattr(lineal, model)("y ~ x + z", TABLE, weights="w", counts="site").save(tmp_path / "fit")
    fit = lineal.load(tmp_path / "fit")
    squares = (TABLE.y - fit.predict(TABLE)) ** 2
    expected = np.average(squares, weights=TABLE.w * TABLE.site) ** 0.5
    close([fit.rmse, fit.evaluate(TABLE, weights="w").rmse], [expected] * 2)


def test_validation_errors_are_weighted_means():
    folds, errors = TABLE.site % 3, TABLE.y * 0
    for fold in range(3):
        train, test = TABLE[folds != fold], TABLE[folds == fold]
        line = np.polyfit(train.x, train.y, 1, w=train.w**0.5)
        errors[test.index] = test.y - np.polyval(line, test.x)
    expected, keywords = (
        np.average(errors**2, weights=TABLE.w) ** 0.5,
        {"folds": folds, "weights": "w"},
    )
    close(lineal.cross_validate("y ~ x", TABLE, **keywords).rmse, expected)
    close(
        lineal.cross_validate("y ~ x", TABLE, model=lineal.ridge, alpha=0, **keywords).rmse,
        expected,
    )
    degrees = lineal.select_degree("y ~ x", TABLE, max_degree=1, **keywords)
    close(degrees.validation_rmse, expected)
    close(degrees.train_rmse, lineal.ols("y ~ x", TABLE, weights="w").rmse)


@pytest.mark.parametrize("size", [1, 37, 600])
def test_a_half_life_counts_the_rows_that_were_used(size, tmp_path):
    X, y = linear_data(n=600, p=1)
    x, y = X[:, 0], np.where((np.arange(600) % 50 < 20) | (np.arange(600) > 580), np.nan, y)
    line = lineal.RunningLine(half_life=30, missing="drop")
    for start in range(0, 600, size):
        rows = start if size == 1 else slice(start, start + size)
        line.add(x[rows], y[rows])
    line.save(tmp_path / "line.json")

    is_used = ~np.isnan(y)
    x, y, decays = x[is_used], y[is_used], 0.5 ** (np.arange(600)[::-1][is_used] / 30)
    errors = y - np.polyval(np.polyfit(x, y, 1, w=decays**0.5), x)
    effective, mse = decays.sum() ** 2 / (decays**2).sum(), np.average(errors**2, weights=decays)
    for fit in line.fit(), lineal.load(tmp_path / "line.json").fit():
        close([fit.df_resid, fit.rmse**2], [effective - 2, mse])
        close(fit.sigma**2, mse * effective / (effective - 2))
        assert fit.predict_interval([0])["pred_low"].is_finite().all()
