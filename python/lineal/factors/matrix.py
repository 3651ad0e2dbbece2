"""A factor as a design matrix, and the choice between that and the rows themselves."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sized

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Design, DesignBatch, LinearPredictor, ModelData, RowCounts, plain_rows
from lineal.design.levels import Levels
from lineal.design.matrix import DenseMatrix, DesignMatrix, Moments, Split
from lineal.design.sparse import SparseMatrix
from lineal.errors import DataError
from lineal.factors.columns import FactorColumns, levels_met
from lineal.factors.labelled import LabelledFactor
from lineal.factors.reading import FactorSource, read_factor
from lineal.formula import MAX_COLUMNS
from lineal.sources import SparseSource

# Past this width, forming the factor costs more than sweeping a working set.
MAX_FACTOR_WIDTH = 1000
_MIN_HELD_WIDTH = 64  # up to this, a factor costs next to nothing


class FactorMatrix(DesignMatrix):
    """The triangle and the means, which have the same sums of products as the rows."""

    def __init__(self, labelled: LabelledFactor, factor: _core.Factor) -> None:
        self.design, self.batch = labelled.design, labelled.batch
        self.labelled, self.factor = labelled, factor

    @classmethod
    def of(cls, labelled: LabelledFactor) -> "FactorMatrix":
        """Of all its rows and columns."""
        return cls(labelled, labelled.select())

    def __len__(self) -> int:
        return int(self.factor.rows)

    def centred(self, centre: Array) -> DenseMatrix:
        """A few rows that stand in for all, less the centre."""
        factor = self.factor
        means = (factor.means_high - centre) + factor.means_low
        rows = np.concatenate([factor.triangle, means * math.sqrt(factor.weights[0])])
        return DenseMatrix(self.design, plain_rows(rows, threads=1), None, centre)

    def row_counts(self) -> RowCounts:
        return self.labelled.counts

    def moments(self) -> Moments:
        return Moments.of(self.factor)

    def total_weight(self) -> float:
        return float(self.factor.weights[0])

    def residual_squares(self, predictor: LinearPredictor) -> Array:
        return self.factor.residual_norms(*predictor) ** 2

    def residual_norm(self, predictor: LinearPredictor) -> float:
        centre, slopes, offset = predictor
        return self.factor.residual_norms(centre, slopes[None], offset).item()

    def splits(self) -> list[Split]:
        numbers = self.labelled.columns.numbers_for(self.design)

        def split(pair: tuple[_core.Factor, _core.Factor]) -> tuple[DesignMatrix, DesignMatrix]:
            train, test = (FactorMatrix(self.labelled, factor.select(numbers)) for factor in pair)
            return train, test

        return [functools.partial(split, pair) for pair in self.labelled.splits.values()]


def require_folds(data: ModelData, folds: Sized) -> None:
    """Refuse to cross-validate with fewer than two folds."""
    if len(folds) < 2 and isinstance(data.source, FactorSource):
        raise DataError("cross-validation needs an accumulator made with folds=10; or give alpha=")
    if len(folds) < 2:
        raise DataError("cross-validation needs rows in at least two folds")


def in_place(data: ModelData) -> DesignMatrix:
    """Numeric rows in memory, dense or sparse, with no copy."""
    if isinstance(data.source, SparseSource):
        return SparseMatrix.read(data, data.source)
    design = Design.numeric(data.formula)
    return DenseMatrix.of(design, list(data._replace(design=design).batches()))


def _suits_rows(
    data: ModelData, levels: Mapping[str, Levels], count: int, max_factor_width: float
) -> bool:
    """Whether so many rows take less time and memory as they are than as their factor."""
    formula = data.formula
    sizes = {name: len(own.seen) for name, own in levels.items()}
    is_plain = formula.num_plain_columns is not None and not levels
    width = formula.count_columns(sizes)
    if width <= _MIN_HELD_WIDTH or (width > MAX_COLUMNS + len(levels) and levels):
        return False
    if count < width or width > MAX_COLUMNS + len(levels):
        return True
    # The factor gets its widest category for nothing, and each fold has a factor of its own.
    width -= max(sizes.values(), default=0)
    return width > max_factor_width and (
        count <= 10 * width or (is_plain and data.source.in_memory)
    )


def read_matrix(data: ModelData, max_factor_width: float = MAX_FACTOR_WIDTH) -> DesignMatrix:
    """Sparse and wide rows are used as they are. All others become their factor."""
    source, formula = data.source, data.formula
    if isinstance(source, SparseSource) and formula.is_whole_matrix:
        matrix = in_place(data)
    elif isinstance(source, FactorSource) or (
        (source.is_matrix or source.is_distributed) and formula.count_columns({}) <= _MIN_HELD_WIDTH
    ):
        matrix = FactorMatrix.of(read_factor(data))
    else:
        matrix = _read_while_wide(data, max_factor_width)
    matrix.row_counts().require_some()
    return matrix


def _read_while_wide(data: ModelData, max_factor_width: float) -> DesignMatrix:
    """A stream's length is not known, so its rows are held until they prove too many."""
    batches, held, count = data.batches(), [], 0
    met: FactorColumns | None = None
    for batch in batches:
        held.append(batch)
        if not batch.num_used():
            continue
        own = FactorColumns([], levels_met(batch)[1])
        met, count = met.union(own) if met else own, count + batch.num_used()
        if not _suits_rows(data, met.levels, count, max_factor_width):
            rest = None if data.source.is_distributed else itertools.chain(_drain(held), batches)
            return FactorMatrix.of(read_factor(data, batches=rest))
    design = Design.from_levels(data.formula, met.levels if met else {})
    return DenseMatrix.of(design, [design.encode(batch) for batch in held], is_plain=True)


def _drain(held: list[DesignBatch]) -> Iterator[DesignBatch]:
    while held:
        yield held.pop(0)
