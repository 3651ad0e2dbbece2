"""One factor of a formula, such as `log(x)` or `C(g)`, parsed to a tree of known operations.

Python's parser supplies the syntax tree, which is only ever inspected, never compiled.
"""

import ast
import itertools
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

from lineal.common import lazy
from lineal.errors import FormulaError
from lineal.sources.values import label_of
from lineal.text import quote

MAX_LENGTH = 2_000
MAX_DEPTH = 30
MAX_DEGREE = 20
MAX_COLUMNS = 10_000

ELEMENTWISE = ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs")
LEARNING = ("center", "scale", "minmax", "poly")
_FUNCTIONS = ("I", "C", "fill", "boxcox", *ELEMENTWISE, *LEARNING)
_OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.Mod: "%"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_TRUTHS = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False"}

BARE_NAME = r"[^\W\d][\w.]*"
QUOTED = r"""`[^`]*`|'[^']*'|"[^"]*\""""
_PIECE = re.compile(rf"{QUOTED}|(?<![\w.]){BARE_NAME}(\s*(?:\(|=(?!=)))?|\^")


@dataclass(frozen=True)
class Node:
    """A column (`value` is its name), a number, or an operation on `arguments`."""

    operation: str
    arguments: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        """Every node, each after its arguments."""
        for argument in self.arguments:
            yield from argument.walk()
        yield self


@dataclass(frozen=True)
class Variable:
    name: str  # as results show it
    node: Node = field(compare=False)
    source: str = field(compare=False)  # parses back to this variable

    @classmethod
    def column(cls, name: str) -> "Variable":
        return cls(name, Node("column", value=name), f"`{name}`")

    @lazy
    def inputs(self) -> list[str]:
        columns = (node.value for node in self.node.walk() if node.operation == "column")
        return list(dict.fromkeys(columns))

    @property
    def is_column(self) -> bool:
        return self.node.operation == "column"

    @lazy
    def part_names(self) -> list[str]:
        """The names of a numeric variable's columns."""
        node = self.node
        if node.operation == "poly":
            return [f"{self.name}[{power + 1}]" for power in range(node.value)]
        if node.operation == "powers":
            count = math.comb(len(node.arguments) + node.value, node.value) - 1
            return [f"{self.name}[{part}]" for part in range(count)]
        return [self.name]


def exponents(num_arguments: int, degree: int) -> list[tuple[int, ...]]:
    """The powers in each column of a raw polynomial, in R's order: the first varies fastest."""

    def up_to(count: int, budget: int) -> list[tuple[int, ...]]:
        if count == 0:
            return [()]
        return [(*rest, p) for p in range(budget + 1) for rest in up_to(count - 1, budget - p)]

    return up_to(num_arguments, degree)[1:]


def spelled(name: str) -> str:
    """A column's name as it is written in a formula."""
    return name if re.fullmatch(BARE_NAME, name) else f"`{name}`"


