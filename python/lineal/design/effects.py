"""The levels of absorbed effects, and the values that those add to predictions."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from lineal.common import Array, State, lazy
from lineal.design.batch import DesignBatch
from lineal.design.design import Design
from lineal.design.indexes import LevelIndex, PairIndex
from lineal.design.levels import UNSEEN_ADVICE, Levels, is_number
from lineal.design.one_row import Row, level_in
from lineal.errors import DataError, option
from lineal.formula import Formula, Term, term_name
from lineal.sources import Labels
from lineal.text import quote

JOINT = "\x1f"  # between the parts of a combination's label, which may hold colons of their own

# For a pair of effects that fall apart: the connected set of each level of the one and the other.
Sets = Mapping[tuple[int, int], tuple[Array, Array]]


def combined(parts: list[Labels]) -> Labels:
    """A label for each combination that occurs. A gap in any part is a gap."""
    labels, *others = parts
    for other in others:
        is_whole = (labels.codes >= 0) & (other.codes >= 0)
        cells, codes = PairIndex(), np.full(len(labels), -1, np.int32)
        codes[is_whole] = cells.add(labels.codes[is_whole], other.codes[is_whole])
        firsts, seconds = (own.tolist() for own in cells.members())
        names = [labels.names[i] + JOINT + other.names[j] for i, j in zip(firsts, seconds)]
        labels = Labels(codes, names, "text")
    return labels


def effect_label(row: Row, term: Term, formula: Formula) -> str:
    """The same for one row. It raises LookupError unless that is plain."""
    return JOINT.join([level_in(row, variable, formula) for variable in term])


def shown(label: str) -> str:
    """As users see it."""
    return label.replace(JOINT, ":")


class EffectLevels:
    """The levels of each absorbed term that a fit has kept."""

    def __init__(self, formula: Formula, levels: Sequence[LevelIndex]) -> None:
        self.formula, self.levels = formula, levels

    @lazy
    def labels(self) -> list[list[str]]:
        """Of each effect."""
        return [index.labels() for index in self.levels]

    @lazy
    def column_levels(self) -> dict[str, Sequence[str]]:
        """By column, the labels that the effects have from it."""
        found: dict[str, dict[str, None]] = {}
        for term, labels in zip(self.formula.absorbed_categories, self.labels):
            for variable, own in zip(term, _parts(labels, term)):
                if (name := variable.label_column) is not None:
                    found.setdefault(name, {}).update(dict.fromkeys(own))
        return {name: list(labels) for name, labels in found.items()}

    def encode(self, batch: DesignBatch, design: Design, skips_unseen: bool) -> DesignBatch:
        """As `Design.encode`, and with the effects applied."""
        raise NotImplementedError

    def _codes(self, batch: DesignBatch) -> list[Array]:
        return [
            own.recoded(index.find(own.names)) for index, own in zip(self.levels, batch.effects)
        ]

    def _located(self, batch: DesignBatch, skips_unseen: bool) -> DesignBatch:
        all_codes = []
        for term, codes, labels in zip(self.formula.absorbed, self._codes(batch), batch.effects):
            if codes.min(initial=0) < 0:
                if not skips_unseen and (is_unseen := batch.used(codes) < 0).any():
                    raise _unseen_level(batch, term, labels, int(is_unseen.argmax()))
                batch, codes = batch.without(codes < 0), np.maximum(codes, 0)
            all_codes.append(codes)
        return batch._replace(effect_codes=tuple(all_codes))


def _unseen_level(batch: DesignBatch, term: Term, labels: Labels, row: int) -> DataError:
    label = shown(labels.names[batch.used(labels.codes)[row]])
    return DataError(
        f"{quote(term_name(term))} has the level {quote(label)} at {batch.locate(row)}, which has "
        "no effect: it was not in the fitted data, or its rows were left out as singletons. ",
        *UNSEEN_ADVICE,
    )


class FittedEffects(EffectLevels):
    """Adds each level's value to the predictions of new rows."""

    def __init__(
        self, formula: Formula, levels: Sequence[LevelIndex], values: Sequence[Array], sets: Sets
    ) -> None:
        super().__init__(formula, levels)
        self.values, self.sets = values, sets

    def encode(self, batch: DesignBatch, design: Design, skips_unseen: bool) -> DesignBatch:
        batch = self._located(batch, skips_unseen)
        codes = batch.effect_codes
        for (j, k), (first_sets, second_sets) in self.sets.items():
            is_apart = first_sets[codes[j]] != second_sets[codes[k]]
            if not skips_unseen and batch.used(is_apart).any():
                raise self._apart(batch, (j, k), int(batch.used(is_apart).argmax()))
            batch = batch.without(is_apart)
        sums = sum(values[own] for values, own in zip(self.values, codes))
        return design.encode(batch._replace(effect_values=np.asarray(sums)), skips_unseen)

    def _apart(self, batch: DesignBatch, pair: tuple[int, int], row: int) -> DataError:
        levels = [
            f"{quote(term_name(self.formula.absorbed[k]))} is "
            + quote(shown(self.labels[k][batch.used(batch.effect_codes[k])[row]]))
            for k in pair
        ]
        return DataError(
            f"at {batch.locate(row)}, {' and '.join(levels)}. No chain of fitted rows connects "
            "those levels, so the sum of their effects is not known. To get NaN there, pass ",
            option("unseen", '"nan"'),
        )

    @lazy
    def _code_of(self) -> list[dict[str, int]]:
        return [dict(zip(labels, itertools.count())) for labels in self.labels]

    def codes_in(self, row: Row) -> list[int]:
        """One row's place in each effect. It raises LookupError unless that is plainly good."""
        terms = self.formula.absorbed_categories
        labels = [effect_label(row, term, self.formula) for term in terms]
        codes = list(map(dict.__getitem__, self._code_of, labels))
        for (j, k), (first_sets, second_sets) in self.sets.items():
            if first_sets[codes[j]] != second_sets[codes[k]]:
                raise LookupError
        return codes

    def table(self, constant: float) -> dict[str, object]:
        """Sorted by level. The first effect takes the constant, and the others have a zero."""
        terms, values = self.formula.absorbed, [own.copy() for own in self.values]
        orders = [_sorted_places(labels, term) for labels, term in zip(self.labels, terms)]
        values[0] += constant
        for k in reversed(range(len(terms))):
            for j in reversed(range(k)):
                whole = np.zeros(len(values[j]), int), np.zeros(len(values[k]), int)
                earlier_sets, own_sets = self.sets.get((j, k), whole)
                firsts = orders[k][np.unique(own_sets[orders[k]], return_index=True)[1]]
                shifts = values[k][firsts]
                values[k] -= shifts[own_sets]
                values[j] += shifts[earlier_sets]
        names = np.array([term_name(term) for term in terms], object)
        labels = [shown(own[i]) for own, order in zip(self.labels, orders) for i in order.tolist()]
        return {
            "effect": (names, np.repeat(np.arange(len(terms)), list(map(len, orders)))),
            "level": labels,
            "value": np.concatenate([own[order] for own, order in zip(values, orders)]),
        }

    def state(self) -> State:
        """What is saved."""
        sets = [[*pair, *own] for pair, own in self.sets.items()]
        return {"levels": self.labels, "values": list(self.values), "sets": sets}

    @classmethod
    def from_state(cls, state: State, formula: Formula) -> FittedEffects:
        """The reverse of `state`."""
        levels = [LevelIndex(labels) for labels in state["levels"]]
        sizes = [len(own) for own in state["values"]]
        if sizes != list(map(len, levels)) or len(sizes) != len(formula.absorbed):
            raise ValueError("the effects do not match their levels")
        sets = {(j, k): (a.astype(int), b.astype(int)) for j, k, a, b in state["sets"]}
        return cls(formula, levels, state["values"], sets)


