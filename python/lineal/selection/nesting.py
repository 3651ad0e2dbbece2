"""Whether two fits are of one response, and what one adds to the other."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from lineal import _core
from lineal.common import Array, Cascade
from lineal.design import DesignBatch, FittedRows, Moments, plain_rows
from lineal.inference import Estimate
from lineal.results.model import LeastSquaresModel

_VALUES_PER_PIECE = 1 << 20


def _fingerprints(model: LeastSquaresModel) -> Array:
    """For each column and the response: its mean, its deviation, and its covariance with y."""
    triangle, (weight, means, deviations) = model.factor.triangle, Moments.of(model.factor)
    direction = triangle[:, -1] / (deviations[-1] * weight or 1)
    return np.column_stack([means, deviations, direction @ triangle])


def _response_print(model: LeastSquaresModel) -> Array:
    """Its mean and its deviation, before any effect is absorbed."""
    if model.effects is None:
        return _fingerprints(model)[-1, :2]
    return np.array(
        [model.predictor.level, model.totals.total_norm / math.sqrt(model.totals.weight)]
    )


def _are_alike(prints: Array, one: Array) -> Array:
    return (np.abs(prints - one) <= 1e-9 * one[1] + 1e-14 * abs(one[0])).all(axis=-1)


def _streams(a: FittedRows, b: FittedRows) -> list[Iterator[DesignBatch]]:
    """A query is read once for both, since it may have no order and allow only one reader."""
    ours, theirs, wanted = a.data.source, b.data.source, b.data.requests()
    if (
        ours.has_stable_order
        or theirs.has_stable_order
        or not all(ours.find(r.name) for r in wanted)
    ):
        return [a.in_order().data.batches(), b.in_order().data.batches()]
    data = a.in_order().data if b.data.roles.has_arrays() else a.data
    first, second = itertools.tee(data.batches(wanted))
    return [first, (b.data.read(batch.raw) for batch in second)]


def _pieces(batches: Iterator[DesignBatch], size: int) -> Iterator[DesignBatch]:
    for batch in batches:
        for start in range(0, count := batch.num_used(), size):
            yield batch if count <= size else batch.part(np.arange(start, min(start + size, count)))


def _paired(
    a: LeastSquaresModel, b: LeastSquaresModel, size: int, is_verified: bool
) -> Iterator[list[DesignBatch]]:
    """The used rows of both, side by side, in pieces of at most `size`."""
    rows = a.fitted_rows(None, "compare"), b.fitted_rows(None, "compare")
    streams = [
        _pieces(own.verified(batches) if is_verified else batches, size)
        for own, batches in zip(rows, _streams(*rows))
    ]
    heads = [next(stream, None) for stream in streams]
    while len(pair := [head for head in heads if head is not None]) == 2:
        count, parts = min(head.num_used() for head in pair), []
        for side, head in enumerate(pair):
            is_spent = head.num_used() == count
            parts.append(head if is_spent else head.part(np.arange(count)))
            rest = None if is_spent else head.part(np.arange(count, head.num_used()))
            heads[side] = rest or next(streams[side], None)
        yield parts


def _can_be_paired(*models: LeastSquaresModel) -> bool:
    sources = [model.data.source for model in models]
    is_same_length = len({model.factor.rows for model in models}) == 1
    return is_same_length and all(source.is_repeatable for source in sources)


def have_one_response(a: LeastSquaresModel, b: LeastSquaresModel) -> bool:
    """With the same weights, as far as their rows or else their moments show."""
    if not math.isclose(a.factor.weights[0], b.factor.weights[0]):
        return False
    has_same_offsets = set(a.design.formula.offsets) == set(b.design.formula.offsets)
    if has_same_offsets and not _are_alike(_response_print(a), _response_print(b)):
        return False
    if not _can_be_paired(a, b) or not all(m.data.source.has_stable_order for m in (a, b)):
        return a.design.formula.response == b.design.formula.response
    tolerance = 1e-12 * a.totals.total_norm
    return all(
        np.allclose(left.used_response(), right.used_response(), 1e-12, tolerance)
        for left, right in _paired(a, b, _VALUES_PER_PIECE, is_verified=False)
    )


def _whitened(estimate: Estimate, factor: _core.Factor, columns: list[int], centre: Array) -> Array:
    """An orthonormal basis of a model's span, in the coordinates of a factor that has its columns.

    `centre` is what has been subtracted from those columns in the factor.
    """
    offsets = (
        factor.means_high[0, columns] - (estimate.bread.centre[:-1] - centre)
    ) + factor.means_low[0, columns]
    first = math.sqrt(factor.weights[0]) * np.append(1, offsets)
    root = np.vstack([first, np.pad(factor.triangle[:, columns], [(0, 0), (1, 0)])])
    return root @ estimate.bread.whitener[:-1]


def _spans(small: LeastSquaresModel, large: LeastSquaresModel) -> tuple[Array, Array] | None:
    """Of both models, in the same coordinates. None if that needs rows which are not at hand."""
    width, prints = large.design.width, _fingerprints(large)[:-1]
    matches = [np.flatnonzero(_are_alike(prints, one)) for one in _fingerprints(small)[:-1]]
    if all(map(len, matches)):
        factor, columns = large.factor, [int(own[0]) for own in matches]
        centres = np.zeros(len(columns)), np.zeros(width)
    elif _can_be_paired(small, large):
        # Other columns can span the same space, as x does within poly(x, 2).
        cascade: Cascade[_core.Factors] = Cascade(lambda a, b: a.merged(b, 1, 0))
        size = max(8 * width, _VALUES_PER_PIECE // (2 * width + 2))
        for pair in _paired(large, small, size, is_verified=True):
            values = [
                _core.transform(batch.rows, model.estimate.bread.centre, None)[:, :-1]
                for batch, model in zip(pair, (large, small))
            ]
            rows = plain_rows(*values, weights=pair[0].rows.weights(), counts=pair[0].rows.counts())
            cascade = cascade.pushed(_core.Factors([_core.factorize(rows, True)]))
        factor, columns = cascade.total()[0], list(range(width, width + small.design.width))
        centres = small.estimate.bread.centre[:-1], large.estimate.bread.centre[:-1]
    else:
        return None
    inner = _whitened(small.estimate, factor, columns, centres[0])
    return inner, _whitened(large.estimate, factor, list(range(width)), centres[1])


def added_directions(small: LeastSquaresModel, large: LeastSquaresModel) -> Array | None:
    """What `large` adds, as orthonormal rows in its whitened coordinates. None unless they nest."""
    if (spans := _spans(small, large)) is None:
        return None
    inner, outer = spans
    coordinates = outer.T @ inner
    if np.abs(inner - outer @ coordinates).max(initial=0) > 1e-5:
        return None
    return np.linalg.qr(coordinates, mode="complete").Q[:, inner.shape[1] :].T
