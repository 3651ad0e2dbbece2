"""The factor of some rows, together with what each of its columns and levels means.

A ledger has a column for every level met, base levels too, so any coding and any sub-model can be
drawn from it later. Ledgers merge by label, whatever levels each has seen.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, State, lazy
from lineal.errors import DataError
from lineal.fitting.assembly import Placement, assemble, cell_codes, matrix_rows, numeric_parts
from lineal.fitting.block import Block
from lineal.formula.design import Design, Levels, refuse_width
from lineal.formula.formula import Key, Term, key_of
from lineal.formula.functions.base import MAX_COLUMNS
from lineal.sources.batch import Labels
from lineal.text import quote


@dataclass
class Ledger:
    """Never changed once made."""

    factors: _core.Factors  # one, or one per fold or group
    keys: Sequence[Key]  # of the factors' columns
    levels: Mapping[str, Levels]
    absorbed: str | None  # the variable whose levels are the factors' levels
    groups: Sequence[Any] | None  # the factors' labels, where they are matched by label
    num_rows: int  # that were offered, used or not
    dropped: Mapping[str, int]
    n_dropped: int

    @lazy
    def is_empty(self) -> bool:
        return self.factors.is_empty()

    @lazy
    def column_of(self) -> dict[Key, int]:
        """The number by which `Factor.select` knows each column."""
        columns = {key: number for number, key in enumerate(self.keys)}
        for number, label in enumerate(self._absorbed_levels, len(self.keys)):
            columns[(self.absorbed, label),] = number  # type: ignore[index]
        return columns

    @property
    def _absorbed_levels(self) -> tuple[str, ...]:
        return () if self.absorbed is None else self.levels[self.absorbed].seen

    def columns_for(self, design: Design) -> list[int]:
        """The design's columns and then its response. A cell with no rows is a zero column."""
        if design.formula.is_whole_matrix and self.keys is design.formula.numeric_keys:
            return list(range(len(self.keys)))
        keys = [*design.keys, key_of((design.formula.response,), [0])]
        return [self.column_of.get(key, -1) for key in keys]

    def levels_in(self, factor: _core.Factor) -> set[tuple[str, str | int]]:
        """The (variable, level) pairs that occur in the rows of one of this ledger's factors."""
        occurs = np.append(
            np.vstack([factor.means_high, factor.triangle]).any(axis=0), factor.weights
        )
        return {pair for key, number in self.column_of.items() if occurs[number] for pair in key}

    def pooled(self, threads: int = 0) -> "Ledger":
        if len(self.factors) == 1:
            return self
        return replace(self, factors=_core.Factors([self.factors.total(threads)]), groups=None)

    def merge(self, newer: "Ledger", half_life: float | None = None, threads: int = 0) -> "Ledger":
        dropped = Counter(self.dropped) + Counter(newer.dropped) if newer.dropped else self.dropped
        totals: State = {
            "num_rows": self.num_rows + newer.num_rows,
            "dropped": dict(dropped),
            "n_dropped": self.n_dropped + newer.n_dropped,
        }
        older, newer = _aligned(self, newer)
        scale = 0.5 ** (newer.num_rows / half_life) if half_life else 1.0
        return replace(older, factors=older.factors.merged(newer.factors, scale, threads), **totals)

    def _emptied_like(self, empty: "Ledger") -> "Ledger":
        """This ledger's columns, with the groups and the row count of one that has no rows."""
        nothing = _core.Factor(len(self.keys), len(self._absorbed_levels) or 1)
        count = len(self.factors) if empty.groups is None else max(len(empty.groups), 1)
        factors = _core.Factors([nothing] * count)
        return replace(self, factors=factors, groups=empty.groups, num_rows=empty.num_rows)

    def _unabsorbed(self) -> "Ledger":
        columns = self.column_of
        factors = self.factors.select(list(columns.values()), 0)
        return replace(self, factors=factors, keys=list(columns), absorbed=None)

    def spread_like(self, keys: Sequence[Key], levels: Mapping[str, Levels]) -> "Ledger":
        own, labels = self._absorbed_levels, levels[self.absorbed].seen if self.absorbed else ()
        factors = self.factors
        if keys != self.keys or labels != own:
            factors = factors.spread(
                _places(self.keys, keys), len(keys), _places(own, labels) or [0], len(labels) or 1
            )
        return replace(self, factors=factors, keys=keys, levels=levels)

    def state(self) -> State:
        return {
            "factors": [factor_state(factor) for factor in self.factors],
            "keys": self.keys,
            "levels": dict(self.levels),
            "absorbed": self.absorbed,
            "num_rows": self.num_rows,
            "dropped": dict(self.dropped),
            "n_dropped": self.n_dropped,
        }

    @classmethod
    def from_state(cls, state: State) -> "Ledger":
        ledger = cls(
            _core.Factors([factor_from_state(factor) for factor in state["factors"]]),
            [tuple((name, part) for name, part in key) for key in state["keys"]],
            {
                name: Levels(tuple(seen), order, tuple(declared))
                for name, (seen, order, declared) in state["levels"].items()
            },
            state["absorbed"],
            None,
            int(state["num_rows"]),
            dict(state["dropped"]),
            int(state["n_dropped"]),
        )
        shape = (len(ledger._absorbed_levels) or 1, len(ledger.keys))
        if ledger.factors[0].means_high.shape != shape:
            raise ValueError("the factor does not match its columns")
        return ledger


