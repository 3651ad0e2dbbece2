"""The data of a penalised fit in scaled form: minimise |b - A s|^2 / 2 plus a penalty on s.

Tall data comes as its factor, so one read serves a whole path and all its folds. Wide and sparse
data is used in place.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, lazy
from lineal.data.arrays import SparseSource
from lineal.data.batch import Labels
from lineal.errors import DataError
from lineal.fitting.assembly import design_rows
from lineal.fitting.block import Block
from lineal.fitting.digest import Folds, Snapshot, digest, no_rows
from lineal.fitting.held import SparseRows
from lineal.fitting.observations import Observations
from lineal.fitting.options import Options
from lineal.fitting.plane import Plane, Totals, deviations_of
from lineal.formula.design import Design, numeric_design

# Past this width, forming the factor costs more than sweeping a working set.
_MAX_FACTOR_WIDTH = 1000


class Scaling(NamedTuple):
    """Of the columns and, last, the response."""

    weight: float
    means: Array
    deviations: Array
    intercept: bool
    standardize: bool

    def centre(self) -> Array:
        return self.means if self.intercept else np.zeros_like(self.means)

    def is_constant(self) -> Array:
        return self.deviations <= 4 * EPSILON * np.abs(self.means)

    def multipliers(self) -> Array:
        """What each centred column is multiplied by: zero if nothing is left of it."""
        is_constant = self.is_constant()
        sizes = np.where(is_constant, 0 if self.intercept else np.abs(self.means), self.deviations)
        scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        if not self.standardize:
            scales = np.sign(scales)
        scales[-1] = np.sign(scales[-1])
        return scales

    def pooled(self, other: "Scaling") -> "Scaling":
        weight = self.weight + other.weight
        share, gaps = other.weight / weight, other.means - self.means
        variances = (1 - share) * (
            self.deviations**2 + share * gaps**2
        ) + share * other.deviations**2
        return self._replace(
            weight=weight, means=self.means + share * gaps, deviations=np.sqrt(variances)
        )

    def total_norm(self) -> float:
        spread = self.deviations[-1] * (not self.is_constant()[-1])
        return float(np.hypot(spread, 0 if self.intercept else self.means[-1]) * self.weight**0.5)

    def totals(self, counts: Any, plane: Plane, residual_norm: float) -> Totals:
        rounding = plane.rounding(self.weight, self.deviations)
        return Totals(*counts, residual_norm, self.total_norm(), rounding)  # type: ignore[call-arg]


class Problem:
    scaling: Scaling
    columns: _core.Columns
    matrix: Array  # [A b], or any matrix with the same Gram matrix
    factor: _core.Factor | None = None
    sparse: SparseRows | None = None


class FactorProblem(Problem):
    def __init__(self, factor: _core.Factor, intercept: bool, standardize: bool) -> None:
        self.factor = factor
        weight, means = float(factor.weights[0]), np.array(factor.means_high[0])
        self.scaling = Scaling(weight, means, deviations_of(factor), intercept, standardize)
        matrix = factor.triangle / weight**0.5
        self.matrix = (
            matrix if intercept else np.vstack([matrix, means])
        ) * self.scaling.multipliers()

    @lazy
    def columns(self) -> _core.Columns:  # type: ignore[override]
        return _core.Columns.dense(self.matrix, 1)


class _RowsProblem(Problem):
    def __init__(
        self, block: Block, used: Array | None, intercept: bool, standardize: bool
    ) -> None:
        self._rows = block.rows if used is None else block.part(used).rows
        weights = np.ones(block.num_used()) * block.used_weights() * block.used_counts()
        self._weights = weights if used is None else weights[used]
        self.columns, means, deviations = _core.Columns.screened(self._rows, intercept, standardize)
        if not np.isfinite(deviations).all():
            block.explain_overflow()
        self.scaling = Scaling(
            float(self._weights.sum()), means, deviations, intercept, standardize
        )

    @lazy
    def matrix(self) -> Array:  # type: ignore[override]
        matrix = _core.transform(self._rows, self.scaling.centre(), None)
        matrix *= self.scaling.multipliers()
        matrix *= np.sqrt(self._weights / self.scaling.weight)[:, None]
        return matrix


class _SparseProblem(Problem):
    def __init__(self, rows: SparseRows, intercept: bool, standardize: bool, threads: int) -> None:
        self.sparse = rows = rows._replace(matrix=rows.matrix.tocsc())
        self._threads = threads
        weight, means, squares = rows.moments()
        self.scaling = Scaling(weight, means, np.sqrt(squares / weight), intercept, standardize)

    @lazy
    def parts(self) -> tuple[Any, Array, Array, Array]:
        """A = matrix - outer(unit, means), and b, as (matrix, means, b, unit)."""
        assert self.sparse is not None
        matrix, scales = self.sparse.matrix, self.scaling.multipliers()
        centre, unit = self.scaling.centre(), np.sqrt(self.sparse.weights / self.scaling.weight)
        values = (
            matrix.data * unit.take(matrix.indices) * np.repeat(scales[:-1], np.diff(matrix.indptr))
        )
        scaled = type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        response = (self.sparse.response - centre[-1]) * unit * scales[-1]
        return scaled, (centre * scales)[:-1], response, unit * self.scaling.intercept

    @lazy
    def columns(self) -> _core.Columns:  # type: ignore[override]
        scaled, *vectors = self.parts
        stored = _core.Sparse(scaled.indptr, scaled.indices, scaled.data)
        return _core.Columns.sparse(stored, vectors[0], vectors[1], vectors[2], self._threads)

    @lazy
    def matrix(self) -> Array:  # type: ignore[override]
        """A root of the Gram matrix, which sparse products give far sooner than a QR would."""
        scaled, means, response, _ = self.parts
        products = scaled.T @ response
        gram = (scaled.T @ scaled).toarray() - np.outer(means, means)
        norms = np.sqrt(np.maximum(np.diag(gram), 1e-300))
        values, vectors = np.linalg.eigh(gram / np.outer(norms, norms))
        is_kept = values > 1e-12 * values.max(initial=0)
        roots, vectors = np.sqrt(values[is_kept]), vectors[:, is_kept].T
        return np.column_stack(
            [roots[:, None] * vectors * norms, vectors @ (products / norms) / roots]
        )


class Split(NamedTuple):
    """One fold. `errors` takes a centre and rows of slopes, and gives each row's held-out RSS."""

    problem: Callable[[], Problem]
    errors: Callable[[Array, Array], Array]
    weight: float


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
                return np.square(rows[:, :-1] @ slopes.T - rows[:, -1:]).sum(axis=0)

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
            return _RowsProblem(self._block, used, *self._settings)
        rows = self._sparse if used is None else self._sparse.take(used)
        return _SparseProblem(rows, *self._settings, self.options.threads)

    def splits(self) -> list[Split]:
        block = self._block
        ids = block.used(self._folds.of(block)[0])
        if len(present := np.unique(ids)) < 2:
            raise DataError("cross-validation needs rows in at least two folds")
        weights = np.ones(len(ids)) * block.used_weights() * block.used_counts()

        def split(train: Array, test: Array) -> Split:
            def errors(centre: Array, slopes: Array) -> Array:
                if self._sparse is None:
                    matrix = np.vstack([np.zeros(len(slopes)), -slopes.T, np.ones(len(slopes))])
                    residuals = _core.transform(block.part(test).rows, centre, matrix)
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
    if width and width > 64 and formula.has_only_columns and not isinstance(source, SparseSource):
        block = next(data.blocks())
        data.check_sides(block.batch.count)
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
