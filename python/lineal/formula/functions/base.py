"""What every function of a formula offers: `learn`, `evaluate`, `names` and `inverse`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias

from lineal.common import Array, Number
from lineal.errors import FormulaError
from lineal.formula.polynomial import Polynomial
from lineal.formula.spread import Spread
from lineal.sources.batch import Labels, Role
from lineal.text import quote

FUNCTIONS: dict[str, type["Expression"]] = {}

OptionValue: TypeAlias = float | str
Options: TypeAlias = dict[str, OptionValue]
Arguments: TypeAlias = tuple["Expression", ...]
Constants: TypeAlias = Mapping["Expression", list[float]]  # what each call has learned
# A design column is handed to the core as a product, which the core forms in extra precision.
Product: TypeAlias = tuple[Array, ...]


class Scope(NamedTuple):
    """What an expression is evaluated in."""

    column: Callable[[str], Any]  # an array or `Labels` for a batch, and a float for one row
    constants: Constants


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
    learns: ClassVar[bool] = False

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

    def input_role(self, is_category: bool | None) -> Role:
        """How its inputs are read."""
        return "number"

    def measure(self, values: Array, counts: Array | None) -> Spread:
        """What `learn` needs from one batch of the first argument's values. It merges."""
        return Spread.of(values, counts, degree=1)

    def learn(self, spread: Spread) -> list[float]:
        """The constants that `evaluate` will find in its scope. Called only if `learns`."""
        raise NotImplementedError

    def evaluate(self, scope: Scope) -> Number:
        """In float64. The caller silences floating-point warnings, and checks the result."""
        raise NotImplementedError

    def factors(self, scope: Scope) -> Product:
        """The same values, as a product where they are one."""
        return (self.evaluate(scope),)  # type: ignore[return-value]

    def columns(self, scope: Scope) -> list[Product] | Labels:
        """Its design columns, or its levels."""
        return [self.factors(scope)]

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