def factor_state(factor: _core.Factor) -> State:
    return {name: np.array(getattr(factor, name)) for name in _core.FACTOR_PARTS}


def factor_from_state(state: State) -> _core.Factor:
    return _core.Factor.from_parts(*(state[name] for name in _core.FACTOR_PARTS))


def _places(items: Sequence[Any], among: Sequence[Any]) -> list[int]:
    place = {item: number for number, item in enumerate(among)}
    return [place[item] for item in items]


def _check_width(width: float, levels: Mapping[str, Levels]) -> None:
    # Each category has a base level here that the model will not have.
    if width - len(levels) - 1 > MAX_COLUMNS:
        refuse_width(width - 1, {name: len(found.seen) for name, found in levels.items()})


def _aligned(a: Ledger, b: Ledger) -> tuple[Ledger, Ledger]:
    """Both ledgers with the same columns, levels and groups."""
    if a.is_empty or b.is_empty:
        a, b = (b._emptied_like(a), b) if a.is_empty else (a, a._emptied_like(b))
    for name in a.levels.keys() ^ b.levels.keys():
        raise DataError(
            f"column {quote(name)} holds numbers in one part of the data and text in another. Give "
            "it one type, or use C() in the formula to make it a category"
        )
    if a.groups is None and len(a.factors) != len(b.factors):
        a, b = a.pooled(), b.pooled()
    levels = {name: found.union(b.levels[name]) for name, found in a.levels.items()}
    _check_width(len(a.column_of.keys() | b.column_of.keys()) if levels else 0, levels)
    if a.absorbed != b.absorbed:
        a, b = a._unabsorbed(), b._unabsorbed()
    keys = a.keys if a.keys == b.keys else list(dict.fromkeys([*a.keys, *b.keys]))
    a, b = a.spread_like(keys, levels), b.spread_like(keys, levels)
    if a.groups is not None and b.groups is not None and a.groups != b.groups:
        groups = list(dict.fromkeys([*a.groups, *b.groups]))
        a, b = (
            replace(
                x, factors=x.factors.regrouped(_places(own, groups), len(groups)), groups=groups
            )
            for x, own in ((a, a.groups), (b, b.groups))
        )
    return a, b


