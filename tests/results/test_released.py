"""What a release saved or pickled must open with the values that it had then."""

import io
import json
import pickle

import numpy as np
import pytest

import lineal
from reference.saved.record import X, Y, values_of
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
        assert actual == expected


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parents[1].name}-{path.name}")
def test_values_are_kept(path):
    expected = json.loads((path.parents[1] / "values.json").read_text())[path.stem]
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
