"""Gradient descent over all the rows, and its online form."""

import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import astuple, replace
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal.common import Array, State, frozen
from lineal.data.arrays import SparseSource
from lineal.errors import ConvergenceWarning, DataError, check_number, check_whole, warn
from lineal.fitting.arguments import bind, new_rows, observe, one_row_as_batch
from lineal.fitting.assembly import design_rows
from lineal.fitting.block import Block
from lineal.fitting.digest import Snapshot, digest, gather, no_rows
from lineal.fitting.held import SparseRows
from lineal.fitting.observations import Observations
from lineal.fitting.options import make_options
from lineal.fitting.plane import Plane, residual_norm
from lineal.formula.design import Design, numeric_design
from lineal.models.descent import Descent, Settings, auto_batch_size
from lineal.models.penalty import Penalty, solve
from lineal.models.problems import FactorProblem, Problem
from lineal.models.scaling import Scaling
from lineal.models.training import training_data
from lineal.results.penalized import DescentFit
from lineal.storage import Saveable

_MAX_FACTOR_WIDTH = 1000
_MAX_EXCESS = 8  # times the tolerance: under 1% by default
_MAX_HISTORY = 1000


def _read_numeric(data: Observations, standardize: bool) -> tuple[Any, Block, Scaling]:
    """Numeric rows in memory, and their scaling, without forming a factor."""
    formula = data.reader.formula
    rows: Any
    if isinstance(data.source, SparseSource):
        rows = SparseRows.read(data)
        rows = rows._replace(matrix=rows.matrix.tocsr())
        block, (weight, means, squares) = rows.block, rows.moments()
    else:
        block = next(data.using(design=numeric_design(formula)).blocks())
        data.check_sides(block.batch.count)
        rows = block.rows
        weight, means, squares = _core.column_moments(rows)
        if not np.isfinite(squares).all():
            block.explain_overflow()
    deviations = np.sqrt(squares / (weight or 1))
    return rows, block, Scaling(weight, means, deviations, formula.intercept, standardize)


def _norm_on(rows: Any, block: Block, plane: Plane) -> float:
    return (
        rows.residual_norm(plane) if isinstance(rows, SparseRows) else residual_norm(plane, block)
    )


def _minimiser(problem: Problem, settings: Settings) -> Array:
    alpha, width = settings.l1 + settings.l2, len(problem.scaling.means) - 1
    penalty = Penalty.checked(width, settings.l1 / alpha if alpha else 0, None, False)
    return solve(problem, penalty, np.array([alpha])).slopes[0]


def sgd(
    X: Any,
    y: Any = None,
    *,
    epochs: int | None = None,
    batch_size: int | str = "auto",
    learning_rate: float | str = "auto",
    schedule: str = "auto",
    l1: float = 0,
    l2: float = 0,
    seed: int = 0,
    tol: float = 1e-3,
    standardize: bool = True,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> DescentFit:
    """Minimise RSS / 2n + l1 * |b|_1 + l2 * |b|^2 / 2 by gradient descent.

    Columns are standardised internally, and `learning_rate` applies to that scale. `schedule` is
    "constant", "inverse_sqrt" or "inverse". Without `epochs`, it stops once the later half of the
    epochs has lowered the loss by less than the share `tol`.
    """
    settings = Settings(batch_size, learning_rate, schedule, l1, l2, seed).checked()
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress)
    )
    tolerance = check_number("tol", tol) if epochs is None else None
    fit, is_settled = fit_by_descent(data, settings, standardize, epochs, tolerance)
    if not is_settled:
        warn(
            f"the descent was still improving after {len(fit.loss_history):,} epochs, at a loss "
            f"of {fit.loss_history[-1]:.6g}. Set epochs= or tol=, or use ols, ridge or lasso",
            ConvergenceWarning,
        )
    return fit


