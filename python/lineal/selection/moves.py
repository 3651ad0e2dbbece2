"""The models that are one term away from the present one, and how well each fits."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.design import Design
from lineal.factors import LabelledFactor
from lineal.formula import Term
from lineal.selection.basis import Change, UpdatedBasis


class Quality(NamedTuple):
    """All that a criterion needs of a model."""

    rank: int
    residual_norm: float


class Move(NamedTuple):
    """A term to add or remove, and the model that results."""

    term: Term
    is_addition: bool
    result: Quality
    is_update: bool  # it was measured in the basis, and not by a fresh fit


def _recoding_terms(design: Design) -> set[Term]:
    """Those whose coming or going can change how a category is coded, or that can be recoded.

    A category loses its base level where the rest of its term is in the model. That is always so
    if the rest is a term of its own, since a search keeps terms while an interaction has them.
    """
    terms = {frozenset(term): term for term in design.formula.terms}
    loose, rests = set(), set()
    for variables, term in terms.items():
        for rest in (variables - {own} for own in term if own.name in design.levels):
            if not design.formula.intercept or (rest and rest not in terms):
                loose.add(term)
                rests |= {rest} if rest else set()
    return loose | {term for own, term in terms.items() if any(map(own.issuperset, rests))}


class Neighbourhood:
    """Starts at the model with these `terms`. Every candidate comes from the one factor."""

    def __init__(self, labelled: LabelledFactor, terms: Sequence[Term]) -> None:
        self._labelled, self._design = labelled, labelled.design
        self._intercept = self._design.formula.intercept
        factor = labelled.select()
        self.n = factor.observations
        # An exact fit's residual is rounding error, which must not decide between models.
        self._floor = 1e-14 * np.abs(factor.triangle[:, -1]).max() or 1e-300
        self._recoding = _recoding_terms(self._design)
        self._full_numbers = self._numbers(self._design)

        # Terms go by their place in the formula, which is quicker to look up.
        self._all = self._design.formula.terms
        self._place_of = {term: place for place, term in enumerate(self._all)}
        self._parts: list[list[int]] = [[] for _ in self._all]
        with_variable: dict[object, set[int]] = {}
        for place, term in enumerate(self._all):
            for variable in term:
                with_variable.setdefault(variable, set()).add(place)
        self._wholes = [
            set.intersection(*(with_variable[variable] for variable in term)) - {place}
            for place, term in enumerate(self._all)
        ]
        for place, wholes in enumerate(self._wholes):
            for whole in wholes:
                self._parts[whole].append(place)

        self._inside = [self._place_of[term] for term in terms]
        self.quality = self._fit(self._inside)
        self._rebuild()

    @property
    def terms(self) -> list[Term]:
        """Of the present model."""
        return self._terms_at(self._inside)

    def key(self, after: Move | None = None) -> frozenset[int]:
        """Tells the present model, or the one that a move leads to, from all others."""
        return frozenset(self._inside) ^ ({self._place_of[after.term]} if after else set())

    def _terms_at(self, places: Sequence[int]) -> list[Term]:
        return sorted((self._all[place] for place in places), key=len)

    def _numbers(self, design: Design) -> dict[Term, Sequence[int]]:
        numbers = self._labelled.columns.numbers_for(design)
        return {term: numbers[own.start : own.stop] for term, own, _ in design.layout}

    def _numbers_at(self, places: Sequence[int]) -> dict[Term, Sequence[int]]:
        terms = self._terms_at(places)
        if self._recoding:
            return self._numbers(self._design.with_terms(terms))
        return {term: self._full_numbers[term] for term in terms}

    def _select(self, numbers: dict[Term, Sequence[int]]) -> _core.Factor:
        response = self._labelled.columns.numbers_for(self._design)[-1]
        return self._labelled.select_columns([*itertools.chain(*numbers.values()), response])

    def _fit(self, places: Sequence[int]) -> Quality:
        factor = self._select(self._numbers_at(places))
        solution = _core.solve(factor, self._intercept, self._labelled.threads)
        return Quality(solution.rank(), max(solution.residual_norm, self._floor))

    def _rebuild(self) -> None:
        numbers = self._numbers_at(self._inside)
        num_inside = sum(map(len, numbers.values()))
        numbers |= {term: own for term, own in self._full_numbers.items() if term not in numbers}
        self._basis = UpdatedBasis(self._select(numbers), num_inside, self._intercept)
        self._columns: dict[int, range] = {}  # of the terms that the basis can move
        start = 0
        for term, own in numbers.items():
            if term not in self._recoding:
                self._columns[self._place_of[term]] = range(start, start + len(own))
            start += len(own)

    def _move(self, place: int, is_addition: bool) -> Move:
        change: Change | None = None
        if (columns := self._columns.get(place)) is not None:
            change = (self._basis.including if is_addition else self._basis.without)(columns)
        if change is None:
            result = self._fit(self._places_after(place, is_addition))
        else:
            result = Quality(self.quality.rank + change[0], max(change[1], self._floor))
        return Move(self._all[place], is_addition, result, change is not None)

    def _places_after(self, place: int, is_addition: bool) -> list[int]:
        places = [*self._inside, place] if is_addition else [p for p in self._inside if p != place]
        return sorted(places, key=lambda own: len(self._all[own]))

    def removals(self) -> Iterator[Move]:
        """From the last term to the first. A term stays while an interaction contains it."""
        inside = set(self._inside)
        for place in reversed(self._inside):
            if self._wholes[place].isdisjoint(inside):
                yield self._move(place, False)

    def additions(self) -> Iterator[Move]:
        """An interaction enters only after the terms that it contains."""
        inside = set(self._inside)
        for place, parts in enumerate(self._parts):
            if place not in inside and inside.issuperset(parts):
                if self.quality.rank < (move := self._move(place, True)).result.rank < self.n:
                    yield move

    def make(self, move: Move) -> None:
        """Go to the model that a move leads to."""
        place = self._place_of[move.term]
        self._inside, self.quality = self._places_after(place, move.is_addition), move.result
        if move.is_update:
            (self._basis.add if move.is_addition else self._basis.remove)(self._columns[place])
        else:
            self._rebuild()
