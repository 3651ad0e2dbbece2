"""A fitted model written out in the data's own columns, with polynomials in raw powers."""

import math

from lineal.common import Array
from lineal.design.design import Design
from lineal.formula import term_name
from lineal.formula.polynomial import Polynomial
from lineal.text import printable


def write_equation(design: Design, intercept: float, slopes: Array, digits: int) -> str:
    """As in `y = 2 - 0.5*x**2`."""
    formula, constants = design.formula, design.formula.constants
    numeric = [variable for variable in formula.predictors if variable.name not in design.levels]
    expanded = {variable: variable.expression.expanded(constants) for variable in numeric}
    total = Polynomial({(): intercept} if formula.intercept else {})
    for term, parts, shares in sorted(design.cells(), key=lambda cell: cell[2][-1:]):
        slope = sum(float(slopes[place]) * share for place, share in shares)
        column = Polynomial({(): slope} if slope else {})
        for variable, part in zip(term, parts):
            if isinstance(part, str):
                column *= Polynomial.of(f"[{variable.expression.written(constants)} = {part}]")
            else:
                column *= expanded[variable][part]
        total += column
    right = [total.written(digits)] if total or not formula.absorbed else []
    right += [offset.expression.written(constants) for offset in formula.offsets]
    right += [f"effect[{term_name(term)}]" for term in formula.absorbed]
    return printable(f"{formula.response.expression.written(constants)} = {' + '.join(right)}")


def digits_needed(design: Design, cancellation: float) -> int:
    """Enough digits for use by hand. `cancellation` is the terms' size over that of their sum."""
    learners, terms = design.formula.learners, design.formula.terms
    has_products = any(len(term) > 1 for term in terms)
    if any(has_products or not call.is_single_number for call in learners):
        return 15  # expanding to raw powers cancels by an amount that the fit does not show
    is_known = math.isfinite(cancellation) and cancellation > 1
    return min(17, max(6, 5 + (int(math.log10(cancellation)) if is_known else 0)))
