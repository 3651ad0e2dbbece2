"""The directions in which a sandwich can see no error.

Where some combination of the columns lives in one row or one cluster, the fit makes the scores
there sum to zero, whatever the errors were. Directions are rows, in whitened coordinates.

Taking out absorbed effects spreads such a combination over other rows, so it is also looked for
among the columns as they were.
"""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array
from lineal.design import DesignBatch, FittedRows, Totals
from lineal.design.indexes import LevelIndex
from lineal.inference.bread import Bread
from lineal.threads import interruptibly

_LEAST_VARIANCE = 1e-9  # of numbers between 0 and 1
_LEAST_SHARE = 1e-6  # of a direction's variance. If effects leave less, it was one of theirs


def suspect_rows(totals: Totals, batch: DesignBatch, residuals: Array) -> Array:
    """The used rows that may have leverage 1. Only a tiny residual can hide such a row."""
    roots = np.sqrt(batch.used_weights())
    bound = (1e-5 * totals.residual_norm + totals.rounding) / roots
    return np.flatnonzero(np.abs(residuals) <= bound)


def lone_rows(bread: Bread, totals: Totals, batch: DesignBatch, residuals: Array) -> Array:
    """The directions of the rows whose leverage is 1."""
    suspects = suspect_rows(totals, batch, residuals)
    if not len(suspects):
        return np.empty((0, bread.whitener.shape[1]))
    batch = batch.part(suspects)
    if bread.unabsorbed is None:
        return _unit_rows(bread, batch)
    raw, link = bread.unabsorbed
    return _unit_rows(raw, batch._replace(rows=batch.rows.unabsorbed())) @ link


def _unit_rows(bread: Bread, batch: DesignBatch) -> Array:
    rows = bread.whiten(batch.rows.take(np.flatnonzero(bread.leverage(batch) == 1)))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def span(directions: Array) -> Array:
    """An orthonormal basis, from directions that may repeat or have shrunk to nothing."""
    if not len(directions):
        return directions
    values, vectors = interruptibly(np.linalg.eigh, directions.T @ directions)
    return vectors[:, values > _LEAST_SHARE].T


class Way(NamedTuple):
    """One way of clustering some rows."""

    rows: FittedRows
    number: int
    labels: LevelIndex
    has_effects: bool  # absorbed effects give each cluster a constant of its own


def lone_clusters(bread: Bread, way: Way, meat: Array, link: Array | None = None) -> Array:
    """The directions that each live in one cluster. With a `link`, the bread is the unabsorbed one.

    Their scores are zero, but with few clusters so are those of others. So each cluster gets a
    number of its own, and a direction is alone if that number does not vary over its rows.
    """
    totals = way.rows.totals
    values, vectors = interruptibly(np.linalg.eigh, meat)
    noise = 1e-9 * totals.residual_norm + totals.rounding
    silent = vectors[:, values <= noise**2 + 1e-8 * values.max(initial=0)]
    left = silent.T if link is None else silent.T @ link
    if np.sum(left**2) <= _LEAST_SHARE:
        return left[:0]
    moments = _mark_moments(Bread(bread.centre, bread.whitener @ silent), way, link is not None)
    rounding = np.linalg.norm(moments[0] - np.eye(len(left)))
    if link is not None and way.has_effects:
        shares, axes = interruptibly(np.linalg.eigh, moments[0] - moments[3])
        axes, shares = axes[:, shares > _LEAST_SHARE / 2], shares[shares > _LEAST_SHARE / 2]
        axes /= np.sqrt(shares)
        moments, left = axes.T @ (moments[:3] - moments[3:]) @ axes, axes.T @ left
        rounding = (rounding + 4 * EPSILON) / shares.min(initial=1)
    means, directions = interruptibly(np.linalg.eigh, moments[1])
    variances = np.einsum("jk,jk->k", moments[2] @ directions, directions) - means**2
    return directions[:, variances < _LEAST_VARIANCE + 10 * rounding].T @ left


def _mark_moments(bread: Bread, way: Way, is_unabsorbed: bool) -> Array:
    """The rows' scatter times their cluster's number to the powers 0, 1 and 2.

    For unabsorbed rows with effects, the parts that the clusters' means make up follow.
    """
    # The jitter keeps one cluster's number from being the mean of others'.
    random, count = np.random.default_rng(0), len(way.labels)
    marks = (random.permutation(count) + random.uniform(0, 0.5, count)) / count
    needs_means = is_unabsorbed and way.has_effects

    def step(batch: DesignBatch, _: Array) -> tuple[Array, Array]:
        clusters = batch.clusters[way.number]
        groups = way.labels.find(clusters.names)[batch.used(clusters.codes)]
        weights = np.full(len(groups), batch.total_weights())
        rows = batch.rows.unabsorbed() if is_unabsorbed else batch.rows
        scatters = [bread.scatter(rows, np.sqrt(weights * marks[groups] ** k)) for k in range(3)]
        if not needs_means:
            return np.array(scatters), np.zeros(())
        return np.array(scatters), _core.group_sums(rows, bread.centre, weights, groups, count)

    moments, sums = way.rows.reduce(step, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    if not needs_means:
        return moments
    means = sums @ bread.whitener / np.sqrt(sums[:, :1])
    return np.array([*moments, *(means.T * marks**k @ means for k in range(3))])
