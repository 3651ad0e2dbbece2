"""A formula with its levels known: the model's columns, coded and ordered as in R."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from lineal.common import Array, State, lazy
from lineal.errors import DataError, FormulaError
from lineal.formula.formula import Formula, Key, Term, key_of
from lineal.formula.functions.base import MAX_COLUMNS
from lineal.formula.functions.categories import MISSING_LEVEL, Category
from lineal.formula.variable import Variable
from lineal.sources.batch import Order
from lineal.text import quote, quote_all

INTERCEPT = "Intercept"


class Levels(NamedTuple):
    """The labels met so far in one categorical variable."""

    seen: tuple[str, ...]
    order: Order
    declared: tuple[str, ...] = ()

    def union(self, other: "Levels") -> "Levels":
        if not self.seen or not other.seen:
            return self if self.seen else other
        seen = tuple(dict.fromkeys(self.seen + other.seen))
        if (self.order, self.declared) == (other.order, other.declared):
            return self._replace(seen=seen)
        # Parts that disagree on the order fall back to one that does not depend on the parts.
        is_numeric = "text" not in (self.order, other.order) and all(map(_is_number, seen))
        return Levels(seen, "number" if is_numeric else "text")

    def in_order(self) -> list[str]:
        names = [name for name in self.seen if name != MISSING_LEVEL]
        if self.order == "declared":
            names.sort(key={name: place for place, name in enumerate(self.declared)}.__getitem__)
        else:
            names.sort(key=(lambda name: (float(name), name)) if self.order == "number" else None)
        return names + [MISSING_LEVEL] * (len(names) < len(self.seen))


def _is_number(name: str) -> bool:
    return name == MISSING_LEVEL or name.removeprefix("-").replace(".", "", 1).isdecimal()


def refuse_width(width: float, num_levels: Mapping[str, int]) -> NoReturn:
    cause = "For more, use lasso, elastic_net or sgd"
    if num_levels:
        name = max(num_levels, key=num_levels.__getitem__)
        cause = (
            f"{quote(name)} has at least {num_levels[name]:,} levels: is it an identifier, or "
            "numbers that were read as text?"
        )
    raise DataError(
        f"the model has {width:,.0f} columns, and the limit is {MAX_COLUMNS:,}. {cause}"
    )


class TermColumns(NamedTuple):
    """Where a term's columns are."""

    term: Term
    columns: range
    # One axis per variable, over its levels or its own columns. A base level's entry is -1.
    positions: Array


class _AllNumeric(dict[str, bool]):
    """The kinds of a matrix's columns, which may be too many to list."""

    def get(self, *_: Any) -> bool:
        return False


