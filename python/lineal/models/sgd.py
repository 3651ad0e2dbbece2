"""Gradient descent over all the rows, epoch by epoch."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, frozen
from lineal.errors import ConvergenceWarning, DataError, check_number, check_whole, warn
from lineal.fitting.assembly import design_rows
from lineal.fitting.digest import Snapshot, digest, gather, no_rows
from lineal.fitting.observations import Observations
from lineal.fitting.options import make_options
from lineal.fitting.plane import Plane
from lineal.formula.design import Design, numeric_design
from lineal.models.descent import Descent, NumericRows, Settings, auto_batch_size
from lineal.models.penalty import Penalty, solve
from lineal.models.problems import FactorProblem, Problem
from lineal.models.training import training_data
from lineal.results.penalized import DescentFit

_MAX_FACTOR_WIDTH = 1000
_MAX_EXCESS = 8  # times the tolerance: under 1% by default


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


class _Course(NamedTuple):
    """What a descent runs over."""

    design: Design
    data: Observations | None
    counts: Any
    start: Descent
    options: _core.SgdOptions
    epoch: Callable[[], Iterable[Any]]  # the rows of one pass, in pieces
    residual_norm: Callable[[Plane], float]
    problem: Callable[[], Problem]


def _over_matrix(data: Observations, settings: Settings, standardize: bool) -> _Course:
    found = NumericRows.read(data, standardize)
    if not found.block.num_used():
        raise no_rows(found.block.dropped)
    start = Descent.start(settings, found.scaling, found.block.num_used())
    return _Course(
        numeric_design(data.reader.formula),
        data,
        found.block.row_counts(),
        start,
        start.options(auto_batch_size(found.rows)),
        lambda: [found.rows],
        found.residual_norm,
        lambda: training_data(data, None, standardize).whole,
    )


def _over_digest(data: Observations | Snapshot, settings: Settings, standardize: bool) -> _Course:
    """A first pass finds the levels and the factor, which then gives each epoch's loss."""
    is_full = settings.batch_size == "full"
    if not is_full:
        if isinstance(data, Snapshot):
            raise DataError('an accumulator keeps no rows, so it needs batch_size="full"')
        data.source.require_repeatable("sgd (unlike lineal.SGD)")
    found = digest(data)
    factor, held = found.factor(), []
    problem = FactorProblem(factor, found.design.formula.intercept, standardize)
    scaling, num_rows = problem.scaling, factor.rows
    if is_full:  # the triangle has the gradient of all the rows, at the price of a few
        matrix = np.vstack(
            [factor.triangle, (scaling.means - scaling.centre) * scaling.weight**0.5]
        )
        held, num_rows = [_core.Rows([matrix], len(matrix), None, None, 1)], len(matrix)
    elif found.block is not None:
        held = [design_rows(found.block, found.design)]
    start = Descent.start(settings, scaling, num_rows)
    return _Course(
        found.design,
        found.data,
        found.counts,
        start,
        start.options(auto_batch_size(None), is_centred=is_full),
        lambda: held if held or not found.data else (block.rows for block in found.data.blocks()),
        lambda plane: plane.residual_norm(factor),
        lambda: problem,
    )


def _course(data: Observations | Snapshot, settings: Settings, standardize: bool) -> _Course:
    if isinstance(data, Observations) and data.source.is_matrix:
        formula = data.reader.formula
        is_narrow = (
            data.source.is_dense_block() and (formula.matrix_width or 0) <= _MAX_FACTOR_WIDTH
        )
        if formula.is_whole_matrix and not (is_narrow and settings.batch_size == "full"):
            return _over_matrix(data, settings, standardize)
    return _over_digest(data, settings, standardize)


def _minimiser(problem: Problem, settings: Settings) -> Array:
    alpha, width = settings.l1 + settings.l2, len(problem.scaling.means) - 1
    penalty = Penalty.checked(width, settings.l1 / alpha if alpha else 0, None, False)
    return solve(problem, penalty, np.array([alpha])).slopes[0]


def _epochs(course: _Course, count: int) -> Iterator[Descent]:
    descent = course.start
    for _ in range(count):
        for rows in course.epoch():
            descent = descent.after(rows, course.options)
        yield descent


def _overlapped(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
    """As `map`, on a second thread, while this one produces the items."""
    with ThreadPoolExecutor(1) as pool:
        return pool.map(function, items)


def fit_by_descent(
    data: Observations | Snapshot,
    settings: Settings,
    standardize: bool,
    epochs: int | None,
    tol: float | None,
) -> tuple[DescentFit, bool]:
    """Also says whether the stopping rule was met, if there is one."""
    course = _course(data, settings, standardize)
    descent, scaling = course.start, course.start.scaling
    null_loss = scaling.total_norm() ** 2 / (2 * scaling.weight)
    floor = 1e-9 * null_loss  # lets an exact fit settle
    # Short data takes few steps per epoch, so it gets more epochs.
    limit = (
        max(200, min(5000, int(1e8 / descent.num_rows)))
        if epochs is None
        else check_whole("epochs", epochs, 1)
    )

    def measured(descent: Descent) -> tuple[Descent, float, float]:
        with np.errstate(all="ignore"):
            norm = course.residual_norm(plane := descent.plane())
            return descent, norm, descent.objective(plane, norm)

    is_verified = settings.learning_rate == "auto" and course.design.width <= _MAX_FACTOR_WIDTH
    history: list[float] = []
    is_settled = False
    threads = course.data.reader.options.threads if course.data else 1
    # Where no decision waits for an epoch's loss, it is measured while the next epoch runs.
    overlaps = tol is None and settings.learning_rate == "auto" and descent.num_rows > 1e5
    overlaps = overlaps and (threads or _core.default_threads()) > 1
    for descent, norm, loss in (_overlapped if overlaps else map)(measured, _epochs(course, limit)):  # noqa: B007
        if settings.learning_rate != "auto" and settings.batch_size == "full":
            descent.refuse_divergence(loss, (history[-1] if history else null_loss) + floor)
        elif settings.learning_rate != "auto":
            descent.refuse_divergence(loss, null_loss * (2 if len(history) + 1 == limit else 100))
        history.append(loss)
        if tol is not None and len(history) >= 2 and (is_verified or descent.state[3] >= 200):
            is_settled = abs(history[len(history) // 2 - 1] - loss) <= tol * (loss + floor)
            if is_settled:
                break

    if is_verified and tol is not None:
        # Nearly dependent columns stall a descent in a way that no stopping rule can see.
        best = descent.moved_to(_minimiser(course.problem(), settings))
        _, best_norm, best_loss = measured(best)
        if loss > (1 + _MAX_EXCESS * tol) * best_loss + floor:
            descent, norm, history[-1] = best, best_norm, best_loss
        is_settled = True
    fit = DescentFit(
        _design=course.design,
        _plane=descent.plane(),
        _totals=scaling.totals(course.counts, descent.plane(), norm),
        _data=course.data,
        _descent=descent,
        loss_history=frozen(np.array(history)),
    )
    return fit, is_settled or tol is None
