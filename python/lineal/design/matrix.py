"""A model's used rows, in the forms that solvers which revisit them can work on."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from lineal import _core
from lineal.common import Array, Number, joined, lazy
from lineal.design.assembly import plain_rows
from lineal.design.batch import DesignBatch, RowCounts
from lineal.design.design import Design
from lineal.design.levels import fold_order
from lineal.design.missing import refuse_overflow
from lineal.design.predictor import LinearPredictor
from lineal.sources import Labels

# Makes a fold's training and held-out rows. They are made on demand, since they may be copies.
Split: TypeAlias = Callable[[], tuple["DesignMatrix", "DesignMatrix"]]


def weighted_norm(values: Array, weights: Number, unit: float = 1.0) -> float:
    """Measured in `unit`s on the way, so that the squares stay in range."""
    scaled = values if 1e-100 < unit < 1e100 else values / unit
    weighted = scaled * weights if np.ndim(weights) else scaled
    return math.sqrt(np.einsum("i,i", weighted, scaled)) * (1 if scaled is values else unit)


class Moments(NamedTuple):
    """The total weight, and the mean and population deviation of each column and the response."""

    weight: float
    means: Array
    deviations: Array

    @classmethod
    def from_squares(cls, weight: float, means: Array, squares: Array) -> "Moments":
        """From centred sums of squares, as the core gives them."""
        return cls(weight, means, np.sqrt(squares / (weight or 1)))

    @classmethod
    def of(cls, factor: _core.Factor) -> "Moments":
        """Of a one-level factor's rows."""
        weight = float(factor.weights[0])
        deviations = _core.column_norms(factor.triangle) / math.sqrt(weight)
        return cls(weight, factor.means_high[0].copy(), deviations)

    def merge(self, other: "Moments") -> "Moments":
        """Of both sets of rows."""
        parts = [(own.weight, own.means, own.deviations**2 * own.weight) for own in (self, other)]
        return Moments.from_squares(*_core.pool_moments(*parts))


def _used_folds(batches: Sequence[DesignBatch]) -> Labels:
    code_of: dict[str, int] = {}
    parts = []
    for batch in batches:
        assert batch.folds is not None
        own = batch.folds.compact(batch.kept)
        codes = [code_of.setdefault(name, len(code_of)) for name in own.names]
        parts.append(batch.used(own.recoded(codes)))
    return Labels(joined(parts), list(code_of), "text")


class DesignMatrix:
    """The design columns and the response. Subclasses hold them dense, sparse or as a factor."""

    design: Design
    batch: DesignBatch | None  # that the rows came in, if they are all of one
    weights: Array  # times the counts
    origin: Number = 0.0  # what has already been subtracted from each column

    def __len__(self) -> int:
        return len(self.weights)

    def row_counts(self) -> RowCounts:
        """How many rows were used and dropped."""
        return self.batch.row_counts() if self.batch else RowCounts(len(self))

    def encoded_rows(self) -> _core.Rows | None:
        """The rows themselves, if they are at hand."""
        return self.design.encode(self.batch).rows if self.batch else None

    def total_weight(self) -> float:
        """Of all the rows."""
        return float(self.weights.sum())

    def values_per_row(self) -> float:
        """How many are stored, on average."""
        return self.design.width

    def moments(self) -> Moments:
        """In one pass. A value that is not finite is refused."""
        raise NotImplementedError

    def residuals(self, predictor: LinearPredictor) -> Array:
        """For each row. Along a path, there is a column for each fit."""
        raise NotImplementedError

    def group_sums(self, centre: Array, scales: Array, groups: Array, count: int) -> Array:
        """For each group, the sum of scale * (row - centre)."""
        raise NotImplementedError

    def take(self, rows: Array) -> "DesignMatrix":
        """Some of the rows."""
        raise NotImplementedError

    def residual_squares(self, predictor: LinearPredictor) -> Array:
        """The weighted sum of squared residuals, of one fit or of each along a path."""
        residuals = self.residuals(predictor)
        # Not by BLAS, whose threads would go on spinning on our cores.
        return np.einsum("i,i...,i...->...", self.weights, residuals, residuals)

    def residual_norm(self, predictor: LinearPredictor) -> float:
        """The weighted norm of one fit's residuals, whatever their size."""
        return _core.column_norms((self.residuals(predictor) * np.sqrt(self.weights))[:, None])[0]

    def folds(self) -> Labels:
        """Each row's fold."""
        assert self.batch is not None
        return _used_folds([self.batch])

    def splits(self) -> list[Split]:
        """One for each fold that has rows."""
        folds = self.folds()
        codes = folds.codes

        def split(code: int) -> tuple[DesignMatrix, DesignMatrix]:
            is_test = codes == code
            return self.take(np.flatnonzero(~is_test)), self.take(np.flatnonzero(is_test))

        order = sorted(range(len(folds.names)), key=lambda code: fold_order(folds.names[code]))
        return [functools.partial(split, code) for code in order]


