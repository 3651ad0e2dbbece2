"""The one parser of formulas: text in, a syntax tree out. It knows no function and runs no code.

The same tree is read as terms outside a call (see `terms`), and as arithmetic inside one.
"""

import ast
import re
import warnings
from collections.abc import Collection
from typing import NamedTuple, NoReturn, TypeAlias

from lineal.errors import FormulaError
from lineal.formula.limits import MAX_CALL_LENGTH, MAX_DEPTH, MAX_LENGTH
from lineal.text import quote

_BARE_NAME = r"[^\W\d][\w.]*"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_TOKEN = re.compile(
    rf"""\s*(?: (?P<name> {_BARE_NAME} | `[^`]*` )
    | (?P<number> (?:{_DIGITS}\.?[0-9]* | \.[0-9]+) (?:[eE][-+]?[0-9]+)? (?![\w.]) )
    | (?P<text> '[^']*' | "[^"]*" )
    | (?P<sign> \*\* | [<>=!]= | [-+*/%^:~|().,=<>\[\]] )
    | (?P<other> \S ) )""",
    re.VERBOSE,
)
IGNORED_IN_NAMES = re.compile(r"[\s`]")
_TRUTHS = {"True": True, "TRUE": True, "False": False, "FALSE": False}
_SPELLINGS_OF_PI = "pi", "np.pi", "numpy.pi", "math.pi"
_NO_LOGIC = (
    "a term has no & or |. Write I((a > 0) * (b > 2)) for a condition, and y ~ x | g, with no "
    "brackets, to absorb g"
)

# From the loosest to the tightest, as in R. A sign binds between ":" and "**".
_LEVELS = (("~",), ("|",), ("<", "<=", ">", ">=", "==", "!="), ("+", "-"), ("*", "/", "%"), (":",))
_SIGN_LEVEL, _POWER_LEVEL = len(_LEVELS), len(_LEVELS) + 1
_LEVEL_OF = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_LEVEL_OF["**"] = _POWER_LEVEL


class Name(NamedTuple):
    """A column."""

    name: str


class Dot(NamedTuple):
    """Every other column."""


class Literal(NamedTuple):
    """A number, a quoted text or a truth."""

    value: float | str


class Call(NamedTuple):
    """A function, with its arguments and its keywords."""

    function: str
    arguments: list["Syntax"]
    options: dict[str, "Syntax"]


class Listed(NamedTuple):
    """Items in square brackets."""

    items: list["Syntax"]


class Signed(NamedTuple):
    """An operand after "+" or "-"."""

    sign: str
    operand: "Syntax"


class Chain(NamedTuple):
    """Operands joined by operators of one level. It is flat, so a long sum needs no recursion."""

    first: "Syntax"
    rest: list[tuple[str, "Syntax"]]


Syntax: TypeAlias = Name | Dot | Literal | Call | Listed | Signed | Chain


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_Token("end", "", len(text)), *reversed(_tokenize(text))]
        self._depth = 0
        self._is_in_call = False

    def whole(self) -> Syntax:
        tree = self._chain(0)
        self._expect("")
        return tree

    def _refuse(self) -> NoReturn:
        token = self._tokens[-1]
        if token.kind == "name":
            problem = f"an operator is missing before {quote(token.text)} in {quote(self._text)}"
            raise FormulaError(f"{problem}. Put a name with spaces in backticks")
        if token.text == "[":
            raise _unreadable(self._text[token.start :])
        raise FormulaError(f"an operator or bracket is out of place in {quote(self._text)}")

    def _accept(self, *signs: str) -> str | None:
        return self._tokens.pop().text if self._tokens[-1].text in signs else None

    def _expect(self, sign: str) -> None:
        if self._accept(sign) is None:
            self._refuse()

    def _nested(self, level: int) -> Syntax:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise FormulaError(f"a formula may be nested at most {MAX_DEPTH} deep")
        tree = self._chain(level)
        self._depth -= 1
        return tree

    def _chain(self, level: int) -> Syntax:
        if level == _SIGN_LEVEL:
            return self._signed_power()
        first, rest = self._chain(level + 1), []
        while sign := self._accept(*_LEVELS[level]):
            if sign == "|" and self._depth:
                raise FormulaError(_NO_LOGIC)
            rest.append((sign, self._chain(level + 1)))
        return Chain(first, rest) if rest else first

    def _signed_power(self) -> Syntax:
        if sign := self._accept("+", "-"):
            return Signed(sign, self._nested(_SIGN_LEVEL))
        base = self._operand()
        if self._accept("**", "^"):
            return Chain(base, [("**", self._nested(_SIGN_LEVEL))])
        return base

    def _operand(self) -> Syntax:
        if self._accept("("):
            tree = self._nested(0)
            self._expect(")")
            return tree
        if self._accept("."):
            return Dot()
        if self._is_in_call and self._accept("["):
            return self._list()
        if self._tokens[-1].kind in ("sign", "end"):
            self._refuse()
        kind, text, start = self._tokens.pop()
        if kind != "name":
            return Literal(_literal_value(text))
        if text[0] != "`" and self._accept("("):
            return self._call(text, start)
        if self._is_in_call and text in _TRUTHS:
            return Literal(_TRUTHS[text])
        return Name(text.strip("`"))

    def _list(self) -> Listed:
        items = []
        while not self._accept("]"):
            items.append(self._nested(0))
            if self._tokens[-1].text != "]":
                self._expect(",")
        return Listed(items)

    def _call(self, function: str, start: int) -> Call:
        call = Call(function, [], {})
        was_in_call, self._is_in_call = self._is_in_call, True
        while not self._accept(")"):
            token = self._tokens[-1]
            if token.kind == "name" and self._tokens[-2].text == "=":
                if token.text in call.options:
                    raise FormulaError(f"{function}() has the option {quote(token.text)} twice")
                del self._tokens[-2:]
                call.options[token.text] = self._nested(0)
            else:
                call.arguments.append(self._nested(0))
            if self._tokens[-1].start - start > MAX_CALL_LENGTH:
                raise FormulaError(f"{function}() may have at most {MAX_CALL_LENGTH:,} characters")
            if self._tokens[-1].text != ")":
                self._expect(",")
        self._is_in_call = was_in_call
        return call


