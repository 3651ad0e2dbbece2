"""One factor of a term, such as `x`, `log(x)` or `C(g)`."""

from dataclasses import dataclass, field

from lineal.common import lazy
from lineal.errors import FormulaError
from lineal.formula.functions import arithmetic
from lineal.formula.functions.arithmetic import Arithmetic, Column, Constant, Negation
from lineal.formula.functions.base import FUNCTIONS, Expression, OptionValue
from lineal.formula.functions.categories import Category
from lineal.formula.limits import MAX_DEPTH
from lineal.formula.parser import Call, Chain, Literal, Name, Signed, Syntax, parse, unparse
from lineal.sources.batch import Request
from lineal.text import quote


@dataclass(frozen=True)
class Variable:
    """Two variables are the same if they have the same name."""

    name: str  # as results show it
    expression: Expression = field(compare=False)
    source: str = field(compare=False)  # parses back to this variable

    @classmethod
    def column(cls, name: str) -> "Variable":
        """A column as it is."""
        return cls(name, Column((), name), f"`{name}`")

    @classmethod
    def from_syntax(cls, tree: Syntax) -> "Variable":
        """From a name or a call."""
        if isinstance(tree, Name):
            return cls.column(tree.name)
        name = unparse(tree)
        try:
            expression = _expression(tree, 0)
            if not expression.inputs():
                raise FormulaError("it uses no column")
        except FormulaError as error:
            raise FormulaError(f"in {quote(name)}: {error}") from None
        return cls(name, expression, unparse(tree, quotes_all=True))

    @classmethod
    def from_source(cls, text: str) -> "Variable":
        """From `source`. A column's name may hold any character, backticks too."""
        return cls.column(text[1:-1]) if text[0] == "`" else cls.from_syntax(parse(text))

    def as_category(self) -> "Variable":
        """With its distinct values as levels."""
        if isinstance(self.expression, Category):
            return self
        if not self.expression.is_single_number:
            raise FormulaError(f"{quote(self.name)} has several columns, so it cannot be absorbed")
        return Variable(self.name, Category((self.expression,), None, False), self.source)

    @lazy
    def is_column(self) -> bool:
        """Whether no function is applied."""
        return isinstance(self.expression, Column)

    @lazy
    def inputs(self) -> list[str]:
        """The columns that it is made from."""
        return list(dict.fromkeys(self.expression.inputs()))

    @lazy
    def part_names(self) -> list[str]:
        """The names of a numeric variable's columns."""
        return self.expression.names(self.name)

    def requests(self, is_category: bool | None) -> list[Request]:
        """How to read its inputs. `is_category` is None until the data has shown it."""
        return self._requests[is_category]

    @lazy
    def _requests(self) -> dict[bool | None, list[Request]]:
        roles = {case: self.expression.input_role(case) for case in (None, False, True)}
        return {case: [Request(name, role) for name in self.inputs] for case, role in roles.items()}


def _expression(tree: Syntax, depth: int) -> Expression:
    if depth > MAX_DEPTH:
        raise FormulaError(f"an expression may be nested at most {MAX_DEPTH} deep")
    match tree:
        case Name(name):
            return Column((), name)
        case Literal(int() | float() as number):
            return Constant((), float(number))
        case Signed(sign, operand):
            inner = _expression(operand, depth + 1)
            return inner if sign == "+" else Negation.of(inner)
        case Chain(first, rest) if all(sign in arithmetic.OPERATORS for sign, _ in rest):
            if len(rest) > 1 and rest[0][0] in arithmetic.COMPARISONS:
                raise FormulaError("write each comparison in its own brackets")
            depth += 1 + len(rest) // 5  # evaluating a long sum recurses too
            result = _expression(first, depth)
            for sign, operand in rest:
                result = Arithmetic((result, _expression(operand, depth)), sign)
            return result
        case Call():
            return _call(tree, depth)
    raise FormulaError("only columns, numbers, arithmetic and the formula functions are allowed")


def _call(call: Call, depth: int) -> Expression:
    module, _, name = call.function.rpartition(".")
    function = FUNCTIONS.get(name)
    if function is None or (module and module not in function.modules):
        raise FormulaError(f"{quote(name)} is not one of the functions: {', '.join(FUNCTIONS)}")
    if depth > 0 and not function.is_single_number:
        raise FormulaError(f"{name}() cannot be used inside another function")
    arguments = tuple(_expression(argument, depth + 1) for argument in call.arguments)
    return function.build(arguments, {key: _option(tree) for key, tree in call.options.items()})


def _option(tree: Syntax) -> OptionValue:
    if isinstance(tree, Literal) and isinstance(tree.value, str | bool):
        return tree.value
    if isinstance(constant := _expression(tree, 1), Constant):
        return constant.value
    raise FormulaError("an option must be a number, a quoted text, True or False")
