"""The algebra of `+ - * : / **`, which turns a formula's syntax into the terms of R's `terms()`."""

import itertools
from functools import lru_cache
from typing import NamedTuple, NoReturn, TypeAlias

from lineal.errors import FormulaError
from lineal.formula.formula import Formula, Term, term_name
from lineal.formula.limits import MAX_COLUMNS
from lineal.formula.parser import (
    Call,
    Chain,
    Dot,
    Literal,
    Name,
    Signed,
    Syntax,
    parse,
    unparse,
    with_constant_pi,
)
from lineal.formula.variable import Variable
from lineal.sources.source import MissingColumn, Source
from lineal.text import quote

_MAX_PRODUCTS = 200_000  # formed on the way, which bounds the time that a formula can take

# In order. A term is found by the set of its variables, and keeps its first spelling.
_Terms: TypeAlias = dict[frozenset[Variable], Term]


class _Parts(NamedTuple):
    """Of `response ~ right | absorbed | instrumented ~ instruments`."""

    response: Variable
    right: Syntax
    operands: list[Syntax]  # of `right`
    absorbed: list[Term]
    instrumented: Syntax | None
    instruments: Syntax | None


def parse_formula(text: str, source: Source) -> Formula:
    """The formula that `text` means for the columns of `source`."""
    if "pi" in text and source.names() and source.find("pi") is None:
        text = with_constant_pi(text)
    parts = _parts(text)
    for name in _removed_inputs(text):
        if source.find(name) is None and source.names():
            raise MissingColumn(name, source.names())
    if not any(isinstance(operand, Dot) for operand in parts.operands):
        return _expand(text, ())
    named = [parts.response, *itertools.chain.from_iterable(parts.absorbed)]
    for side in (parts.instrumented, parts.instruments):
        named += [] if side is None else _variables(_operands(side))
    taken = {source.find(name) for variable in named for name in variable.inputs}
    # A column that the formula spells in another letter case must not enter twice.
    spelling = {source.find(own.name): own.name for own in parts.operands if isinstance(own, Name)}
    others = [spelling.get(name, name) for name in source.names() if name not in taken]
    return _expand(text, tuple(others))


def outline(text: str) -> tuple[int, bool]:
    """How many effects a formula absorbs, and whether it has instruments."""
    parts = _parts(text)
    return len(parts.absorbed), parts.instruments is not None


def learns(text: str) -> bool:
    """Whether a formula needs constants from its data."""
    variables = _variables(_operands(parse(text)))
    return any(part.learns for variable in variables for part in variable.expression.walk())


def _variables(operands: list[Syntax]) -> list[Variable]:
    return [Variable.from_syntax(own) for own in operands if isinstance(own, Name | Call)]


def _operands(tree: Syntax) -> list[Syntax]:
    """The names, calls, numbers and dots that the operators join."""
    if isinstance(tree, Chain):
        parts = [tree.first, *(operand for _, operand in tree.rest)]
        return [operand for part in parts for operand in _operands(part)]
    return _operands(tree.operand) if isinstance(tree, Signed) else [tree]


def _removed(tree: Syntax) -> list[Syntax]:
    """The operands that follow a minus sign."""
    parts = [(tree.sign, tree.operand)] if isinstance(tree, Signed) else []
    if isinstance(tree, Chain):
        parts = [("+", tree.first), *tree.rest]
    removed = []
    for sign, part in parts:
        removed += _operands(part) if sign == "-" else _removed(part)
    return removed


@lru_cache(maxsize=128)
def _removed_inputs(text: str) -> list[str]:
    """No pass reads these columns, so none would find that one is misspelt."""
    variables = _variables(_removed(_parts(text).right))
    return [name for variable in variables for name in variable.inputs]


