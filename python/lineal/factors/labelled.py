"""The factor of some rows, together with what its columns, levels and groups mean."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lineal import _core
from lineal.common import Array, State, lazy
from lineal.design import Design, DesignBatch, RowCounts, refuse_overflow
from lineal.design.levels import Levels, check_width, fold_order, refuse_identifiers
from lineal.factors.columns import ABSORBED, FactorColumns, lay_out
from lineal.factors.contrasts import ContrastColumns
from lineal.factors.forgetting import Remembered
from lineal.factors.widest import better_widest, with_widest
from lineal.formula import Formula, Key

_NOTHING = Remembered()
Groups = tuple[Array, Sequence[Hashable]]  # each raw row's group, and the groups' labels


@dataclass(eq=False)
class LabelledFactor:
    """All that least squares needs from some rows. Two merge by label, whatever each has met."""

    formula: Formula
    factors: _core.Factors  # one, or one per group
    columns: FactorColumns
    groups: Sequence[Hashable] | None  # the labels of the folds or keys
    counts: RowCounts
    num_offered: int  # rows, used or not
    threads: int = 0
    half_life: float | None = None  # in offered rows
    remembered: Remembered = _NOTHING  # under that half-life
    batch: DesignBatch | None = None  # the rows themselves, while they are all of one batch
    level_counts: Array | None = None  # the rows in each level of an absorbed effect

    @classmethod
    def of(
        cls,
        batch: DesignBatch,
        groups: Groups | None = None,
        *,
        householder: bool = False,
        has_widest: bool = True,
        preferred: str | None = None,
        max_grouped_width: float = math.inf,
    ) -> "LabelledFactor":
        """Of one batch. `preferred` is the category to treat as the widest, as others have."""
        columns, rows = lay_out(batch, has_widest, preferred)
        labels = groups[1] if groups and len(columns.keys) <= max_grouped_width + 1 else None
        if groups and labels:
            factors = _core.factorize_groups(rows, batch.used(groups[0]), len(labels), householder)
        else:
            factors = _core.Factors([_core.factorize(rows, householder)])
        if not factors.is_finite():
            refuse_overflow(batch)
        counts = batch.recorded_counts(has_levels=bool(columns.levels) and has_widest)
        offered = batch.raw.count
        factor = cls(batch.formula, factors, columns, labels, counts, offered, batch.threads)
        if columns.widest == ABSORBED:
            codes = batch.used(batch.effects[0].compact(batch.kept).codes)
            factor.level_counts = np.bincount(codes, batch.used(batch.counts)).astype(float)
        return factor

    def merge(self, newer: "LabelledFactor") -> "LabelledFactor":
        """Of these rows and then those."""
        if self.counts.n and newer.counts.n:
            if name := better_widest(self.formula, self.columns, newer.columns):
                return self._with_widest(name)._merge(newer._with_widest(name))
        return self._merge(newer)

    def _with_widest(self, name: str) -> "LabelledFactor":
        if self.columns.widest == name:
            return self
        columns, factors = with_widest(self.columns, self.factors, name)
        return replace(self, columns=columns, factors=factors)

    def _merge(self, newer: "LabelledFactor") -> "LabelledFactor":
        if self.counts.n and newer.counts.n:
            columns = self.columns.union(newer.columns)
        else:
            columns = self.columns if self.counts.n else newer.columns
        groups = None
        if self.groups is not None and newer.groups is not None:
            groups = list(dict.fromkeys([*self.groups, *newer.groups]))
        older_factors, newer_factors = self._moved(columns, groups), newer._moved(columns, groups)
        scale = 0.5 ** (newer.num_offered / self.half_life) if self.half_life else 1.0
        factors = older_factors.merged(newer_factors, scale, self.threads)
        counts, offered = self.counts.merge(newer.counts), self.num_offered + newer.num_offered
        refuse_identifiers(self.formula, columns.levels, counts.n)
        parts = self.formula, factors, columns, groups, counts, offered
        remembered = self.remembered.merge(newer.remembered, scale)
        factor = LabelledFactor(*parts, self.threads, self.half_life, remembered)
        if columns.widest == ABSORBED:
            factor.level_counts = np.zeros(len(columns.widest_levels))
            for part in (self, newer):
                if part.level_counts is not None:
                    factor.level_counts[part.columns.level_places(columns)] += part.level_counts
        return factor

    def _moved(self, columns: FactorColumns, groups: list[Hashable] | None) -> _core.Factors:
        if not self.counts.n:
            nothing = _core.Factor(len(columns.keys), len(columns.widest_levels) or 1)
            return _core.Factors([nothing] * len(groups or [None]))
        if groups is None or self.groups is None:
            pooled = self.factors if self.groups is None else _core.Factors([self.pooled])
            return self.columns.moved(pooled, columns)
        place_of = {label: place for place, label in enumerate(groups)}
        factors = self.columns.moved(self.factors, columns)
        return factors.regrouped([place_of[label] for label in self.groups], len(groups))

    @lazy
    def design(self) -> Design:
        """The formula with the levels that were met."""
        return Design.from_levels(self.formula, self.columns.levels)

    def with_contrasts(self, design: Design | None = None) -> "LabelledFactor":
        """With columns for a design's sum and polynomial contrasts. It merges no further."""
        if not self.columns.levels or not self.formula.has_contrasts:
            return self
        added = ContrastColumns.of(design or self.design, self.columns.number_of)
        factors = _core.Factors([added.appended_to(factor) for factor in self.factors])
        columns = replace(self.columns, keys=[*self.columns.keys, *added.keys])
        return replace(self, factors=factors, columns=columns)

    @lazy
    def pooled(self) -> _core.Factor:
        """Of all the groups together."""
        return self.factors.total(self.threads)

    def select(self, design: Design | None = None) -> _core.Factor:
        """The factor of all the rows in the columns of the design, or of a sub-model of it."""
        design = design or self.design
        check_width(design.width, design.levels)
        is_whole = design.keys is self.columns.keys
        return self.select_columns(None if is_whole else self.columns.numbers_for(design))

    def select_keys(self, keys: Sequence[Key]) -> _core.Factor:
        """The same, for any columns. A cell with no rows is a zero column."""
        return self.select_columns([self.columns.number_of.get(key, -1) for key in keys])

    def select_columns(self, numbers: Sequence[int] | None) -> _core.Factor:
        """The same, for columns by their numbers. None is all of them."""
        factor = self.pooled if numbers is None else self.pooled.select(numbers)
        return self.remembered.rescaled(factor) if self.half_life else factor

    @lazy
    def splits(self) -> dict[str, tuple[_core.Factor, _core.Factor]]:
        """By label, for each fold that has rows: the factor of the other folds, and its own."""
        folds = {str(label): own for label, own in zip(self.groups or (), self.factors) if own.rows}
        labels = sorted(folds, key=fold_order)
        if len(labels) < 2:
            return {}
        singles = [_core.Factors([folds[label]]) for label in labels]
        nothing = _core.Factors([_core.Factor(singles[0][0].width, len(singles[0][0].weights))])
        before, after = [nothing], [nothing]
        for first, last in zip(singles[:-1], reversed(singles)):
            before.append(before[-1].merged(first, 1, self.threads))
            after.append(last.merged(after[-1], 1, self.threads))
        others = [a.merged(b, 1, self.threads)[0] for a, b in zip(before, reversed(after))]
        return {label: (rest, folds[label]) for label, rest in zip(labels, others)}

    def with_response_last(self) -> "LabelledFactor":
        """Merging appends the columns of later levels, which moves the response from the end."""
        response = self.formula.response.name
        keys = sorted(self.columns.keys, key=lambda key: key == ((response, 0),))
        columns = replace(self.columns, keys=keys)
        return replace(self, factors=self.columns.moved(self.factors, columns), columns=columns)

    def state(self) -> State:
        """What is saved. An accumulator's only groups are dealt folds, which go by position."""
        return self.counts.saved_covariates() | {
            "factors": [factor_state(factor) for factor in self.factors],
            "keys": self.columns.keys,
            "levels": {name: list(levels) for name, levels in self.columns.levels.items()},
            "absorbed": self.columns.widest,
            "num_rows": self.num_offered,
            "dropped": dict(self.counts.dropped),
            "n_dropped": self.counts.n_dropped,
            "remembered": list(self.remembered),
            "level_counts": self.level_counts,
        }

    @classmethod
    def from_state(
        cls, state: State, formula: Formula, half_life: float | None
    ) -> "LabelledFactor":
        """The reverse of `state`."""
        keys = [tuple((name, part) for name, part in key) for key in state["keys"]]
        levels = {k: Levels(tuple(a), b, tuple(c)) for k, (a, b, c) in state["levels"].items()}
        columns = FactorColumns(keys, levels, state["absorbed"])
        factors = _core.Factors([factor_from_state(factor) for factor in state["factors"]])
        if factors[0].means_high.shape != (len(columns.widest_levels) or 1, len(keys)):
            raise ValueError("the factor does not match its columns")
        groups = list(map(str, range(len(factors)))) if len(factors) > 1 else None
        n, offered = round(sum(factor.observations for factor in factors)), int(state["num_rows"])
        counts = RowCounts(n, int(state["n_dropped"]), dict(state["dropped"]))
        counts = counts.with_saved_covariates(state)
        remembered = Remembered(*state.get("remembered", ()))
        if half_life and offered and "remembered" not in state:
            weight = sum(float(factor.weights[0]) for factor in factors)
            remembered = Remembered.inferred(n, offered, weight, half_life)
        parts = formula, factors, columns, groups, counts, offered, 0, half_life, remembered
        return cls(*parts, level_counts=state.get("level_counts"))


def factor_state(factor: _core.Factor) -> State:
    """What is saved of one factor."""
    return {name: np.array(getattr(factor, name)) for name in _core.FACTOR_PARTS}


def factor_from_state(state: State) -> _core.Factor:
    """The reverse of `factor_state`."""
    return _core.Factor.from_parts(*(state[name] for name in _core.FACTOR_PARTS))
