"""What the columns and levels of a factor mean.

There is a column for every level met, base levels too, so any coding and any sub-model can be
drawn from the factor later.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lineal import _core
from lineal.common import Array, lazy
from lineal.design import Design, DesignBatch
from lineal.design.assembly import Placement, assemble, assemble_plain, cell_codes
from lineal.design.indexes import LevelIndex
from lineal.design.levels import Levels, check_width, refuse_identifiers
from lineal.errors import DataError
from lineal.formula import Key, Term, key_of
from lineal.formula.limits import MAX_DENSE_LEVELS, MAX_LEVEL_MEANS
from lineal.sources import Labels
from lineal.sources.text.tables import TextColumn
from lineal.text import quote

ABSORBED = "\0absorbed"  # stands for the name of a category, where that is an absorbed effect


@dataclass(frozen=True)
class FactorColumns:
    """The `widest` category has no columns: its levels are the factor's, at no cost per row."""

    keys: Sequence[Key]
    levels: Mapping[str, Levels]
    widest: str | None = None

    @property
    def widest_levels(self) -> tuple[str, ...]:
        """The labels of the factor's levels."""
        return () if self.widest is None else self.levels[self.widest].seen

    @lazy
    def number_of(self) -> dict[Key, int]:
        """The number by which `Factor.select` knows each column and level."""
        labels = () if self.widest == ABSORBED else self.widest_levels
        level_keys = [((self.widest or "", label),) for label in labels]
        return dict(zip([*self.keys, *level_keys], itertools.count()))

    @lazy
    def column_of(self) -> dict[Key, int]:
        """The same for the columns alone."""
        return dict(zip(self.keys, itertools.count()))

    def require_narrow(self) -> None:
        """Refuse more columns than a model can have that makes one of each level."""
        if self.widest not in (None, ABSORBED):
            _check_width(len(self.keys) - 1 + len(self.widest_levels), self.levels)

    def level_places(self, target: "FactorColumns") -> Array:
        """Where the factor's levels are among those of `target`, which has them all."""
        labels, wanted = self.widest_levels, target.widest_levels
        if labels == wanted[: len(labels)]:
            return np.arange(len(labels))
        return LevelIndex(wanted).find(labels)

    @lazy
    def text_categories_of_values(self) -> list[str]:
        """Those whose labels would be read as numbers or dates, as an earlier release's may be."""
        texts = {name: own.seen for name, own in self.levels.items() if own.order == "text"}
        return [name for name, labels in texts.items() if TextColumn().holds_values(labels)]

    def numbers_for(self, design: Design) -> Sequence[int]:
        """The design's columns and then its response. A cell with no rows is a zero column."""
        if design.keys is self.keys:
            return range(len(self.keys))
        return [self.number_of.get(key, -1) for key in design.keys]

    def levels_in(self, factor: _core.Factor) -> set[tuple[str, str | int]]:
        """The (variable, level) pairs that occur in the rows of a factor with these columns."""
        (occurs,) = _core.Factors([factor]).occupied()
        return {pair for key, number in self.number_of.items() if occurs[number] for pair in key}

    def union(self, other: "FactorColumns") -> "FactorColumns":
        """Columns that hold those of both. If the widest categories differ, both are expanded."""
        if differing := self.levels.keys() ^ other.levels.keys():
            raise DataError(
                f"column {quote(min(differing))} holds numbers in one part of the data and text in "
                "another. Give it one type, or use C() in the formula to make it a category"
            )
        if self == other:
            return self
        levels = {name: own.union(other.levels[name]) for name, own in self.levels.items()}
        if self.widest != other.widest:
            columns = FactorColumns(list(self.number_of | other.number_of), levels)
        else:
            columns = FactorColumns(list(self.column_of | other.column_of), levels, self.widest)
        _check_size(len(columns.keys) - 1, levels, columns.widest)
        return columns

    def moved(self, factors: _core.Factors, target: "FactorColumns") -> _core.Factors:
        """Factors with these columns, in those of `target`, which holds them all."""
        keys, labels = self.keys, self.widest_levels
        if self.widest != target.widest:
            keys, labels = list(self.number_of), ()
            factors = factors.select(range(len(keys)), 0)
        if keys == target.keys and labels == target.widest_levels:
            return factors
        width, places = len(target.keys), [target.column_of[key] for key in keys]
        levels = self.level_places(target).tolist() if labels else [0]
        return factors.spread(places, width, levels, len(target.widest_levels) or 1)


def _check_width(width: int, levels: Mapping[str, Levels]) -> None:
    # Each category has a base level here that the model will not have.
    check_width(width, {name: own.seen for name, own in levels.items()}, spare=len(levels))


