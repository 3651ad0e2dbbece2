import contextlib
import errno
import json
import pickle
import random

import numpy as np
import pytest

import lineal
from lineal.storage import _checksum
from support import AUTO, REFERENCE, close, linear_data

FORMULA = "log(mpg) ~ poly(horsepower, 2) + scale(weight) * C(origin)"
FITS = {
    "ols": lambda: lineal.ols(FORMULA, AUTO, cov="HC3", weights="cylinders"),
    "stepwise": lambda: lineal.stepwise(FORMULA + " + year", AUTO, criterion="bic"),
    "lasso": lambda: lineal.lasso(FORMULA, AUTO, alphas=5),
    "sgd_fit": lambda: lineal.sgd(FORMULA, AUTO, epochs=5),
    "quantile": lambda: lineal.quantile(FORMULA, AUTO),
    "huber": lambda: lineal.huber(FORMULA, AUTO),
}
SAVED = REFERENCE / "saved" / "version_1"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("kind", FITS)
def test_a_fit_comes_back_whole(kind, tmp_path):
    fit = FITS[kind]()
    fit.save(tmp_path / "fit.json")
    for copy in (lineal.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy.coef.tolist() == fit.coef.tolist()
        assert copy.predict(AUTO).tolist() == fit.predict(AUTO).tolist()
        assert copy.summary().partition("Coeff")[2] == fit.summary().partition("Coeff")[2]
        close(copy.residuals(data=AUTO), fit.residuals())
        with pytest.raises(lineal.DataError, match="data="):
            copy.residuals()


@pytest.mark.parametrize("name", EXPECTED)
def test_files_of_version_1_still_open(name):
    loaded, expected = lineal.load(SAVED / f"{name}.json"), EXPECTED[name]
    fit = loaded if isinstance(loaded, lineal.Fit) else loaded.fit()
    assert (type(loaded).__name__, fit.names, fit.n) == (
        expected["type"],
        expected["names"],
        expected["n"],
    )
    close(
        [*fit.coef, fit.predict_one(expected["row"])],
        [*expected["coef"], expected["prediction"]],
        1e-11,
    )
    close(getattr(fit, "se", 0), expected["se"], 1e-11)


def test_a_saved_fit_holds_no_rows(tmp_path):
    X, y = linear_data(n=1_000_000)
    fit = lineal.ols(X, y)
    fit.save(tmp_path / "fit.json")
    assert max((tmp_path / "fit.json").stat().st_size, len(pickle.dumps(fit))) < 3000
    assert lineal.load(tmp_path / "fit.json").check((X, y))["reset"].ok


def edited(path, change):
    document = json.loads((SAVED / "ols.json").read_text())
    change(document)
    path.write_text(json.dumps(document | {"crc32": _checksum(document["state"])}))
    return path


def test_damaged_and_newer_files(tmp_path, capsys):
    path, text = tmp_path / "fit.json", (SAVED / "ols.json").read_text()
    for content, message in [
        (text[:-40], "damaged"),
        (text.replace("392", "393"), "checksum"),
        ("mpg,x", "not a file that"),
        ("{}", "not a file that"),
    ]:
        path.write_text(content)
        with pytest.raises(lineal.DataError, match=message):
            lineal.load(path)
    with pytest.raises(lineal.DataError, match="version 2.*upgrade"):
        lineal.load(edited(path, lambda d: d.update(version=2)))
    with pytest.raises(lineal.FormulaError, match="print"):
        lineal.load(
            edited(
                path, lambda d: d["state"]["design"]["formula"].update(response="center(print(1))")
            )
        )
    assert not capsys.readouterr().out


@pytest.mark.parametrize("name", EXPECTED)
def test_edited_files_open_or_give_a_lineal_error(name, tmp_path):
    rng, refusals = random.Random(0), 150
    for _ in range(150):
        document = json.loads((SAVED / f"{name}.json").read_text())
        parent, key = document, "state"
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.85:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice(
            [None, -1, 0, 1e308, 10**30, "x", [], {}, [[1]], {"$shape": [0], "values": []}]
        )
        (tmp_path / "a.json").write_text(
            json.dumps(document | {"crc32": _checksum(document["state"])})
        )
        with contextlib.suppress(lineal.DataError, lineal.FormulaError), np.errstate(all="ignore"):
            lineal.load(tmp_path / "a.json")
            refusals -= 1
    assert refusals > 30


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "fit.json").write_text("old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="No space"):
        lineal.ols(*linear_data()).save(tmp_path / "fit.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