def _unreadable(rest: str) -> FormulaError:
    return FormulaError(
        f"cannot read the formula at {quote(rest)}. Put an unusual column name in backticks"
    )


def _tokenize(text: str) -> list[_Token]:
    tokens = []
    for match in _TOKEN.finditer(text.rstrip()):
        kind = str(match.lastgroup)
        if kind == "other" and match[kind] == "&":
            raise FormulaError(_NO_LOGIC)
        if kind == "other":
            raise _unreadable(text[match.start(kind) :])
        tokens.append(_Token(kind, match[kind], match.start(kind)))
    return tokens


def _literal_value(text: str) -> float | str:
    """Numbers and quoted text mean what they do in Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes that escape nothing
            value = ast.literal_eval(text)
        if isinstance(value, str) or abs(value) < 1e308:
            return value
    except (SyntaxError, ValueError):
        pass
    raise FormulaError(f"{quote(text)} is not a valid number or text")


def parse(text: str) -> Syntax:
    """The syntax tree of a formula, or of a part of one."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula may have at most {MAX_LENGTH:,} characters; use `.`")
    return _Parser(text).whole()


def with_constant_pi(text: str) -> str:
    """The same formula, in which each `pi` within brackets is the number and not a column."""
    tokens, depth, pieces, done = _tokenize(text), 0, [], 0
    for token, following in zip(tokens, tokens[1:]):
        depth += (token.text == "(") - (token.text == ")")
        if depth and token.text in _SPELLINGS_OF_PI and following.text != "(":
            pieces += [text[done : token.start], "pi()"]
            done = token.start + len(token.text)
    return "".join([*pieces, text[done:]])


def compact(name: str) -> str:
    """Without what may differ between two spellings of a term: spaces, backticks and quotes."""
    return IGNORED_IN_NAMES.sub("", name).replace('"', "'")


def as_named(given: str, names: Collection[str]) -> str:
    """The one of some names that a user means, or else what they gave."""
    if given in names or not isinstance(given, str):
        return given
    wanted = compact(given).replace("^", "**")
    alike = [name for name in names if compact(name) == wanted]
    return alike[0] if len(alike) == 1 else given


def spelled(name: str) -> str:
    """A column's name as it is written in a formula."""
    return name if re.fullmatch(_BARE_NAME, name) else f"`{name}`"


def unparse(tree: Syntax, quotes_all: bool = False, least_level: int = 0) -> str:
    """A tree in its one spelling, which is Python's: single spaces, and no needless brackets."""
    level = _POWER_LEVEL + 1
    match tree:
        case Name(name):
            text = f"`{name}`" if quotes_all else spelled(name)
        case Literal(value):
            text = repr(value)
        case Listed(items):
            text = f"[{', '.join(unparse(item, quotes_all) for item in items)}]"
        case Call("pi", [], options) if not options and not quotes_all:
            text = "pi"
        case Call(function, arguments, options):
            parts = [unparse(argument, quotes_all) for argument in arguments]
            parts += [f"{key}={unparse(value, quotes_all)}" for key, value in options.items()]
            text = f"{function}({', '.join(parts)})"
        case Signed(sign, operand):
            level = _SIGN_LEVEL
            text = sign + unparse(operand, quotes_all, level)
        case Chain(first, rest):
            level = _LEVEL_OF[rest[0][0]]
            # Powers group from the right, comparisons do not group, and all others from the left.
            is_power = level == _POWER_LEVEL
            text = unparse(first, quotes_all, level + (is_power or level == _LEVEL_OF["<"]))
            for sign, operand in rest:
                text += f" {sign} {unparse(operand, quotes_all, level + (not is_power))}"
        case _:
            text = "."
    return f"({text})" if level < least_level else text
