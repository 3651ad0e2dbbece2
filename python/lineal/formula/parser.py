"""From a formula's text to its terms.

Formulaic supplies the algebra of `+ - * : / **`. Its parser can evaluate what it is given, so it
is given only placeholders and operators, and only the right side.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from lineal.errors import FormulaError
from lineal.formula.formula import Formula, Term
from lineal.formula.variable import (
    BARE_NAME,
    MAX_COLUMNS,
    MAX_DEPTH,
    QUOTED,
    Variable,
    parse_variable,
)
from lineal.sources.source import Source
from lineal.text import quote

MAX_LENGTH = 200_000
_MAX_OPERANDS = 400  # in a formula that is more than a sum, which formulaic parses recursively
_MAX_PRODUCTS = 100_000

_TOKEN = re.compile(rf"\s*(`[^`]*`|{BARE_NAME}|\d+(?![\w.])|\*\*|[-+*:/^()~.])")
_INSIDE_CALL = re.compile(rf"{QUOTED}|[()]")
Token = str | Variable


def parse_formula(text: str, source: Source) -> Formula:
    response, tokens = _split(text)
    names: tuple[str, ...] = ()
    if "." in tokens:
        taken = {source.find(name) for name in response.inputs}
        # A column that the formula spells in another case must not enter twice.
        spelling = {source.find(t.name): t.name for t in tokens if isinstance(t, Variable)}
        names = tuple(spelling.get(name, name) for name in source.names() if name not in taken)
    return _expand(text, names)


@lru_cache(maxsize=128)
def _split(text: str) -> tuple[Variable, list[Token]]:
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"a formula may have at most {MAX_LENGTH:,} characters; use `.`")
    tokens = list(_tokenize(text))
    if tokens.count("~") != 1 or tokens[0] == "~" or tokens[-1] == "~":
        raise FormulaError(f"a formula looks like 'y ~ a + b', with one '~'; got {quote(text)}")
    response = tokens[0]
    if tokens[1] != "~" or not isinstance(response, Variable):
        raise FormulaError(
            f"the left side of {quote(text)} must be one column or function. Put arithmetic in "
            "I(), and a name with spaces or signs in backticks"
        )
    if response.node.operation in ("C", "poly", "powers"):
        raise FormulaError(
            f"the response must be one column of numbers; got {quote(response.name)}"
        )
    return response, tokens[2:]


def _tokenize(text: str) -> Iterator[Token]:
    position, text = 0, text.rstrip()
    while position < len(text):
        match = _TOKEN.match(text, position)
        if not match:
            raise FormulaError(
                f"cannot read the formula at {quote(text[position:].strip())}. Put an unusual "
                "column name in backticks, and arithmetic in I()"
            )
        token, position = match[1], match.end()
        if token[0] != "`" and not re.fullmatch(BARE_NAME, token):
            yield "**" if token == "^" else token
            continue
        if token[0] != "`" and re.compile(r"\s*\(").match(text, position):
            position = _end_of_call(text, position)
        yield parse_variable(text[match.start(1) : position])


def _end_of_call(text: str, position: int) -> int:
    depth = 0
    for match in _INSIDE_CALL.finditer(text, position):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth == 0:
            return match.end()
    raise FormulaError(f"a bracket is never closed in {quote(text)}")


@lru_cache(maxsize=128)
def _expand(text: str, dot_names: tuple[str, ...]) -> Formula:
    response, tokens = _split(text)
    dot = [Variable.column(name) for name in dot_names]
    mentioned = [v for t in tokens for v in (dot if t == "." else [t]) if isinstance(v, Variable)]
    variables = list(dict.fromkeys(mentioned))
    if len({(v.name, v.node) for v in mentioned}) > len(variables):
        raise FormulaError(f"a column in {quote(text)} has the name of one of its transforms")
    for first, second in zip(tokens, tokens[1:]):
        if isinstance(first, Variable) and isinstance(second, Variable):
            raise FormulaError(
                f"an operator is missing between {quote(first.name)} and {quote(second.name)}. "
                "Put a name with spaces in backticks"
            )
    terms, intercept = _plain_sum(tokens, dot) or _by_formulaic(text, tokens, dot, variables)
    if (response,) in terms:
        raise FormulaError(f"the response {quote(response.name)} is also among the predictors")
    terms.sort(key=len)  # as R does: main effects, then pairs, and so on
    return Formula(response, terms, intercept, order=[variable.name for variable in variables])


def _plain_sum(tokens: Sequence[Token], dot: list[Variable]) -> tuple[list[Term], bool] | None:
    """Most formulas only add and remove columns, and are spared formulaic's slow import."""
    signs, operands = ["+", *tokens[1::2]], tokens[::2]
    if len(signs) != len(operands) or not set(signs) <= {"+", "-"}:
        return None
    terms: dict[Term, None] = {}
    intercept = True
    for sign, operand in zip(signs, operands):
        if operand in ("0", "1"):
            intercept = (operand == "1") == (sign == "+")
        elif operand != "." and isinstance(operand, str):
            return None
        else:
            for variable in [operand] if isinstance(operand, Variable) else dot:
                if sign == "+":
                    terms[variable,] = None
                else:
                    terms.pop((variable,), None)
    return list(terms), intercept


