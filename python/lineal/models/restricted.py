"""Applies the `bounds` and `constraints` of `ols` to an estimate."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.errors import ConvergenceWarning, warn
from lineal.inference import Estimate
from lineal.inference.restrictions import Combinations, read_equations
from lineal.inference.subspace import RestrictedEstimate, Restriction, dependence_within
from lineal.results.absorbed import AbsorbedModel
from lineal.results.model import LeastSquaresModel
from lineal.results.restricted import AbsorbedRestrictedFit, RestrictedFit
from lineal.solvers import SolverSummary
from lineal.solvers.bounds import Bounds, Ranges
from lineal.solvers.restricted import Point, RestrictedProblem


class Restrictions(NamedTuple):
    """As a user passed them."""

    bounds: Ranges
    constraints: Combinations | None

    def applied(self, free: Estimate) -> Restricted:
        """To the estimate without them."""
        design, values = free.design, free.coefficients
        bounds = Bounds.of({} if self.bounds is None else self.bounds, design)
        assert bounds is not None
        labels, equalities = list[str](), np.empty((0, len(values) + 1))
        if self.constraints is not None:
            labels, multiples, constants = read_equations(self.constraints, design.names)
            equalities = np.column_stack([multiples, -constants])
        elif ((bounds.lower < values) & (values < bounds.upper)).all():
            return Restricted(free, [], [], SolverSummary("active set", True, 1, 0.0))
        problem = RestrictedProblem(free.factor, free.intercept, bounds, equalities)
        point, summary = problem.solve()
        if not summary.converged:
            warn(f"the bounds that bind were not found. {summary}", ConvergenceWarning)
        estimate = _estimate_at(free, problem, point)
        binding = list(itertools.compress(design.names, point.is_held))
        return Restricted(estimate, list(dict.fromkeys(labels)), binding, summary)


class Restricted(NamedTuple):
    """An estimate, and what its fit says about the restrictions."""

    estimate: Estimate
    constraints: list[str]
    binding: list[str]
    solver: SolverSummary

    def fit(self, model: LeastSquaresModel) -> RestrictedFit:
        """For the model that holds the estimate."""
        if isinstance(model, AbsorbedModel):
            return AbsorbedRestrictedFit(model, *self[1:])
        return RestrictedFit(model, *self[1:])


def _estimate_at(free: Estimate, problem: RestrictedProblem, point: Point) -> RestrictedEstimate:
    (_, basis, places, is_centred), inner = point.subspace, point.solution
    is_aliased = np.zeros(len(point.values), bool)
    is_aliased[places] = np.isnan(inner.coefficients())
    # A bound that only just holds a coefficient does not single out this solution from others.
    is_firm = point.is_held & (problem.pulls(point) < -1000)
    loose = point if (is_firm == point.is_held).all() else problem.least(point.values, is_firm)
    assert loose is not None  # fewer are held than at the point
    _, loose_basis, _, is_loose_centred = loose.subspace
    dependence = dependence_within(
        free.design, free.factor, loose.solution, loose_basis, is_loose_centred
    )
    values = np.where(is_aliased & (point.values == 0), np.nan, point.values)
    is_unknown = is_aliased | point.is_held
    restriction = Restriction(
        free.factor, values, basis, places, is_centred, is_unknown, dependence
    )
    norms = inner.residual_norm, free.solution.total_norm
    solution = _core.Solution.restore(inner.factor(), is_centred, inner.coefficients(), *norms)
    return RestrictedEstimate(free.design, solution, restriction, None, free.num_absorbed)
