"""The algebra of `+ - * : / **`, which turns a formula's syntax into the terms of R's `terms()`."""

from functools import lru_cache
from typing import NoReturn, TypeAlias

from lineal.errors import FormulaError
from lineal.formula.formula import Formula, Term, term_name
from lineal.formula.limits import MAX_COLUMNS
from lineal.formula.parser import Call, Chain, Dot, Literal, Name, Signed, Syntax, parse, unparse
from lineal.formula.variable import Variable
from lineal.sources.source import MissingColumn, Source
from lineal.text import quote

_MAX_PRODUCTS = 200_000  # formed on the way, which bounds the time that a formula can take

# In order. A term is found by the set of its variables, and keeps its first spelling.
_Terms: TypeAlias = dict[frozenset[Variable], Term]


def parse_formula(text: str, source: Source) -> Formula:
    """The formula that `text` means for the columns of `source`."""
    response, _, operands = _sides(text)
    for name in _removed_inputs(text):
        if source.find(name) is None and source.names():
            raise MissingColumn(name, source.names())
    if not any(isinstance(operand, Dot) for operand in operands):
        return _expand(text, ())
    taken = {source.find(name) for name in response.inputs}
    # A column that the formula spells in another letter case must not enter twice.
    spelling = {source.find(part.name): part.name for part in operands if isinstance(part, Name)}
    others = [spelling.get(name, name) for name in source.names() if name not in taken]
    return _expand(text, tuple(others))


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
    variables = [part for part in _removed(_sides(text)[1]) if isinstance(part, Name | Call)]
    return [name for part in variables for name in Variable.from_syntax(part).inputs]


@lru_cache(maxsize=128)
def _sides(text: str) -> tuple[Variable, Syntax, list[Syntax]]:
    match parse(text) if "~" in text.strip()[1:-1] else None:
        case Chain(Name() | Call() as left, [("~", right)]):
            response = Variable.from_syntax(left)
        case Chain(_, [("~", _)]):
            raise FormulaError(
                f"the left side of {quote(text)} must be one column or function. Put arithmetic "
                "in I(), and a name with spaces or signs in backticks"
            )
        case _:
            raise FormulaError(f"a formula looks like 'y ~ a + b', with one '~'; got {quote(text)}")
    if not response.expression.is_single_number:
        raise FormulaError(f"the response must be a column of numbers; got {quote(response.name)}")
    return response, right, _operands(right)


@lru_cache(maxsize=128)
def _expand(text: str, dot_names: tuple[str, ...]) -> Formula:
    response, right, _ = _sides(text)
    algebra = _Algebra(text, dot_names)
    terms = sorted(algebra.terms(right).values(), key=len)  # main effects, then pairs, and so on
    if (response,) in terms:
        raise FormulaError(f"the response {quote(response.name)} is also among the predictors")
    return Formula(response, terms, algebra.intercept, order=list(algebra.mentioned))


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