def _by_formulaic(
    text: str, tokens: Sequence[Token], dot: list[Variable], variables: list[Variable]
) -> tuple[list[Term], bool]:
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    depth = 0
    for token in tokens:
        if (depth := depth + (token == "(") - (token == ")")) > MAX_DEPTH:
            raise FormulaError(f"brackets in a formula may be nested at most {MAX_DEPTH} deep")
    placeholder = {variable: f"v{j}" for j, variable in enumerate(variables)}
    hidden = " ".join(placeholder.get(token, token) for token in tokens)  # type: ignore[arg-type]
    if len(tokens) > 2 * _MAX_OPERANDS:
        raise FormulaError(
            f"a formula with interactions may name at most {_MAX_OPERANDS} variables; use `.`"
        )
    parser = DefaultFormulaParser()
    context = {"__formulaic_variables_available__": [placeholder[variable] for variable in dot]}
    try:
        tree = parser.get_ast(hidden, context=dict(context))
        _count_terms(tree, len(dot), lambda name: variables[int(name[1:])].name)
        parsed = [
            [f.expr for f in term.factors] for term in parser.get_terms(hidden, context=context)
        ]
    except FormulaError:
        raise
    except (FormulaicError, LookupError, TypeError, ValueError, AttributeError, StopIteration):
        raise FormulaError(f"an operator or bracket is out of place in {quote(text)}") from None
    if any(name[0] != "v" for names in parsed if names != ["1"] for name in names):
        raise FormulaError(f"a number is out of place in {quote(text)}. Put arithmetic in I()")
    terms = [
        tuple(variables[int(name[1:])] for name in names) for names in parsed if names != ["1"]
    ]
    if len(terms) > MAX_COLUMNS:
        raise FormulaError(f"the formula has {len(terms):,} terms; the limit is {MAX_COLUMNS:,}")
    return terms, ["1"] in parsed


def _count_terms(tree: Any, dot_size: int, name_of: Callable[[str], str]) -> float:
    """Bound the work of expanding a syntax tree, and refuse what it would silently reduce."""
    if not hasattr(tree, "operator"):
        return 1
    symbol = tree.operator.symbol
    sizes = [_count_terms(argument, dot_size, name_of) for argument in tree.args]
    if symbol == "**":
        base, power = (str(argument) for argument in tree.args)
        if sizes[0] == 1:
            name = name_of(base) if re.fullmatch(r"v\d+", base) else "x"
            raise FormulaError(
                f"in a formula, {name}**{power} means {name} crossed with itself, which is just "
                f"{name}. For the power, write I({name}**{power})"
            )
        size = math.pow(sizes[0], min(int(power), 20))
    elif symbol in "*:":
        size = math.prod(sizes) + (sum(sizes) if symbol == "*" else 0)
    else:
        size = dot_size if symbol == "." else sum(sizes)
    if size > _MAX_PRODUCTS:
        raise FormulaError(f"the formula expands to too many terms; the limit is {MAX_COLUMNS:,}")
    return size