class Design:
    def __init__(self, formula: Formula, levels: Mapping[str, Sequence[str]]) -> None:
        self.formula = formula
        self.levels = levels  # of each categorical variable, in order

    @classmethod
    def from_levels(cls, formula: Formula, found: Mapping[str, Levels]) -> "Design":
        if not found:
            return numeric_design(formula)
        levels = {v.name: found[v.name].in_order() for v in formula.predictors if v.name in found}
        for name, names in levels.items():
            if len(names) < 2:
                raise DataError(
                    f"{quote(name)} has only the level {quote_all(names)} in the rows used, so it "
                    "cannot be a predictor"
                )
        return cls(formula, levels)

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        formula = self.formula.replace(terms=terms)
        names = [variable.name for variable in formula.predictors]
        return Design(formula, {name: self.levels[name] for name in names if name in self.levels})

    @lazy
    def kinds(self) -> dict[str, bool]:
        """For each predictor, whether it is categorical."""
        if self.formula.is_whole_matrix:
            return _AllNumeric()
        return {variable.name: variable.name in self.levels for variable in self.formula.predictors}

    @lazy
    def level_numbers(self) -> dict[str, dict[str, int]]:
        return {
            name: {label: j for j, label in enumerate(labels)}
            for name, labels in self.levels.items()
        }

    def base_level(self, variable: Variable) -> str | None:
        """What a main effect's other levels are compared with, if it is coded by contrasts."""
        contrasts = self._contrasts[self.formula.terms.index((variable,))]
        return self.levels[variable.name][self._base(variable)] if contrasts else None

    def _base(self, variable: Variable) -> int:
        names = self.levels[variable.name]
        base = variable.expression.base if isinstance(variable.expression, Category) else None
        if base is not None and base not in names:
            raise FormulaError(
                f"the base {quote(base)} of {quote(variable.name)} is not among its levels: "
                + quote_all(names)
            )
        return 0 if base is None else names.index(base)

    @lazy
    def _contrasts(self) -> list[set[Variable]]:
        """For each term, the categories that lose their base level.

        As in R, one does where the rest of the term is already in the model. Without an
        intercept, the first such category keeps all its levels.
        """
        terms = self.formula.terms
        sets = [frozenset(term) for term in terms] if self.levels else []
        needs_constant = not self.formula.intercept
        result: list[set[Variable]] = []
        for number, term in enumerate(terms):
            result.append(set())
            for variable in self._in_r_order(term) if self.levels else ():
                rest = sets[number] - {variable}
                if variable.name in self.levels and (
                    not rest or any(map(rest.issubset, sets[:number]))
                ):
                    if not needs_constant:
                        result[-1].add(variable)
                    needs_constant = False
        return result

    def _in_r_order(self, term: Term) -> list[Variable]:
        order = self.formula.order
        return sorted(term, key=lambda v: order.index(v.name)) if order and term[1:] else list(term)

    @lazy
    def layout(self) -> list[TermColumns]:
        layout, start = [], 0
        for term, contrasts in zip(self.formula.terms, self._contrasts):
            sizes = [len(self.levels.get(v.name) or v.part_names) for v in term]
            shape = [size - (v in contrasts) for v, size in zip(term, sizes)]
            end = start + math.prod(shape)
            if end > MAX_COLUMNS and self.levels:
                refuse_width(end, {name: len(names) for name, names in self.levels.items()})
            positions = np.arange(start, end)
            if len(term) > 1:
                axes = [term.index(variable) for variable in self._in_r_order(term)]
                positions = positions.reshape([shape[axis] for axis in axes], order="F")
                positions = positions.transpose(np.argsort(axes))
            for variable in contrasts:
                positions = np.insert(positions, self._base(variable), -1, term.index(variable))
            layout.append(TermColumns(term, range(start, end), positions))
            start = end
        return layout

    @lazy
    def width(self) -> int:
        """The number of columns, without the intercept."""
        if self.formula.is_whole_matrix:
            return self.formula.matrix_width or 0
        return self.layout[-1].columns.stop if self.layout else 0

    @lazy
    def parts(self) -> list[tuple[Term, tuple[str | int, ...]]]:
        """For each column, its term and each variable's level or column number."""
        found = {position: (term, parts) for position, term, parts in self._cells()}
        return [found[position] for position in range(self.width)]

    def _cells(self) -> Iterator[tuple[int, Term, tuple[Any, ...]]]:
        for term, _, positions in self.layout:
            choices = [self.levels.get(v.name) or range(len(v.part_names)) for v in term]
            for position, parts in zip(positions.ravel().tolist(), itertools.product(*choices)):
                yield position, term, parts

    def base_keys(self) -> list[Key]:
        """The cells that have no column because they hold a base level."""
        return [key_of(term, parts) for position, term, parts in self._cells() if position < 0]

    @lazy
    def keys(self) -> list[Key]:
        return [key_of(term, parts) for term, parts in self.parts]

    @lazy
    def is_coded(self) -> Array:
        """For each column, whether it is zero outside one level."""
        flags = np.zeros(self.width, bool)
        for term, columns, _ in self.layout if self.levels else ():
            flags[columns.start : columns.stop] = any(v.name in self.levels for v in term)
        return flags

    @lazy
    def column_names(self) -> list[str]:
        if self.formula.is_whole_matrix:
            return [f"x{j}" for j in range(self.width)]
        contrasts = dict(zip(self.formula.terms, self._contrasts))
        return [
            ":".join(
                variable.part_names[part]
                if isinstance(part, int)
                else f"{variable.name}[{'T.' * (variable in contrasts[term])}{part}]"
                for variable, part in zip(term, parts)
            )
            for term, parts in self.parts
        ]

    @property
    def names(self) -> list[str]:
        return [INTERCEPT] * self.formula.intercept + self.column_names

    def state(self) -> State:
        return {"formula": self.formula.state(), "levels": dict(self.levels)}

    @classmethod
    def from_state(cls, state: State) -> "Design":
        return cls(Formula.from_state(state["formula"]), state["levels"])


@lru_cache(maxsize=128)
def numeric_design(formula: Formula) -> Design:
    """Shared between fits, so that a repeated small fit does not lay its columns out again."""
    return Design(formula, {})
