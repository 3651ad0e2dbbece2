"""Gradient descent on rows as they arrive."""

from __future__ import annotations

import math
import threading
from typing import Self

import numpy as np

from lineal import _core
from lineal.common import Array, Matrix, Side, State, Vector, frozen
from lineal.design import Design, DesignMatrix, LinearPredictor, ModelData, Moments, RowCounts
from lineal.design.arguments import one_row_as_batch, open_new_rows
from lineal.factors import read_factor
from lineal.factors.labelled import factor_from_state, factor_state
from lineal.factors.matrix import in_place
from lineal.models.arguments import check_settings, model_data
from lineal.results.model import FittedModel
from lineal.results.penalized import DescentFit
from lineal.solvers import Scaling, SolverSummary
from lineal.solvers.sgd import SgdSettings, SgdState, SgdStepper
from lineal.solvers.whitening import stream_whitening
from lineal.sources import NoRows
from lineal.storage import Saveable

_MAX_HISTORY = 1000
_MAX_WHITENED_WIDTH = 64  # each add decomposes a matrix of this size


class SGD(Saveable):
    """Online gradient descent: each `add` makes one pass over its rows, and keeps none.

    Columns are standardised by the rows so far, and up to 64 of them are whitened too. It measures
    no gap, so its fits have `converged` None.

    Parameters
    ----------
    batch_size, learning_rate, schedule, l1, l2, seed, standardize
        As in `sgd`. An automatic batch does not grow.
    intercept, missing
        As in `ols`.

    Examples
    --------
    >>> model, x = lineal.SGD(), np.linspace(0, 1, 100)
    >>> for _ in range(50):
    ...     model = model.add(x, 1 + 2 * x)
    >>> model.fit().coef.round(2)
    array([1., 2.])
    """

    _kind = "sgd"

    def __init__(
        self,
        *,
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        schedule: str = "auto",
        l1: float = 0,
        l2: float = 0,
        seed: int = 0,
        standardize: bool = True,
        intercept: bool = True,
        missing: str = "raise",
    ) -> None:
        check_settings(missing, None)
        self._settings = SgdSettings(batch_size, learning_rate, schedule, l1, l2, seed).checked()
        self._standardize, self._intercept, self._missing = standardize, intercept, missing
        self._lock = threading.Lock()
        self._design: Design | None = None
        self._checkpoint: tuple[Scaling, float, SgdState] | None = None  # with the stored rows
        self._factor: _core.Factor | None = None  # of all the rows, while it whitens the steps
        self._start: tuple[Array, float] | None = None  # slopes to jump to, and their steps
        self._counts = RowCounts()
        self._history: list[float] = []

    @property
    def n(self) -> int:
        """The number of rows learned from so far."""
        return self._counts.n

    def resume(self, fit: DescentFit) -> None:
        """Continue from where `sgd` stopped.

        Parameters
        ----------
        fit : DescentFit
            A fit with no categories, which `sgd` made in this process.

        Examples
        --------
        >>> learner = lineal.SGD()
        >>> learner.resume(lineal.sgd([1, 2, 3], [3, 5, 7]))
        >>> learner.add([4], 9).n
        4
        """
        if fit.checkpoint is None or fit.model.design.levels:
            raise ValueError("only a numeric fit that sgd made in this process can be resumed")
        scaling, num_rows, state = fit.checkpoint
        with self._lock:
            self._factor = None
            self._design, self._counts = fit.model.design, fit.model.totals.counts
            # The steps that led here count as many, so that a few new rows do not undo them.
            self._checkpoint = scaling, num_rows, state.resumed(fit.iterations * num_rows / 32)

    def add(self, X: Matrix, y: Vector, *, weights: Side = None, counts: Side = None) -> Self:
        """Learn from one row or many. A failure changes nothing.

        Parameters
        ----------
        X, y, weights, counts
            As in `ols`, with numeric columns. A single number as `y` makes `X` one row.

        Returns
        -------
        SGD
            This object.

        Examples
        --------
        >>> lineal.SGD().add([[1], [2]], [3, 5]).add([3], 7).n
        3
        """
        rows: tuple[object, object] = (one_row_as_batch(X), [y]) if np.ndim(y) == 0 else (X, y)
        with self._lock:
            intercept = self._intercept
            if self._design is not None:  # the formula then says whether there is an intercept
                formula, intercept = self._design.formula, True
                rows = formula, open_new_rows(formula, *rows)
            data = model_data(*rows, intercept, 1, weights, counts, self._missing)
            if len(matrix := in_place(data)):
                self._learn(matrix, self._factor_with(data, matrix.design.width))
            self._design, self._counts = matrix.design, self._counts.merge(matrix.row_counts())
        return self

    def _factor_with(self, data: ModelData, width: int) -> _core.Factor | None:
        """Of the earlier rows and these, if the steps are whitened."""
        has_plain_steps = self._settings.l1 or self._settings.learning_rate != "auto"
        lacks_earlier_rows = self._checkpoint and not self._factor
        if has_plain_steps or lacks_earlier_rows or width > _MAX_WHITENED_WIDTH:
            return None
        factor = read_factor(data).select()
        return _core.Factors([self._factor, factor]).total(1) if self._factor else factor

    def _learn(self, matrix: DesignMatrix, factor: _core.Factor | None) -> None:
        moments, intercept = matrix.moments(), matrix.design.formula.intercept
        first = Scaling(moments._replace(weight=0), intercept, self._standardize)
        old, num_rows, state = self._checkpoint or (first, 0, SgdState.zero(matrix.design.width))
        norm = matrix.residual_norm(SgdStepper(self._settings, old).predictor(state))
        new = Scaling(old.moments.merge(moments), intercept, old.standardize)
        num_rows += len(matrix)
        stepper, batch_size = SgdStepper(self._settings, new), self._settings.first_batch(matrix)
        root = whitening = None
        if factor:
            rows = np.vstack([factor.triangle / new.weight**0.5, factor.means_high - new.centre])
            whitening = stream_whitening(stepper, root := rows * new.unit_scales)
        state = state.rescaled(old, new, root)
        if self._start is not None:
            state = stepper.state_at(*self._start)
        state = stepper.pass_over(matrix, new.weight / num_rows, state, batch_size, whitening)
        # Standardised slopes this large explain far more variation than there is.
        self._settings.refuse_divergence(float(np.abs(state.slopes).max(initial=0)), 1e6)
        state = state.updated(old, new) if self._start is None else state
        self._checkpoint, self._factor = (new, num_rows, state), factor
        self._start = None
        self._history = [*self._history[1 - _MAX_HISTORY :], norm * norm / (2 * moments.weight)]

    def fit(self) -> DescentFit:
        """Give the model so far. Later rows do not change it.

        Returns
        -------
        DescentFit
            Its `loss_history` is the loss on each of the latest additions, measured before it was
            learned from. Its `iterations` are the steps taken.

        Examples
        --------
        >>> x = np.linspace(0, 1, 10_000)
        >>> lineal.SGD().add(x, 1 + 2 * x).fit().coef.round(2)
        array([1., 2.])
        """
        with self._lock:
            self._counts.require_some()
            assert self._checkpoint and self._design
            scaling, _, state = self._checkpoint
            predictor = SgdStepper(self._settings, scaling).predictor(state)
            totals = scaling.totals(self._counts, predictor, math.nan)
            data = ModelData(NoRows(), self._design.formula)
            summary = SolverSummary("gradient descent", None, int(state.steps), math.nan)
            model = FittedModel(data, self._design, predictor, totals)
            model.moments = scaling.moments
            return DescentFit(model, summary, frozen(np.array(self._history)))

    def _state(self) -> State:
        settings = {
            name: own for name, own in self._settings._asdict().items() if name != "shuffle"
        }
        flags = {"standardize": self._standardize, "intercept": self._intercept}
        with self._lock:
            descent = None
            if self._checkpoint:
                scaling, num_rows, state = self._checkpoint
                columns = [*scaling.moments, scaling.intercept, scaling.standardize]
                descent = [columns, num_rows, list(state)]
            return {
                "settings": settings | flags | {"missing": self._missing},
                "design": self._design and self._design.state(),
                "descent": descent,
                "factor": self._factor and factor_state(self._factor),
                "counts": list(self._counts),
                "history": self._history,
            }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        self = cls(**state["settings"])
        self._design = state["design"] and Design.from_state(state["design"])
        if state["descent"]:
            (*moments, intercept, standardize), num_rows, parts = state["descent"]
            scaling = Scaling(Moments(*moments), intercept, standardize)
            self._checkpoint = scaling, num_rows, SgdState(*parts)
            self._factor = factor_from_state(state["factor"]) if state.get("factor") else None
        self._counts, self._history = RowCounts(*state["counts"]), list(state["history"])
        return self


def steer(learner: SGD, settings: SgdSettings, slopes: Array | None, rows_behind: float) -> None:
    """Set how the next `add` goes, and any slopes for it to start from, which so many rows gave."""
    learner._settings = settings
    # Slopes that were assigned count for some steps, so that a few new rows do not undo them.
    learner._start = None if slopes is None else (slopes, max(rows_behind / 32, 100))


def with_unlearned(learner: SGD, plane: LinearPredictor, slopes: Array | None) -> LinearPredictor:
    """The plane, with the given slopes for columns that the learner's rows say nothing about."""
    if slopes is None or learner._checkpoint is None:
        return plane
    scales = learner._checkpoint[0].unit_scales
    return plane._replace(slopes=np.where(scales[:-1] * scales[-1] > 0, plane.slopes, slopes))
