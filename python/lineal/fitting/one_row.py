"""A single row through a formula, without building any array."""

import itertools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from lineal.errors import DataError
from lineal.formula.formula import Formula, Key, key_of
from lineal.formula.functions.base import Scope
from lineal.formula.variable import Variable
from lineal.sources.values import is_instance, is_missing, label_of, number_of
from lineal.text import quote_all


def is_named_row(row: object) -> bool:
    return isinstance(row, Mapping) or (
        is_instance(row, "pandas", "Series") and row.index.inferred_type == "string"
    )


def name_row(formula: Formula, row: Any) -> Mapping[str, Any]:
    """A mapping as it is, and a scalar or sequence matched to the model's columns by position."""
    if type(row) is dict:
        return row
    if is_named_row(row) and (formula.matrix_width is None or isinstance(row, Mapping)):
        return dict(row)
    values: Any = np.ma.asarray(row, object)
    names = formula.inputs
    if values.size == formula.matrix_width:
        names = [f"x{j}" for j in range(values.size)]
    if values.size != len(names) or (values.ndim > 1 and len(values) > 1):
        raise DataError(
            f"expected one row of {len(names)} values ({quote_all(names)}), but got shape "
            f"{values.shape}"
        )
    return dict(zip(names, values.ravel().tolist()))


def values_getter(names: list[str]) -> Callable[[Any], Any]:
    return operator.itemgetter(*names) if names else lambda row: ()


class RowEncoder:
    """Raises LookupError for any row that is not plainly good, which leaves it to a batch."""

    def __init__(self, formula: Formula, categories: Collection[str]) -> None:
        self._formula = formula
        self._categories = categories

    def entries(self, row: Mapping[str, Any]) -> list[tuple[Key, float]]:
        """The row's non-zero design columns."""
        parts = {variable.name: self.parts(variable, row) for variable in self._formula.predictors}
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

    def parts(self, variable: Variable, row: Mapping[str, Any]) -> list[tuple[Any, float]]:
        if variable.name in self._categories:
            if variable.expression.input_role(True) != "label":
                raise LookupError
            value = row[variable.inputs[0]]
            if type(value) is not str and (is_missing(value) or not np.isscalar(value)):
                raise LookupError
            return [(label_of(value), 1.0)]
        if variable.is_column:
            return [(0, _finite(row[variable.name]))]
        with np.errstate(all="ignore"):
            products: Any = variable.expression.columns(
                Scope(lambda n: _finite(row[n]), self._formula.constants)
            )
            return [(part, _finite(float(math.prod(p)))) for part, p in enumerate(products)]


def _finite(value: Any) -> float:
    number = value if type(value) in (float, int) else number_of(value)
    if number is None or not abs(number) < 1e308:
        raise LookupError
    return float(number)