class DenseMatrix(DesignMatrix):
    """Rows that the core reads in place."""

    _copied: Sequence[DesignBatch] = ()  # the batches, if the rows are a copy of theirs

    def __init__(
        self,
        design: Design,
        rows: _core.Rows,
        batch: DesignBatch | None = None,
        origin: Number = 0.0,
    ) -> None:
        self.design, self.rows, self.batch, self.origin = design, rows, batch, origin

    @classmethod
    def of(
        cls,
        design: Design,
        batches: Sequence[DesignBatch],
        keeps_unused: bool = False,
        is_plain: bool = False,
    ) -> Self:
        """Copies only where it must: for several batches, or as the flags ask.

        With `keeps_unused`, unused rows keep their place at weight zero. With `is_plain`, each
        design column is stored, and not formed from products and codes.
        """
        first = batches[0]
        if len(batches) == 1 and (first.kept is None or not keeps_unused):
            if design.is_plain or not is_plain:
                return cls(design, first.rows, first)

        def gathered(read: Callable[[_core.Rows], Array]) -> Array:
            parts = [b.spread(read(b.rows)) if keeps_unused else read(b.rows) for b in batches]
            return joined(parts)

        values = gathered(lambda rows: _core.transform(rows, np.zeros(rows.width), None))
        weights, counts = gathered(_core.Rows.weights), gathered(_core.Rows.counts)
        rows = plain_rows(values, weights=weights, counts=counts, threads=first.threads)
        matrix = cls(
            design, rows.with_epsilons(np.max([b.rows.epsilons() for b in batches], axis=0))
        )
        matrix._copied = batches
        return matrix

    def __len__(self) -> int:
        return len(self.rows)

    def row_counts(self) -> RowCounts:
        counts = [batch.row_counts() for batch in self._copied]
        return functools.reduce(RowCounts.merge, counts) if counts else super().row_counts()

    def folds(self) -> Labels:
        return _used_folds(self._copied) if self._copied else super().folds()

    @lazy
    def weights(self) -> Array:
        return self.rows.weights() * self.rows.counts()

    def checked(self, moments: Moments) -> Moments:
        """Moments of these rows, unless they show a bad value."""
        if self.batch and not np.isfinite(moments.deviations).all():
            refuse_overflow(self.batch)
        return moments

    def moments(self) -> Moments:
        return self.checked(Moments.from_squares(*_core.column_moments(self.rows)))

    def residuals(self, predictor: LinearPredictor) -> Array:
        moved = predictor._replace(centre=predictor.centre - self.origin)
        return moved.project_residuals(self.rows)[0]

    def group_sums(self, centre: Array, scales: Array, groups: Array, count: int) -> Array:
        return _core.group_sums(self.rows, centre - self.origin, scales, groups, count)[:, 1:]

    def encoded_rows(self) -> _core.Rows:
        return self.rows

    def take(self, rows: Array) -> "DenseMatrix":
        return DenseMatrix(self.design, self.rows.take(rows), None, self.origin)
