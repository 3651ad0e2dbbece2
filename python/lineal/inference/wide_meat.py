"""The passes that sum a sandwich's meat beside a wide category, less its pairs of levels."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import Design, DesignBatch, FittedRows
from lineal.design.indexes import LevelIndex
from lineal.factors import LabelledFactor
from lineal.formula import Key
from lineal.inference.blind_spots import suspect_rows
from lineal.inference.bread import Bread
from lineal.inference.clusters import ClusterSums
from lineal.inference.elimination import Elimination, levelled_factor
from lineal.sources import Labels

_MAX_CANCELLATION = 100  # of a column's spread between levels, over that within them


class Meat(NamedTuple):
    """The blocks that coefficients need, in the coordinates of `Loadings`."""

    shared: Array
    cross: Array  # a row for each level
    own: Array  # the diagonal of the levels' block
    is_lone: Array  # for each level, whether the sandwich is blind to its mean
    blind: Array  # further such directions, as columns over the levels and then the slopes


class _Within:
    """Encodes the columns beside the category, to be taken less their levels' means.

    Subtracting those makes the rows dense. Where many columns are dummies, the rows stay as they
    are if that is safe, and `offsets` must then come off their sums.
    """

    def __init__(self, elimination: Elimination, must_subtract: bool) -> None:
        levelled, others = elimination.levelled, elimination.others
        self.design, self.others, self.category = elimination.design, others, elimination.category
        self.levels = LevelIndex(self.design.levels[self.category.name])
        self.weights = np.array(elimination.weights)
        self.whitener = elimination.within.bread.whitener
        between = np.sqrt(self.weights @ elimination.offsets**2)
        is_safe = between <= _MAX_CANCELLATION * _core.column_norms(levelled.triangle)
        kept = elimination.within.solution.kept()
        self._means: tuple[Array, Array] | None = None
        self._table: _core.LevelTable | None = None
        if must_subtract or others.width < 32 or not is_safe[kept].all():
            self._means = np.array(levelled.means_high), np.array(levelled.means_low)
        subtracts = self._means is not None
        self.centre = elimination.centre * (not subtracts)
        self.offsets = None if subtracts else elimination.offsets

    def __getstate__(self) -> dict[str, object]:  # for Dask's workers
        return vars(self) | {"_table": None}

    def encode(self, batch: DesignBatch) -> tuple[DesignBatch, Array]:
        """With each used row's level. There must be some."""
        labels = batch.value(self.category)
        assert isinstance(labels, Labels)
        codes = np.maximum(labels.recoded(self.levels.find(labels.names)), 0)
        batch = self.others.encode(batch)
        if self._means is not None:
            self._table = self._table or _core.LevelTable(*self._means, range(batch.rows.width))
            batch = batch._replace(rows=batch.rows.less_effect(codes, self._table))
        return batch, batch.used(codes)

    def whitened_offsets(self) -> Array | None:
        """For each level, unless the means are subtracted."""
        return None if self.offsets is None else self.offsets @ self.whitener[1:]


def _add(a: list[Array] | None, b: list[Array] | None) -> list[Array] | None:
    """Two sums add up, and the lists of lone rows join."""
    if a is None or b is None:
        return a or b
    return [a[0] + b[0], a[1] + b[1], np.vstack([a[2], b[2]])]


def meat_by_rows(kind: str, elimination: Elimination, scores: FittedRows) -> Meat:
    """For HC0 to HC3. Each row's score has one level, so the levels' block is diagonal."""
    within, totals = _Within(elimination, kind in ("HC2", "HC3")), scores.totals
    bread = Bread(within.centre, within.whitener)
    weights, offsets = within.weights, within.whitened_offsets()

    def step(batch: DesignBatch, residuals: Array) -> list[Array] | None:
        if not batch.num_used():
            return None
        batch, levels = within.encode(batch)
        shares = batch.used_weights() / weights[levels]
        suspects = suspect_rows(totals, batch, residuals)
        rows = bread.whiten(batch.rows.take(suspects))
        rows -= 0 if offsets is None else offsets[levels[suspects]]
        rows *= np.sqrt(shares * weights[levels])[suspects, None]
        is_lone = shares[suspects] + np.sum(rows**2, axis=1) > 1 - 1e-10
        # For each row of leverage 1: its level, and its coordinates there and on the slopes.
        lone = np.column_stack([levels[suspects], np.sqrt(shares[suspects]), rows])[is_lone]
        scales = residuals * batch.used_weights() * np.sqrt(batch.used_counts())
        if kind in ("HC2", "HC3"):
            room = 1 - shares - bread.leverage(batch)
            room[room < 1e-10] = np.inf
            scales /= room if kind == "HC3" else np.sqrt(room)
        by_level = _core.group_sums(batch.rows, bread.centre, scales**2, levels, len(weights))
        return [bread.scatter(batch.rows, scales), by_level, lone]

    sums = scores.reduce(step, _add, least_rows=len(weights))
    assert sums is not None
    slopes, by_level, lone = sums
    own, cross = by_level[:, 0], by_level @ within.whitener
    if offsets is not None:
        half = offsets.T @ (cross - own[:, None] * offsets / 2)
        slopes, cross = slopes - half - half.T, cross - own[:, None] * offsets
    cross, own = cross / np.sqrt(weights)[:, None], own / weights
    special = elimination.loadings.special
    shared = np.block([[slopes, cross[special].T], [cross[special], np.diag(own[special])]])
    is_alone, levels = lone[:, 1] > 1 - 1e-10, lone[:, 0].astype(int)
    blind = np.vstack(
        [np.zeros((len(weights), np.count_nonzero(~is_alone))), lone[~is_alone, 2:].T]
    )
    blind[levels[~is_alone], np.arange(blind.shape[1])] = lone[~is_alone, 1]
    is_lone = np.isin(np.arange(len(weights)), levels[is_alone])
    return Meat(shared, np.pad(cross, [(0, 0), (0, len(special))]), own, is_lone, blind)


