"""The ranges that users give to coefficients."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lineal.common import EPSILON, Array
from lineal.design import Design
from lineal.errors import FormulaError, bad_argument
from lineal.formula import term_name
from lineal.formula.parser import as_named
from lineal.text import quote, quote_all

Range: TypeAlias = tuple[float | None, float | None]
Ranges: TypeAlias = Mapping[str, Range] | Range | None  # by name, or one for every slope


class Bounds(NamedTuple):
    """One of each for every coefficient, infinite where there is none."""

    lower: Array
    upper: Array

    @classmethod
    def of(cls, given: Ranges, design: Design) -> Bounds | None:
        """From what a user passed. A term's name stands for all its columns."""
        if given is None:
            return None
        first = int(design.formula.intercept)
        limits = np.full((2, first + design.width), math.inf)
        limits[0] = -math.inf
        if not isinstance(given, Mapping):
            limits[:, first:] = _checked("every slope", given)
            return cls(*limits)
        place_of = dict(zip(design.names, itertools.count()))
        known = place_of if design.is_plain else {*place_of, *map(term_name, design.formula.terms)}
        ranges = {as_named(name, known): _checked(quote(name), own) for name, own in given.items()}
        for term, columns, _ in design.layout if not design.is_plain else ():
            if (name := term_name(term)) in ranges:
                limits[:, first + columns.start : first + columns.stop] = ranges.pop(name)
        for name, own in ranges.items():
            if name not in place_of:
                raise FormulaError(
                    f"bounds names {quote(name)}, which is no coefficient or term. The "
                    f"coefficients are {quote_all(place_of, 20)}"
                )
            limits[:, [place_of[name]]] = own
        return cls(*limits)

    def snapped(self, values: Array) -> Array:
        """Exactly on a bound where they are past it, or within rounding of it."""
        for bound in self:
            values = np.where(np.abs(values - bound) <= 4 * EPSILON * np.abs(values), bound, values)
        return np.clip(values, *self)

    def of_slopes(self, design: Design) -> Bounds:
        """For a model that always leaves its intercept free."""
        first = int(design.formula.intercept)
        if np.isfinite([self.lower[:first], self.upper[:first]]).any():
            raise FormulaError("only ols can bound the intercept")
        return Bounds(self.lower[first:], self.upper[first:])


def _checked(subject: str, given: Any) -> Array:
    """A range as a column."""
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -math.inf if ends[0] is None else float(ends[0])
        high = math.inf if ends[1] is None else float(ends[1])
        if low <= high and low < math.inf and high > -math.inf:
            return np.array([[low], [high]])
    raise bad_argument("bounds", f"(low, high) for {subject}, with None for an open end", given)
