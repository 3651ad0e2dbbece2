"""Each coefficient's robust error beside a wide category, with no matrix over pairs of levels."""

import math
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.design import FittedRows
from lineal.factors import LabelledFactor
from lineal.inference.covariance import Covariance, cluster_correction, row_correction
from lineal.inference.elimination import Elimination
from lineal.inference.wide_meat import Meat, meat_by_clusters, meat_by_rows


class WideErrors(NamedTuple):
    """`covariance` is that of the fit within levels."""

    errors: Array
    covariance: Covariance
    f: float | None  # None where it needs the whole matrix


def _blind_lengths(elimination: Elimination, meat: Meat) -> Array:
    """How much of each coefficient's loadings lies where the sandwich can see no error."""
    shared, special, own, levels = elimination.loadings
    count = len(meat.own)
    on_special = shared[:, shared.shape[1] - len(special) :]
    squares = (own * meat.is_lone[levels]) ** 2 + on_special**2 @ meat.is_lone[special]
    if meat.blind.size:
        directions = meat.blind / np.linalg.norm(meat.blind, axis=0)
        directions[np.flatnonzero(meat.is_lone)] = 0
        basis, values, _ = np.linalg.svd(directions, full_matrices=False)
        basis = basis[:, values > 1e-7]
        lengths = shared @ np.vstack([basis[count:], basis[special]]) + own[:, None] * basis[levels]
        squares += np.sum(lengths**2, axis=1)
    return np.sqrt(squares)


def _overall_f(elimination: Elimination, meat: Meat) -> float:
    """Wald's, where the levels' block is diagonal. An intercept is free to take any value."""
    effects, roots = elimination.within.solution.effects(), np.sqrt(elimination.weights)
    count, has_intercept = len(effects), elimination.design.formula.intercept
    if meat.is_lone.any() or meat.blind.size or not meat.own.min() > 1e-14 * meat.own.max():
        return math.nan
    means = elimination.offsets[:, -1] + elimination.centre[-1] * (not has_intercept)
    # The fit and the constant, in both kinds of coordinate.
    on_levels = np.column_stack([means * roots, roots])
    on_slopes = np.column_stack([effects, 0 * effects])
    shares = meat.cross[:, :count] / meat.own[:, None]
    rest = on_slopes - shares.T @ on_levels
    complement = meat.shared[:count, :count] - shares.T @ meat.cross[:, :count]
    products = (
        on_levels.T @ (on_levels / meat.own[:, None])
        + rest.T @ np.linalg.lstsq(complement, rest)[0]
    )
    wald = products[0, 0] - has_intercept * products[0, 1] ** 2 / products[1, 1]
    return float(wald / (len(roots) + count - has_intercept))


def wide_errors(
    kind: str, elimination: Elimination, scores: FittedRows, labelled: LabelledFactor
) -> WideErrors:
    """For HC0 to HC3, or one way of clustering."""
    within, n = elimination.within, scores.totals.counts.n
    count, df = within.solution.rank(), within.df_resid
    f: float | None
    if scores.data.roles.clusters:
        meat, num_clusters = meat_by_clusters(elimination, scores, labelled)
        correction = cluster_correction(kind, [num_clusters], n, df)
        num_slopes = count + len(meat.own) - elimination.design.formula.intercept
        f = math.nan if num_clusters <= num_slopes else None
    else:
        meat, correction = meat_by_rows(kind, elimination, scores), row_correction(kind, n, df)
        f = _overall_f(elimination, meat) / correction.scale
    scale = correction.scale if df > 0 else math.nan
    shared, _, own, levels = elimination.loadings
    products = shared @ meat.shared + 2 * own[:, None] * meat.cross[levels]
    variances = (np.einsum("jk,jk->j", products, shared) + own**2 * meat.own[levels]) * scale
    lengths, blind_lengths = elimination.unit_errors, _blind_lengths(elimination, meat)
    is_unknown = np.isnan(lengths) | within.is_unmeasured(variances, lengths, blind_lengths)
    errors = np.where(is_unknown, np.nan, np.sqrt(np.maximum(variances, 0)))
    of_slopes = meat.shared[:count, :count] * scale
    return WideErrors(
        errors, Covariance(correction.label, of_slopes, correction.df, of_slopes[:0]), f
    )
