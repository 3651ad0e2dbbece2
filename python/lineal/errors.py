"""The errors and warnings that lineal raises, the hints in them, and checks on arguments."""

import math
import os
import sys
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from typing import NamedTuple, Self


class Hint(NamedTuple):
    """A way out of a problem, as it is spelled in Python and on the command line."""

    python: str
    command_line: str


def option(name: str, literal: str = "") -> Hint:
    """The hint to pass a keyword. `literal` is its value as Python text, such as '"drop"'."""
    word = literal[1:-1] if literal[:1] in "'\"" and literal[1:-1].isalnum() else literal
    return Hint(f"{name}={literal}", f"--{name.replace('_', '-')} {word}".rstrip())


class Message(str):
    """Text for Python users that keeps its hints as data, for the command line to respell."""

    parts: tuple[str | Hint, ...]

    def __new__(cls, *parts: str | Hint) -> Self:
        text = "".join(part.python if isinstance(part, Hint) else part for part in parts)
        self = super().__new__(cls, text)
        self.parts = parts
        return self


def for_command_line(text: str | Hint) -> str:
    """A message with its hints as flags. Other text, the user's included, stays as it is."""
    if isinstance(text, Message):
        return "".join(map(for_command_line, text.parts))
    return text.command_line if isinstance(text, Hint) else text


class DataError(ValueError):
    """The data cannot be used as it is. The message names the column and the row or line.

    Parameters
    ----------
    *parts : str or Hint
        The pieces of the message.

    Attributes
    ----------
    column : str or None
        The column, where a file's cell could not be read.

    Examples
    --------
    >>> lineal.ols([1, 2, 3], [1, 2])
    Traceback (most recent call last):
    lineal.errors.DataError: X has 3 rows but y has 2
    """

    column: str | None = None

    def __init__(self, *parts: str | Hint) -> None:
        super().__init__(Message(*parts))


class FormulaError(ValueError):
    """The formula is not valid, or does not fit the data.

    Examples
    --------
    >>> lineal.ols("mpg ~ weight +", auto)
    Traceback (most recent call last):
    lineal.errors.FormulaError: an operator or bracket is out of place in 'mpg ~ weight +'
    """


class CollinearityWarning(UserWarning):
    """Some columns are combinations of earlier ones, and were left out.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
    ...     lineal.ols("mpg ~ weight + I(weight / 2.2)", auto).aliased
    ['I(weight / 2.2)']
    """


class ConvergenceWarning(UserWarning):
    """An iterative solver stopped before it reached its tolerance.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=lineal.ConvergenceWarning):
    ...     lineal.huber("mpg ~ weight", auto, max_iter=1).converged
    False
    """


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside lineal."""
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def bad_argument(name: str, requirement: str, value: object) -> ValueError:
    """The error for a keyword's value."""
    subject = Hint(name, option(name).command_line)
    return ValueError(Message(subject, f" must be {requirement}; got {value!r}"))


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in choices:
        raise bad_argument(name, f"one of {', '.join(map(repr, choices))}", value)


def check_whole(name: str, value: object, least: int, most: int = 2**63 - 1) -> int:
    """Return a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise bad_argument(name, f"a whole number of at least {least}", value)
    if int(value) > most:
        raise bad_argument(name, f"at most {most:,}", value)
    return int(value)


def check_number(
    name: str, value: object, low: float = 0, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return a finite number from `low` to `high`, or strictly between them."""
    if isinstance(value, (float, int, Real)) and math.isfinite(number := float(value)):
        if low < number < high or (not strict and number in (low, high)):
            return number
    bound = f"above {low:g}" if strict else f"at least {low:g}"
    if high < math.inf:
        bound += f" and below {high:g}" if strict else f" and at most {high:g}"
    raise bad_argument(name, f"a finite number {bound}", value)


def missing_extra(feature: str, extra: str) -> ImportError:
    """The error for a feature whose optional dependencies are not installed."""
    return ImportError(
        f"{feature} needs lineal's '{extra}' extra. In lineal's source folder, run: "
        f'pip install ".[{extra}]"'
    )
