"""The one pass behind `check()`: every sum that its tests need, in a form that merges in order."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, Cascade, Number
from lineal.design import DesignBatch, FittedRows, Moments, plain_rows
from lineal.factors import LabelledFactor
from lineal.inference.estimate import Estimate
from lineal.inference.influence import influence, sets_a_slope
from lineal.inference.shapiro import SHAPIRO_MAX_ROWS

WHITE_MAX_COLUMNS = 1_000
WHITE_MAX_WORK = 1e12  # rows times columns squared: a few seconds
_ROWS_PER_PIECE = 1 << 16
_MAX_PROBES = 16


class Extreme(NamedTuple):
    """The largest of some values, and where its row is."""

    size: float
    place: str


@dataclass
class ResidualSums:
    """Residuals e are weighted and in units of sigma. Rows z are whitened and weighted."""

    sums: dict[str, Any]  # those that simply add up
    first_e: float
    first_z: Array
    last_e: float
    end_probes: Array  # of the first and the last row; see `_probes`
    squares: LabelledFactor  # e^2 on the design, unweighted
    white: _core.Factors | None  # e^2 on the design, its squares and its products
    outlier: Extreme
    influential: Extreme
    decisive: str  # the place of a row that sets a slope by itself, if there is one
    residuals: list[Array]  # themselves, if they are few enough for Shapiro-Wilk


def _merge(a: ResidualSums | None, b: ResidualSums | None) -> ResidualSums | None:
    if a is None or b is None:
        return a or b
    sums = {name: value + b.sums[name] for name, value in a.sums.items()}
    # The first row of b, which had no predecessor, now follows the last row of a.
    sums["differences"] += (b.first_e - a.last_e) ** 2
    sums["row_differences"] += float(np.sum((b.end_probes[0] - a.end_probes[1]) ** 2))
    sums["lag_products"] += b.first_e * a.last_e
    sums["lag_projection"] += b.first_z * a.last_e
    return ResidualSums(
        sums,
        a.first_e,
        a.first_z,
        b.last_e,
        np.array([a.end_probes[0], b.end_probes[1]]),
        a.squares.merge(b.squares),
        a.white and b.white and a.white.merged(b.white, 1, 0),
        max(a.outlier, b.outlier, key=lambda extreme: extreme.size),
        max(a.influential, b.influential, key=lambda extreme: extreme.size),
        a.decisive or b.decisive,
        a.residuals + b.residuals,
    )


def white_width(estimate: Estimate) -> int:
    """The number of columns in White's regression."""
    count = len(estimate.kept_columns)
    return count * (count + 3) // 2


class _White(NamedTuple):
    centre: Array
    standardizer: Array  # takes (1, row - centre) to the kept columns with unit deviation
    terms: list[tuple[list[int], int, None]]
    epsilons: Array
    has_dummies: bool

    @classmethod
    def plan(cls, estimate: Estimate, n: int) -> "_White | None":
        width, kept = white_width(estimate), estimate.kept_columns
        if not 0 < width <= WHITE_MAX_COLUMNS or n * width**2 > WHITE_MAX_WORK:
            return None
        _, centre, deviations = Moments.of(estimate.factor)
        scales = np.where(deviations > 0, deviations, 1)
        standardizer = np.vstack([np.zeros(len(centre)), np.diag(1 / scales)])[:, kept]
        count = len(kept)
        products = [[j] for j in range(count)]
        products += [[i, j] for j in range(count) for i in range(j + 1)] + [[count]]
        # Centring hides how coarse a column with a large offset is, so the rank rule is told.
        coarseness = [*(EPSILON * np.abs(centre) / scales)[kept], 0]
        epsilons = np.array([sum(coarseness[j] for j in product) for product in products])
        terms = [(product, position, None) for position, product in enumerate(products)]
        return cls(centre, standardizer, terms, epsilons, bool(estimate.design.levels))

    def factor(self, batch: DesignBatch, squares: Array) -> _core.Factors:
        cascade: Cascade[_core.Factors] = Cascade(lambda a, b: a.merged(b, 1, 0))
        counts = batch.used(batch.counts)
        for start in range(0, len(squares), _ROWS_PER_PIECE):
            used = np.arange(start, min(start + _ROWS_PER_PIECE, len(squares)))
            columns = _core.transform(batch.rows.take(used), self.centre, self.standardizer)
            repeats = None if counts is None else counts[used]
            rows = plain_rows(columns, squares[used], counts=repeats, threads=batch.threads)
            rows = rows.with_terms(self.terms, len(self.terms)).with_epsilons(self.epsilons)
            cascade = cascade.pushed(_core.Factors([_core.factorize(rows, self.has_dummies)]))
        return cascade.total()


