"""The errors and warnings that lineal raises, and checks on arguments."""

import math
import numbers
import os
import sys
import warnings
from collections.abc import Collection
from typing import Any


class DataError(ValueError):
    """The data cannot be used as it is. The message names the column and the row or line."""

    column: str | None = None  # set where a file's cell could not be read


class FormulaError(ValueError):
    """The formula is not valid, or does not fit the data."""


class CollinearityWarning(UserWarning):
    """Some columns are combinations of earlier ones, and were left out."""


class ConvergenceWarning(UserWarning):
    """An iterative solver stopped before it reached its tolerance."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside lineal."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_whole(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, (int, numbers.Integral))
        or int(value) < least
    ):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:,}; got {value!r}")
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return a finite number from `low` to `high`, or strictly between them."""
    if isinstance(value, (float, int, numbers.Real)) and math.isfinite(number := float(value)):
        if low < number < high or (not strict and number in (low, high)):
            return number
    bound = f"above {low:g}" if strict else f"at least {low:g}"
    if high < math.inf:
        bound += f" and below {high:g}" if strict else f" and at most {high:g}"
    raise ValueError(f"{name} must be a finite number {bound}; got {value!r}")


def missing_extra(feature: str, extra: str) -> ImportError:
    return ImportError(
        f"{feature} needs lineal's '{extra}' extra. In lineal's source folder, run: "
        f'pip install ".[{extra}]"'
    )
