"""What `scale`, `poly` and their kin need to know about a column, in a form that merges."""

import math
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.errors import DataError


class Spread(NamedTuple):
    """Weighted points with the same moments as a column, as far as its polynomial needs them."""

    points: Array
    weights: Array
    low: float
    high: float
    degree: int

    @classmethod
    def of(cls, values: Array, counts: Array | None, degree: int) -> "Spread":
        """Of the finite values, each repeated by its count."""
        weights = np.ones(len(values)) if counts is None else counts.astype(float)
        if not (is_used := np.isfinite(values) & (weights > 0)).all():
            values, weights = values[is_used], weights[is_used]
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
        return cls(values, weights, float(low), float(high), degree)._compressed()

    @property
    def size(self) -> float:
        """The number of values."""
        return float(round(self.weights.sum()))

    def recurrence(self, required_degree: int) -> tuple[list[float], list[float]]:
        """The centres and scales of the orthogonal polynomials, by Stieltjes' procedure."""
        if not len(self.points):
            raise DataError("has no values to learn from")
        origin = float(self.points[0])
        x = self.points - origin
        vectors = [np.sqrt(self.weights / self.weights.sum())]
        centres: list[float] = []
        scales: list[float] = []
        while True:
            following = x * vectors[-1]
            centres.append(origin + float(np.sum(following * vectors[-1])))
            for vector in reversed(vectors * 2):  # twice is enough to stay orthogonal
                following -= np.sum(following * vector) * vector
            scale = math.sqrt(np.sum(following * following))
            if len(scales) == self.degree or scale <= 1e-13 * (self.high - self.low):
                break
            scales.append(scale)
            vectors.append(following / scale)
        if len(scales) < required_degree:
            raise DataError(f"needs at least {required_degree + 1} distinct values")
        return centres, scales

    def _compressed(self) -> "Spread":
        """The Gauss quadrature of the points: degree + 1 of them that stand in for all."""
        if len(self.points) <= self.degree + 1:
            return self
        centres, scales = self.recurrence(required_degree=0)
        jacobi = np.diag(np.subtract(centres, centres[0])) + np.diag(scales, -1)
        points, vectors = np.linalg.eigh(jacobi)
        weights = vectors[0] ** 2 * self.weights.sum()
        return self._replace(points=points + centres[0], weights=weights)

    def merge(self, other: "Spread") -> "Spread":
        """Of both columns together."""
        points = np.append(self.points, other.points)
        weights = np.append(self.weights, other.weights)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Spread(points, weights, low, high, self.degree)._compressed()