def _probes(whitener: Array, n: int) -> Array | None:
    """Takes a row to a few values whose squared differences add up as those of z do.

    With many columns that holds on average, and closely enough. It is None where the design has
    too few columns to matter beside the rows.
    """
    rank = whitener.shape[1]
    if rank < 0.05 * n**0.5:
        return None
    if rank <= _MAX_PROBES:
        return whitener
    directions = np.linalg.qr(np.random.default_rng(0).standard_normal((rank, _MAX_PROBES))).Q
    return whitener @ directions * (rank / _MAX_PROBES) ** 0.5


def _row_differences(
    batch: DesignBatch, centre: Array, probes: Array | None
) -> tuple[float, Array]:
    """The sum of squares of the differences between neighbouring rows' probes, and the end ones."""
    if probes is None:
        return 0.0, np.empty((2, 0))
    total, ends, count = 0.0, [], batch.num_used()
    for start in range(0, max(count - 1, 1), _ROWS_PER_PIECE):
        piece = batch.part(np.arange(start, min(start + _ROWS_PER_PIECE + 1, count)))
        values = _core.transform(piece.rows, centre, probes)
        values *= np.sqrt(np.reshape(piece.used_weights(), (-1, 1)))
        total += float(np.sum(np.diff(values, axis=0) ** 2))
        ends.append(values[[0, -1]])
    return total, np.array([ends[0][0], ends[-1][1]])


def residual_sums(estimate: Estimate, rows: FittedRows) -> ResidualSums:
    """Make the pass."""
    bread, sigma, n = estimate.bread, estimate.solution.sigma(), rows.totals.counts.n
    white, probes = _White.plan(estimate, n), _probes(bread.whitener, n)
    weight, means, deviations = Moments.of(estimate.factor)
    mean, deviation = means[-1], deviations[-1] or 1.0
    # Powers of the centred fitted values span the same space wherever the model has a constant.
    constant = bread.whitener.T @ np.append(1, means - bread.centre)
    has_constant = weight * (constant @ constant) > 1 - 1e-12

    def dot(a: Array, b: Number) -> float:
        return float(np.einsum("i,i", a, b) if np.ndim(b) else a.sum() * b)

    def extreme(batch: DesignBatch, values: Array) -> Extreme:
        sizes = np.fmax(np.abs(values), 0)
        row = int(sizes.argmax())
        return Extreme(float(sizes[row]), batch.locate(row))

    def step(batch: DesignBatch, residuals: Array) -> ResidualSums | None:
        if not len(residuals):
            return None
        measures = influence(estimate, batch, residuals)
        weights, counts = batch.used_weights(), batch.used_counts()
        roots, total_weights = np.sqrt(weights), weights * counts
        e = residuals * (roots / sigma)
        squares = e * e
        lag = np.append(0, e[:-1])
        if batch.counts is not None:  # each repeat but the first follows itself
            lag += (counts - 1) * e
        t = (measures["fitted"] - batch.used_offset() - mean) / deviation
        second = t * (t if has_constant else t + mean / deviation)
        curves = [second, second * t]
        weighted = [curve * total_weights for curve in curves]
        first_row = batch.rows.take(np.zeros(1, int))
        row_differences, end_probes = _row_differences(batch, bread.centre, probes)
        lone = np.flatnonzero(measures["leverage"] == 1)
        decisive = lone[sets_a_slope(estimate, batch, lone)]
        return ResidualSums(
            {
                "powers": np.array([dot(p, counts) for p in (e, squares, squares * e, squares**2)]),
                "differences": dot(steps := np.diff(e), steps),
                "row_differences": row_differences,
                "not_positive": np.count_nonzero(batch.used_response() <= 0),
                "lag_products": dot(lag, e),
                "lag_projection": bread.sums(batch.rows, lag * roots),
                "curve_products": np.array([[dot(a, b) for a in weighted] for b in curves]),
                "curve_residuals": np.array([dot(a, residuals) / sigma for a in weighted]),
                "curve_projections": np.array([bread.sums(batch.rows, a) for a in weighted]),
            },
            float(e[0]),
            bread.sums(first_row, np.atleast_1d(roots)[:1]),
            float(e[-1]),
            end_probes,
            LabelledFactor.of(
                batch._replace(response=(batch.spread(squares),), weights=None, effects=())
            ),
            white and white.factor(batch, squares),
            extreme(batch, measures["studentized"]),
            extreme(batch, measures["cooks_d"]),
            batch.locate(int(decisive[0])) if len(decisive) else "",
            [np.repeat(e, np.asarray(counts, int))] if n <= SHAPIRO_MAX_ROWS else [],
        )

    sums = rows.reduce(step, _merge)
    assert sums is not None  # the pass has just confirmed that the fit's rows are there
    return sums