class AveragedEffects(FittedEffects):
    """Gives a new level the mean of the fitted levels' values.

    Where two effects fall apart, that is the mean in the connected set of the row's other level, or
    else in the largest set. Where more do, no mean is determined, and the row is left out.
    """

    def __init__(self, fitted: FittedEffects) -> None:
        self._sets_of = [np.zeros(len(own), int) for own in fitted.values]
        if len(fitted.values) == 2 and fitted.sets:
            self._sets_of = list(fitted.sets[0, 1])
        spares = np.arange(self._sets_of[0].max() + 1)
        ends = (spares, spares) if len(fitted.values) == 2 else (-1 - spares, -2 - spares)
        sets = {
            pair: (np.append(first, ends[0]), np.append(second, ends[1]))
            for pair, (first, second) in fitted.sets.items()
        }
        super().__init__(fitted.formula, fitted.levels, self.extended(fitted.values), sets)

    def extended(self, tables: Sequence[Array]) -> list[Array]:
        """For each effect, the rows of its levels and then their mean in each set."""
        results = []
        for table, sets in zip(tables, self._sets_of):
            means = np.zeros((sets.max() + 1, *table.shape[1:]))
            np.add.at(means, sets, (table.T / np.bincount(sets)[sets]).T)
            results.append(np.concatenate([table, means]))
        return results

    @lazy
    def _largest_set(self) -> int:
        return int(np.bincount(self._sets_of[0]).argmax())

    def _codes(self, batch: DesignBatch) -> list[Array]:
        codes, homes = super()._codes(batch), np.full(batch.raw.count, self._largest_set)
        for own, sets in zip(codes, self._sets_of):
            homes = np.where(own < 0, homes, sets[own])
        return [
            np.where(own < 0, len(sets) + homes, own) for own, sets in zip(codes, self._sets_of)
        ]


def _parts(labels: list[str], term: Term) -> Sequence[Sequence[str]]:
    """For each of the term's variables, its part of every label."""
    return list(zip(*(label.split(JOINT) for label in labels))) if len(term) > 1 else [labels]


def _sorted_places(labels: list[str], term: Term) -> Array:
    """Each part of the labels sorts by value if it is all numbers, and otherwise as text."""
    ranks = []
    for texts in _parts(labels, term):
        distinct = tuple(dict.fromkeys(texts))
        levels = Levels(distinct, "number" if all(map(is_number, distinct)) else "text")
        ranks.append(LevelIndex(levels.in_order()).find(texts))
    return np.lexsort(ranks[::-1])