def fit_by_descent(
    data: Observations | Snapshot,
    settings: Settings,
    standardize: bool,
    epochs: int | None,
    tol: float | None,
) -> tuple[DescentFit, bool]:
    """Also says whether the stopping rule was met, if there is one."""
    is_full = settings.batch_size == "full"
    problem: Problem | None = None
    passes: Callable[[], Iterable[Any]]
    norm_of: Callable[[Plane], float]
    if (
        isinstance(data, Observations)
        and data.source.is_matrix
        and data.reader.formula.is_whole_matrix
        and (
            not is_full
            or isinstance(data.source, SparseSource)
            or (data.reader.formula.matrix_width or 0) > _MAX_FACTOR_WIDTH
        )
    ):
        rows, block, scaling = _read_numeric(data, standardize)
        if not block.num_used():
            raise no_rows(block.dropped)
        design, counts, source = numeric_design(data.reader.formula), block.row_counts(), data
        descent = Descent.start(settings, scaling, block.num_used())
        options = descent.options(auto_batch_size(rows))
        passes, norm_of = lambda: [rows], lambda plane: _norm_on(rows, block, plane)
    else:
        if not is_full:
            if isinstance(data, Snapshot):
                raise DataError('an accumulator keeps no rows, so it needs batch_size="full"')
            data.source.require_repeatable("sgd (unlike lineal.SGD)")
        found = digest(data)
        design, counts, source, factor = found.design, found.counts, found.data, found.factor()  # type: ignore[assignment]
        problem = FactorProblem(factor, design.formula.intercept, standardize)
        scaling = problem.scaling
        descent = Descent.start(settings, scaling, factor.rows)
        norm_of = lambda plane: plane.residual_norm(factor)  # noqa: E731
        if is_full:
            # The triangle has the gradient of all the rows, at the price of a few.
            bias = (scaling.means - scaling.centre) * scaling.weight**0.5
            matrix = np.vstack([factor.triangle, bias])
            descent = descent._replace(num_rows=len(matrix))
            passes = lambda: [_core.Rows([matrix], len(matrix), None, None, 1)]  # noqa: E731
        elif found.block is not None:
            rows = design_rows(found.block, design)
            passes = lambda: [rows]  # noqa: E731
        else:
            passes = lambda: (block.rows for block in source.blocks())  # noqa: E731
        options = descent.options(auto_batch_size(None), is_centred=is_full)

    start = scaling.total_norm() ** 2 / (2 * scaling.weight)
    # Small data takes few steps per epoch, so it gets more epochs.
    limit = (
        max(200, min(5000, int(1e8 / descent.num_rows)))
        if epochs is None
        else check_whole("epochs", epochs, 1)
    )
    history: list[float] = []
    is_settled = False
    while len(history) < limit and not is_settled:
        for some_rows in passes():
            descent = descent.after(some_rows, options)
        with np.errstate(all="ignore"):
            norm = norm_of(plane := descent.plane())
            history.append(descent.objective(plane, norm))
        if settings.learning_rate != "auto":
            previous = history[-2] if len(history) > 1 else start
            allowed = (
                previous + 1e-9 * start
                if is_full
                else start * (2 if len(history) == limit else 100)
            )
            descent.refuse_divergence(history[-1], allowed)
        if tol is not None and len(history) >= 2 and descent.state[3] >= 200:
            is_settled = abs(history[len(history) // 2 - 1] - history[-1]) <= tol * (
                history[-1] + 1e-9 * start
            )
    if tol is not None and settings.learning_rate == "auto" and design.width <= _MAX_FACTOR_WIDTH:
        # Nearly dependent columns stall a descent in a way that no stopping rule can see.
        problem = problem or training_data(data, None, standardize).whole
        best = descent.moved_to(_minimiser(problem, settings))
        best_norm = norm_of(best.plane())
        best_loss = best.objective(best.plane(), best_norm)
        if history[-1] > (1 + _MAX_EXCESS * tol) * best_loss + 1e-9 * start:
            descent, plane, norm, history[-1] = best, best.plane(), best_norm, best_loss
        is_settled = True
    fit = DescentFit(
        _design=design,
        _plane=plane,
        _totals=scaling.totals(counts, plane, norm),
        _data=source,
        _descent=descent,
        loss_history=frozen(np.array(history)),
    )
    return fit, is_settled or tol is None


class SGD(Saveable):
    """Online gradient descent: each `add` makes one pass over its rows, and keeps none.

    The keywords are those of `sgd`. A fit's `loss_history` is the loss on each of the latest
    additions, measured before it was learned from.
    """

    kind = "sgd"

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
        make_options(missing=missing)
        self._settings = Settings(batch_size, learning_rate, schedule, l1, l2, seed).checked()
        self._flags: State = {
            "standardize": standardize,
            "intercept": intercept,
            "missing": missing,
        }
        self._lock = threading.Lock()
        self._design: Design | None = None
        self._descent: Descent | None = None
        self._counts: tuple[int, int, dict[str, int]] = (0, 0, {})
        self._history: list[float] = []

    @property
    def n(self) -> int:
        return self._counts[0]

    def resume(self, fit: DescentFit) -> None:
        """Continue from where `sgd` stopped."""
        if not isinstance(fit._descent, Descent) or fit._design.levels:
            raise ValueError("only a numeric fit that sgd made in this process can be resumed")
        with self._lock:
            self._design, self._descent = (
                fit._design,
                fit._descent._replace(settings=self._settings),
            )
            self._counts = fit.n, fit.n_dropped, fit.dropped

    def add(self, X: Any, y: Any, *, weights: Any = None, counts: Any = None) -> Self:
        """Learn from one row or many. A failure changes nothing."""
        if np.ndim(y) == 0:
            X, y = one_row_as_batch(X), [y]
        options = make_options(weights, counts, self._flags["missing"])
        with self._lock:
            if self._design is None:
                data = observe(X, y, self._flags["intercept"], 1, options)
            else:
                data = bind(self._design.formula, new_rows(self._design.formula, X, y), options)
            rows, block, scaling = _read_numeric(data, self._flags["standardize"])
            if block.num_used():
                self._learn(rows, block, scaling)
            self._design = numeric_design(data.reader.formula)
            n, n_dropped, dropped = block.row_counts()
            before = self._counts[2]
            dropped = before | {
                name: before.get(name, 0) + count for name, count in dropped.items()
            }
            self._counts = self._counts[0] + n, self._counts[1] + n_dropped, dropped
        return self

    def _learn(self, rows: Any, block: Block, own: Scaling) -> None:
        before = self._descent or Descent.start(self._settings, replace(own, weight=0), 0)
        loss = _norm_on(rows, block, before.plane()) ** 2 / (2 * own.weight)
        descent = before._replace(
            scaling=before.scaling.pooled(own), num_rows=before.num_rows + block.num_used()
        )
        descent = descent.after(rows, descent.options(auto_batch_size(rows)))
        # Standardised slopes this large explain far more variation than there is.
        descent.refuse_divergence(float(np.abs(descent.state[0]).max(initial=0)), 1e6)
        self._descent, self._history = descent, [*self._history[1 - _MAX_HISTORY :], loss]

    def fit(self) -> DescentFit:
        """The model so far. Later rows do not change it."""
        with self._lock:
            if self._descent is None:
                raise no_rows(self._counts[2])
            plane = self._descent.plane()
            return DescentFit(
                _design=self._design,
                _plane=plane,
                _totals=self._descent.scaling.totals(self._counts, plane, math.nan),
                loss_history=frozen(np.array(self._history)),
            )

    def state(self) -> State:
        with self._lock:
            descent = self._descent
            return {
                "settings": self._settings._asdict() | self._flags,
                "design": self._design and self._design.state(),
                "descent": descent and [astuple(descent.scaling), descent.num_rows, descent.state],
                "counts": self._counts,
                "history": self._history,
            }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(**state["settings"])
        self._design = state["design"] and Design.from_state(state["design"])
        if state["descent"]:
            scaling, num_rows, parts = state["descent"]
            self._descent = Descent(self._settings, Scaling(*scaling), num_rows, tuple(parts))
        self._counts, self._history = tuple(state["counts"]), list(state["history"])
        return self
