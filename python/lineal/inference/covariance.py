"""Sandwich covariances, as R's sandwich package defines them. None assumes an estimator.

Each takes a bread, the scores and the degrees of freedom. A row's score is its weight times its
residual times the row. In the bread's whitened coordinates, a covariance is just its meat.
"""

import functools
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Cascade, Number, State, T, ratio
from lineal.design import DesignBatch, FittedRows, plain_rows
from lineal.design.within import WithinRows
from lineal.errors import DataError, Message, bad_argument, check_whole, option
from lineal.inference.blind_spots import Way, lone_clusters, lone_rows, span
from lineal.inference.bread import Bread
from lineal.inference.clusters import ClusterSums

_VALUES_PER_PIECE = 1 << 19
_KINDS = "classical", "HC0", "HC1", "HC2", "HC3", "HAC"
# As statsmodels, sandwich and fixest spell them.
_OTHER_NAMES = dict.fromkeys(["classical", "nonrobust", "const", "iid"], "classical")
_OTHER_NAMES["hetero"] = "HC1"


class Covariance(NamedTuple):
    """`df` is that of the tests and intervals that rest on it."""

    label: str
    meat: Array
    df: float
    blind: Array  # orthonormal rows: the directions in which it can see no error
    num_ways: int = 1  # of clustering. With several, the meat may have negative variances
    num_nested: int = 0  # the absorbed effects that are nested in the clusters, and so cost no df

    @classmethod
    def from_state(cls, state: State, df_resid: float) -> "Covariance":
        """The reverse of `_asdict`. Release 0.1.0 saved only the label and the meat."""
        label, meat = str(state["label"]), state["meat"]
        clusters = re.fullmatch(r"clustered, ([\d,]+) clusters", label)
        df = int(clusters[1].replace(",", "")) - 1 if clusters else df_resid
        blind, ways = state.get("blind", meat[:0]), state.get("num_ways", 1)
        return cls(label, meat, state.get("df", df), blind, ways, state.get("num_nested", 0))


class Correction(NamedTuple):
    """A sandwich's name, the factor on its meat, and the degrees of freedom of its tests."""

    label: str
    scale: float
    df: float


Sandwich = Callable[[Bread, FittedRows, float], Covariance]


def _by_rows(
    bread: Bread,
    scores: FittedRows,
    step: Callable[[DesignBatch, Array], T],
    merge: Callable[[T, T], T],
) -> tuple[T, Array]:
    """One pass, which also finds the directions of the rows that have leverage 1."""

    def watched(batch: DesignBatch, residuals: Array) -> tuple[Array, T]:
        return lone_rows(bread, scores.totals, batch, residuals), step(batch, residuals)

    blind, result = scores.reduce(
        watched, lambda a, b: (np.vstack([a[0], b[0]]), merge(a[1], b[1]))
    )
    return result, blind if bread.unabsorbed is None else span(blind)


def inflate(kind: str, scores: Array, leverage: Array) -> Array:
    """Apply HC2's or HC3's allowance for leverage. Both arrays are overwritten."""
    if kind in ("HC2", "HC3"):
        room = np.subtract(1, leverage, out=leverage)
        room[room == 0] = np.inf  # such a row bears on its own direction alone
        scores /= room if kind == "HC3" else np.sqrt(room)
    return scores


def _heteroscedastic(kind: str, bread: Bread, scores: FittedRows, df: float) -> Covariance:
    def step(batch: DesignBatch, scales: Array) -> Array:
        if batch.weights is not None or batch.counts is not None:
            scales *= batch.used_weights() * np.sqrt(batch.used_counts())
        if kind in ("HC2", "HC3"):
            inflate(kind, scales, bread.leverage(batch))
        return bread.scatter(batch.rows, scales)

    scale = row_correction(kind, scores.totals.counts.n, df).scale
    meat, blind = _by_rows(bread, scores, step, operator.add)
    return Covariance(kind, meat * scale, df, blind)


def _clustered(kind: str, bread: Bread, scores: FittedRows, df: float) -> Covariance:
    """Several ways add up by inclusion and exclusion, with fixest's default corrections."""
    data, n = scores.data, scores.totals.counts.n
    within = data.effects if isinstance(data.effects, WithinRows) else None
    sizes, num_ways = list(map(len, within.levels if within else ())), len(data.roles.clusters)
    state = data.shared(lambda: ClusterSums(num_ways, sizes))
    raw_centre = bread.unabsorbed.bread.centre if bread.unabsorbed else None

    def step(batch: DesignBatch, scales: Array) -> ClusterSums:
        scales *= batch.total_weights()
        return state().add(batch, bread.centre, scales, raw_centre)

    clusters = scores.reduce(step, ClusterSums.merge)
    meat, blind = np.zeros((bread.whitener.shape[1],) * 2), []
    for ways, sums in clusters.sums().items():
        own = _meat_of(sums[:, : len(bread.whitener)], bread, data.threads)
        meat += own if len(ways) % 2 else -own
        if len(ways) > 1:
            continue
        way = Way(scores, ways[0], clusters.labels[ways[0]], clusters.has_effects(ways[0]))
        blind.append(lone_clusters(bread, way, own))
        if bread.unabsorbed:
            raw, link = bread.unabsorbed
            own = _meat_of(sums[:, len(bread.whitener) :], raw, data.threads)
            blind.append(lone_clusters(raw, way, own, link))
    num_nested = 0
    if within and (nested := clusters.nested_effects()):
        num_nested = within.rank - 1
        if len(nested) < len(sizes):
            num_nested = min(num_nested, sum(sizes[effect] - 1 for effect in nested))
    counts = list(map(len, clusters.labels))
    label, scale, df = cluster_correction(kind, counts, n, df + num_nested)
    return Covariance(label, meat * scale, df, span(np.vstack(blind)), num_ways, num_nested)


