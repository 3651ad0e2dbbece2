"""What a half-life leaves of the rows, and the count that errors then rest on."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError


def decays(count: int, half_life: float) -> Array:
    """The weights of so many rows, the last of which is the newest."""
    # The floor keeps the oldest rows counted, where their weight would underflow.
    return np.exp2(np.maximum(np.arange(1 - count, 1) / half_life, -600))


class Remembered(NamedTuple):
    """Of the rows that were used: the sum of their decays d, and Kish's (sum d)^2 / sum d^2."""

    total: float = 0.0
    effective: float = 0.0

    @classmethod
    def of(cls, used_decays: Array, counts: Array | float) -> "Remembered":
        """Each row counts as often as it repeats."""
        if not (total := float(np.sum(used_decays * counts))):
            return cls()
        return cls(total, 1 / float(np.sum((used_decays / total) ** 2 * counts)))

    @classmethod
    def of_run(cls, count: int, half_life: float) -> "Remembered":
        """Of so many rows in a row."""
        rate = np.log(2) / half_life
        total = np.expm1(-rate * count) / np.expm1(-rate)
        squares = np.expm1(-2 * rate * count) / np.expm1(-2 * rate)
        return cls(float(total), float(total**2 / squares)) if count else cls()

    @classmethod
    def inferred(cls, used: int, offered: int, weight: float, half_life: float) -> "Remembered":
        """For a file of release 0.1.0, which has the rows' decayed weight but not their places."""
        whole, most = cls.of_run(offered, half_life), cls.of_run(used, half_life).total
        least = most * 0.5 ** (max(offered - used, 0) / half_life)
        # A weight that dropped rows cannot explain holds precision weights too.
        is_of_decays = used < offered and least * (1 - 1e-9) <= weight <= most * (1 + 1e-9)
        share = weight / whole.total if is_of_decays else used / offered
        return cls(whole.total * share, whole.effective * share)

    def merge(self, newer: "Remembered", scale: float) -> "Remembered":
        """Once these rows have decayed by `scale`."""
        older = self._replace(total=self.total * scale)
        if not older.total or not newer.total:
            return older if older.total else newer
        total = older.total + newer.total
        squares = sum((part.total / total) ** 2 / part.effective for part in (older, newer))
        return Remembered(total, 1 / squares)

    def rescaled(self, factor: _core.Factor) -> _core.Factor:
        """The factor as if it had the effective number of rows."""
        if self.total < 1e-290:
            raise DataError("there are no rows to fit: all that were used have been forgotten")
        tally, scale = (factor.rows, self.effective, 0), self.effective / self.total
        weights, triangle = factor.weights * scale, factor.triangle * np.sqrt(scale)
        means = factor.means_high, factor.means_low
        return _core.Factor.from_parts(tally, weights, *means, triangle, factor.epsilons)
