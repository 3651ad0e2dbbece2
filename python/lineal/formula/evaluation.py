"""The values of a variable, for a batch of rows or for one."""

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from lineal.formula.variable import LEARNING, MAX_DEGREE, Node, exponents
from lineal.sources.batch import Labels
from lineal.sources.values import from_numpy

MISSING_LEVEL = "<missing>"

Constants: TypeAlias = Mapping[Node, list[float]]  # what `center` and its kin have learned
Lookup: TypeAlias = Callable[[str], Any]
# A design column is handed to the core as a product, which the core forms in extra precision.
Product: TypeAlias = tuple[Any, ...]


def boxcox(values: Any, power: float) -> Any:
    logs = np.log(values)
    return np.expm1(power * logs) / power if power else logs


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))


def _power(base: Any, exponent: Any) -> Any:
    # IEEE 754 makes NaN ** 0 and 1 ** NaN one, which would hide a missing value.
    return np.where(np.isnan(base) | np.isnan(exponent), np.nan, np.power(base, exponent))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.mod},
    **{"**": _power, "negate": np.negative, "I": lambda values: values, "boxcox": boxcox},
    **{name: getattr(np, name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt", "abs")},
    **{"<": _comparison(operator.lt), "<=": _comparison(operator.le)},
    **{">": _comparison(operator.gt), ">=": _comparison(operator.ge)},
    **{"==": _comparison(operator.eq), "!=": _comparison(operator.ne)},
}


def numbers(node: Node, column: Lookup, constants: Constants) -> Any:
    """Evaluate in float64. The caller silences floating-point warnings and checks the result."""
    operation = node.operation
    if operation == "column":
        return np.asarray(column(node.value), np.float64)
    if operation == "number":
        return node.value
    arguments = [numbers(argument, column, constants) for argument in node.arguments]
    if operation in LEARNING:
        shift, scale = constants[node]
        return (arguments[0] - shift) / scale
    if operation == "fill":
        # Only a gap in the data is filled, not the result of something like log(-1).
        gaps = [np.isnan(column(name)) for name in needed_columns(node.arguments[0])]
        return np.where(np.any(gaps, axis=0), arguments[1], arguments[0])
    return _OPERATIONS[operation](*arguments)


def needed_columns(node: Node) -> list[str]:
    """The columns in which a missing value makes the result missing."""
    if node.operation == "fill" or (node.operation == "C" and node.value[1]):
        return []
    if node.operation == "column":
        return [node.value]
    return [name for argument in node.arguments for name in needed_columns(argument)]


def _product(node: Node, column: Lookup, constants: Constants) -> Product:
    match node:
        case Node("column", _, name):
            return (column(name),)
        case Node("I", (inner,)):
            return _product(inner, column, constants)
        case Node("*", (left, right)) if "number" not in (left.operation, right.operation):
            factors = _product(left, column, constants) + _product(right, column, constants)
            if len({np.shape(factor) for factor in factors}) == 1:
                return factors
        case Node("**", (base, Node("number", _, power))) if power in range(1, MAX_DEGREE + 1):
            if len(factors := _product(base, column, constants)) * power <= MAX_DEGREE:
                return factors * int(power)
    return (numbers(node, column, constants),)


def orthogonal_polynomials(x: Any, constants: list[float], one: Any = 1.0) -> list[Any]:
    """Degrees 1, 2, ... by the three-term recurrence, with unit norm on the fitted rows as in R."""
    degree = len(constants) // 2
    centres, scales, count = constants[:degree], constants[degree:-1], constants[-1]
    previous, current, columns = 0.0, one / count**0.5, []
    for centre, previous_scale, scale in zip(centres, [0.0, *scales], scales):
        previous, current = current, ((x - centre) * current - previous_scale * previous) / scale
        columns.append(current)
    return columns


def products(node: Node, column: Lookup, constants: Constants) -> list[Product]:
    """The columns of a numeric variable."""
    if node.operation == "poly":
        x = numbers(node.arguments[0], column, constants)
        return [(values,) for values in orthogonal_polynomials(x, constants[node])]
    if node.operation == "powers":
        bases = [_product(argument, column, constants) for argument in node.arguments]
        return [
            tuple(factor for base, power in zip(bases, powers) for factor in base * power)
            for powers in exponents(len(bases), node.value)
        ]
    return [_product(node, column, constants)]


def labels(node: Node, values: Any) -> Labels:
    """The levels of `C(...)`, given its argument's values."""
    found: Any = values if isinstance(values, Labels) else from_numpy(values, "C()", "label")
    if not node.value[1]:
        return found
    names = found.names + [MISSING_LEVEL] * (MISSING_LEVEL not in found.names)
    codes = found.recoded(range(len(found.names)), names.index(MISSING_LEVEL))
    return Labels(codes, names, found.order)