@lru_cache(maxsize=128)
def _parts(text: str) -> _Parts:
    instrumented: Syntax | None = None
    instruments: Syntax | None = None
    match parse(text) if "~" in text.strip()[1:-1] else None:
        case Chain(left, [("~", right)]):
            sections = _between_bars(right)
        case Chain(left, [("~", Chain(_, [("|", _), *_]) as right), ("~", last)]):
            *sections, instrumented = _between_bars(right)
            instruments = last
        case _:
            raise FormulaError(f"a formula looks like 'y ~ a + b', with one '~'; got {quote(text)}")
    if len(sections) > 2 or (instruments is not None and len(_between_bars(instruments)) > 1):
        raise FormulaError(
            f"the parts of {quote(text)} are out of order. Write 'y ~ x | firm + year', or with "
            "instruments 'y ~ x | firm + year | price ~ tax'"
        )
    if not isinstance(left, Name | Call):
        raise FormulaError(
            f"the left side of {quote(text)} must be one column or function. Put arithmetic "
            "in I(), and a name with spaces or signs in backticks"
        )
    response = Variable.from_syntax(left)
    if not response.expression.is_single_number:
        raise FormulaError(f"the response must be a column of numbers; got {quote(response.name)}")
    if any(
        Dot() in _operands(own)
        for own in [*sections[1:], instrumented, instruments]
        if own is not None
    ):
        raise FormulaError(f"after a bar in {quote(text)}, name each column in place of `.`")
    absorbed = _absorbed(text, sections[1]) if len(sections) > 1 else []
    return _Parts(
        response, sections[0], _operands(sections[0]), absorbed, instrumented, instruments
    )


def _between_bars(tree: Syntax) -> list[Syntax]:
    if isinstance(tree, Chain) and tree.rest[0][0] == "|":
        return [tree.first, *(section for _, section in tree.rest)]
    return [tree]


def _absorbed(text: str, tree: Syntax) -> list[Term]:
    if "**" in unparse(tree) and not any(
        isinstance(own, Literal | Call) for own in _operands(tree)
    ):
        raise FormulaError(f"for an effect per combination in {quote(text)}, write a:b, not a^b")
    return list(_Algebra(text, ()).terms(tree).values())


@lru_cache(maxsize=128)
def _expand(text: str, dot_names: tuple[str, ...]) -> Formula:
    parts, algebra = _parts(text), _Algebra(text, dot_names)
    terms, intercept = algebra.terms(parts.right), algebra.intercept and not parts.absorbed
    instrumented, instruments = (
        {} if side is None else algebra.terms(side)
        for side in (parts.instrumented, parts.instruments)
    )
    if parts.instrumented is not None and not (instrumented and instruments):
        raise FormulaError(f"{quote(text)} needs a term on each side of its second '~'")
    for one, other in itertools.combinations([terms, instrumented, instruments], 2):
        if shared := [term_name(term) for key, term in one.items() if key in other]:
            raise FormulaError(
                f"{quote(shared[0])} is in two parts of {quote(text)}. A term is exogenous, or "
                "instrumented, or an instrument; exogenous ones serve as instruments already"
            )
    response = parts.response
    if (response,) in [*(terms | instrumented | instruments).values(), *parts.absorbed]:
        raise FormulaError(f"the response {quote(response.name)} is also among the predictors")
    offsets = [term[0] for term in terms.values() if len(term) == 1 and term[0].is_offset]
    terms = {key: term for key, term in terms.items() if len(term) > 1 or not term[0].is_offset}
    others = [(response,), *(terms | instrumented | instruments).values(), *parts.absorbed]
    for variable in itertools.chain(_variables(_removed(parts.right)), *others):
        if variable.is_offset:
            raise FormulaError(
                f"{quote(variable.name)} must be a term of its own, after a plus sign and before "
                "any bar. To subtract it, write offset(-x)"
            )
    return Formula(
        response,
        _by_order(instrumented | terms),
        intercept,
        order=list(algebra.mentioned),
        offsets=offsets,
        absorbed=parts.absorbed,
        instrumented=_by_order(instrumented),
        instruments=_by_order(instruments),
        unnamed=set(dot_names) - {own.name for own in parts.operands if isinstance(own, Name)},
    )