def _check_size(width: int, levels: Mapping[str, Levels], widest: str | None) -> None:
    """`width` is without the widest category, whose levels each keep a mean of every column."""
    _check_width(width, {name: own for name, own in levels.items() if name != widest})
    if widest is not None and (count := len(levels[widest].seen)) * width > MAX_LEVEL_MEANS:
        called = "the absorbed effect" if widest == ABSORBED else quote(widest)
        raise DataError(
            f"{called} has at least {count:,} levels, beside {width:,} other columns, and the "
            f"limit on their product is {MAX_LEVEL_MEANS:,}. Absorb the other categories too, as "
            "in 'y ~ x | a + b'"
        )


def levels_met(batch: DesignBatch) -> tuple[dict[str, Labels], dict[str, Levels]]:
    """Each category with only the labels of the used rows, and those as its levels."""
    labels, levels = {}, {}
    for variable, value in batch.values.items():
        if isinstance(value, Labels) and batch.num_used():
            used = labels[variable.name] = value.compact(batch.kept)
            declared = tuple(value.names) if value.order == "declared" else ()
            levels[variable.name] = Levels(tuple(used.names), value.order, declared)
    if batch.formula.unnamed:
        refuse_identifiers(batch.formula, levels, batch.num_used())
    return labels, levels


def lay_out(
    batch: DesignBatch, has_widest: bool, preferred: str | None
) -> tuple[FactorColumns, _core.Rows]:
    """A batch's own columns: each numeric part, and each cell of levels that has rows."""
    formula = batch.formula
    if batch.matrix is not None:
        check_width(batch.matrix.shape[1], {})
        return FactorColumns(formula.numeric_keys, {}), assemble(batch, None, batch.matrix.shape[1])
    terms = formula.terms if batch.num_used() else []
    labels, levels = levels_met(batch)
    if terms and not levels and formula.num_plain_columns and len(batch.response) == 1:
        check_width(len(terms), {})
        return FactorColumns(formula.numeric_keys, {}), assemble_plain(batch)
    mains = [term[0].name for term in terms if len(term) == 1 and term[0].name in levels]
    widest = None
    if has_widest and batch.effects and batch.num_used():
        widest, labels[ABSORBED] = ABSORBED, batch.effects[0].compact(batch.kept)
        levels[ABSORBED] = Levels(tuple(labels[ABSORBED].names), "number")
    elif has_widest and mains:
        widest = max(mains, key=lambda name: len(levels[name].seen))
        if preferred in mains and len(levels[widest].seen) <= MAX_DENSE_LEVELS:
            widest = preferred

    keys: list[Key] = []
    placements = []
    for term in terms:
        if len(term) > 1 or term[0].name != widest:
            # The least that the term will add is checked first, since listing its cells is slow.
            sizes = [len(levels[v.name].seen) - 1 for v in term if v.name in levels]
            sizes += [len(v.part_names) for v in term if v.name not in levels]
            _check_size(len(keys) + math.prod(max(size, 1) for size in sizes), levels, widest)
            placements.append(_place(batch, term, labels, keys))
    _check_size(len(keys), levels, widest)
    rows = assemble(batch, placements, len(keys))
    if widest is not None:
        rows = rows.with_levels(labels[widest].codes, len(levels[widest].seen))
    return FactorColumns([*keys, key_of((formula.response,), [0])], levels, widest), rows


def _place(batch: DesignBatch, term: Term, labels: dict[str, Labels], keys: list[Key]) -> Placement:
    """Appends the keys of the term's columns to `keys`."""
    categories = [variable for variable in term if variable.name in labels]
    numeric = [variable for variable in term if variable.name not in labels]
    own = [labels[variable.name] for variable in categories]
    sizes = [len(category.names) for category in own]
    cells = cell_codes([category.codes for category in own], sizes)
    cell_labels = list(zip(own[0].names)) if own else [()]
    if cells is not None and len(own) > 1:  # only the combinations that occur
        present, numbered = np.unique(batch.used(cells), return_inverse=True)
        cells = batch.spread(numbered.astype(np.int32))
        codes = np.unravel_index(present, sizes)
        cell_labels = list(zip(*[[c.names[j] for j in js.tolist()] for c, js in zip(own, codes)]))
    start = len(keys)
    for parts in itertools.product(*[range(len(variable.part_names)) for variable in numeric]):
        keys += [key_of((*numeric, *categories), parts + cell) for cell in cell_labels]
    return Placement(term, np.arange(start, len(keys)).reshape(-1, len(cell_labels)), cells)
