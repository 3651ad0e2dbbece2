"""Preconditioners that let a descent move as if its columns were uncorrelated.

They are made from the predictors alone. The response reaches the slopes only through the steps.
"""

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import DesignMatrix
from lineal.factors import FactorMatrix
from lineal.solvers.problems import PenalizedProblem
from lineal.solvers.sgd import SgdState, SgdStepper, Whitening
from lineal.solvers.svd import significant_svd

_MAX_SKETCH_VALUES = 1 << 24
MAX_WHITENED_WIDTH = 2000
MAX_REWHITENED_WIDTH = 400  # with an l1 penalty, for which each epoch is whitened anew


class Whitener:
    """Narrow data is whitened wholly. Wide data loses the strong directions that a sketch shows."""

    def __init__(
        self, stepper: SgdStepper, matrix: DesignMatrix, problem: PenalizedProblem | None
    ) -> None:
        scaling = stepper.scaling
        self._stepper, self._floor = stepper, 0.0
        self._offsets = (scaling.centre * scaling.unit_scales)[:-1]
        widest = MAX_REWHITENED_WIDTH if stepper.settings.l1 else MAX_WHITENED_WIDTH
        if problem is not None and problem.has_root and matrix.design.width <= widest:
            self._root = problem.root[:, :-1] * stepper.units
            return
        sketch = _sketch(matrix, scaling.centre, stepper.settings.seed)
        sketch *= scaling.unit_scales / scaling.weight**0.5
        _, values, directions = significant_svd(sketch[:, :-1])
        # The weakest directions of a sketch are mostly its own noise, and stand for all the rest.
        self._floor = np.quantile(values, 0.1) ** 2 if len(values) else 1.0
        self._root = (values[:, None] * directions)[values**2 > 4 * self._floor]

    def first(self) -> Whitening | None:
        """None where the columns are so little correlated that plain steps do as well."""
        stepper = self._stepper
        whitening, condition = self._for_ridge(stepper.l2)
        # Plain steps meet an l1 penalty exactly, which makes up for more correlation.
        if condition < (30 if stepper.settings.l1 else 3):
            return None
        return self._for_ridge(stepper.l2 + stepper.l1)[0] if stepper.settings.l1 else whitening

    def at(self, state: SgdState) -> Whitening:
        """l1 has no whitened step, so the parabola that touches it at `state` stands in."""
        l1 = self._stepper.l1
        # A slope that the gradient pulls away from zero gets room to go.
        sizes = np.maximum(np.abs(state.mean_slopes), np.abs(state.mean_gradient) - l1)
        return self._for_ridge(self._stepper.l2 + l1 / np.maximum(sizes, 1e-12))[0]

    def _for_ridge(self, ridge: Array) -> tuple[Whitening, float]:
        """Also gives the condition number that it removes."""
        if self._floor:  # by Woodbury's identity
            scales = 1 / np.sqrt(self._floor + ridge)
            _, values, directions = np.linalg.svd(self._root * scales, full_matrices=False)
            diagonal, gains = scales**2, 1 / (1 + values**2) - 1
            condition = 1 + values.max(initial=0) ** 2
        else:
            scales = 1 / np.sqrt(1 + ridge)
            root = np.vstack([self._root, np.diag(np.sqrt(ridge))]) if ridge.any() else self._root
            _, values, directions = significant_svd(root * scales, self._offsets * scales)
            diagonal, gains = np.zeros(len(ridge)), 1 / values**2
            condition = gains.max(initial=0) / gains.min(initial=np.inf)
        preconditioner = _core.Preconditioner(diagonal, directions * scales, gains)
        return Whitening(preconditioner, ridge, len(gains)), condition


def stream_whitening(stepper: SgdStepper, root: Array) -> Whitening:
    """From the root of the rows so far. A trace of ridge lets dependent columns through."""
    hessian = root[:, :-1].T @ root[:, :-1] + np.diag(stepper.l2 + 1e-10)
    directions, ones = np.linalg.inv(np.linalg.cholesky(hessian)), np.ones(len(hessian))
    return Whitening(_core.Preconditioner(0 * ones, directions, ones), stepper.l2, len(ones))


def _sketch(matrix: DesignMatrix, centre: Array, seed: int) -> Array:
    """Sums of the rows in random groups with random signs, which keep their sums of products."""
    if isinstance(matrix, FactorMatrix):
        matrix = matrix.centred(centre)
    rng, count = np.random.default_rng(seed), len(matrix)
    size = min(count, 256, max(8, _MAX_SKETCH_VALUES // len(centre)))
    scales = np.sqrt(matrix.weights) * rng.choice([-1.0, 1.0], count)
    return matrix.group_sums(centre, scales, rng.permutation(count) % size, size)
