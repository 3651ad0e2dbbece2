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
from lineal.solvers.restricted import solve_restricted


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
        solved, summary = solve_restricted(free.factor, free.intercept, bounds, equalities)
        if not summary.converged:
            warn(f"the bounds that bind were not found. {summary}", ConvergenceWarning)
        estimate = _estimate_at(free, solved)
        is_binding = solved.best.is_held.copy()
        if estimate.dependence is not None:  # another solution is as good, and may be off the bound
            is_binding[estimate.dependence.involved] = False
        binding = list(itertools.compress(design.names, is_binding.tolist()))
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


def _estimate_at(free: Estimate, solved: _core.RestrictedSolution) -> RestrictedEstimate:
    best, design = solved.best, free.design
    inner, places, is_centred = best.reduced, np.array(best.free, int), best.has_free_intercept
    values, is_unknown = best.values.copy(), best.is_held.copy()
    if inner.num_aliased():
        aliased = places[np.isnan(inner.coefficients())]
        is_unknown[aliased], values[aliased[values[aliased] == 0]] = True, np.nan
    dependence = dependence_within(design, free.factor, solved.loose)
    restriction = Restriction(
        free.factor, values, best.basis, places, is_centred, is_unknown, dependence
    )
    norms = inner.residual_norm, free.solution.total_norm
    solution = _core.Solution.restore(inner.factor(), is_centred, inner.coefficients(), *norms)
    return RestrictedEstimate(design, solution, restriction, None, free.num_absorbed)
