"""Takes absorbed effects out of a model's columns. What is left is an ordinary factor."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import Design, DesignBatch, ModelData, RowCounts, refuse_overflow
from lineal.design.effects import Sets
from lineal.design.indexes import LevelIndex
from lineal.design.levels import Levels
from lineal.design.within import WithinRows
from lineal.errors import ConvergenceWarning, DataError, warn
from lineal.factors import LabelledFactor, read_factor
from lineal.factors.columns import ABSORBED, FactorColumns
from lineal.factors.contrasts import ContrastColumns
from lineal.factors.effect_sums import read_effect_sums
from lineal.factors.parts import column_noise, factor_like, uncentred_norms
from lineal.formula import Key, key_of, term_name
from lineal.solvers.summary import SolverSummary
from lineal.text import quote_all

# A column's error, over what is left of it beside the others. The slopes' error is its square.
TOLERANCE = 1e-9
_LEAST_REMAINDER = 1e-8  # of a column's norm. With the above, it puts the error under its rounding
_FIRST_REDUCTION = 1e-11
MAX_ITERATIONS = 20_000


class Absorption(NamedTuple):
    """The two factors have the same columns, and neither has the singletons."""

    within: LabelledFactor  # its count of observations is less the effects' rank
    raw: LabelledFactor
    rows: WithinRows
    sets: Sets
    n_singletons: int
    solver: SolverSummary

    def factors(self, keys: Sequence[Key]) -> tuple[_core.Factor, _core.Factor]:
        """Those two, for some columns."""
        return self.within.select_keys(keys), self.raw.select_keys(keys)


def absorb(data: ModelData, householder: bool = False, is_full: bool = False) -> Absorption:
    """With `is_full`, the factors serve any model of the terms, and not only the formula's."""
    if len(data.formula.absorbed) == 1:
        return _absorb_one(data, read_factor(data, householder))
    data.source.require_repeatable("absorbing more than one effect")
    return _absorb_several(data, householder, is_full)


def _absorb_one(data: ModelData, labelled: LabelledFactor) -> Absorption:
    """The factor already has each level's means, and the triangle of what they leave."""
    factor, columns = labelled.pooled, labelled.columns
    assert labelled.level_counts is not None
    is_kept = labelled.level_counts > 1
    _require_rows(data, is_kept)
    n_singletons = int(np.count_nonzero(~is_kept))
    lone = n_singletons, n_singletons, np.log(factor.weights[~is_kept]).sum()
    weights = factor.weights[is_kept]
    means = _kept_rows((factor.means_high, factor.means_low), is_kept)
    tally = np.subtract(factor.tally, lone).tolist()
    kept = _core.Factor.from_parts(tally, weights, *means, factor.triangle, factor.epsilons)
    raw = kept.select(range(factor.width))
    levels = LevelIndex(list(itertools.compress(columns.widest_levels, is_kept.tolist())))
    columns = _without_lone_levels(columns, raw.means_high[0])
    if data.formula.has_contrasts:
        columns, added = _with_contrasts(data, columns)
        kept, raw = added.appended_to(kept), added.appended_to(raw)
        means = kept.means_high, kept.means_low
    rows = WithinRows(data.formula, [levels], [means], columns.column_of, len(levels))
    counts = labelled.counts.resized(labelled.counts.n - n_singletons)
    response = columns.column_of[key_of((data.formula.response,), [0])]
    within = _within(kept.triangle, raw, rows.rank, response)
    factors = _labelled(data, columns, counts, within, raw)
    return Absorption(*factors, rows, {}, n_singletons, SolverSummary("level means", True, 0, 0.0))


def _absorb_several(data: ModelData, householder: bool, is_full: bool) -> Absorption:
    sums = read_effect_sums(data)
    assert sums.columns is not None
    solver, effects = _core.EffectSolver(sums.core), range(len(sums.levels))
    are_kept = [solver.counts(k) > 0 for k in effects]
    _require_rows(data, are_kept[0])
    levels = [_kept_levels(index, is_kept) for index, is_kept in zip(sums.levels, are_kept)]
    sets = _connected_sets(solver, are_kept, data.threads)
    # As in fixest, each effect after the first loses one level, unless two are all there are.
    num_sets = 1 + int(sets[0, 1][0].max()) if len(levels) == 2 and sets else len(levels) - 1
    rank = sum(map(len, levels)) - num_sets
    totals = solver.totals()
    met = _without_lone_levels(sums.columns, totals[1:] / totals[0])
    design = Design(data.formula, Design.from_levels(data.formula, met.levels).levels, is_full)
    added = None
    if data.formula.has_contrasts:
        met, added = _with_contrasts(data, met)
        added = added._replace(matrix=np.pad(added.matrix, [(1, 0), (0, 0)]))  # for the weights
    column_of = {key: 1 + number for key, number in met.column_of.items()}

    # Only the second pass shows how precise the effects had to be. Rows in memory are cheap to
    # read again, so they start with what is usually enough.
    for reduction in [_FIRST_REDUCTION, 0.0] if data.source.in_memory else [0.0]:
        solver.solve(reduction, MAX_ITERATIONS, data.threads)
        tables = [_kept_rows(solver.effects(k), are_kept[k]) for k in effects]
        errors = solver.errors()
        if added:
            tables = [(added.appended(high), added.appended(low)) for high, low in tables]
            errors = np.append(errors, errors @ np.abs(added.matrix))
        rows = WithinRows(data.formula, levels, tables, column_of, rank)
        left, raw = _factor_within(data, rows, design, householder)
        within = _within(left.triangle, raw, rank, design.width)
        errors = np.append(errors, 0)[rows.columns(design.keys)]
        if (gap := _gap(errors, within, raw)) <= TOLERANCE:
            break
    summary = SolverSummary("conjugate gradients", gap <= TOLERANCE, solver.iterations(), gap)
    if not summary.converged:
        warn(
            f"the absorbed effects did not converge: after {summary.iterations:,} iterations the "
            f"gap is {gap:.1e}, above {TOLERANCE:g}. Check for wild values or weights",
            ConvergenceWarning,
        )
    counts = sums.counts.resized(round(solver.counts(0).sum()))
    factors = _labelled(data, FactorColumns(design.keys, met.levels), counts, within, raw)
    return Absorption(*factors, rows, sets, sums.counts.n - counts.n, summary)


