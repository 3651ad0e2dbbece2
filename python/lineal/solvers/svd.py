"""Singular value decompositions that keep the small columns beside the large ones."""

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, Number
from lineal.threads import interruptibly

# A usual decomposition errs by epsilons of the largest column, which spoils any this much smaller.
_MAX_SCALE_RATIO = 1e5


def significant_svd(matrix: Array, offsets: Number = 0.0) -> tuple[Array, Array, Array]:
    """U, S and Vt, less the directions that are only rounding error.

    `offsets` are what was subtracted from the columns, and so limits their precision.
    """
    norms = _core.column_norms(matrix)
    if not norms.all():  # an empty column has no rounding error, so it would hide that of others
        used, offsets = np.flatnonzero(norms), np.broadcast_to(offsets, len(norms))
        basis, values, part = significant_svd(matrix[:, used], offsets[used])
        directions = np.zeros((len(values), len(norms)))
        directions[:, used] = part
        return basis, values, directions
    if not len(norms):
        return matrix, norms, matrix[:0]
    if norms.max() > _MAX_SCALE_RATIO * norms.min():
        basis, values, directions = _by_jacobi(matrix)
    else:
        basis, values, directions = interruptibly(_by_usual_methods, matrix)
        norms = np.full_like(norms, norms.max())  # these err by epsilons of the largest column
    noise = EPSILON * np.hypot(16 * np.sqrt(len(norms)) * norms, offsets)
    is_kept = values > np.sqrt(np.einsum("kj,kj,j->k", directions, directions, noise**2))
    return basis[:, is_kept], values[is_kept], directions[is_kept]


def _by_usual_methods(matrix: Array) -> tuple[Array, Array, Array]:
    return _by_gram(matrix) or np.linalg.svd(matrix, full_matrices=False)


def _by_gram(matrix: Array) -> tuple[Array, Array, Array] | None:
    """For a wide matrix, through the small Gram matrix of its rows, where that loses little."""
    if not matrix.shape[1] > len(matrix) > 64:
        return None
    squares, basis = np.linalg.eigh(matrix @ matrix.T)
    directions = basis.T @ matrix
    values = np.sqrt(np.einsum("kj,kj->k", directions, directions))
    is_kept = squares > 1e-6 * squares[-1]
    if (values[~is_kept] > 1e-12 * values[-1]).any():  # small, and yet not an exact dependence
        return None
    return basis[:, is_kept], values[is_kept], directions[is_kept] / values[is_kept, None]


def _by_jacobi(matrix: Array) -> tuple[Array, Array, Array]:
    """Drmac and Veselic's method, whose accuracy no scaling of rows or columns can spoil."""
    from scipy.linalg.lapack import dgejsv

    is_wide = matrix.shape[1] > len(matrix)
    # joba=2 is LAPACK's "F", for a matrix that is scaled on either side.
    values, left, right, work, _, failure = dgejsv(matrix.T if is_wide else matrix, joba=2, jobp=0)
    if failure:
        raise np.linalg.LinAlgError("the singular value decomposition did not converge")
    basis, directions = (right, left) if is_wide else (left, right)
    return basis, values * (work[0] / work[1]), directions.T
