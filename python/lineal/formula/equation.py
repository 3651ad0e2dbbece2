"""A fitted model written out in the data's own columns, with polynomials in raw powers."""

import math
from collections import Counter
from typing import Any, TypeAlias

from numpy.polynomial import Polynomial

from lineal.common import Array
from lineal.formula.design import Design
from lineal.formula.evaluation import Constants, orthogonal_polynomials
from lineal.formula.variable import LEARNING, Node, Variable, exponents, spelled
from lineal.text import printable

# Maps a product, as the texts of its factors with repeats, to its coefficient.
_Sum: TypeAlias = dict[tuple[str, ...], float]


def _written(node: Node, constants: Constants) -> str:
    if node.operation == "column":
        return spelled(node.value)
    if node.operation == "number":
        return f"{node.value:.15g}" if node.value >= 0 else f"({node.value:.15g})"
    arguments = [_written(argument, constants) for argument in node.arguments]
    if node.operation in LEARNING:
        shift, scale = constants[node]
        return f"(({arguments[0]} - {shift:.15g}) / {scale:.15g})"
    if node.operation in ("I", "C"):
        return arguments[0]
    if node.operation == "negate":
        return f"(-{arguments[0]})"
    if node.operation.isalnum():
        return f"{node.operation}({', '.join(arguments)})"
    return f"({arguments[0]} {node.operation} {arguments[1]})"


def _times(left: _Sum, right: _Sum) -> _Sum:
    product: _Sum = {}
    for a, x in left.items():
        for b, y in right.items():
            key = tuple(sorted(a + b))
            product[key] = product.get(key, 0) + x * y
    return product


def _in_powers_of(base: _Sum, coefficients: Any) -> _Sum:
    total: _Sum = {}
    for coefficient in reversed(coefficients):
        total = _times(total, base)
        if coefficient:
            total[()] = total.get((), 0) + float(coefficient)
    return total


def _expand(node: Node, constants: Constants) -> _Sum:
    match node:
        case Node("I", (inner,)):
            return _expand(inner, constants)
        case Node("center" | "scale" | "minmax", (inner,)):
            shift, scale = constants[node]
            return _in_powers_of(_expand(inner, constants), [-shift / scale, 1 / scale])
        case Node("**", (inner, Node("number", _, power))) if power in range(1, 21):
            if inner.operation in ("column", *LEARNING):
                return _in_powers_of(_expand(inner, constants), [0] * int(power) + [1])
    return {(_written(node, constants),): 1.0}


def _part(variable: Variable, part: str | int, constants: Constants) -> _Sum:
    node = variable.node
    if isinstance(part, str):
        return {(f"[{_written(node, constants)} = {part}]",): 1.0}
    if node.operation == "poly":
        basis = orthogonal_polynomials(Polynomial([0, 1]), constants[node], Polynomial([1]))
        return _in_powers_of(_expand(node.arguments[0], constants), basis[part].coef)
    if node.operation != "powers":
        return _expand(node, constants)
    total: _Sum = {(): 1.0}
    for argument, power in zip(node.arguments, exponents(len(node.arguments), node.value)[part]):
        total = _times(total, _in_powers_of(_expand(argument, constants), [0] * power + [1]))
    return total


def write_equation(design: Design, intercept: float, slopes: Array, digits: int) -> str:
    constants = design.formula.constants
    total: _Sum = {(): intercept} if design.formula.intercept else {}
    for (term, parts), slope in zip(design.parts, slopes.tolist()):
        column: _Sum = {(): slope} if slope else {}
        for variable, part in zip(term, parts):
            column = _times(column, _part(variable, part, constants))
        for key, value in column.items():
            total[key] = total.get(key, 0) + value
    pieces = []
    for key, value in total.items():
        factors = [text if n == 1 else f"{text}**{n}" for text, n in Counter(key).items()]
        pieces += ["-" if value < 0 else "+", "*".join([f"{abs(value):.{digits}g}", *factors])]
    right = "-" * (pieces[:1] == ["-"]) + " ".join(pieces[1:]) if pieces else "0"
    return printable(f"{_written(design.formula.response.node, constants)} = {right}")


def digits_needed(design: Design, cancellation: float) -> int:
    """Enough digits for use by hand. `cancellation` is the terms' size over that of their sum."""
    if any(node.operation == "poly" for node in design.formula.learners) or (
        design.formula.learners and not all(len(term) == 1 for term in design.formula.terms)
    ):
        return 15  # expanding to raw powers cancels by an amount that the fit does not show
    is_known = math.isfinite(cancellation) and cancellation > 1
    return min(17, max(6, 5 + (int(math.log10(cancellation)) if is_known else 0)))
