"""Columns for sum and polynomial contrasts, derived from those of the cells once all are met."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Design
from lineal.formula import Key, key_of


class ContrastColumns(NamedTuple):
    """`matrix` has a row for each column and then each level of a factor, and a column per key."""

    keys: list[Key]
    matrix: Array

    @classmethod
    def of(cls, design: Design, number_of: dict[Key, int]) -> ContrastColumns:
        """Those that any model of the design's terms may need."""
        terms = [
            term for term in design.formula.terms if not design.codings.keys().isdisjoint(term)
        ]
        coded = design.with_terms(terms)
        full = Design(coded.formula, coded.levels, is_full=True)
        matrix = np.zeros((len(number_of), full.width))
        for term, parts, shares in full.cells():
            if (number := number_of.get(key_of(term, parts))) is not None:
                places, values = zip(*shares)
                matrix[number, places] = values
        is_new = [
            any(v in full.codings and isinstance(part, int) for v, part in zip(*column))
            for column in full.parts
        ]
        return cls([key for key, new in zip(full.keys, is_new) if new], matrix[:, is_new])

    def appended(self, values: Array) -> Array:
        """After the columns of values that have one for each of the factor's."""
        return np.hstack([values, values @ self.matrix[: values.shape[1]]])

    def appended_to(self, factor: _core.Factor) -> _core.Factor:
        """After the columns of a factor."""
        count, high = len(self.keys), self.appended(factor.means_high)
        if len(of_levels := self.matrix[factor.width :]):
            high[:, factor.width :] += of_levels * (factor.weights > 0)[:, None]
        triangle = np.pad(self.appended(factor.triangle), [(0, count), (0, 0)])
        low, epsilons = self.appended(factor.means_low), np.pad(factor.epsilons, (0, count))
        return _core.Factor.from_parts(factor.tally, factor.weights, high, low, triangle, epsilons)
