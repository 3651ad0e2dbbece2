"""What a release saved or pickled must open with the values that it had then."""

import io
import json
import pickle
import re

import numpy as np
import pytest
from scipy import stats

import lineal
from reference.saved.record import CARS, X, Y, values_of
from support import REFERENCE, close

FILES = sorted(REFERENCE.glob("saved/version_*/objects/*"))


def opened(path):
    return lineal.load(path) if path.suffix == ".json" else pickle.loads(path.read_bytes())


def assert_same(actual, expected):
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(actual[key], value)
    elif np.asarray(expected).dtype.kind == "f" and np.size(expected):
        close(actual, expected, 1e-9)
    else:
        assert (
            actual == expected or actual.split() == expected.split()
        )  # a summary's spacing may differ


def corrected(name, values):
    """With the figures that the changelog lists as wrong in 0.1.0 worked out again."""
    if name == "ols_clustered":
        df, rank = CARS.year.nunique() - 1, values["rank"]
        return values | {
            "rmse": (values["rss"] / CARS.cylinders.sum()) ** 0.5,
            "p": 2 * stats.t.sf(np.abs(values["t"]), df),
            "f_p": stats.f.sf(values["f"], rank - 1, df),
        }
    if name == "accumulator_rows":  # it has a half-life and dropped rows: see the test below
        by_count = "rmse se t p df_resid cov sigma rss tss adj_r2 f f_p loglik aic bic".split()
        return {key: value for key, value in values.items() if key not in by_count}
    return values


def test_a_saved_half_life_gets_the_effective_count_of_its_used_rows():
    fit = opened(REFERENCE / "saved/version_1/objects/accumulator_rows.json").fit()
    rows = CARS[:300].assign(decay=0.5 ** (np.arange(300)[::-1] / 90)).dropna()
    close(fit.rmse, lineal.metrics.rmse(rows.mpg, fit.predict(rows), rows.decay))
    # The file does not say which rows were dropped, so the count can only be near.
    close(fit.df_resid + fit.rank, rows.decay.sum() ** 2 / (rows.decay**2).sum(), 0.01)


def test_a_saved_half_life_with_an_outage_is_not_taken_for_weighted(tmp_path):
    """0.1.0 saved these from mpg ~ weight, with a half-life of 30 and rows 340 to 379 blank."""
    folder, new = REFERENCE / "saved/version_1", {"weight": [3000]}
    lineal.load(folder / "outage_fit.json").save(tmp_path / "again.json")
    for path in folder / "outage_fit.json", tmp_path / "again.json":
        close(lineal.load(path).predict_interval(new)["pred_low"], [18.90927312806191])
    rows = CARS.assign(decay=0.5 ** (np.arange(392)[::-1] / 30)).drop(range(340, 380))
    fit = lineal.load(folder / "outage_accumulator.json").fit()
    close(fit.rmse, lineal.metrics.rmse(rows.mpg, fit.predict(rows), rows.decay))
    close(fit.df_resid + fit.rank, rows.decay.sum() ** 2 / (rows.decay**2).sum(), 0.1)
    assert np.isfinite(fit.predict_interval(new)["pred_low"][0])


def test_saved_levels_still_match_their_column():
    """0.1.0 saved these from this table."""
    folder, y = REFERENCE / "saved/version_1", np.sin(np.arange(12))
    floats = np.float32([0.5, 65432.1, 999999.9] * 4)
    table = {"y": y, "kids": ["0", "1", "2", "3+"] * 3, "k": floats}
    fit = lineal.load(folder / "float32_levels.json")
    close(fit.predict(table)[:3], y.reshape(4, 3).mean(axis=0))
    fit = lineal.load(folder / "number_text_accumulator.json").add(table | {"y": 3 * y}).fit()
    close(fit.predict(table)[:4], 2 * y.reshape(3, 4).mean(axis=0))


@pytest.mark.parametrize(
    "path", [path for path in FILES if path.suffix == ".json"], ids=lambda path: path.name
)
def test_a_json_tool_may_rewrite_whole_numbers(path, tmp_path):
    lineal.load(path).save(tmp_path / "new.json")
    for saved in path, tmp_path / "new.json":
        text = re.sub(r"(\d)\.0(?=[],}])", r"\1", saved.read_text())
        (tmp_path / "rewritten.json").write_text(
            json.dumps(json.loads(text), indent=1) if saved != path else text
        )
        assert_same(values_of(opened(tmp_path / "rewritten.json")), values_of(opened(path)))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parents[1].name}-{path.name}")
def test_values_are_kept(path):
    expected = json.loads((path.parents[1] / "values.json").read_text())[path.stem]
    expected = corrected(path.stem, expected)
    assert_same(values_of(opened(path)), expected)
    assert_same(values_of(pickle.loads(pickle.dumps(opened(path)))), expected)


@pytest.mark.parametrize("folder", sorted({path.parent for path in FILES}))
def test_saved_streams_go_on(folder):
    twice = lineal.ols(np.vstack([X, X]), np.append(Y, Y))
    close(opened(folder / "accumulator_arrays.json").add(X, Y).fit().se, twice.se)
    for name in ("LinearRegression", "LinearRegression_stream"):
        estimator = opened(folder / f"{name}.pickle").partial_fit(X, Y)
        close(estimator.result_.se, twice.se)
    assert opened(folder / "sgd.pickle").add(X, Y).n == 2 * len(Y)
    assert opened(folder / "SGDRegressor_stream.pickle").partial_fit(X, Y).score(X, Y) > 0.6


def test_new_pickles_of_models_name_no_inner_module():
    models = [own for own in map(opened, FILES) if hasattr(own, "save") or hasattr(own, "result_")]
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(models))).load()
    assert {m for m in modules if m.startswith("lineal")} == {"lineal.sklearn", "lineal.storage"}