def meat_by_clusters(
    elimination: Elimination, scores: FittedRows, labelled: LabelledFactor
) -> tuple[Meat, int]:
    """Also returns the number of clusters."""
    from scipy.sparse import csc_array

    within, others = _Within(elimination, must_subtract=False), elimination.others
    full = Design(others.formula, others.levels, is_full=True)
    state = scores.data.shared(lambda: (ClusterSums(1, []), ClusterSums(2, [])))
    Sums = tuple[ClusterSums, ClusterSums, Array]

    def step(batch: DesignBatch, scales: Array) -> Sums:
        (by_cluster, by_cell), marks = state(), np.zeros((3, 2 + full.width))
        if batch.num_used():
            scales *= batch.total_weights()
            by_cluster.add(within.encode(batch)[0], within.centre, scales)
            bare = _core.Rows([], len(scales), None, None, batch.threads)
            levels = batch.value(within.category)
            assert isinstance(levels, Labels)
            ways = batch.clusters[0], levels
            by_cell.add(batch._replace(rows=bare, clusters=ways), np.zeros(0), scales)
            marks = _mark_sums(full.encode(batch))
        return by_cluster, by_cell, marks

    by_cluster, by_cell, marks = scores.reduce(
        step, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1]), a[2] + b[2])
    )
    clusters, levels = by_cell.members((0, 1))
    levels, roots = within.levels.find(by_cell.labels[1].labels())[levels], np.sqrt(within.weights)
    slopes = by_cluster.sums()[0,] @ within.whitener
    cells = csc_array(
        (by_cell.sums()[0, 1][:, 0] / roots[levels], (clusters, levels)), (len(slopes), len(roots))
    )
    if (offsets := within.whitened_offsets()) is not None:
        slopes -= cells @ (offsets * roots[:, None])
    shared = np.hstack([slopes, cells[:, elimination.loadings.special].toarray()])
    is_lone = np.bincount(levels, minlength=len(roots)) == 1
    # The sandwich is also blind to any other column that lives in one cluster.
    total, first, second = marks[:, 1:-1]
    is_alone = (total != 0) & (np.abs(ratio(second, total) - ratio(first, total) ** 2) < 1e-13)
    blind = _coordinates(elimination, labelled, [full.keys[j] for j in np.flatnonzero(is_alone)])
    own = (cells * cells).sum(axis=0)
    return Meat(shared.T @ shared, cells.T @ shared, own, is_lone, blind), len(slopes)


def _mark_sums(batch: DesignBatch) -> Array:
    """Each cluster has a mark, which does not vary over a column that lives in one cluster."""
    clusters, origin = batch.clusters[0], np.zeros(batch.rows.width)
    marks = _core.label_hashes(clusters.names)[batch.used(clusters.codes)]
    scales = np.random.default_rng(0).uniform(1, 2, len(marks))
    return np.vstack(
        [_core.group_sums(batch.rows, origin, scales * marks**k, None, 1) for k in range(3)]
    )


def _coordinates(elimination: Elimination, labelled: LabelledFactor, keys: list[Key]) -> Array:
    """Of some columns that the model spans: on its levels, and then on its whitened slopes."""
    kept = elimination.within.solution.kept()
    levels = elimination.design.levels[elimination.category.name]
    if not keys:
        return np.zeros((len(levels) + len(kept), 0))
    factor = levelled_factor(labelled, [*(elimination.others.keys[j] for j in kept), *keys], levels)
    columns, own = np.hsplit(factor.triangle, [len(kept)])
    on_slopes = (columns @ elimination.within.solution.inverse()).T @ own
    return np.vstack(
        [factor.means_high[:, len(kept) :] * np.sqrt(factor.weights)[:, None], on_slopes]
    )
