"""The directions in which a sandwich can see no error.

Where some combination of the columns lives in one row or one cluster, the fit makes the scores
there sum to zero, whatever the errors were. Directions are rows, in whitened coordinates.

Taking out absorbed effects spreads such a combination over other rows, so it is also looked for
among the columns as they were.
"""

import operator

import numpy as np

from lineal.common import Array
from lineal.design import DesignBatch, FittedRows, Totals
from lineal.design.indexes import LevelIndex
from lineal.inference.bread import Bread
from lineal.threads import interruptibly

_LEAST_VARIANCE = 1e-9  # of numbers between 0 and 1
_LEAST_SHARE = 1e-6  # of a direction's variance. If effects leave less, it was one of theirs


def lone_rows(bread: Bread, totals: Totals, batch: DesignBatch, residuals: Array) -> Array:
    """The directions of the rows whose leverage is 1. Only a tiny residual can hide such a row."""
    roots = np.sqrt(batch.used_weights())
    bound = (1e-5 * totals.residual_norm + totals.rounding) / roots
    suspects = np.flatnonzero(np.abs(residuals) <= bound)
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


def lone_clusters(
    bread: Bread, rows: FittedRows, way: int, labels: LevelIndex, meat: Array, link: Array | None
) -> Array:
    """The directions that each live in one cluster. With a `link`, the bread is the unabsorbed one.

    Their scores are zero, but with few clusters so are those of others. So each cluster gets a
    number of its own, and a direction is alone if that number does not vary over its rows.
    """
    totals = rows.totals
    values, vectors = interruptibly(np.linalg.eigh, meat)
    noise = 1e-9 * totals.residual_norm + totals.rounding
    silent = vectors[:, values <= noise**2 + 1e-8 * values.max(initial=0)]
    left = silent.T if link is None else silent.T @ link
    if np.sum(left**2) <= _LEAST_SHARE:
        return left[:0]

    # The jitter keeps one cluster's number from being the mean of others'.
    random, count = np.random.default_rng(0), len(labels)
    marks = (random.permutation(count) + random.uniform(0, 0.5, count)) / count
    within = Bread(bread.centre, bread.whitener @ silent)

    def moments(batch: DesignBatch, _: Array) -> Array:
        clusters, weights = batch.clusters[way], batch.total_weights()
        own = marks[labels.find(clusters.names)][batch.used(clusters.codes)]
        columns = batch.rows if link is None else batch.rows.unabsorbed()
        return np.array([within.scatter(columns, np.sqrt(weights * own**k)) for k in range(3)])

    identity, first, second = rows.reduce(moments, operator.add)
    rounding = np.linalg.norm(identity - np.eye(len(identity)))
    means, directions = interruptibly(np.linalg.eigh, first)
    variances = np.einsum("jk,jk->k", second @ directions, directions) - means**2
    return directions[:, variances < _LEAST_VARIANCE + 10 * rounding].T @ left
