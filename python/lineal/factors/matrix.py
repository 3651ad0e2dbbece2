"""A factor as a design matrix, and the choice between that and the rows themselves."""

import functools
import math
from collections.abc import Sized

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Design, DesignBatch, LinearPredictor, ModelData, RowCounts, plain_rows
from lineal.design.matrix import DenseMatrix, DesignMatrix, Moments, Split
from lineal.design.sparse import SparseMatrix
from lineal.errors import DataError
from lineal.factors.labelled import LabelledFactor
from lineal.factors.reading import FactorSource, read_factor
from lineal.sources import Labels, SparseSource

# Past this width, forming the factor costs more than sweeping a working set.
MAX_FACTOR_WIDTH = 1000


class FactorMatrix(DesignMatrix):
    """The triangle and the means, which have the same sums of products as the rows."""

    def __init__(self, labelled: LabelledFactor, factor: _core.Factor) -> None:
        self.design, self.batch = labelled.design, labelled.batch
        self.labelled, self.factor = labelled, factor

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


def in_place(data: ModelData, batch: DesignBatch | None = None) -> DesignMatrix:
    """Numeric rows in memory, dense or sparse, with no copy. `batch` spares reading them again."""
    if isinstance(data.source, SparseSource):
        return SparseMatrix.read(data, data.source)
    design = Design.numeric(data.formula)
    batches = [design.encode(batch)] if batch else list(data._replace(design=design).batches())
    return DenseMatrix.of(design, batches)


def read_matrix(data: ModelData, max_factor_width: float = MAX_FACTOR_WIDTH) -> DesignMatrix:
    """Sparse and wide numbers in memory are used in place. All other rows become their factor."""
    width, batch = data.formula.num_plain_columns or 0, None
    if isinstance(data.source, SparseSource):
        is_in_place = data.formula.is_whole_matrix
    elif is_in_place := data.source.in_memory and width > 64:
        (batch,) = data.batches()
        has_labels = any(isinstance(value, Labels) for value in batch.values.values())
        is_in_place = not has_labels and width > min(batch.num_used(), max_factor_width)
    if not is_in_place:
        factor = read_factor(data)
        return FactorMatrix(factor, factor.select())
    matrix = in_place(data, batch)
    matrix.row_counts().require_some()
    return matrix
