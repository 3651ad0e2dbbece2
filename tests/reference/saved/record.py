"""Saves one of everything that lineal can save or pickle, with the values that it must keep.

Run `python tests/reference/saved/record.py` from the root, once for each new format version.
"""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import lineal
import lineal.sklearn
from lineal.storage import VERSION

HERE = Path(__file__).parent
CARS = pd.read_csv(HERE.parent / "data" / "auto.csv")
CARS["gappy"] = CARS.acceleration.where(CARS.index % 17 > 0)
CARS["region"] = CARS.origin.map({1: "America", 2: "Europe", 3: "Japan"})
X = CARS[["horsepower", "weight", "year"]].to_numpy(float)
Y = CARS.mpg.to_numpy()
FORMULA = "log(mpg) ~ poly(horsepower, 2) + scale(weight) * region"
EVERY_FUNCTION = (
    "boxcox(mpg, 0.5) ~ np.log(weight) + I(-year^2 / 1e3 % 7) + fill(gappy, value=15) "
    "+ C(cylinders, base=4) + poly(horsepower, displacement, degree=2, raw=TRUE) "
    "+ minmax(center(`year`)):I(weight > 3000)"
)
ATTRIBUTES = """
    formula terms names coef slopes intercept n n_dropped dropped r2 rmse se t p df_resid aliased
    cov rank sigma rss tss adj_r2 f f_p loglik aic bic alpha l1_ratio gap sweeps chosen_by
    loss_history q loss k scale alphas intercepts cv_mse cv_se mae mape n_skipped degree train_rmse
    validation_rmse statistic df coef_ intercept_ alpha_ alphas_ mse_path_ n_iter_ rank_ singular_
""".split()


def row_by_row(accumulator, count):
    for row in CARS[:count].to_dict("records"):
        accumulator.add(row)
    return accumulator


def saveable():
    return {
        "ols": lineal.ols(EVERY_FUNCTION, CARS),
        "ols_arrays": lineal.ols(X, Y, degree=2, intercept=False),
        "ols_aliased": lineal.ols("mpg ~ gappy + I(2 * gappy) + year", CARS, missing="drop"),
        "ols_clustered": lineal.ols(FORMULA, CARS, cluster="year", weights="cylinders"),
        "ols_hac": lineal.ols(X, Y, cov="HAC", lags=2),
        "stepwise": lineal.stepwise(FORMULA + " + gappy", CARS, missing="drop", counts="origin"),
        "stepwise_arrays": lineal.stepwise(X, Y),
        "ridge": lineal.ridge(X, Y, alphas=4),
        "lasso": lineal.lasso(FORMULA, CARS, alphas=4),
        "elastic_net_sparse": lineal.elastic_net(sparse.csr_array(X), Y, alpha=0.1),
        "sgd_fit": lineal.sgd(FORMULA, CARS, epochs=4),
        "quantile": lineal.quantile(FORMULA, CARS, q=0.8),
        "huber": lineal.huber(X, Y),
        "accumulator": lineal.accumulate("mpg ~ weight * region", CARS, folds=3, seed=4),
        "accumulator_rows": row_by_row(
            lineal.Accumulator("mpg ~ gappy + region", missing="drop", half_life=90), 300
        ),
        "accumulator_arrays": lineal.Accumulator().add(X, Y),
        "accumulator_empty": lineal.Accumulator("mpg ~ weight", weights="cylinders"),
        "running_line": lineal.RunningLine().add(X[:, 0], Y).add(100.0, 20.0).add(90.0, 25.0),
        "sgd": lineal.SGD(l1=0.3).add(X[::2], Y[::2]).add(X[1::2], Y[1::2]),
        "sgd_empty": lineal.SGD(seed=3),
    }


def only_picklable():
    fit, estimators = lineal.ols(X, Y), lineal.sklearn
    fitted = {name: getattr(estimators, name)().fit(X, Y) for name in estimators.__all__}
    fitted["LassoCV"] = estimators.LassoCV(alphas=4, cv=3).fit(X, Y)
    fitted["ElasticNetCV"] = estimators.ElasticNetCV(alphas=4, cv=3).fit(X, Y)
    return fitted | {
        "LinearRegression_stream": estimators.LinearRegression().partial_fit(X, Y),
        "Ridge_targets": estimators.Ridge().fit(X, np.column_stack([Y, X[:, 0]])),
        "SGDRegressor_stream": estimators.SGDRegressor(random_state=0).partial_fit(X, Y),
        "path": lineal.lasso_path(X, Y, alphas=4),
        "many": lineal.ols_many(X, np.column_stack([Y, -Y])),
        "rolling": lineal.ols_rolling(X[:9], Y[:9], 7),
        "validation": lineal.cross_validate(X, Y, folds=3),
        "degrees": lineal.select_degree(X[:, 0], Y, max_degree=3),
        "scores": fit.evaluate(X, Y),
        "test": fit.test("x0 = 0"),
        "checks": fit.check(),
        "summary": fit.summary(),
    }


def values_of(thing):
    """What a user can see of an object, as JSON values."""
    values = {"type": type(thing).__name__}
    if isinstance(thing, lineal.Accumulator | lineal.SGD):
        if not thing.n:
            return values
        thing = thing.fit()
    for name in ATTRIBUTES:
        if hasattr(thing, name):
            values[name] = np.asarray(getattr(thing, name)).tolist()
    if isinstance(thing, lineal.Fit):
        rows = CARS[:5].assign(x0=X[:5, 0], x1=X[:5, 1], x2=X[:5, 2])
        values["predictions"] = thing.predict(rows).tolist()
        values["equation"] = thing.equation(digits=4)
    elif hasattr(thing, "predict"):
        values["predictions"] = thing.predict(X[:5]).tolist()
    if getattr(thing, "steps", None) is not None:
        values["steps"] = list(thing.steps["term"])
    if isinstance(thing, lineal.Fit) and getattr(thing, "path", None):
        values["path"] = values_of(thing.path)
    if isinstance(getattr(thing, "result_", None), lineal.Fit):
        values["result_"] = values_of(thing.result_)
    if values["type"] in ("Checks", "Summary", "Validation", "DegreeSelection"):
        values["text"] = repr(thing)
    return values


def record():
    folder = HERE / f"version_{VERSION}" / "objects"
    folder.mkdir(parents=True)  # fails if it exists: what was released is never rewritten
    things = saveable()
    for name, thing in things.items():
        thing.save(folder / f"{name}.json")
    lines = []
    for name, thing in (things | only_picklable()).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(thing))
        lines.append(f"{json.dumps(name)}: {json.dumps(values_of(thing))}")
    (folder.parent / "values.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
        record()