def _by_order(terms: _Terms) -> list[Term]:
    """Main effects, then pairs, and so on."""
    return sorted(terms.values(), key=len)


class _Algebra:
    def __init__(self, text: str, dot_names: tuple[str, ...]) -> None:
        self.intercept = True
        self.mentioned: dict[str, Variable] = {}
        self._text = text
        self._dot = [Variable.column(name) for name in dot_names]
        self._num_products = 0

    def terms(self, tree: Syntax, is_removed: bool = False) -> _Terms:
        """As in R, a 0 or 1 sets the intercept of the whole model, from inside any bracket."""
        match tree:
            case Name() | Call():
                return self._main_effects([Variable.from_syntax(tree)])
            case Dot():
                return self._main_effects(self._dot)
            case Literal(0 | 1 as number):
                self.intercept = (number == 1) != is_removed
                return {}
            case Signed(sign, operand):
                terms = self.terms(operand, is_removed != (sign == "-"))
                return terms if sign == "+" else {}
            case Chain(base, [("**", Literal(int(power)))]) if power > 0:
                return self._power(base, power, is_removed)
            case Chain(first, [("+" | "-", _), *_] as rest):
                return self._sum([("+", first), *rest], is_removed)
            case Chain(first, rest) if all(sign in ("*", ":", "/") for sign, _ in rest):
                terms = self._factor(first, is_removed)
                for sign, operand in rest:
                    terms = self._product(terms, sign, self._factor(operand, is_removed))
                return terms
        self._refuse(tree)

    def _refuse(self, tree: Syntax) -> NoReturn:
        raise FormulaError(
            f"{quote(unparse(tree))} is out of place in {quote(self._text)}. Put arithmetic in I()"
        )

    def _main_effects(self, variables: list[Variable]) -> _Terms:
        for variable in variables:
            if self.mentioned.setdefault(variable.name, variable).expression != variable.expression:
                raise FormulaError(f"{quote(variable.name)} names both a column and a transform")
        return {frozenset([variable]): (variable,) for variable in variables}

    def _factor(self, tree: Syntax, is_removed: bool) -> _Terms:
        if terms := self.terms(tree, is_removed):
            return terms
        # R would drop the other factor too, without a word: it makes nothing of 1 * x.
        raise FormulaError(f"{quote(unparse(tree))} has no terms to cross in {quote(self._text)}")

    def _sum(self, operands: list[tuple[str, Syntax]], is_removed: bool) -> _Terms:
        total: _Terms = {}
        for sign, operand in operands:
            for key, term in self.terms(operand, is_removed != (sign == "-")).items():
                if sign == "+":
                    total.setdefault(key, term)
                else:
                    total.pop(key, None)
        return total

    def _product(self, left: _Terms, sign: str, right: _Terms) -> _Terms:
        result: _Terms = {}
        if sign != ":":
            result |= left
        if sign == "*":
            result |= {key: term for key, term in right.items() if key not in left}
        # In a / b, b is nested within all of a at once.
        outer = [sum(left.values(), ())] if sign == "/" else list(left.values())
        self._num_products += len(outer) * len(right)
        if self._num_products <= _MAX_PRODUCTS:
            for first in outer:
                for second in right.values():
                    term = tuple(dict.fromkeys(first + second))
                    result.setdefault(frozenset(term), term)
        if self._num_products > _MAX_PRODUCTS or len(result) > 2 * MAX_COLUMNS:
            raise FormulaError(f"the formula has too many terms; the limit is {MAX_COLUMNS:,}")
        return result

    def _power(self, tree: Syntax, power: int, is_removed: bool) -> _Terms:
        base = self._factor(tree, is_removed)
        if isinstance(tree, Name | Call):
            name = term_name(*base.values())
            raise FormulaError(
                f"in a formula, {name}**{power} means {name} crossed with itself, which is just "
                f"{name}. For the power, write I({name}**{power})"
            )
        result = base
        for _ in range(min(power, len(base) + 1) - 1):
            result = self._product(base, ":", result)
        return result
