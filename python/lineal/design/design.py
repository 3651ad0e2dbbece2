"""A formula with its levels known: the model's columns, coded and ordered as in R."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lineal.common import Array, State, lazy
from lineal.design.assembly import Placement, assemble, cell_codes, plain_rows
from lineal.design.batch import DesignBatch
from lineal.design.coding import Coding
from lineal.design.indexes import LevelIndex
from lineal.design.levels import UNSEEN_ADVICE, Levels, as_in_a_file, check_width
from lineal.errors import DataError
from lineal.formula import Formula, Key, Product, Term, Variable, key_of
from lineal.sources import Labels
from lineal.sources.arrays import column_names
from lineal.text import quote, quote_all

# For each variable of a term, its level, or the number of its column or of its contrast.
Parts = tuple[str | int, ...]
SPARE_LEVEL = "\0new"


class TermColumns(NamedTuple):
    """Where a term's columns are."""

    term: Term
    columns: range
    # One axis per variable, over its levels, columns or contrasts. A base level's entry is -1.
    positions: Array


class Design(Coding):
    """Lays the coded terms out as columns, and encodes rows in them."""

    @staticmethod
    @lru_cache(maxsize=128)
    def numeric(formula: Formula) -> "Design":
        """With no categories. Fits share it, so that a small one does not lay it out again."""
        return Design(formula, {})

    @classmethod
    def from_levels(cls, formula: Formula, met: Mapping[str, Levels]) -> "Design":
        """With the levels that a pass has met."""
        if not met:
            return cls.numeric(formula)
        levels = {v.name: met[v.name].in_order() for v in formula.predictors if v.name in met}
        for name, names in levels.items():
            if len(names) < 2:
                raise DataError(
                    f"{quote(name)} has only the level {quote_all(names)} in the rows used, so it "
                    "cannot be a predictor"
                )
        return cls(formula, levels)

    def with_terms(self, terms: Sequence[Term]) -> "Design":
        """A sub-model."""
        return self.with_formula(replace(self.formula, listed=terms))

    def with_formula(self, formula: Formula) -> "Design":
        """Another model of some of the same variables."""
        names = [variable.name for variable in formula.predictors]
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return Design(formula, levels, has_spare_level=self.has_spare_level)

    def coded_alike(self, formula: Formula) -> "Design":
        """A model of some of the terms, which are coded as they are here."""
        design = self.with_formula(formula)
        if design.levels:
            design._contrasts = {term: self._contrasts[term] for term in formula.terms}
        return design

    def with_spare_level(self) -> "Design":
        """The same columns, and those of one more level in each category."""
        levels = {name: [*own, SPARE_LEVEL] for name, own in self.levels.items()}
        design = Design(self.formula, levels, has_spare_level=True)
        design._contrasts = self._contrasts
        return design

    def without(self, term: Term) -> "Design":
        """The other terms, coded as they are here, and no intercept."""
        terms = [own for own in self.formula.terms if own != term]
        return self.coded_alike(replace(self.formula, listed=terms, intercept=False))

    def columns_of(self, term: Term) -> TermColumns:
        """Those of one term."""
        return next(part for part in self.layout if part.term == term)

    @lazy
    def layout(self) -> list[TermColumns]:
        """The columns of each term."""
        layout, start = [], 0
        mains = [term[0].name for term in self._contrasts if len(term) == 1]
        widest = max((len(self.levels.get(name, ())) for name in mains), default=0)
        for term, contrasts in self._contrasts.items():
            contrasts = contrasts.difference(self.codings)
            sizes = [len(self._axis(term, variable)) for variable in term]
            shape = [size - (v in contrasts) for v, size in zip(term, sizes)]
            end = start + math.prod(shape)
            if self.levels and not self.has_spare_level:
                check_width(end, self.levels, spare=widest)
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
    def is_plain(self) -> bool:
        """Whether the columns are just those of the data, which may be too many to lay out."""
        return not self.levels and self.formula.num_plain_columns is not None

    @lazy
    def width(self) -> int:
        """The number of columns, without the intercept."""
        if self.is_plain:
            return self.formula.num_plain_columns or 0
        return self.layout[-1].columns.stop if self.layout else 0

    def cells(
        self, only: Term | None = None
    ) -> Iterator[tuple[Term, Parts, list[tuple[int, float]]]]:
        """Each combination of a term's levels and numeric columns, and its share of each column."""
        for term, _, positions in [self.columns_of(only)] if only else self.layout:
            choices: list[Sequence[str | int]]
            choices = [self.levels.get(v.name) or range(len(v.part_names)) for v in term]
            codings = [self.coding(term, variable) for variable in term]
            if all(coding is None for coding in codings):
                for place, parts in zip(positions.ravel().tolist(), itertools.product(*choices)):
                    yield term, parts, [(place, 1.0)] * (place >= 0)
                continue
            for cell in np.ndindex(*map(len, choices)):
                places, shares = positions, np.ones(())
                for number, coding in zip(cell, codings):
                    before = (slice(None),) * shares.ndim
                    own = [number] if coding is None else np.flatnonzero(coding[number])
                    places = places[(*before, own)]
                    shares = shares[..., None] * (1 if coding is None else coding[number, own])
                parts = tuple(own[number] for own, number in zip(choices, cell))
                has_column = places >= 0
                yield (
                    term,
                    parts,
                    list(zip(places[has_column].tolist(), shares[has_column].tolist())),
                )

    @lazy
    def parts(self) -> list[tuple[Term, Parts]]:
        """What each column stands for."""
        by_position: dict[int, tuple[Term, Parts]] = {}
        for term, _, positions in self.layout:
            choices = itertools.product(*[self._axis(term, variable) for variable in term])
            by_position |= dict(
                zip(positions.ravel().tolist(), zip(itertools.repeat(term), choices))
            )
        return [by_position[position] for position in range(self.width)]

    @lazy
    def num_categories(self) -> Array:
        """For each column, how many of its variables are categories."""
        counts = np.zeros(self.width, int)
        if not self.levels:
            return counts
        for term, columns, _ in self.layout:
            counts[columns.start : columns.stop] = sum(v.name in self.levels for v in term)
        return counts

    @lazy
    def has_number(self) -> Array:
        """For each column, whether some variable of it is numeric, which makes it a slope."""
        flags = np.ones(self.width, bool)
        if not self.levels:
            return flags
        for term, columns, _ in self.layout:
            flags[columns.start : columns.stop] = any(v.name not in self.levels for v in term)
        return flags

    @lazy
    def keys(self) -> list[Key]:
        """Of the columns, and then of the response."""
        if self.is_plain:
            return self.formula.numeric_keys
        return [key_of(*part) for part in [*self.parts, ((self.formula.response,), (0,))]]

    @lazy
    def column_names(self) -> list[str]:
        """Without the intercept."""
        if self.formula.is_whole_matrix:
            return column_names(self.width)
        if self.is_plain:
            return [term[0].name for term in self.formula.terms]

        names = np.empty(self.width, object)
        for term, _, positions in self.layout:
            choices = [self._part_names(term, variable) for variable in term]
            cells = (
                choices[0] if len(term) == 1 else list(map(":".join, itertools.product(*choices)))
            )
            places = positions.ravel()
            names[places[places >= 0]] = np.array(cells, object)[places >= 0]
        return names.tolist()

    @property
    def names(self) -> list[str]:
        """Of the coefficients."""
        return ["Intercept"] * self.formula.intercept + self.column_names

    def encode(self, batch: DesignBatch, skips_unseen: bool = False) -> DesignBatch:
        """The batch with its used rows in these columns. A new level raises, or is left out."""
        if not batch.num_used():  # its columns may not have shown their kind
            return batch._replace(rows=plain_rows(np.empty((0, self.width + bool(batch.response)))))
        if batch.matrix is not None and self.formula.is_whole_matrix:
            return batch._replace(rows=assemble(batch, None, self.width))
        codes = {}
        for variable in self.formula.predictors:
            if isinstance(labels := batch.value(variable), Labels):
                batch, codes[variable] = self._level_codes(batch, variable, labels, skips_unseen)
        placements = []
        for term, _, positions in self.layout:
            coded: dict[Variable, list[Product]] = {
                variable: [(column[codes[variable]],) for column in coding.T]
                for variable in term
                if (coding := self.coding(term, variable)) is not None
            }
            axes = [axis for axis, v in enumerate(term) if v in codes and v not in coded]
            sizes = [positions.shape[axis] for axis in axes]
            numeric_axes = [axis for axis in range(len(term)) if axis not in axes]
            by_cell = positions.transpose(numeric_axes + axes).reshape(-1, math.prod(sizes))
            cells = cell_codes([codes[term[axis]] for axis in axes], sizes)
            placements.append(Placement(term, by_cell, cells, coded))
        return batch._replace(rows=assemble(batch, placements, self.width))

    @lazy
    def _level_numbers(self) -> dict[str, LevelIndex]:
        return {name: LevelIndex(own) for name, own in self.levels.items()}

    def _level_codes(
        self, batch: DesignBatch, variable: Variable, labels: Labels, skips_unseen: bool
    ) -> tuple[DesignBatch, Array]:
        index = self._level_numbers[variable.name]
        numbers = index.find(labels.names)
        if len(new := np.flatnonzero(numbers < 0)):
            numbers[new] = index.find([as_in_a_file(labels.names[k]) for k in new.tolist()])
        codes = labels.recoded(numbers)
        if not (is_unknown := codes < 0).any():
            return batch, codes
        if self.has_spare_level:
            return batch, np.where(is_unknown, len(self.levels[variable.name]) - 1, codes)
        if not skips_unseen and (is_unseen := batch.used(is_unknown)).any():
            row = int(is_unseen.argmax())
            label = labels.names[batch.used(labels.codes)[row]]
            raise DataError(
                f"{quote(variable.name)} has the level {quote(label)} at {batch.locate(row)}, "
                f"which was not in the fitted data. The levels are "
                f"{quote_all(self.levels[variable.name])}. ",
                *UNSEEN_ADVICE,
            )
        return batch.without(is_unknown), np.maximum(codes, 0)

    def used_level_codes(self, batch: DesignBatch, variable: Variable) -> Array:
        """Each used row's place among a category's levels."""
        if not batch.num_used() or not isinstance(labels := batch.value(variable), Labels):
            return np.empty(0, np.int32)
        return batch.used(self._level_codes(batch, variable, labels, False)[1])

    def state(self) -> State:
        """What is saved."""
        return {"formula": self.formula.state(), "levels": dict(self.levels)}

    @classmethod
    def from_state(cls, state: State) -> "Design":
        """The reverse of `state`."""
        return cls(Formula.from_state(state["formula"], state["levels"]), state["levels"])
