"""The rows of a penalised fit, whole and by fold, in the form that suits their shape."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.fitting.assembly import design_rows
from lineal.fitting.block import Block
from lineal.fitting.digest import Folds, Snapshot, digest, no_rows
from lineal.fitting.held import SparseRows
from lineal.fitting.observations import Observations
from lineal.fitting.options import Options
from lineal.formula.design import Design, numeric_design
from lineal.models.problems import FactorProblem, Problem, RowsProblem, SparseProblem
from lineal.sources.arrays import SparseSource
from lineal.sources.batch import Labels

# Past this width, forming the factor costs more than sweeping a working set.
_MAX_FACTOR_WIDTH = 1000


class Split(NamedTuple):
    """One fold. `errors` takes a centre and rows of slopes, and gives each row's held-out RSS."""

    problem: Callable[[], Problem]
    errors: Callable[[Array, Array], Array]
    weight: float


def _residuals(rows: _core.Rows, centre: Array, slopes: Array) -> Array:
    """One column per row of slopes. BLAS would leave its threads spinning on our cores."""
    matrix = np.vstack([np.zeros(len(slopes)), -slopes.T, np.ones(len(slopes))])
    return _core.transform(rows, centre, matrix)


class Training:
    """The rows of a penalised fit, whole and by fold."""

    design: Design
    data: Observations | None
    options: Options
    counts: Any
    whole: Problem
    block: Block | None  # dense rows that are in memory, with their design columns

    def splits(self) -> list[Split]:
        raise NotImplementedError


class _TallTraining(Training):
    def __init__(
        self, data: Observations | Snapshot, folds: Folds | None, standardize: bool
    ) -> None:
        found = self._found = digest(data, folds)
        self.design, self.data, self.options = found.design, found.data, found.options
        self.counts, self.block = found.counts, found.block
        self.whole = FactorProblem(found.factor(), self.design.formula.intercept, standardize)
        if self.block is not None:
            self.block.rows = design_rows(self.block, self.design)

    def splits(self) -> list[Split]:
        columns, scaling = self._found.ledger.columns_for(self.design), self.whole.scaling

        def split(train: _core.Factor, test: _core.Factor) -> Split:
            test = test.select(columns)

            def errors(centre: Array, slopes: Array) -> Array:
                bias = (test.means_high[0] - centre) * test.weights[0] ** 0.5
                rows = np.vstack([test.triangle, bias])
                held_out = _core.Rows([rows], len(rows), None, None, 1)
                return np.square(_residuals(held_out, np.zeros_like(centre), slopes)).sum(axis=0)

            return Split(
                lambda: FactorProblem(
                    train.select(columns), scaling.intercept, scaling.standardize
                ),
                errors,
                float(test.weights[0]),
            )

        pairs = self._found.splits()
        if self._found.ledger.groups is not None:
            pairs = [
                pair
                for _, pair in sorted(
                    zip(self._found.ledger.groups, pairs), key=lambda x: (len(x[0]), x[0])
                )
            ]
        return [split(train, test) for train, test in pairs if test.rows]


class _WideTraining(Training):
    def __init__(
        self,
        data: Observations,
        block: Block,
        sparse: SparseRows | None,
        folds: Any,
        standardize: bool,
    ) -> None:
        formula = data.reader.formula
        self.design, self.data, self.options = numeric_design(formula), data, data.reader.options
        self.counts, self.block = block.row_counts(), None if sparse else block
        self._block, self._sparse, self._folds = block, sparse, folds
        self._settings = formula.intercept, standardize
        if sparse is None:
            block.rows = design_rows(block, self.design)
        self.whole = self._problem(None)

    def _problem(self, used: Array | None) -> Problem:
        if self._sparse is None:
            return RowsProblem(self._block, used, *self._settings)
        rows = self._sparse if used is None else self._sparse.take(used)
        return SparseProblem(rows, *self._settings, self.options.threads)

    def splits(self) -> list[Split]:
        block = self._block
        ids = block.used(self._folds.of(block)[0])
        if len(present := np.unique(ids)) < 2:
            raise DataError("cross-validation needs rows in at least two folds")
        weights = block.total_weights()

        def split(train: Array, test: Array) -> Split:
            def errors(centre: Array, slopes: Array) -> Array:
                if self._sparse is None:
                    residuals = _residuals(block.part(test).rows, centre, slopes)
                else:
                    rows = self._sparse.take(test)
                    fitted = rows.matrix @ slopes.T + (centre[-1] - slopes @ centre[:-1])
                    residuals = rows.response[:, None] - fitted
                return weights[test] @ residuals**2

            return Split(lambda: self._problem(train), errors, float(weights[test].sum()))

        return [split(np.flatnonzero(ids != k), np.flatnonzero(ids == k)) for k in present]


def training_data(
    data: Observations | Snapshot,
    folds: Folds | None,
    standardize: bool,
    prefers_factor: bool = False,
) -> Training:
    if isinstance(data, Snapshot) or not data.source.in_memory:
        return _TallTraining(data, folds, standardize)
    formula, source = data.reader.formula, data.source
    if isinstance(source, SparseSource) and formula.is_whole_matrix:
        sparse = SparseRows.read(data)
        return _WideTraining(data, sparse.block, sparse, folds, standardize)
    width = formula.matrix_width if formula.is_whole_matrix else len(formula.terms)
    if (
        width
        and width > 64
        and formula.num_plain_columns is not None
        and not isinstance(source, SparseSource)
    ):
        block = data.only_block()
        if not block.num_used():
            raise no_rows(block.dropped)
        is_numeric = block.matrix is not None or not any(
            isinstance(block.value(variable), Labels) for variable in formula.predictors
        )
        if is_numeric and (
            width > block.num_used() or (width > _MAX_FACTOR_WIDTH and not prefers_factor)
        ):
            return _WideTraining(data, block, None, folds, standardize)
    return _TallTraining(data, folds, standardize)