class BlockColumns:
    """Lays out one block's columns: each numeric part, and each cell of levels that has rows."""

    def __init__(self, block: Block, absorbs: bool = True, preferred: str | None = None) -> None:
        self.block = block
        formula = block.formula
        self.keys: list[Key] = []
        self.levels: dict[str, Levels] = {}
        self.absorbed = None
        self._labels: dict[str, Labels] = {}
        if block.matrix is not None:
            _check_width(block.matrix.shape[1] + 1, {})
            self.keys, self.rows = formula.numeric_keys, matrix_rows(block)
            return
        for variable in formula.predictors if block.num_used() else ():
            if isinstance(value := block.value(variable), Labels):
                used = self._labels[variable.name] = value.compact(block.kept)
                declared = tuple(value.names) if value.order == "declared" else ()
                self.levels[variable.name] = Levels(tuple(used.names), value.order, declared)
        # The widest main effect is carried as levels, at no cost per row.
        mains = [t[0].name for t in formula.terms if len(t) == 1 and t[0].name in self.levels]
        if absorbs and mains:
            self.absorbed = max(mains, key=lambda n: (n == preferred, len(self.levels[n].seen)))
        num_absorbed = len(self.levels[self.absorbed].seen) if self.absorbed else 0
        placements: list[Placement] = []
        for term in formula.terms if block.num_used() else ():
            if [variable.name for variable in term] != [self.absorbed]:
                placements += self._place(term, num_absorbed)
        _check_width(len(self.keys) + num_absorbed + 1, self.levels)
        self.rows = assemble(block, placements, len(self.keys))
        self.keys.append(key_of((formula.response,), [0]))
        if self.absorbed:
            self.rows = self.rows.with_levels(self._labels[self.absorbed].codes, num_absorbed)

    def _place(self, term: Term, num_absorbed: int) -> list[Placement]:
        labels = [self._labels[variable.name] for variable in term if variable.name in self._labels]
        sizes = [len(found.names) for found in labels]
        num_parts = math.prod(len(v.part_names) for v in term if v.name not in self._labels)
        smallest = math.prod(max(size - 1, 1) for size in sizes) * num_parts
        _check_width(len(self.keys) + num_absorbed + smallest, self.levels)
        placements: list[Placement] = []
        if labels:
            codes = cell_codes([found.codes for found in labels], sizes)
            cells = np.arange(sizes[0])
            if len(labels) > 1:
                cells, numbered = np.unique(self.block.used(codes), return_inverse=True)
                codes = self.block.spread(numbered.astype(np.int32))
            cell_levels = np.transpose(np.unravel_index(cells, sizes)).tolist()
        for parts, product in numeric_parts(self.block, term):
            if not labels:
                placements.append((product, len(self.keys)))
                self.keys.append(key_of(term, parts))
                continue
            placements.append((product, len(self.keys) + np.arange(len(cells)), codes))
            for cell in cell_levels:
                names = (found.names[level] for found, level in zip(labels, cell))
                self.keys.append(
                    key_of(term, [p if type(p) is int else next(names) for p in parts])
                )
        return placements

    def ledger(
        self,
        householder: bool = False,
        codes: Array | None = None,
        groups: Sequence[Any] | int = 1,
    ) -> Ledger:
        """With `codes`, one factor per group. `groups` is their labels, or just their number."""
        block, count = self.block, groups if isinstance(groups, int) else len(groups)
        # A full set of dummies sums to a constant, which rules the Gram kernel out.
        householder = householder or any(
            len(found.seen) > 1 for n, found in self.levels.items() if n != self.absorbed
        )
        if codes is None or count == 0:
            factors = _core.Factors([_core.factorize(self.rows, householder)])
        else:
            factors = _core.factorize_groups(self.rows, block.used(codes), count, householder)
        if not factors.is_finite():
            block.explain_overflow()
        labels = None if isinstance(groups, int) else groups
        return Ledger(
            factors,
            self.keys,
            self.levels,
            self.absorbed,
            labels,
            block.batch.count,
            block.dropped,
            block.n_dropped,
        )
