"""The one pass that most models need: from rows, or an accumulator, to factors of a design."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, lazy
from lineal.errors import DataError, FormulaError, check_whole, warn
from lineal.fitting.arguments import observe
from lineal.fitting.block import Block
from lineal.fitting.ledger import BlockColumns, Ledger
from lineal.fitting.observations import Observations
from lineal.fitting.options import Options
from lineal.formula.design import Design
from lineal.formula.formula import Formula, term_name
from lineal.formula.terms import parse_formula
from lineal.sources.frames import TableSource
from lineal.text import quote, quote_all


class Folds(NamedTuple):
    """How rows are split for cross-validation. With no number, the last group column holds ids."""

    number: int | None
    seed: int = 0
    first_row: int = 0  # the number of rows that were dealt before this source's

    @classmethod
    def given(cls, folds: Any, seed: int) -> "tuple[Folds, tuple[Any, ...]]":
        """From a number of folds or their ids. Also returns the group columns to read."""
        check_whole("seed", seed, 0)
        if np.ndim(folds) == 0 and not isinstance(folds, str):
            return cls(check_whole("folds", folds, 2, 10_000), seed), ()
        return cls(None), (folds,)

    def of(self, block: Block) -> tuple[Array, Any]:
        """Each row's fold, and the folds' labels or number."""
        if self.number is None:
            ids = block.groups[-1].compact(block.kept)
            return ids.codes, ids.names
        first = self.first_row + block.batch.start
        return _core.deal_folds(first, block.batch.count, self.number, self.seed), self.number


class Snapshot(NamedTuple):
    """An accumulator's rows at one moment."""

    formula: Formula
    ledger: Ledger | None
    options: Options
    half_life: float | None = None


class Accumulated:
    """Stands in for rows that have already been read."""

    def snapshot(self) -> Snapshot:
        raise NotImplementedError


@dataclass
class Digest:
    design: Design
    ledger: Ledger
    options: Options
    data: Observations | None = None  # None for an accumulator
    block: Block | None = None  # the rows, if they all came in one batch
    half_life: float | None = None

    @lazy
    def _pooled(self) -> _core.Factor:
        return self.ledger.factors.total(self.options.threads)

    @property
    def n(self) -> int:
        return round(self._pooled.observations)

    @property
    def counts(self) -> tuple[int, int, Mapping[str, int]]:
        """The rows used, those dropped, and the drops by column."""
        return self.n, self.ledger.n_dropped, self.ledger.dropped

    def factor(self, design: Design | None = None) -> _core.Factor:
        """The factor of all the rows, for this design or a sub-model of it."""
        factor = self._pooled.select(self.ledger.columns_for(design or self.design))
        return _with_effective_count(factor, self.half_life) if self.half_life else factor

    def splits(self) -> list[tuple[_core.Factor, _core.Factor]]:
        """For each fold, the ledger's factor of the other folds and of that fold."""
        folds, threads = self.ledger.factors, self.options.threads
        if sum(factor.rows > 0 for factor in folds) < 2:
            raise DataError(
                "cross-validation needs rows in at least two folds"
                if self.data
                else "cross-validation needs an accumulator made with folds=10; or give alpha="
            )
        singles = [_core.Factors([factor]) for factor in folds]
        before = after = [_core.Factors([_core.Factor(folds[0].width, len(folds[0].weights))])]
        for k in range(len(singles) - 1):
            before = [*before, before[-1].merged(singles[k], 1, threads)]
            after = [singles[-1 - k].merged(after[0], 1, threads), *after]
        return [(a.merged(b, 1, threads)[0], own) for a, b, own in zip(before, after, folds)]


def _with_effective_count(factor: _core.Factor, half_life: float) -> _core.Factor:
    """Under forgetting, errors rest on Kish's effective count, (sum w)^2 / sum w^2."""
    rate, rows = np.log(2) / half_life, factor.rows
    total = np.expm1(-rate * rows) / np.expm1(-rate)
    effective = total**2 * np.expm1(-2 * rate) / np.expm1(-2 * rate * rows)
    scale = effective / total
    return _core.Factor.from_parts(
        (rows, effective * factor.observations / rows, 0),
        factor.weights * scale,
        factor.means_high,
        factor.means_low,
        factor.triangle * np.sqrt(scale),
        factor.epsilons,
    )


