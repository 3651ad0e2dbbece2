"""Sum and polynomial contrasts: matrices with a row for each level, as R defines them."""

import numpy as np

from lineal.common import Array


def sum_contrasts(num_levels: int, base: int) -> Array:
    """Each column is one level less the base, so its coefficient is that level less the mean."""
    identity = np.eye(num_levels, dtype=np.int8)
    return np.delete(identity - identity[:, [base]], base, axis=1)


def polynomial_contrasts(num_levels: int) -> Array:
    """Orthonormal polynomials of degree 1, 2 and so on, at evenly spaced levels."""
    x = np.arange(num_levels) - (num_levels - 1) / 2
    basis = np.full((num_levels, num_levels), num_levels**-0.5)
    for degree in range(1, num_levels):
        column, lower = x * basis[:, degree - 1], basis[:, :degree]
        for _ in range(2):  # twice is enough to stay orthogonal
            column -= lower @ (column @ lower)
        basis[:, degree] = column / np.linalg.norm(column)
    return basis[:, 1:]


def polynomial_names(num_levels: int) -> list[str]:
    """Linear, quadratic and cubic, and then by degree."""
    return [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, num_levels))][: num_levels - 1]
