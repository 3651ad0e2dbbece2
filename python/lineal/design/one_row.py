"""The single-row shortcut: a row through a formula, without building any array."""

import itertools
import math
import operator
from collections.abc import Collection, Iterable, Mapping, Set
from typing import TypeGuard

import numpy as np

from lineal.design.design import SPARE_LEVEL
from lineal.design.levels import as_in_a_file
from lineal.errors import DataError
from lineal.formula import Formula, Key, Scope, Variable, key_of
from lineal.formula.functions.categories import Category
from lineal.sources.values import as_objects, is_instance, is_missing, label_of, number_of
from lineal.text import quote_all

Row = Mapping[str, object]


def is_named_row(row: object) -> TypeGuard[Row]:
    """Whether its values go by name, as in a mapping or a row of a pandas frame."""
    if is_instance(row, "pandas", "Series"):
        return row.index.inferred_type == "string"
    return isinstance(row, Mapping)


def name_row(formula: Formula, row: object) -> Row:
    """A mapping as it is, and a scalar or sequence matched to the model's columns by position."""
    if type(row) is dict:
        return row
    if is_named_row(row) and (formula.matrix_width is None or isinstance(row, Mapping)):
        return dict(row)
    values = as_objects(row)
    names = formula.inputs
    if values.size == formula.matrix_width:
        names = [f"x{j}" for j in range(values.size)]
    if values.size != len(names) or (values.ndim > 1 and len(values) > 1):
        raise DataError(
            f"expected one row of {len(names)} values ({quote_all(names)}), but got shape "
            f"{values.shape}"
        )
    return dict(zip(names, values.ravel().tolist()))


class RowEncoder:
    """Raises LookupError for any row that is not plainly good, which leaves it to a batch."""

    def __init__(
        self, formula: Formula, categories: Collection[str], known: Mapping[str, Set[str]] = {}
    ) -> None:
        self._formula = formula
        self._categories = categories
        self._known = known  # the labels of the categories that have a spare level for others
        # The row's inputs in order, which are its design columns where the terms are plain.
        self.inputs_of = operator.itemgetter(*formula.inputs) if formula.inputs else lambda _: ()

    def entries(self, row: Row) -> list[tuple[Key, float]]:
        """The row's non-zero design columns."""
        parts = {v.name: list(self.parts(v, row)) for v in self._formula.predictors}
        entries: list[tuple[Key, float]] = []
        for term in self._formula.terms:
            if len(term) == 1:
                name = term[0].name
                for part, value in parts[name]:
                    entries.append((((name, part),), value))
                continue
            for choice in itertools.product(*[parts[variable.name] for variable in term]):
                labels, values = zip(*choice)
                entries.append((key_of(term, labels), math.prod(values)))
        return entries

    def parts(self, variable: Variable, row: Row) -> Iterable[tuple[str | int, float]]:
        """A variable's level and 1, or each of its columns' number and value."""
        if variable.name in self._categories:
            level = level_in(row, variable, self._formula)
            if self._known and level not in self._known[variable.name]:
                if self._formula.released_levels:  # it may be a known one in another spelling
                    raise LookupError
                level = as_in_a_file(level)
                level = level if level in self._known[variable.name] else SPARE_LEVEL
            return [(level, 1.0)]
        if not variable.is_column:
            return enumerate(_values(variable, row, self._formula))
        if math.isnan(number := _number(row[variable.name])):
            raise LookupError
        return [(0, number)]

    def offset(self, row: Row) -> float:
        """The sum of the formula's offsets."""
        return sum([_values(offset, row, self._formula)[0] for offset in self._formula.offsets])


def _scope(row: Row, formula: Formula) -> Scope:
    return Scope(lambda name: _number(row[name]), lambda name: _label(row[name]), formula.constants)


@np.errstate(all="ignore")
def _values(variable: Variable, row: Row, formula: Formula) -> list[float]:
    values = variable.expression.at_row(_scope(row, formula))
    if not math.isfinite(sum(values)):
        raise LookupError
    return values


def level_in(row: Row, variable: Variable, formula: Formula) -> str:
    """A category's level. It raises LookupError unless that is plain."""
    label = None if variable.label_column is None else _label(row[variable.label_column])
    if label is None and isinstance(variable.expression, Category):
        with np.errstate(all="ignore"):
            label = variable.expression.level_at_row(_scope(row, formula))
    if label is None:
        raise LookupError
    return label


def _label(value: object) -> str | None:
    if type(value) is not str:
        if not (value is None or np.isscalar(value)):
            raise LookupError
        if is_missing(value):
            return None
    return label_of(value)


def _number(value: object) -> float:
    """NaN for a gap."""
    number = value if type(value) is float else math.nan if value is None else number_of(value)
    if number is None or abs(number) >= 1e308:
        raise LookupError
    return number
