"""Reads the syntax within a call as arithmetic, functions and their options."""

import math

import numpy as np

from lineal import habits
from lineal.errors import FormulaError
from lineal.formula.functions import arithmetic
from lineal.formula.functions.arithmetic import Arithmetic, Column, Constant, LabelIs, Negation
from lineal.formula.functions.base import FUNCTIONS, Expression, Options, OptionValue, Scope
from lineal.formula.functions.categories import CONTRASTS
from lineal.formula.limits import MAX_DEPTH
from lineal.formula.parser import Call, Chain, Listed, Literal, Name, Signed, Syntax, unparse
from lineal.sources.values import label_of, number_of
from lineal.text import quote

_INFINITIES = "inf", "Inf", "np.inf", "math.inf"


def expression_of(tree: Syntax, depth: int = 0) -> Expression:
    """What a name or a call computes."""
    if depth > MAX_DEPTH:
        raise FormulaError(f"an expression may be nested at most {MAX_DEPTH} deep")
    match tree:
        case Name(name):
            return Column((), name)
        case Literal(int() | float() as number):
            return Constant((), float(number))
        case Literal(str(text)) if (days := number_of(text)) is not None:
            return Constant((), days)
        case Signed(sign, operand):
            inner = expression_of(operand, depth + 1)
            return inner if sign == "+" else Negation.of(inner)
        case Chain(Name(name), [("==" | "!=" as sign, Literal(str(text)))]) | Chain(
            Literal(str(text)), [("==" | "!=" as sign, Name(name))]
        ) if number_of(text) is None:
            return LabelIs((), name, sign, label_of(text))
        case Chain(first, rest) if all(sign in arithmetic.OPERATORS for sign, _ in rest):
            if len(rest) > 1 and rest[0][0] in arithmetic.COMPARISONS:
                raise FormulaError("write each comparison in its own brackets")
            depth += 1 + len(rest) // 5  # evaluating a long sum recurses too
            result = expression_of(first, depth)
            for sign, operand in rest:
                result = Arithmetic((result, expression_of(operand, depth)), sign)
            return result
        case Call():
            return _call(tree, depth)
    raise FormulaError(
        "only columns, numbers, arithmetic and the formula functions are allowed. Text may only "
        'be a date, or be compared with a column, as in I(g == "a")'
    )


def _call(call: Call, depth: int) -> Expression:
    module, _, name = call.function.rpartition(".")
    function = FUNCTIONS.get(call.function) or FUNCTIONS.get(name)
    if function is None or not (call.function in FUNCTIONS or module in function.modules):
        if name in habits.FUNCTIONS:
            raise FormulaError(f"there is no {name}(). In lineal, write {habits.FUNCTIONS[name]}")
        raise FormulaError(f"{quote(name)} is not one of the functions: {', '.join(FUNCTIONS)}")
    if depth > 0 and (not function.is_single_number or function is arithmetic.Offset):
        raise FormulaError(f"{name}() cannot be used inside another function")
    trees, given = call.arguments, dict(call.options)
    unnamed = dict(zip(function.positional, trees[1:]))
    if given.keys().isdisjoint(unnamed):
        trees, given = trees[:1] + trees[1 + len(unnamed) :], given | unnamed
    options = _contrast_options(given.pop("contrasts")) if "contrasts" in given else {}
    options |= {key: _option(tree) for key, tree in given.items()}
    return function.build(tuple(expression_of(tree, depth + 1) for tree in trees), options)


def _contrast_options(tree: Syntax) -> Options:
    """Also takes the spellings of R and patsy: `contr.sum`, `Sum` and `Treatment("b")`."""
    name, levels = unparse(tree), []
    match tree:
        case Literal(str(name)) | Name(name):
            pass
        case Call(name, arguments, options):
            levels = [*arguments, *options.values()]
    kind = name.lower().removeprefix("contr.")
    is_by_place = levels and not (isinstance(levels[0], Literal) and type(levels[0].value) is str)
    if kind not in CONTRASTS or len(levels) > 1 or is_by_place:
        raise FormulaError(
            'write contrasts="sum" or contrasts="poly", and base= with the level to leave out'
        )
    return {"contrasts": kind, "base": _option(levels[0])} if levels else {"contrasts": kind}


def _option(tree: Syntax) -> OptionValue:
    match tree:
        case Listed(items) | Call("c", items):
            return tuple(map(_single_option, items))
    return _single_option(tree)


def _single_option(tree: Syntax) -> float | str:
    match tree:
        case Literal(str() | bool() as value):
            return value
        case Name(name) if name in _INFINITIES:
            return math.inf
        case Signed("-", Name(name)) if name in _INFINITIES:
            return -math.inf
    expression = expression_of(tree, 1)
    if not expression.inputs() and not any(part.learns for part in expression.walk()):
        with np.errstate(all="ignore"):
            if math.isfinite(number := float(expression.evaluate(Scope(float, str, {})))):
                return number
    raise FormulaError(
        f"an option must be a number, a quoted text, True or False; got {quote(unparse(tree))}"
    )
