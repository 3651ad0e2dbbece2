"""The columns that are not in the formula, but say how each row counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from lineal import _core
from lineal.common import Array, Frame, Side
from lineal.errors import bad_argument, check_whole
from lineal.formula.limits import MAX_WAYS
from lineal.sources import Batch, Labels, Role, Source, common_index, is_table, read_column
from lineal.sources.alignment import check_labels

if TYPE_CHECKING:
    import pandas as pd

Clusters: TypeAlias = "Side | Frame | Sequence[Side]"  # one way, or several


class Dealing(NamedTuple):
    """Folds that rows are dealt to by their number, in a seeded order."""

    num_folds: int
    seed: int
    first_row: int = 0  # the number of rows that were dealt before this source's
    max_width: float = np.inf  # a design with more columns is not split
    is_default: bool = False  # the user named no number

    @classmethod
    def checked(cls, num_folds: object, seed: int) -> Dealing:
        """From what a user passed."""
        return cls(check_whole("folds", num_folds, 2, 10_000), check_whole("seed", seed, 0))

    def of(self, batch: Batch) -> Labels:
        """Each row's fold."""
        first = self.first_row + batch.start
        codes = _core.deal_folds(first, batch.count, self.num_folds, self.seed)
        return Labels(codes, list(map(str, range(self.num_folds))), "number")


class Singling(NamedTuple):
    """A fold for each of some rows, named by its number, and the fold `REST` for all others."""

    rows: Array  # sorted

    def of(self, batch: Batch) -> Labels:
        """Each row's fold."""
        own = self.rows[(self.rows >= batch.start) & (self.rows < batch.start + batch.count)]
        codes = np.zeros(batch.count, np.int32)
        codes[own - batch.start] = np.arange(1, len(own) + 1)
        return Labels(codes, [REST, *map(str, own.tolist())], "text")


REST = "rest"
FoldRule = Dealing | Singling  # folds that go by the rows' places


class Roles(NamedTuple):
    """Each is a column's name, or values for all the rows."""

    weights: str | Array | None = None
    counts: str | Array | None = None
    clusters: tuple[str | Labels, ...] = ()  # one for each way
    folds: str | Labels | FoldRule | None = None
    keys: tuple[str | Labels, ...] = ()  # of the groups that are fitted apart
    indexes: tuple[tuple[str, pd.Index], ...] = ()  # the row labels that pandas values came with

    def with_given(self, **given: Side | Dealing) -> Roles:
        """With some roles as a user passed them. None leaves a role as it is."""
        roles = self
        for role, side in given.items():
            if side is not None:
                is_named = isinstance(side, str | Dealing)
                value: Any = side if is_named else read_column(side, role, _form(role))
                roles = roles._replace(**{role: value}).with_labels_of(role, side)
        return roles

    def with_clusters(self, given: Clusters, source: Source) -> Roles:
        """From what a user passed for one way or several."""
        ways = _ways(given, source)
        if not 1 <= len(ways) <= MAX_WAYS:
            raise bad_argument("cluster", f"from 1 to {MAX_WAYS} columns", len(ways))
        return self._with_columns("clusters", ways)

    def with_keys(self, given: Clusters, source: Source) -> Roles:
        """The same for the columns that make groups."""
        return self._with_columns("keys", _ways(given, source))

    def _with_columns(self, role: str, columns: list[Any]) -> Roles:
        roles = self
        for column in columns:
            value = column if isinstance(column, str) else read_column(column, role, "label")
            values: Any = (*getattr(roles, role), value)
            roles = roles._replace(**{role: values}).with_labels_of(role, column)
        return roles

    def with_labels_of(self, name: str, values: object) -> Roles:
        """Holding the rows to the labels of `values`, if it has any."""
        if (index := common_index({name: values})) is None:
            return self
        for other_name, other in self.indexes[:1]:
            check_labels(other_name, other, name, index)
        return self._replace(indexes=(*self.indexes, (name, index)))

    def check_row_labels(self, raw: Batch) -> None:
        """Refuse a batch whose rows have other labels than the values that go with them."""
        for role, index in self.indexes:
            own = index if len(index) == raw.count else index[raw.start : raw.start + raw.count]
            check_labels("the data", raw.index, role, own)

    def has_arrays(self) -> bool:
        """Whether some values are matched to the rows by position."""
        return any(not isinstance(given, str) for _, given, _ in self.sides())

    def has_fold_rule(self) -> bool:
        """Whether the folds go by the rows' places."""
        return isinstance(self.folds, FoldRule)

    def sides(self) -> list[tuple[str, str | Array | Labels, Role]]:
        """Each role that takes values from the user, what was given for it, and how to read it."""
        sides: list[tuple[str, str | Array | Labels, Role]] = []
        if self is NO_ROLES:
            return sides
        for role, side in zip(self._fields, self):
            if side is not None and not isinstance(side, tuple):
                sides.append((role, side, _form(role)))
        for way in self.clusters:
            sides.append(("clusters", way, "label"))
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


def _ways(given: Any, source: Source) -> list[Any]:
    """A list of texts may be the names of columns, or one label for each row."""
    if is_table(given) and not isinstance(given, Mapping):
        return [given[name] for name in getattr(given, "column_names", None) or given.columns]
    if not isinstance(given, list | tuple):
        return [given]
    if all(isinstance(own, str) for own in given):
        if not source.is_matrix and len(given) <= MAX_WAYS and all(map(source.find, given)):
            return list(dict.fromkeys(given))
        is_short = len(set(given)) == len(given) <= 2 * MAX_WAYS and not source.is_matrix
        are_names = is_short and (len(given) <= 2 or any(map(source.find, given)))
        return list(given) if are_names else [given]
    are_columns = len(given) <= MAX_WAYS and any(np.ndim(own) == 1 for own in given)
    return list(given) if are_columns else [given]


def choose_folds(folds: int | Side, seed: int) -> Side | Dealing:
    """A number of folds is dealt. Anything else gives each row's fold."""
    check_whole("seed", seed, 0)
    if folds is None:
        return Dealing(10, seed, is_default=True)
    if isinstance(folds, str) or np.ndim(folds) > 0:
        return folds
    return Dealing.checked(folds, seed)