def parse_variable(text: str) -> Variable:
    text = text.strip()
    if len(text) > 1 and text[0] == text[-1] == "`" and not re.search(r"`\s*[-+*/,)]", text[1:-1]):
        return Variable.column(text[1:-1])
    if re.fullmatch(BARE_NAME, text):
        return Variable.column(text)
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a term may have at most {MAX_LENGTH:,} characters: {quote(text)}")
    return _Reader(text).variable()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._columns: list[str] = []

    def _fail(self, problem: str) -> NoReturn:
        raise FormulaError(f"in {quote(self._text)}: {problem}")

    def _hide(self, piece: re.Match[str]) -> str:
        """Swap a column's name for a placeholder, so that any name is valid syntax."""
        text = piece[0]
        if text == "^":
            return "**"
        if piece[1] or text[0] in "'\"" or text in _TRUTHS:
            return _TRUTHS.get(text, text)
        self._columns.append(text.strip("`"))
        return f" _{len(self._columns) - 1}_ "

    def variable(self) -> Variable:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_PIECE.sub(self._hide, self._text).strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._fail("this is not a valid expression. Put an unusual column name in backticks")
        node = self._node(tree, 0)
        if not any(part.operation == "column" for part in node.walk()):
            self._fail("it uses no column")
        name = re.sub(
            rf"{QUOTED}|\b_(\d+)_\b",
            lambda match: spelled(self._columns[int(match[1])]) if match[1] else match[0],
            ast.unparse(tree),
        )
        return Variable(name, node, self._text)

    def _node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self._fail(f"an expression may be nested at most {MAX_DEPTH} deep")
        match tree:
            case ast.Name(name) if re.fullmatch(r"_\d+_", name):
                return Node("column", value=self._columns[int(name[1:-1])])
            case ast.Constant(int() | float() as number) if abs(number) < 1e308:
                return Node("number", value=float(number))
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._node(operand, depth + 1)
            case ast.UnaryOp(ast.USub(), operand):
                inner = self._node(operand, depth + 1)
                is_number = inner.operation == "number"
                return Node("number", value=-inner.value) if is_number else Node("negate", (inner,))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in _OPERATORS
            ):
                # A long sum leans left, and is not what the limit on nesting is for.
                first = self._node(left, depth + (0.2 if isinstance(left, ast.BinOp) else 1))  # type: ignore[arg-type]
                return Node(_OPERATORS[type(op)], (first, self._node(right, depth + 1)))
            case ast.Call():
                return self._call(tree, depth)
        self._fail("only columns, numbers, arithmetic and the formula functions are allowed")

    def _call(self, call: ast.Call, depth: int) -> Node:
        match call.func:
            case ast.Name(name) if name in _FUNCTIONS:
                pass
            case ast.Attribute(ast.Name("np" | "numpy"), name) if name in ELEMENTWISE:
                pass
            case ast.Name(name) | ast.Attribute(_, name):
                self._fail(f"{quote(name)} is not one of the functions: {', '.join(_FUNCTIONS)}")
            case _:
                self._fail("only the formula functions can be called")
        if name in ("C", "poly") and depth > 0:
            self._fail(f"{name}() cannot be used inside another function")
        arguments = tuple(self._node(argument, depth + 1) for argument in call.args)
        options = {keyword.arg: self._literal(keyword.value) for keyword in call.keywords}
        if name == "poly":
            return self._polynomial(arguments, options)
        second = {"fill": "value", "boxcox": "power"}.get(name)
        if second and isinstance(options.get(second), int | float):
            arguments += (Node("number", value=float(options.pop(second))),)
        if len(arguments) != (2 if second else 1) or (
            second and arguments[1].operation != "number"
        ):
            self._fail(f"{name}() takes one column" + (" and one number" if second else ""))
        if name == "C":
            return self._category(arguments[0], options)
        if options:
            self._fail(f"{name}() takes no option {quote(next(iter(options)))}")
        return Node(name, arguments)

    def _literal(self, tree: ast.expr) -> Any:
        if isinstance(tree, ast.Constant) and isinstance(tree.value, str | bool):
            return tree.value
        node = self._node(tree, 1)
        if node.operation != "number":
            self._fail("an option must be a number, a quoted text, True or False")
        return node.value

    def _category(self, argument: Node, options: dict[Any, Any]) -> Node:
        base, missing = options.pop("base", None), options.pop("missing", None)
        if options or missing not in (None, "level"):
            self._fail('the options of C() are base= and missing="level"')
        return Node("C", (argument,), (None if base is None else label_of(base), bool(missing)))

    def _polynomial(self, arguments: tuple[Node, ...], options: dict[Any, Any]) -> Node:
        columns = tuple(itertools.takewhile(lambda node: node.operation != "number", arguments))
        degrees = [node.value for node in arguments[len(columns) :]]
        degrees += [options.pop("degree")] if "degree" in options else []
        is_raw, degree = options.pop("raw", False), degrees[0] if degrees else 1
        if options or not columns or len(degrees) > 1 or not isinstance(is_raw, bool):
            self._fail("write poly(x, 2), poly(x, 2, raw=True) or poly(a, b, degree=2, raw=True)")
        if degree not in range(1, MAX_DEGREE + 1):
            self._fail(f"the degree must be a whole number from 1 to {MAX_DEGREE}")
        if len(columns) > 1 and not is_raw:
            self._fail("a polynomial in several columns needs raw=True")
        if math.comb(len(columns) + int(degree), len(columns)) > MAX_COLUMNS:
            self._fail(f"it has more than the limit of {MAX_COLUMNS:,} columns")
        return Node("powers" if is_raw else "poly", columns, int(degree))
