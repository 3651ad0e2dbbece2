"""What every function of a formula offers: `learn`, `evaluate`, `names` and `inverse`."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from lineal import _core
from lineal.common import Array, Number
from lineal.errors import FormulaError
from lineal.formula.polynomial import Polynomial
from lineal.formula.quantiles import Quantiles
from lineal.formula.spread import Spread
from lineal.sources.batch import Batch, Labels, Request
from lineal.sources.values import number_of, plain_value
from lineal.text import quote

FUNCTIONS: dict[str, type["Expression"]] = {}

OptionValue: TypeAlias = float | str | tuple[float | str, ...]
Options: TypeAlias = dict[str, OptionValue]
Arguments: TypeAlias = tuple["Expression", ...]
Constants: TypeAlias = Mapping["Expression", list[float]]  # what each call has learned


class BasisColumn(NamedTuple):
    """One column of a spline of `x`. It is never stored: the core forms it as it loads the rows."""

    x: Array
    basis: _core.SplineBasis
    number: int


# A design column is handed to the core as a product, which the core forms in extra precision.
Product: TypeAlias = tuple[Array | BasisColumn, ...]


class Scope(NamedTuple):
    """What an expression is evaluated in."""

    column: Callable[[str], Any]  # an array for a batch, and a float for one row
    labels: Callable[[str], Any]  # `Labels` for a batch, and a label or None for one row
    constants: Constants

    @classmethod
    def of(cls, batch: Batch, constants: Constants) -> "Scope":
        """For a batch that has met an expression's requests."""
        return cls(
            lambda name: batch.columns[Request(name, "number")],
            lambda name: batch.columns[Request(name, "label")],
            constants,
        )


class Undone(NamedTuple):
    """Values on their way back to the original scale, and the derivative of the way so far."""

    values: Number
    slope: Number = 1.0

    def then(self, values: Number, slope: Number) -> "Undone":
        """After one more step, which gives these values and has this derivative."""
        return Undone(values, self.slope * slope)


@dataclass(frozen=True)
class Expression:
    """A column, a number, or an operation on `arguments`. Only `evaluate` has no default."""

    arguments: Arguments

    name: ClassVar[str]  # in formulas
    modules: ClassVar[tuple[str, ...]] = ()  # prefixes that the name may have
    is_single_number: ClassVar[bool] = True  # so it can be a response, or an argument
    positional: ClassVar[tuple[str, ...]] = ()  # the options that may follow its column unnamed
    failure: ClassVar[str] = "is not a finite number"  # what is said where it has no value

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FUNCTIONS[cls.name] = cls

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> "Expression":
        """From a call in a formula, which is refused if it does not fit."""
        if len(arguments) != 1:
            raise FormulaError(f"{cls.name}() takes one column")
        if options:
            raise FormulaError(f"{cls.name}() takes no option {quote(next(iter(options)))}")
        return cls(arguments)

    def walk(self) -> Iterator["Expression"]:
        """Every expression within this one, each after its arguments, and then itself."""
        for argument in self.arguments:
            yield from argument.walk()
        yield self

    def inputs(self) -> list[str]:
        """The columns that it reads."""
        return [name for argument in self.arguments for name in argument.inputs()]

    def required_inputs(self) -> list[str]:
        """Those in which a missing value makes the result missing."""
        return [name for argument in self.arguments for name in argument.required_inputs()]

    def requests(self) -> list[Request]:
        """How its inputs are read."""
        return [request for argument in self.arguments for request in argument.requests()]

    @property
    def learns(self) -> bool:
        """Whether it needs constants from the data."""
        return False

    @property
    def num_quantiles(self) -> int | None:
        """How many evenly spaced ones it learns from. None if it learns from moments."""
        return None

    def learned_values(self, scope: Scope) -> Number:
        """What it learns from. Values that are not finite do not count."""
        return self.arguments[0].evaluate(scope)

    def learn_quantiles(self, quantiles: Quantiles) -> list[float]:
        """As `learn`, where it asks for quantiles."""
        raise NotImplementedError

    def measure(self, values: Array, counts: Array | None) -> Spread:
        """What `learn` needs from one batch of those values. It merges."""
        return Spread.of(values, counts, degree=1)

    def learn(self, spread: Spread) -> list[float]:
        """The constants that `evaluate` will find in its scope. Called only if `learns`."""
        raise NotImplementedError

    def evaluate(self, scope: Scope) -> Number:
        """In float64. The caller silences floating-point warnings, and checks the result."""
        raise NotImplementedError

    def factors(self, scope: Scope) -> tuple[Array, ...]:
        """The same values, as a product where they are one."""
        return (self.evaluate(scope),)  # type: ignore[return-value]

    def columns(self, scope: Scope) -> list[Product] | Labels:
        """Its design columns, or its levels."""
        return [self.factors(scope)]

    def at_row(self, scope: Scope) -> list[float]:
        """The values of those columns in one row."""
        products: Any = self.columns(scope)
        return [float(math.prod(product)) for product in products]

    def names(self, label: str) -> list[str]:
        """The names of those columns, given that of the variable."""
        return [label]

    def inverse(self, undone: Undone, constants: Constants) -> Undone:
        """Undo it as a transform of the response, and then its argument. Most have no inverse."""
        raise FormulaError("it has no inverse")

    def written(self, constants: Constants) -> str:
        """As arithmetic that can be done by hand."""
        arguments = [argument.written(constants) for argument in self.arguments]
        return f"{self.name}({', '.join(arguments)})"

    def expanded(self, constants: Constants) -> list[Polynomial]:
        """Its columns in raw powers, for a fit's equation."""
        return [Polynomial.of(self.written(constants))]

    def sizes(self, constants: Constants) -> dict[str, float]:
        """Large but ordinary magnitudes of the quantities in those powers, where it knows them."""
        return {}


def as_number(value: OptionValue) -> float:
    """An option that is a number, or a date as its days since 1970."""
    number = number_of(value)
    if number is None or math.isnan(number):
        raise FormulaError(f"{quote(value)} is neither a number nor a date such as '2024-03-31'")
    return number


def whole_option(called: str, value: OptionValue, least: int, most: int) -> int:
    """An option that counts something."""
    if not isinstance(value, float | int) or value not in range(least, most + 1):
        raise FormulaError(f"{called} must be a whole number from {least} to {most:,}")
    return int(value)


@lru_cache(maxsize=1024)
def _widened(number: float) -> float | None:
    with np.errstate(over="ignore"):
        twin = float(np.float32(number))
    return twin if twin != number and plain_value(twin) == number else None


def as_written(values: Number, number: float) -> Number:
    """With `number` wherever they hold its float32 rounding, so that 0.1 is 0.1 in any dtype."""
    if (twin := _widened(number)) is None:
        return values
    if isinstance(values, float):
        return number if values == twin else values
    return np.where(values == twin, number, values)
