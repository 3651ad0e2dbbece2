"""The result of `ols` with bounds or constraints."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lineal.common import Array, State, lazy
from lineal.inference.hypotheses import overall_f
from lineal.inference.subspace import RestrictedEstimate
from lineal.results.absorbed import AbsorbedFit, AbsorbedModel
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.summary import Grid
from lineal.solvers import SolverSummary
from lineal.text import Formatter, quote_all


@dataclass(frozen=True, eq=False, repr=False)
class RestrictedFit(LeastSquaresFit):
    """The result of `lineal.ols` with `bounds` or `constraints`.

    Its `rank` counts the coefficients that are left free. A coefficient at a bound that binds has
    no standard error, and the others' take it as fixed there.

    Attributes
    ----------
    constraints : list of str
        The equalities that it meets.
    binding : list of str
        The coefficients that a bound holds back.
    solver : SolverSummary
        The `method`, `converged`, `iterations` and `gap`.

    Examples
    --------
    >>> fit = lineal.ols("mpg ~ weight + year", auto, bounds={"year": (0, 0.5)})
    >>> fit.binding, fit.se.round(2)
    (['year'], array([0.65, 0.  ,  nan]))
    """

    constraints: Sequence[str]
    binding: Sequence[str]
    solver: SolverSummary

    _kind = "restricted"
    title = "Restricted least squares"

    @property
    def converged(self) -> bool | None:
        """Whether the conditions for the least squares were measured to hold."""
        return self.solver.converged

    @property
    def iterations(self) -> int:
        """The ordinary fits that it took to find the bounds that bind."""
        return self.solver.iterations

    @property
    def _is_restricted(self) -> bool:
        return isinstance(self.model.estimate, RestrictedEstimate)

    @lazy
    def f(self) -> float:
        """NaN if a restriction binds, since all slopes being zero may then not be a sub-model."""
        return math.nan if self._is_restricted else overall_f(self.model.estimate)

    def _require_least_squares(self, work: str) -> None:
        if self._is_restricted:
            raise ValueError(f"{work} is not defined under bounds or constraints. Use test()")

    def _require_free_slopes(self, work: str) -> None:
        self._require_least_squares(work)

    def _lacks_error(self) -> Array:
        return super()._lacks_error() & ~np.isin(self.names, self.binding)

    def _f_lines(self, number: Formatter) -> list[str]:
        return [] if self._is_restricted else super()._f_lines(number)

    def _sections(self, number: Formatter) -> list[str | Grid]:
        lines = [f"Constraints: {', '.join(self.constraints)}"] * bool(self.constraints)
        if self.binding:
            names = quote_all(self.binding, 20)
            lines.append(f"At a bound: {names}. The other errors take these as fixed.")
        return [*super()._sections(number), "\n".join([*lines, str(self.solver)])]

    def _state(self) -> State:
        own = [list(self.constraints), list(self.binding), list(self.solver)]
        return super()._state() | {"restrictions": own}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        constraints, binding, solver = state["restrictions"]
        return cls(cls._model_from(state), constraints, binding, SolverSummary(*solver))


@dataclass(frozen=True, eq=False, repr=False)
class AbsorbedRestrictedFit(RestrictedFit, AbsorbedFit):
    """The same with absorbed effects, which stay free.

    Examples
    --------
    >>> lineal.ols("mpg ~ weight + year | origin", auto, constraints="year = 0.5").coef.round(3)
    array([-0.006,  0.5  ])
    """

    model: AbsorbedModel

    _kind = "absorbed_restricted"

    @property
    def converged(self) -> bool | None:
        """Whether the effects were found too, to their solver's tolerance."""
        return self.solver.converged and self.model.solver.converged
