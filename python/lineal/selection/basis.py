"""A model's columns in a basis that is updated, so that adding or removing one costs O(p^2)."""

import math
from collections.abc import Sequence

import numpy as np

from lineal import _core
from lineal.common import EPSILON, Array, lazy

Change = tuple[int, float]  # in the rank, and the residual norm that results
_DOUBTFUL = 1e-3  # of a column's norm. With less left of it, the rank rule must be asked


def _reflector(vector: Array, axis: int) -> Array:
    """The unit u for which I - 2uu' takes the vector onto an axis."""
    u = vector / np.linalg.norm(vector)
    u[axis] += math.copysign(1, u[axis])
    return u / np.linalg.norm(u)


def _triangle_of(matrix: Array) -> Array:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _reflect(u: Array, matrix: Array) -> None:
    matrix -= np.outer(2 * u, np.einsum("i,ij", u, matrix))


class _Outlook:
    """What one state of the basis says about every column."""

    def __init__(self, root: Array, duals: Array, noise: Array, members: list[int]) -> None:
        self.inside, self.outside = root[: len(members)], root[len(members) :]
        self.duals, self.noise, self.members = duals, noise, members
        self.place_of = {column: place for place, column in enumerate(members)}
        self.residual_norm = float(np.linalg.norm(self.outside[:, -1]))

    @lazy
    def dual_norms(self) -> Array:
        return np.sqrt(np.einsum("jk,jk->j", self.duals, self.duals))

    @lazy
    def losses(self) -> list[float]:
        """For each member, the part of the response that only it explains."""
        return (np.einsum("jk,k", self.duals, self.inside[:, -1]) / self.dual_norms).tolist()

    @lazy
    def remainders(self) -> Array:
        """What the members leave of each column: zero where that is only rounding error."""
        remainders = np.sqrt(np.einsum("ij,ij->j", self.outside, self.outside))
        is_doubtful = remainders < _DOUBTFUL + 1000 * self.noise
        is_doubtful[self.members] = False
        inherited = self.noise[self.members] @ np.abs(self.duals @ self.inside[:, is_doubtful])
        remainders[is_doubtful] *= remainders[is_doubtful] > self.noise[is_doubtful] + inherited
        return remainders

    @lazy
    def norms_with(self) -> list[float]:
        """For each column, the residual norm once it is added."""
        response, squares = self.outside[:, -1], np.where(self.remainders, self.remainders, 1) ** 2
        residuals = self.outside * (np.einsum("i,ij", response, self.outside) / squares)
        residuals -= response[:, None]
        return np.sqrt(np.einsum("ij,ij->j", residuals, residuals)).tolist()


class UpdatedBasis:
    """The factor's first `num_inside` columns are in the model, and its last is the response.

    The rows of `_root` are coordinates, of which the first span the model. A member's dual is
    orthogonal to all other members, so it is the direction that leaves with that member.
    """

    def __init__(self, factor: _core.Factor, num_inside: int, intercept: bool) -> None:
        from scipy.linalg import solve_triangular

        last = factor.width - 1
        self._members = _core.solve(factor.select([*range(num_inside), last]), intercept, 0).kept()
        self._aliased = set(range(num_inside)).difference(self._members)
        order = [*self._members, *sorted(self._aliased), *range(num_inside, last + 1)]
        ordered = factor.select(order)
        root, offsets = ordered.triangle, ordered.means_high[0] * math.sqrt(factor.weights[0])
        if not intercept:
            root = _triangle_of(np.vstack([offsets, root]))
        norms = _core.column_norms(root)
        sizes, norms = np.hypot(norms, offsets * intercept), np.where(norms > 0, norms, 1)
        root, rank, places = root / norms, len(self._members), np.argsort(order)

        self._unit = float(norms[-1])
        self._noise = (np.maximum(2 * ordered.epsilons, 16 * EPSILON) * sizes / norms)[places]
        self._duals = solve_triangular(root[:rank, :rank], np.eye(rank)) if rank else np.eye(0)
        self._root = np.ascontiguousarray(root[:, places])

    @lazy
    def _outlook(self) -> _Outlook:
        return _Outlook(self._root, self._duals, self._noise, self._members)

    @lazy
    def _replaceable(self) -> set[int]:
        """The members that an aliased column would take the place of."""
        outlook = self._outlook
        shares = np.abs(self._duals @ outlook.inside[:, sorted(self._aliased)])
        is_needed = shares.max(axis=1, initial=0) > 1e-9 * outlook.dual_norms
        return set(np.array(self._members, int)[is_needed].tolist())

    def without(self, columns: Sequence[int]) -> Change | None:
        """The effect of removing some columns. None if only a fresh fit can tell."""
        outlook = self._outlook
        if self._aliased and not self._replaceable.isdisjoint(columns):
            return None
        places = [outlook.place_of[column] for column in columns if column in outlook.place_of]
        losses = [outlook.losses[place] for place in places]
        if len(places) > 1:
            losses = outlook.inside[:, -1] @ np.linalg.qr(self._duals[places].T).Q
        return -len(places), math.hypot(outlook.residual_norm, *losses) * self._unit

    def including(self, columns: Sequence[int]) -> Change | None:
        """The effect of adding some columns. None if only a fresh fit can tell."""
        outlook = self._outlook
        new = [column for column in columns if outlook.remainders[column]]
        if len(new) <= 1:
            norm = outlook.norms_with[new[0]] if new else outlook.residual_norm
            return len(new), norm * self._unit
        diagonal = np.abs(_triangle_of(outlook.outside[:, [*new, -1]]).diagonal())
        if (diagonal[:-1] < 1e-5 + 1000 * self._noise[new].max()).any():
            return None
        return len(new), float(diagonal[-1]) * self._unit

    def remove(self, columns: Sequence[int]) -> None:
        """Make the change that `without` measured."""
        for column in columns:
            if column in self._aliased:
                self._aliased.remove(column)
                continue
            place = self._members.index(column)
            u = _reflector(self._duals[place], -1)
            _reflect(u, self._root[: len(u)])
            _reflect(u, self._duals.T)
            self._duals = np.delete(self._duals[:, :-1], place, axis=0)
            del self._members[place]
        self._look_again()

    def add(self, columns: Sequence[int]) -> None:
        """Make the change that `including` measured."""
        remainders = self._outlook.remainders
        for column in columns:
            if not remainders[column]:
                self._aliased.add(column)
                continue
            rank = len(self._members)
            _reflect(_reflector(self._root[rank:, column], 0), self._root[rank:])
            shares = np.einsum("jk,k", self._duals, self._root[:rank, column])
            self._duals = np.pad(self._duals, (0, 1))
            self._duals[:, rank] = np.append(-shares, 1) / self._root[rank, column]
            self._members.append(column)
        self._look_again()

    def _look_again(self) -> None:
        vars(self).pop("_outlook", None)
        vars(self).pop("_replaceable", None)