def _with_contrasts(data: ModelData, met: FactorColumns) -> tuple[FactorColumns, ContrastColumns]:
    added = ContrastColumns.of(Design.from_levels(data.formula, met.levels), met.column_of)
    return FactorColumns([*met.keys, *added.keys], met.levels), added


def _require_rows(data: ModelData, is_kept: Array) -> None:
    if not is_kept.any():
        raise DataError(
            "there are no rows to fit: once those that are alone in a level of "
            f"{quote_all(map(term_name, data.formula.absorbed))} are left out, none remains. Is "
            "one of them an identifier of the rows?"
        )


def _kept_levels(index: LevelIndex, is_kept: Array) -> LevelIndex:
    if is_kept.all():
        return index
    return LevelIndex(list(itertools.compress(index.labels(), is_kept.tolist())))


def _kept_rows(table: tuple[Array, Array], is_kept: Array) -> tuple[Array, Array]:
    return (
        table if is_kept.all() else (table[0].compress(is_kept, 0), table[1].compress(is_kept, 0))
    )


def _connected_sets(solver: _core.EffectSolver, are_kept: Sequence[Array], threads: int) -> Sets:
    pairs, sets = list(itertools.combinations(range(len(are_kept)), 2)), {}
    for (j, k), numbers in zip(pairs, solver.connected_sets(pairs, threads)):
        if numbers.max() > 0:
            first, second = np.split(numbers, [len(are_kept[j])])
            sets[j, k] = first[are_kept[j]], second[are_kept[k]]
    return sets


def _without_lone_levels(columns: FactorColumns, means: Array) -> FactorColumns:
    """Less the absorbed effect, and the levels of other categories that only singletons had."""
    absent = {key for key, mean in zip(columns.keys, means.tolist()) if abs(mean) < 1e-14}
    levels: Mapping[str, Levels] = {
        name: own._replace(seen=tuple(x for x in own.seen if ((name, x),) not in absent))
        for name, own in columns.levels.items()
        if name != ABSORBED
    }
    return FactorColumns(columns.keys, levels)


def _factor_within(
    data: ModelData, rows: WithinRows, design: Design, householder: bool
) -> tuple[_core.Factor, _core.Factor]:
    """The second pass: the factor of what the effects leave, and that of the rows themselves."""

    def step(batch: DesignBatch) -> _core.Factors:
        batch = rows.raw_rows(batch, design)
        left = _core.factorize(rows.subtract(batch, design), householder)
        factors = _core.Factors([left, _core.factorize(batch.rows, False)])
        return factors if factors.is_finite() else refuse_overflow(batch)

    threads = data.threads
    left, raw = data.reduce(step, lambda older, newer: older.merged(newer, 1, threads))
    return left, raw


def _within(triangle: Array, raw: _core.Factor, rank: int, response: int) -> _core.Factor:
    """What the effects leave has the rounding error of the columns that it was left of."""
    noise, triangle = column_noise(raw), triangle.copy()
    if _core.column_norms(triangle)[response] <= noise[response] / 4:
        triangle[:, response] = noise[response] = 0  # no slope is fitted to rounding
    count, observations, log_weights = raw.tally
    return factor_like(raw.weights[0], (count, observations - rank, log_weights), triangle, noise)


def _gap(errors: Array, within: _core.Factor, raw: _core.Factor) -> float:
    solution = _core.solve(within, False, 0)
    remainders = np.append(np.nan_to_num(1 / solution.unit_errors()), solution.residual_norm)
    gaps = ratio(errors, np.maximum(remainders, _LEAST_REMAINDER * uncentred_norms(raw)))
    return math.inf if np.isnan(errors).any() else float(np.nan_to_num(gaps).max())


def _labelled(
    data: ModelData, columns: FactorColumns, counts: RowCounts, *factors: _core.Factor
) -> tuple[LabelledFactor, LabelledFactor]:
    within, raw = (
        LabelledFactor(data.formula, _core.Factors([own]), columns, None, counts, 0, data.threads)
        for own in factors
    )
    return within, raw