def no_rows(dropped: Mapping[str, int]) -> DataError:
    causes = (
        f": each has a missing value in {quote_all(dropped)}, or weight zero" if dropped else ""
    )
    return DataError(f"there are no rows to fit{causes}")


def read_ledger(
    data: Observations,
    folds: Folds | None,
    householder: bool = False,
    max_fold_width: float = np.inf,
    half_life: float | None = None,
) -> tuple[Ledger, Block | None]:
    """Read the rows once. Also returns them, if they came in one batch."""
    is_local, threads = not data.source.is_distributed, data.reader.options.threads
    absorbed: list[str | None] = [None]  # later batches follow the first, so that merges are cheap

    def step(block: Block) -> tuple[Ledger, Block | None]:
        if half_life:
            # The floor keeps the oldest rows counted, where their weight would underflow.
            halvings = np.maximum(np.arange(1 - block.batch.count, 1) / half_life, -600)
            block.weights = np.exp2(halvings) * (1 if block.weights is None else block.weights)
        columns = BlockColumns(block, preferred=absorbed[0])
        absorbed[0] = absorbed[0] or columns.absorbed
        is_split = folds is not None and len(columns.keys) <= max_fold_width + 1
        ledger = columns.ledger(householder, *(folds.of(block) if folds and is_split else ()))
        return ledger, block if is_local and block.batch.start == 0 else None

    return data.reduce(step, lambda a, b: (a[0].merge(b[0], half_life, threads), None))


def digest_of(data: Observations, ledger: Ledger, block: Block | None) -> Digest:
    if ledger.is_empty:
        raise no_rows(ledger.dropped)
    design = Design.from_levels(data.reader.formula, ledger.levels)
    return Digest(design, ledger, data.reader.options, data.using(design=design), block)


def digest(
    data: Observations | Snapshot, folds: Folds | None = None, householder: bool = False
) -> Digest:
    if isinstance(data, Snapshot):
        if data.ledger is None or data.ledger.is_empty:
            raise no_rows(data.ledger.dropped if data.ledger else {})
        design = Design.from_levels(data.formula, data.ledger.levels)
        return Digest(design, data.ledger, data.options, half_life=data.half_life)
    return digest_of(data, *read_ledger(data, folds, householder))


def gather(
    X: Any, y: Any, intercept: bool, degree: int, options: Options
) -> Observations | Snapshot:
    """As `observe`, but an accumulator may stand in for the data or for both arguments."""
    if not isinstance(X, Accumulated) and not isinstance(y, Accumulated):
        return observe(X, y, intercept, degree, options)
    if options.side_values() or degree != 1:
        raise DataError(
            "an accumulator no longer has its rows, so weights, counts, degrees, clusters and "
            "fold ids cannot be applied to it"
        )
    whole = (X if isinstance(X, Accumulated) else y).snapshot()
    formula = whole.formula
    if isinstance(y, Accumulated):
        formula = _sub_model(X, whole)
    if not intercept:
        formula = formula.replace(intercept=False)
    return whole._replace(formula=formula, options=whole.options._replace(threads=options.threads))


def _sub_model(text: Any, whole: Snapshot) -> Formula:
    if not isinstance(text, str):
        raise TypeError("pass an accumulator alone, or after a formula")
    known = whole.formula
    columns = TableSource(dict.fromkeys([*known.inputs, *known.response.inputs]))
    formula = parse_formula(text, columns)
    available = {frozenset(term) for term in [*known.terms, (known.response,)]}
    for term in [*formula.terms, (formula.response,)]:
        if frozenset(term) not in available:
            raise FormulaError(
                f"the accumulator has no term {quote(term_name(term))}. It has "
                + quote_all(map(term_name, known.terms), 20)
            )
    if whole.ledger and formula.response.name in whole.ledger.levels:
        raise FormulaError(f"the response {quote(formula.response.name)} must hold numbers")
    outside = {*known.inputs, *known.response.inputs} - {*formula.inputs, *formula.response.inputs}
    if causes := sorted(outside.intersection(whole.ledger.dropped if whole.ledger else ())):
        warn(
            f"the accumulator dropped rows for missing values in {quote_all(causes)}, which this "
            "model does not use. A fit on the data itself would keep more rows"
        )
    width = known.matrix_width if formula.response == known.response else None
    return Formula(
        formula.response, formula.terms, formula.intercept, known.constants, formula.order, width
    )
