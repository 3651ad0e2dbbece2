"""Opens whatever lineal saved."""

import os
from typing import Any

from lineal import storage
from lineal.models.accumulator import Accumulator
from lineal.models.online import SGD
from lineal.models.running_line import RunningLine
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.penalized import DescentFit, PenalizedFit
from lineal.results.robust import HuberFit, QuantileFit


def load(path: str | os.PathLike[str]) -> Any:
    """A saved fit, running line, accumulator or `SGD`. Loading runs no code from the file."""
    fits = [LeastSquaresFit, PenalizedFit, DescentFit, QuantileFit, HuberFit]
    return storage.read(path, [*fits, Accumulator, RunningLine, SGD])
