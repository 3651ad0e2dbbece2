"""A reference grid, as in emmeans: each input's values, and the design's row averaged over them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from lineal.common import Array
from lineal.design.design import Design, Parts
from lineal.design.levels import is_number
from lineal.design.one_row import RowEncoder
from lineal.errors import DataError, FormulaError
from lineal.formula import MAX_COLUMNS, Formula, Term, Variable, term_name
from lineal.formula.functions.arithmetic import LabelIs
from lineal.formula.parser import as_named
from lineal.sources.batch import MISSING_LEVEL
from lineal.sources.values import as_objects, label_of, number_of
from lineal.text import quote, quote_all

MAX_POINTS = 1_000_000  # of one term


def compared_levels(formula: Formula) -> dict[str, list[str]]:
    """For each column that is compared with labels: those, and one more for the rest."""
    compared: dict[str, set[str]] = {}
    for variable in [*formula.predictors, *formula.offsets]:
        for part in variable.expression.walk():
            if isinstance(part, LabelIs):
                compared.setdefault(part.column, set()).add(part.label)
    return {
        column: [*sorted(labels), f"not {max(labels, key=len)}" if "other" in labels else "other"]
        for column, labels in compared.items()
    }


class ReferenceGrid:
    """An axis is an input, or a category that is computed, such as a `cut`.

    `usual_values` gives a numeric input's mean, or its two values if it has no more. `at` has the
    values that a user chose, and `asked` the names that are to be told apart.
    """

    def __init__(
        self,
        design: Design,
        usual_values: Callable[[str], list[float]],
        at: Mapping[str, object],
        asked: Sequence[str],
    ) -> None:
        self._design, self._usual_values = design, functools.cache(usual_values)
        formula = design.formula
        self._variables = [*formula.predictors, *formula.offsets]
        named = {as_named(name, design.levels) for name in [*asked, *at]}
        numeric = [v for v in self._variables if v.name not in design.levels]
        self._numbers = {r.name for v in numeric for r in v.requests(False) if r.role == "number"}
        self._levels: dict[str, Sequence[str]] = {}
        self._axis_of: dict[str, str] = {}  # by the name of a category
        for variable in formula.predictors:
            # A computed category follows inputs that have values of their own, unless it is named.
            is_led = {*self._numbers, *at}.issuperset(variable.inputs)
            is_named = variable.name in named
            if variable.name in design.levels and (variable.label_column or is_named or not is_led):
                axis = self._axis_of[variable.name] = variable.label_column or variable.name
                self._levels.setdefault(axis, design.levels[variable.name])
            elif variable.name in design.levels:
                self._numbers.update(variable.inputs)
        self._levels |= {
            k: own for k, own in compared_levels(formula).items() if k not in self._levels
        }
        self._chosen = {self.axis(name): own for name, own in at.items()}

    def axis(self, name: str) -> str:
        """The one that a user means by the name of a column or a category."""
        name = name if name in self._numbers else as_named(name, self._axis_of)
        if name in self._axis_of or name in self._levels or name in self._numbers:
            return self._axis_of.get(name, name)
        made = [v.name for v in self._variables if v.inputs == [name] and v.name in self._axis_of]
        if len(made) == 1:
            return made[0]
        formula = self._design.formula
        if any(name == v.name or name in v.inputs for term in formula.absorbed for v in term):
            raise FormulaError(
                f"{quote(name)} is absorbed, so its levels have no errors. Write it before the "
                "bar, as a category in C()"
            )
        known = quote_all([*self._levels, *sorted(self._numbers - self._levels.keys())], 20)
        raise FormulaError(f"the model has no predictor {quote(name)}. It has {known}")

    def values(self, axis: str) -> Sequence[Any]:
        """Its labels or its numbers."""
        if axis not in self._chosen:
            return self._levels.get(axis) or self._usual_values(axis)
        given = as_objects(self._chosen[axis]).ravel().tolist()
        if axis in self._levels:
            values: list[Any] = [label_of(value) for value in given]
            wanted, is_fine = quote_all(self._levels[axis]), set(values) <= set(self._levels[axis])
        else:
            values = [number_of(value) for value in given]
            wanted = "finite numbers"
            is_fine = None not in values and all(map(math.isfinite, values))
        if not values or not is_fine:
            raise DataError(f"at= must give {quote(axis)} some of {wanted}; got {quote_all(given)}")
        return list(dict.fromkeys(values))

    def distinct_values(self, axis: str) -> Sequence[Any]:
        """The same for an axis whose values are to be told apart, with a date as its text."""
        if len(values := self.values(axis)) < 2 and axis not in self._chosen:
            raise FormulaError(
                f"{quote(axis)} is a number and not a category. Choose its values, as in "
                f"at={{{quote(axis)}: [1, 2]}}, or fit it in C()"
            )
        given = as_objects(self._chosen.get(axis, ())).ravel().tolist()
        texts = {number_of(own): label_of(own) for own in given if not isinstance(own, Real)}
        return [texts.get(value, value) for value in values]

    def rows(self, axes: Sequence[str], varying: Sequence[str] | None = None) -> Array:
        """For each combination of these axes, the first fastest: the mean row, and its offset.

        With `varying`, terms that none of those axes moves are left at zero.
        """
        design, first = self._design, int(self._design.formula.intercept)
        shape = [len(self.distinct_values(axis)) for axis in axes]
        if (count := math.prod(shape)) > MAX_COLUMNS or count * design.width > MAX_COLUMNS**2:
            raise DataError(f"there are too many means to take: {count:,}, of {quote_all(axes)}")
        rows = np.zeros((*shape, first + design.width + 1))
        rows[..., :first] = varying is None
        for term in [*design.formula.terms, *zip(design.formula.offsets)]:
            own = list(dict.fromkeys(axis for v in term for axis in self._axes_of(v)))
            if varying is None or not set(own).isdisjoint(varying):
                columns, block = self._averaged(term, own, axes)
                rows[..., first + columns.start : first + columns.stop] += block
        return rows.reshape(count, -1, order="F")

    def _axes_of(self, variable: Variable) -> list[str]:
        return [self._axis_of[variable.name]] if variable.name in self._axis_of else variable.inputs

    def _averaged(self, term: Term, own: list[str], axes: Sequence[str]) -> tuple[range, Array]:
        """A term's columns, with a dimension for each of `axes`, and averaged over its others."""
        values, design = [self.values(axis) for axis in own], self._design
        if (count := math.prod(map(len, values))) > MAX_POINTS:
            raise DataError(f"{quote(term_name(term))} has too many cells to average: {count:,}")
        shares_of: dict[Parts, list[tuple[int, float]]]
        if term[0].is_offset:
            columns = range(design.width, design.width + 1)
            shares_of = {(0,): [(design.width, 1.0)]}
        else:
            columns = design.columns_of(term).columns
            shares_of = {parts: shares for _, parts, shares in design.cells(term)}
        sizes = [len(values[own.index(axis)]) if axis in own else 1 for axis in axes]
        block = np.zeros((*sizes, len(columns)))
        for point in np.ndindex(*map(len, values)):
            row = {axis: choices[k] for axis, choices, k in zip(own, values, point)}
            place = tuple(point[own.index(axis)] if axis in own else 0 for axis in axes)
            for choice in itertools.product(*[self._parts(variable, row) for variable in term]):
                parts, factors = zip(*choice)
                for column, share in shares_of.get(parts, [(columns.start, math.nan)]):
                    block[(*place, column - columns.start)] += share * math.prod(factors)
        return columns, block / (count // math.prod(sizes))

    def _parts(self, variable: Variable, row: dict[str, Any]) -> list[tuple[str | int, float]]:
        if variable.name in self._axis_of:
            return [(row[self._axis_of[variable.name]], 1.0)]
        numbers = {name: _as_number(row[name]) for name in self._numbers & row.keys()}
        try:
            encoder = RowEncoder(self._design.formula, self._design.levels)
            return list(encoder.parts(variable, row | numbers))
        except LookupError:
            where = ", ".join(f"{quote(name)} is {row[name]}" for name in variable.inputs)
            raise DataError(
                f"{quote(variable.name)} has no value where {where}. Pass at="
            ) from None


def _as_number(value: str | float) -> object:
    """A column may be a category in one term and a number in another."""
    if not isinstance(value, str):
        return value
    return float(value) if is_number(value) and value != MISSING_LEVEL else value
