"""Adds single rows to a factor in under a microsecond, with no batch around them."""

import itertools
from dataclasses import replace

import numpy as np

from lineal import _core
from lineal.design import RowCounts
from lineal.design.effects import effect_label
from lineal.design.one_row import RowEncoder, name_row
from lineal.factors.forgetting import Remembered
from lineal.factors.labelled import LabelledFactor


class RowBuffer:
    """The latest rows that came one at a time, in the columns of an earlier factor."""

    def __init__(self, like: LabelledFactor, keeps_rows: bool = False) -> None:
        formula, levels = like.formula, like.columns.levels
        self._like = like
        self._decay = 0.5 ** (1 / like.half_life) if like.half_life else 1.0
        self._encoder = RowEncoder(formula, levels)
        is_plain = formula.num_plain_columns is not None and formula.response.is_column
        self._inputs_of = self._encoder.inputs_of if is_plain and not levels else None
        self._factor, self.count = like.factors[0], like.num_offered
        labels = like.columns.widest_levels if formula.absorbed else ()
        self._level_of = dict(zip(labels, itertools.count()))
        if not keeps_rows:
            self.clear()

    def clear(self) -> None:
        """Start again with no rows."""
        self._factor, self.count = _core.Factor(self._factor.width, len(self._factor.weights)), 0

    def add(self, row: object, response: object) -> bool:
        """False, with nothing changed, if the row needs the general path."""
        level = 0
        try:
            if self._inputs_of is None:
                row, response, level = self._encode(row, response)
            elif type(row) is dict:
                response = row[self._like.formula.response.name] if response is None else response
                row = self._inputs_of(row)
        except LookupError:
            return False
        if not self._factor.add_row(row, response, self._decay, level):
            return False
        self.count += 1
        return True

    def _encode(self, row: object, response: object) -> tuple[list[float], float, int]:
        formula, columns = self._like.formula, self._like.columns
        if not (type(row) is dict or isinstance(response, int | float)):
            raise LookupError
        named = name_row(formula, row)
        if response is not None:
            named = {**named, formula.response.inputs[0]: response}
        values, level = [0.0] * (len(columns.keys) - 1), 0
        for key, value in self._encoder.entries(named):
            if (number := columns.number_of[key]) < len(columns.keys):
                values[number] = value
            else:
                level = number - len(columns.keys)
        for term in formula.absorbed_categories:
            level = self._level_of[effect_label(named, term, formula)]
        [(_, target)] = self._encoder.parts(formula.response, named)
        return values, target - self._encoder.offset(named), level

    def factor(self) -> LabelledFactor:
        """A copy of the rows so far."""
        factors = _core.Factors([self._factor])
        counts = RowCounts(covariates=self._like.counts.covariates).resized(self.count)
        factor = replace(self._like, factors=factors, counts=counts, num_offered=self.count)
        if factor.formula.absorbed:  # each of these rows has weight 1
            factor.level_counts = np.array(self._factor.weights)
        if factor.half_life:
            factor.remembered = Remembered.of_run(self.count, factor.half_life)
        return factor
