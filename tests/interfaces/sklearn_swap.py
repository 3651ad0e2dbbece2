"""A pytest plugin that runs scikit-learn's own tests on lineal's estimators.

It writes the outcome of each test that fitted one to the file that LINEAL_OUTCOMES names.
"""

import json
import os
from pathlib import Path

from sklearn import linear_model

import lineal.sklearn
from lineal.sklearn.base import Estimator

for name in lineal.sklearn.__all__:
    setattr(linear_model, name, getattr(lineal.sklearn, name))

fits, outcomes, validate = [], {}, Estimator._validate_once
Estimator._validate_once = lambda self: fits.append(None) or validate(self)


def pytest_runtest_logreport(report):
    if report.when == "call" and (fits or report.failed) and not report.skipped:
        outcomes[report.nodeid] = report.outcome
    fits.clear()


def pytest_sessionfinish():
    Path(os.environ["LINEAL_OUTCOMES"]).write_text(json.dumps(outcomes))
