"""The estimate of a fit whose coefficients are restricted to a subspace."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen, lazy
from lineal.design import Dependence, Design, LinearPredictor, Moments
from lineal.factors.labelled import factor_from_state, factor_state
from lineal.inference.aliasing import cell_columns, null_space, probe_of
from lineal.inference.bread import Bread
from lineal.inference.covariance import Covariance
from lineal.inference.estimate import Estimate


class Restriction(NamedTuple):
    """What takes the solution for the free coefficients to all of them."""

    factor: _core.Factor  # of all the columns
    coefficients: Array
    basis: Array  # a column for each free coefficient
    free: Array  # their places
    has_free_intercept: bool
    is_unknown: Array  # at a bound that binds, or not determined by the data
    dependence: Dependence | None


class RestrictedEstimate(Estimate):
    """Its solution, rank and whitened coordinates are those of the free coefficients."""

    def __init__(
        self,
        design: Design,
        solution: _core.Solution,
        restriction: Restriction,
        covariance: Covariance | None = None,
        num_absorbed: int = 0,
    ) -> None:
        super().__init__(design, solution, covariance, num_absorbed)
        self.restriction = restriction
        self.factor, self.dependence = restriction.factor, restriction.dependence
        self.coefficients = frozen(restriction.coefficients)

    def _under(self, covariance: Covariance) -> RestrictedEstimate:
        parts = self.design, self.solution, self.restriction
        return RestrictedEstimate(*parts, covariance, self.num_absorbed)

    @lazy
    def slopes(self) -> Array:
        return np.nan_to_num(self.coefficients[self.intercept :])

    def _free_loadings(self) -> Array:
        is_kept = ~np.isnan(self.solution.coefficients())
        return self.unwhitener[self.restriction.free[is_kept]]

    @property
    def kept_columns(self) -> list[int]:
        return np.flatnonzero(~np.isnan(self.coefficients[self.intercept :])).tolist()

    @lazy
    def predictor(self) -> LinearPredictor:
        if self.restriction.has_free_intercept or not self.intercept:
            return LinearPredictor.through_means(self.factor, self.slopes, self.intercept)
        intercept = float(np.nan_to_num(self.coefficients[0]))
        return LinearPredictor(np.zeros(self.factor.width), self.slopes, intercept)

    @lazy
    def bread(self) -> Bread:
        is_free = self.restriction.has_free_intercept
        inner = Bread.of(self.solution, self.solution.factor(), is_free).whitener
        whitener = self.restriction.basis @ inner[int(not is_free) : -1]
        return Bread(
            self.predictor.centre, np.pad(whitener, [(int(not self.intercept), 1), (0, 0)])
        )

    @lazy
    def unit_errors(self) -> Array:
        errors = _core.column_norms(self.unwhitener.T) if self.solution.rank() else 0.0
        return np.where(self.restriction.is_unknown, np.nan, errors)

    @lazy
    def classical_errors(self) -> Array:
        return frozen(self.unit_errors * self.solution.sigma())

    def free_part(self, multiples: Array) -> Array:
        basis = self.restriction.basis[:, ~np.isnan(self.solution.coefficients())]
        part = multiples @ basis
        return part * (np.abs(part) > 1e-12 * (np.abs(multiples) @ np.abs(basis)))

    def with_fixed(self, multiples: Array, errors: Array) -> Array:
        rests_on_bound = (multiples != 0) @ self.restriction.is_unknown
        fixed_errors = np.where(rests_on_bound, np.nan, 0)
        return np.where(self.free_part(multiples).any(axis=1), errors, fixed_errors)

    def state(self) -> State:
        own, dependence = self.restriction._asdict(), self.dependence
        own |= {
            "factor": factor_state(self.factor),
            "dependence": dependence and dependence._asdict(),
        }
        return super().state() | {
            "factor": factor_state(self.solution.factor()),
            "restriction": own,
        }

    @classmethod
    def from_state(cls, state: State, design: Design) -> RestrictedEstimate:
        own = dict(state["restriction"])
        own["factor"], own["is_unknown"] = factor_from_state(own["factor"]), own["is_unknown"] > 0
        own["free"] = own["free"].astype(int)
        own["dependence"] = own["dependence"] and Dependence(**own["dependence"])
        restriction, factor = Restriction(**own), factor_from_state(state["factor"])
        is_free = restriction.has_free_intercept
        solution = _core.Solution.restore(factor, is_free, state["coef"], *state["norms"])
        covariance = state["covariance"] and Covariance(**state["covariance"])
        return cls(design, solution, restriction, covariance, int(state["num_absorbed"]))


def dependence_within(
    design: Design, factor: _core.Factor, held: _core.HeldFit
) -> Dependence | None:
    """Among all the coefficients, from the fit of the free ones."""
    if not (solution := held.reduced).num_aliased():
        return None
    basis, is_centred = held.basis, held.has_free_intercept
    intercept, moments = design.formula.intercept, Moments.of(factor)
    directions = (basis[:, int(is_centred) :] @ null_space(solution, is_centred))[int(intercept) :]
    errors = np.abs(basis) @ np.nan_to_num(solution.unit_errors())
    probe, is_involved = probe_of(directions, moments, factor.epsilons, errors, intercept)
    involved = np.flatnonzero(is_involved)
    is_of_cells = np.isin(involved - intercept, [-1, *cell_columns(design, moments)]).all()
    cell_probe = probe * (is_of_cells and len(design.levels) > 1)
    return Dependence(factor.means_high[0, :-1] * intercept, probe, cell_probe, involved.tolist())
