"""Adds single rows to a factor in under a microsecond, with no batch around them."""

from dataclasses import replace
from typing import Any

from lineal import _core
from lineal.fitting.ledger import Ledger
from lineal.fitting.one_row import RowEncoder, name_row, values_getter
from lineal.formula.formula import Formula


class Run:
    """The latest rows that came one at a time, in the columns of an earlier ledger."""

    def __init__(self, formula: Formula, like: Ledger, half_life: float | None) -> None:
        self._formula = formula
        self._like = like
        self._decay = 0.5 ** (1 / half_life) if half_life else 1.0
        self.factor = _core.Factor(*reversed(like.factors[0].means_high.shape))
        self.count = 0
        is_plain = (
            formula.num_plain_columns is not None and formula.response.is_column and not like.levels
        )
        self._inputs_of = values_getter(formula.inputs) if is_plain else None
        self._encoder = RowEncoder(formula, like.levels)

    def add(self, row: Any, response: Any) -> bool:
        """False, with nothing changed, if the row needs the general path."""
        level = 0
        try:
            if self._inputs_of is None:
                row, response, level = self._encode(row, response)
            elif type(row) is dict:
                response = row[self._formula.response.name] if response is None else response
                row = self._inputs_of(row)
        except LookupError:
            return False
        if not self.factor.add_row(row, response, self._decay, level):
            return False
        self.count += 1
        return True

    def _encode(self, row: Any, response: Any) -> tuple[list[float], Any, int]:
        formula, like = self._formula, self._like
        if not (type(row) is dict or isinstance(response, int | float)):
            raise LookupError
        named = name_row(formula, row)
        if response is not None:
            named = {**named, formula.response.inputs[0]: response}
        values, level = [0.0] * len(like.keys), 0
        entries = self._encoder.entries(named)
        entries.append(
            (((formula.response.name, 0),), self._encoder.parts(formula.response, named)[0][1])
        )
        for key, value in entries:
            if (column := like.column_of[key]) < len(values):
                values[column] = value
            else:
                level = column - len(values)
        return values[:-1], values[-1], level

    def ledger(self) -> Ledger:
        factors = _core.Factors([self.factor])
        return replace(self._like, factors=factors, num_rows=self.count, dropped={}, n_dropped=0)

    def restart(self) -> None:
        self.factor, self.count = _core.Factor(self.factor.width, len(self.factor.weights)), 0
