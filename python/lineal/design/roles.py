"""The columns that are not in the formula, but say how each row counts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Side
from lineal.errors import check_whole
from lineal.sources import Batch, Labels, Role, read_column


class Dealing(NamedTuple):
    """Folds that rows are dealt to by their number, in a seeded order."""

    num_folds: int
    seed: int
    first_row: int = 0  # the number of rows that were dealt before this source's
    max_width: float = np.inf  # a design with more columns is not split

    @classmethod
    def checked(cls, num_folds: object, seed: int) -> Dealing:
        """From what a user passed."""
        return cls(check_whole("folds", num_folds, 2, 10_000), check_whole("seed", seed, 0))

    def of(self, batch: Batch) -> Labels:
        """Each row's fold."""
        first = self.first_row + batch.start
        codes = _core.deal_folds(first, batch.count, self.num_folds, self.seed)
        return Labels(codes, list(map(str, range(self.num_folds))), "number")


class Roles(NamedTuple):
    """Each is a column's name, or values for all the rows."""

    weights: str | Array | None = None
    counts: str | Array | None = None
    clusters: str | Labels | None = None
    folds: str | Labels | Dealing | None = None
    keys: tuple[str, ...] = ()  # of the groups that are fitted apart

    def with_given(self, **given: Side | Dealing) -> Roles:
        """With some roles as a user passed them. None leaves a role as it is."""
        changes: dict[str, Any] = {}
        for role, side in given.items():
            if isinstance(side, str | Dealing):
                changes[role] = side
            elif side is not None:
                changes[role] = read_column(side, role, _form(role))
        return self._replace(**changes) if changes else self

    def sides(self) -> list[tuple[str, str | Array | Labels, Role]]:
        """Each role that takes values from the user, what was given for it, and how to read it."""
        sides: list[tuple[str, str | Array | Labels, Role]] = []
        if self is NO_ROLES:
            return sides
        for role, side in zip(self._fields, self):
            if side is not None and not isinstance(side, tuple):
                sides.append((role, side, _form(role)))
        for key in self.keys:
            sides.append(("keys", key, "label"))
        return sides

    def by_name(self) -> Roles:
        """The weights and counts that are columns' names, which is all that outlives the rows."""
        weights = self.weights if isinstance(self.weights, str) else None
        return Roles(weights, self.counts if isinstance(self.counts, str) else None)


NO_ROLES = Roles()


def _form(role: str) -> Role:
    return "number" if role in ("weights", "counts") else "label"


def choose_folds(folds: int | Side, seed: int) -> Side | Dealing:
    """A number of folds is dealt. Anything else gives each row's fold."""
    check_whole("seed", seed, 0)
    if isinstance(folds, str) or np.ndim(folds) > 0:  # type: ignore[arg-type]
        return folds
    return Dealing.checked(folds, seed)
