"""What `lineal fit` does."""

import contextlib
import importlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import lineal
from lineal.cli.output import print_fit
from lineal.errors import option
from lineal.formula.terms import learns, outline
from lineal.solvers.bounds import Range, Ranges
from lineal.sources import Source
from lineal.sources.output import refuse_overwriting
from lineal.text import quote

_SHARED = ("missing", "weights", "counts", "threads", "progress")
_SOLVER = ("tol", "max_iter")
_OWN_FLAGS = {
    "ols": ("cov", "lags", "cluster", "check", "bounds", "constraints"),
    "iv": ("cov", "lags", "cluster", "check"),
    "ridge": ("alpha", "bounds", *_SOLVER),
    "lasso": ("alpha", "bounds", *_SOLVER),
    "elastic_net": ("alpha", "bounds", "l1_ratio", *_SOLVER),
    "sgd": ("epochs", "learning_rate", "tol"),
    "quantile": ("q", *_SOLVER),
    "huber": _SOLVER,
}
_SEEDED = ("ridge", "lasso", "elastic_net", "sgd")


@contextlib.contextmanager
def _rereadable(file: str, is_needed: bool) -> Iterator[str]:
    """Standard input goes to a private temporary file, if it must be read more than once."""
    if file != "-" or not is_needed:
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        with open(path := os.path.join(folder, "standard input"), "wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        yield path


def _names(given: str, data: Source) -> list[str]:
    """A column's name, or several with commas between them."""
    return [given] if data.find(given) else [name.strip() for name in given.split(",")]


def _bounds(texts: tuple[str, ...]) -> Ranges:
    """Each is NAME=LOW:HIGH, or one alone is LOW:HIGH. An end that is left out is open."""
    ranges: dict[str, Range] = {}
    for text in texts:
        name, _, ends = text.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            raise ValueError(
                f"write --bounds as price=0:5, price=:0 or 0:; got {quote(text)}"
            ) from None
        ranges[name.strip()] = low, high
    if "" in ranges and len(ranges) > 1:
        raise ValueError("--bounds for every slope cannot go with others; give each a name")
    return ranges[""] if list(ranges) == [""] else ranges or None


def run_fit(
    file: str,
    formula: str,
    model: str | None,
    cv: int | None,
    test_size: float | None,
    seed: int,
    save: str | None,
    report: str | None,
    as_json: bool,
    digits: int | None,
    csv: dict[str, Any],
    **flags: Any,
) -> None:
    """`flags` go to the model's function."""
    num_effects, has_instruments = outline(formula)
    model = (model or ("iv" if has_instruments else "ols")).replace("-", "_")
    flags |= {name: flags[name] or None for name in ("cluster", "constraints")}
    flags["bounds"] = _bounds(flags["bounds"])
    shared = {name: flags.pop(name) for name in _SHARED}
    own = {name: value for name, value in flags.items() if value is not None and value is not False}
    if foreign := own.keys() - set(_OWN_FLAGS[model]):
        raise ValueError(f"{option(min(foreign)).command_line} does not apply to --model {model}")
    for flag, path in (("--save", save), ("--report", report)):
        refuse_overwriting(lineal.csv(file, **csv), path, flag)
    if report:  # a missing extra is reported before the work, not after
        importlib.import_module("lineal.report")
    wants_checks, function = own.pop("check", False), getattr(lineal, model)
    rereads = [wants_checks, cv, test_size, report, learns(formula), model == "sgd"]
    rereads += ["cov" in own, "cluster" in own, num_effects > 1]
    with _rereadable(file, any(rereads)) as path:
        data = lineal.csv(path, **csv)
        if "cluster" in own:
            own["cluster"] = [name for given in own["cluster"] for name in _names(given, data)]
        if test_size is not None:
            data, held_out = lineal.train_test_split(data, test_size=test_size, seed=seed)
        seeded = {"seed": seed} if model in _SEEDED else {}
        fit = function(formula, data, **shared, **own, **seeded)
        checks, validation = fit.check() if wants_checks else None, None
        if cv:
            keywords = shared | {
                name: own[name] for name in own.keys() - {"cov", "lags", "cluster"}
            }
            validation = lineal.cross_validate(
                formula, data, folds=cv, model=function, seed=seed, **keywords
            )
        test = None
        if test_size is not None:
            test = fit.evaluate(held_out, weights=shared["weights"], unseen="nan")
        if save:
            fit.save(save)
        if report:
            fit.report(report)
    print_fit(model, fit, checks, validation, test, as_json, digits)
