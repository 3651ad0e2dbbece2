"""Sandwich covariances, as R's sandwich package defines them.

In whitened coordinates the bread is the identity, so each is just its meat.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Cascade, ratio
from lineal.errors import DataError, check_choice, check_whole
from lineal.fitting.block import Block
from lineal.fitting.plane import FittedRows
from lineal.inference.estimate import Estimate

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")
_VALUES_PER_PIECE = 1 << 19


class Covariance(NamedTuple):
    label: str
    meat: Array


def check_request(kind: str, lags: int | None, cluster: object) -> None:
    check_choice("cov", kind, KINDS)
    if lags is not None and kind != "HAC":
        raise ValueError('lags= applies only to cov="HAC"')
    if lags is not None:
        check_whole("lags", lags, 0)
    if cluster is not None and kind not in ("classical", "HC0", "HC1"):
        raise ValueError(f"cluster= cannot be combined with cov={kind!r}")


def sandwich(estimate: Estimate, rows: FittedRows, kind: str, lags: int | None) -> Covariance:
    n, df = rows.totals.n, estimate.df_resid
    if rows.data.reader.options.groups:
        meat, count = _clustered(estimate, rows)
        scale = count / (count - 1) * (1 if kind == "HC0" else ratio(n - 1, df))
        label = f"clustered, {count:,} clusters"
    elif kind == "HAC":
        lags = int(4 * (n / 100) ** (2 / 9)) if lags is None else lags
        if lags >= n:
            raise DataError(f"lags is {lags:,}, but there are only {n:,} rows")
        meat, scale, label = _newey_west(estimate, rows, lags), 1, f"Newey-West, {lags} lags"
    else:
        meat = _heteroscedastic(estimate, rows, {"HC2": 0.5, "HC3": 1}.get(kind, 0))
        scale, label = ratio(n, df) if kind == "HC1" else 1, kind
    return Covariance(label, meat * (scale if df > 0 else math.nan))


def _heteroscedastic(estimate: Estimate, rows: FittedRows, power: float) -> Array:
    geometry = estimate.geometry()

    def step(block: Block, residuals: Array) -> Array:
        scales = residuals
        if block.weights is not None or block.counts is not None:
            scales *= block.used_weights() * np.sqrt(block.used_counts())
        if power:
            room = np.subtract(1, leverage := geometry.leverage(block), out=leverage)
            room[room == 0] = np.nan
            scales /= room if power == 1 else np.sqrt(room)
        return _core.scatter(block.rows, geometry.centre, geometry.whitener, scales)

    return rows.reduce(step, np.add)


def _clustered(estimate: Estimate, rows: FittedRows) -> tuple[Array, int]:
    centre = estimate.plane.centre

    def step(block: Block, residuals: Array) -> tuple[list[str], Array]:
        clusters = block.groups[0].compact(block.kept)
        residuals *= block.total_weights()
        codes, count = block.used(clusters.codes), len(clusters.names)
        return clusters.names, _core.group_sums(block.rows, centre, residuals, codes, count)

    def merge(left: Any, right: Any) -> tuple[list[str], Array]:
        place = {name: number for number, name in enumerate(left[0])}
        places = [place.setdefault(name, len(place)) for name in right[0]]
        sums = np.pad(left[1], [(0, len(place) - len(left[0])), (0, 0)])
        sums[places] += right[1]
        return list(place), sums

    names, sums = rows.reduce(step, merge)
    if len(names) < 2:
        raise DataError("clustered errors need at least two clusters")
    scores = sums @ estimate.whitener
    return scores.T @ scores, len(names)


class _Stretch(NamedTuple):
    """The Newey-West meat of consecutive rows, and the scores at each end that reach outside."""

    meat: Array
    head: Array
    tail: Array
    lags: int

    @classmethod
    def of(cls, scores: Array, lags: int) -> "_Stretch":
        # Bartlett's weights make the meat the scatter of the sums of lags + 1 adjacent scores.
        windows = np.empty((len(scores) + lags, scores.shape[1]), order="F")
        np.cumsum(scores, axis=0, out=windows[: len(scores)])
        windows[len(scores) :] = windows[len(scores) - 1] if len(scores) else 0
        windows[lags + 1 :] -= windows[: max(len(scores) - 1, 0)]
        ends = scores[:lags].copy(), scores[max(len(scores) - lags, 0) :].copy()
        return cls(windows.T @ windows / (lags + 1), *ends, lags)

    def merge(self, later: "_Stretch") -> "_Stretch":
        lags, parts = self.lags, (np.vstack([self.tail, later.head]), self.tail, later.head)
        joint, left, right = (_Stretch.of(part, lags).meat for part in parts)
        tail = np.vstack([self.tail, later.tail])
        return _Stretch(
            self.meat + later.meat + (joint - left - right),
            np.vstack([self.head, later.head])[:lags],
            tail[max(len(tail) - lags, 0) :],
            lags,
        )


def _newey_west(estimate: Estimate, rows: FittedRows, lags: int) -> Array:
    geometry, rank = estimate.geometry(), estimate.solution.rank()
    size = max(_VALUES_PER_PIECE // (rank + 1), 4 * lags, 256)

    def step(block: Block, residuals: Array) -> _Stretch:
        residuals *= block.used_weights()
        ends = None if block.counts is None else np.cumsum(block.used_counts())
        total = len(residuals) if ends is None or not len(ends) else int(ends[-1])
        cascade = Cascade(_Stretch.merge)
        for start in range(0, max(total, 1), size):
            used = np.arange(start, min(start + size, total))
            if ends is not None:  # a row with a count appears that many times in a row
                used = np.searchsorted(ends, used, side="right")
            scores = _core.transform(block.part(used).rows, geometry.centre, geometry.whitener)
            scores *= residuals[used, None]
            cascade = cascade.pushed(_Stretch.of(scores, lags))
        return cascade.total()

    return rows.reduce(step, _Stretch.merge).meat