def _meat_of(sums: Array, bread: Bread, threads: int) -> Array:
    rows, whitener = plain_rows(sums, threads=threads), np.pad(bread.whitener, [(1, 0), (0, 0)])
    return _core.scatter(rows, np.zeros(rows.width), whitener, np.ones(len(sums)))


def cluster_correction(kind: str, counts: list[int], n: int, df: float) -> Correction:
    """For so many clusters in each way."""
    if (fewest := min(counts)) < 2:
        raise DataError("clustered errors need at least two clusters")
    scale = fewest / (fewest - 1) * (1 if kind == "HC0" else float(ratio(n - 1, df)))
    sizes = " and ".join(f"{count:,}" for count in counts)
    return Correction(f"clustered, {sizes} clusters", scale, fewest - 1)


def row_correction(kind: str, n: int, df: float) -> Correction:
    """For HC0 to HC3."""
    return Correction(kind, float(ratio(n, df)) if kind == "HC1" else 1.0, df)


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
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        meat = self.meat + later.meat + (joint - left - right)
        return _Stretch(meat, head[:lags], tail[max(len(tail) - lags, 0) :], lags)


def usual_lags(n: Number) -> Array:
    """Newey and West's rule of thumb for so many rows."""
    return np.floor(4 * (n / 100) ** (2 / 9)).astype(int)


def _newey_west(given_lags: int | None, bread: Bread, scores: FittedRows, df: float) -> Covariance:
    n = scores.totals.counts.n
    lags = int(usual_lags(n)) if given_lags is None else check_whole("lags", given_lags, 0)
    if lags >= n:
        raise DataError(f"lags is {lags:,}, but there are only {n:,} rows")
    size = max(_VALUES_PER_PIECE // (bread.whitener.shape[1] + 1), 4 * lags, 256)

    def step(batch: DesignBatch, scales: Array) -> _Stretch:
        scales *= batch.used_weights()
        total, cascade = batch.row_counts().n, Cascade(_Stretch.merge)
        ends = None if batch.counts is None else np.cumsum(batch.used_counts())
        for start in range(0, max(total, 1), size):
            used = np.arange(start, min(start + size, total))
            if ends is not None:  # a row with a count appears that many times in a row
                used = np.searchsorted(ends, used, side="right")
            piece = bread.whiten(batch.rows.take(used))
            piece *= scales[used, None]
            cascade = cascade.pushed(_Stretch.of(piece, lags))
        return cascade.total()

    stretch, blind = _by_rows(bread, scores.in_order(), step, _Stretch.merge)
    return Covariance(f"Newey-West, {lags} lags", stretch.meat, df, blind)


def kind_of(given: str) -> str:
    """A user's `cov` in lineal's spelling. Letter case is free, and some other names are known."""
    folded = str(given).casefold()
    kind = _OTHER_NAMES.get(folded, folded.upper())
    if kind in _KINDS:
        return kind
    if "cluster" in folded or folded.startswith("crv"):
        raise ValueError(Message("for clustered errors, name their column in ", option("cluster")))
    raise bad_argument("cov", f"one of {', '.join(map(repr, _KINDS))}", given)


def choose_sandwich(kind: str, lags: int | None, is_clustered: bool) -> Sandwich | None:
    """The covariance of this `kind_of` and the other keywords of `ols`. None is classical."""
    if lags is not None and kind != "HAC":
        raise ValueError(Message(option("lags"), " applies only to ", option("cov", '"HAC"')))
    if is_clustered and kind not in ("classical", "HC0", "HC1"):
        clash = option("cluster"), " cannot be combined with ", option("cov", repr(kind))
        raise ValueError(Message(*clash))
    if is_clustered:
        return functools.partial(_clustered, kind)
    if kind == "HAC":
        return functools.partial(_newey_west, lags)
    return None if kind == "classical" else functools.partial(_heteroscedastic, kind)


def refuse_leverage(kind: str, model: str) -> None:
    """Refuse a covariance that needs the rows' leverage, which the `model` in words lacks."""
    if kind in ("HC2", "HC3"):
        problem = f" needs each row's leverage, which a fit with {model} does not have. Use "
        choices = option("cov", '"HC1"'), " or ", option("cluster")
        raise ValueError(Message(option("cov", f'"{kind}"'), problem, *choices))
