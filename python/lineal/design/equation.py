"""A fitted model written out in the data's own columns, with polynomials in raw powers."""

import math

import numpy as np

from lineal.common import Array
from lineal.design.design import Design
from lineal.design.fitted_rows import Totals
from lineal.formula import term_name
from lineal.formula.polynomial import Polynomial
from lineal.text import printable

_MIN_DIGITS, _MAX_DIGITS = 3, 15


class Equation:
    """`sizes` has a large but ordinary magnitude for each design column."""

    def __init__(self, design: Design, intercept: float, slopes: Array, sizes: Array) -> None:
        self._formula = formula = design.formula
        constants = formula.constants
        numeric = [
            variable for variable in formula.predictors if variable.name not in design.levels
        ]
        expanded = {variable: variable.expression.expanded(constants) for variable in numeric}
        self._total = Polynomial({(): intercept} if formula.intercept else {})
        # The magnitudes of single quantities, and of the products that are a column by themselves.
        self._sizes: dict[tuple[str, ...], float] = {}
        self._cell_sizes: dict[tuple[str, ...], float] = {}
        for variable in numeric:
            for part in variable.expression.walk():
                self._sizes |= {(name,): size for name, size in part.sizes(constants).items()}
        for term, parts, shares in sorted(design.cells(), key=lambda cell: cell[2][-1:]):
            column = Polynomial({(): 1.0})
            for variable, own in zip(term, parts):
                if isinstance(own, str):
                    name = f"[{variable.expression.written(constants)} = {own}]"
                    column, self._sizes[name,] = column * Polynomial.of(name), 1
                else:
                    column *= expanded[variable][own]
            if len(column) == 1 and shares:
                ((product, multiple),) = column.items()
                size = sizes[shares[0][0]] / abs(multiple)
                if any(isinstance(own, str) for own in parts):
                    # A cell's column is zero in the other rows, so its size understates its values.
                    self._cell_sizes[product] = 10 * size
                else:
                    self._sizes[product] = size
            if slope := sum(float(slopes[place]) * share for place, share in shares):
                self._total += column * slope

    def _digits_needed(self, product: tuple[str, ...], value: float, tolerance: float) -> int:
        size = self._sizes.get(product) or math.prod(self._sizes.get((own,), 0) for own in product)
        size = size or self._cell_sizes.get(product) or math.inf
        with np.errstate(all="ignore"):
            digits = np.floor(np.log10(abs(value))) + 1 + np.ceil(np.log10(size / 2 / tolerance))
        return int(np.clip(np.nan_to_num(digits, nan=6), _MIN_DIGITS, _MAX_DIGITS))

    def written(self, digits: int | None, totals: Totals) -> str:
        """As in `y = 2 - 0.5*x**2`. By default, rounding moves no term by enough to matter."""
        formula, constants = self._formula, self._formula.constants
        # That is a small part of the residuals, and of the response's spread where they vanish.
        spread = totals.total_norm or math.nan
        tolerance = np.fmax(np.fmin(1e-4 * spread, 1e-2 * totals.residual_norm), 1e-9 * spread)
        tolerance /= math.sqrt(totals.weight)
        text = self._total.written(
            lambda product, value: digits or self._digits_needed(product, value, tolerance)
        )
        right = [text] if self._total or not (formula.absorbed or formula.offsets) else []
        right += [offset.expression.written(constants) for offset in formula.offsets]
        right += [f"effect[{term_name(term)}]" for term in formula.absorbed]
        return printable(f"{formula.response.expression.written(constants)} = {' + '.join(right)}")
