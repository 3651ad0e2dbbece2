"""Gradient descent over all the rows, epoch by epoch, until its loss is near the least there is."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.design import DesignMatrix, LinearPredictor, Totals
from lineal.factors import FactorMatrix
from lineal.solvers.penalized import PenalizedSolver, Penalty
from lineal.solvers.problems import PenalizedProblem
from lineal.solvers.scaling import Scaling
from lineal.solvers.sgd import FULL_BATCH, SgdSettings, SgdState, SgdStepper
from lineal.solvers.summary import SolverSummary
from lineal.solvers.whitening import MAX_WHITENED_WIDTH, Whitener

Reader = Callable[[], Iterable[DesignMatrix]]  # the rows of one pass, in pieces


class Epoch(NamedTuple):
    """Where the descent stands after a pass."""

    state: SgdState
    predictor: LinearPredictor
    residual_norm: float
    loss: float


class SgdSolver:
    """`matrix` measures the loss and `read` delivers the rows. They differ for a factor."""

    def __init__(
        self,
        settings: SgdSettings,
        matrix: DesignMatrix,
        read: Reader,
        standardize: bool,
        start: Array | None = None,
    ) -> None:
        self._settings, self._matrix, self._read, self._start = settings, matrix, read, start
        if matrix.design.width <= MAX_WHITENED_WIDTH:
            self._narrow: PenalizedProblem | None = PenalizedProblem.of(matrix, standardize)
            self.scaling = self._narrow.scaling
        else:
            self._narrow = None
            self.scaling = Scaling(matrix.moments(), matrix.design.formula.intercept, standardize)
        self._stepper = SgdStepper(settings, self.scaling)
        self._null_loss = float(self.scaling.sizes[-1]) ** 2 / 2

    def solve(
        self,
        max_epochs: int,
        tol: float,
        stops_early: bool,
        should_stop: Callable[[LinearPredictor], bool] | None = None,
    ) -> tuple[Epoch, list[float], SolverSummary]:
        """The last epoch, the loss after each, and the summary."""
        least = self._least_loss() if stops_early or self._narrow else math.nan
        history: list[float] = []
        for epoch in self._epochs():
            is_last = len(history) + 1 == max_epochs
            previous = history[-1] if history else self._null_loss
            allowed = self._null_loss * (2 if is_last else 100)
            if self._settings.batch_size == "full":  # whose loss never rises at a safe rate
                allowed = previous * (1 + 1e-9)
            self._settings.refuse_divergence(epoch.loss, allowed + 1e-9 * self._null_loss)
            history.append(epoch.loss)
            excess, earlier = epoch.loss - least, history[len(history) // 2] - least
            # A loss below the least shows a bad bound, so that is a gap too.
            slack = self._slack(epoch)
            gap = float(np.maximum(abs(excess) - slack, 0) / (epoch.loss or 1))
            has_settled = gap <= tol and previous - epoch.loss <= tol * epoch.loss + slack
            is_stuck = len(history) >= 200 and 0.9 * earlier < excess <= earlier
            if is_last or (stops_early and (has_settled or is_stuck)):
                break
            if should_stop is not None and should_stop(epoch.predictor):
                break
        converged = None if math.isnan(least) else gap <= tol
        return epoch, history, SolverSummary("gradient descent", converged, len(history), gap)

    def _slack(self, epoch: Epoch) -> float:
        """The error in a loss, from rounding or from residuals of 1e-10 of the response."""
        rounding = Totals.rounding_of(epoch.predictor, self.scaling.moments) / 16  # of a bound
        rounding_loss = rounding * (epoch.residual_norm + rounding) / self.scaling.weight
        return rounding_loss + 1e-20 * self._null_loss

    def _least_loss(self) -> float:
        """A bound from below, which is all that is taken from the exact solver.

        No history of losses could do: a stalled descent looks just like one that has arrived.
        """
        problem = self._narrow or PenalizedProblem.of(self._matrix, self.scaling.standardize)
        alpha = self._settings.l1 + self._settings.l2
        penalty = Penalty.checked(len(self._stepper.l1), self._settings.l1 / alpha if alpha else 0)
        best, _, _, summary = PenalizedSolver(penalty, aim=1e-13).solve(problem, np.array([alpha]))
        best = best._replace(slopes=best.slopes[0])
        loss = self._stepper.loss(best, self._matrix.residual_norm(best))
        if summary.method == "LSQR":  # whose gap is no bound
            return loss if summary.converged else 0.0
        return loss - summary.gap * 2 * self._null_loss

    def _epochs(self) -> Iterator[Epoch]:
        settings, stepper = self._settings, self._stepper
        is_automatic = settings.learning_rate == "auto"
        whitener = Whitener(stepper, self._matrix, self._narrow) if is_automatic else None
        whitening = whitener.first() if whitener else None
        num_directions = whitening.num_directions if whitening else 0
        batch_size = settings.first_batch(self._matrix, num_directions)
        if self._start is None:
            start = state = SgdState.zero(len(stepper.l1))
        else:
            start = state = stepper.state_at(self._start)
        previous_loss, streak = self._null_loss, 0
        while True:
            previous, state = state, start
            for piece, mean_weight in self._pieces(batch_size):
                state = stepper.pass_over(piece, mean_weight, state, batch_size, whitening)
            with np.errstate(all="ignore"):
                predictor = stepper.predictor(state)
                norm = self._matrix.residual_norm(predictor)
                loss = stepper.loss(predictor, norm)
            yield Epoch(state, predictor, norm, loss)

            start = state
            if is_automatic and batch_size == FULL_BATCH:
                # Nesterov's momentum, which starts again whenever the loss rises.
                streak = streak + 1 if loss < previous_loss else 0
                push = max(streak - 1, 0) / (streak + 2) * (state.slopes - previous.slopes)
                start = state._replace(slopes=state.slopes + push)
            elif is_automatic and settings.batch_size == "auto" and loss > 0.99 * previous_loss:
                # What is left is the noise of the batches, so they grow.
                batch_size = 4 * batch_size if 4 * batch_size < len(self._matrix) else FULL_BATCH
                start = state.resumed(state.steps / 4)
            if whitener and whitening and settings.l1:
                whitening = whitener.at(state)
            previous_loss = loss

    def _pieces(self, batch_size: int) -> Iterator[tuple[DesignMatrix, float]]:
        """Each with the mean weight of a row."""
        if batch_size == FULL_BATCH and isinstance(self._matrix, FactorMatrix):
            # The triangle has the gradient of all the rows, at the price of a few.
            stand_in = self._matrix.centred(self.scaling.centre)
            yield stand_in, self.scaling.weight / len(stand_in)
            return
        for piece in self._read():
            yield piece, self.scaling.weight / len(self._matrix)
