"""Every public name explains itself, and its example gives what it shows."""

import doctest
import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest

import lineal
from lineal.inference import TestResult as FTest
from lineal.inference.checks import Check, Checks
from lineal.models.many import Fits
from lineal.models.rolling import RollingFits
from lineal.results.absorbed import AbsorbedFit
from lineal.results.instrumented import AbsorbedInstrumentedFit, InstrumentedFit
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.penalized import DescentFit, Path, PenalizedFit
from lineal.results.prediction import Scores
from lineal.results.restricted import AbsorbedRestrictedFit, RestrictedFit
from lineal.results.robust import HuberFit, QuantileFit
from lineal.results.summary import Summary
from lineal.results.wide import WideFit
from lineal.selection.degrees import DegreeSelection
from lineal.selection.power import BoxCox
from lineal.selection.validation import Validation
from support import AUTO

RESULTS = [LeastSquaresFit, PenalizedFit, DescentFit, QuantileFit, HuberFit, Path, Scores, Summary]
RESULTS += [Fits, RollingFits, DegreeSelection, BoxCox, Validation, Check, Checks, FTest]
RESULTS += [WideFit, AbsorbedFit, InstrumentedFit, AbsorbedInstrumentedFit]
RESULTS += [RestrictedFit, AbsorbedRestrictedFit]
MODULES = [lineal, lineal.metrics, lineal.plot, lineal.sklearn]
NAMED = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
NAMED |= {result.__name__: result for result in RESULTS}
CLASSES = {name: value for name, value in NAMED.items() if inspect.isclass(value)}
MEMBERS = {
    f"{base.__name__}.{name}": member
    for cls in CLASSES.values()
    for base in cls.__mro__
    if base.__module__.startswith("lineal")
    for name, member in vars(base).items()
    if not name.startswith("_") and name not in getattr(base, "_fields", ())
}
FUNCTIONS = {name: value for name, value in (NAMED | MEMBERS).items() if inspect.isfunction(value)}
# scikit-learn generates and documents these.
FUNCTIONS = {name: value for name, value in FUNCTIONS.items() if not name.endswith("_request")}


def names_under(heading, value):
    section = re.search(
        rf"^{heading}\n-+\n(.*?)(\n\n\w[\w ]+\n---|\Z)", inspect.getdoc(value) or "", re.M | re.S
    )
    entries = re.findall(r"^(\S.*?)(?: :.*)?$", section[1] if section else "", re.M)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


def parameters_of(function):
    return set(inspect.signature(function).parameters) - {"self"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_names_its_parameters_and_its_result(name):
    function = FUNCTIONS[name]
    assert names_under("Parameters", function) == parameters_of(function)
    if inspect.signature(function).return_annotation not in (None, "None"):
        assert names_under("Returns", function)


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_names_its_parameters_or_its_fields(name):
    cls = CLASSES[name]
    fields = set(getattr(cls, "_fields", None) or getattr(cls, "__dataclass_fields__", ()))
    described = set().union(*(names_under("Attributes", base) for base in cls.__mro__))
    assert fields <= described
    if cls in (lineal.Accumulator, lineal.RunningLine, lineal.SGD):
        assert names_under("Parameters", cls) == parameters_of(cls)


def test_every_computed_member_has_a_docstring():
    computed = {name: m for name, m in MEMBERS.items() if hasattr(m, "__get__")}
    assert len(computed) > 60
    assert [name for name, member in computed.items() if not member.__doc__] == []


@pytest.mark.parametrize("name", CLASSES | FUNCTIONS)
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known = {"lineal": lineal, "np": np, "auto": str(AUTO)}
    text, report = inspect.getdoc((CLASSES | FUNCTIONS)[name]), []
    example = doctest.DocTestParser().get_doctest(text, known, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(example, out=report.append)
    plt.close("all")
    assert attempted and not failed, "".join(report)
