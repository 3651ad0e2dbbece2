"""Ridge, the lasso and the elastic net. The intercept is never penalised."""

from typing import Any, TypedDict, Unpack

from lineal.errors import ConvergenceWarning, check_choice, check_number, warn
from lineal.fitting.digest import Folds, Snapshot, gather
from lineal.fitting.options import make_options
from lineal.models.penalty import (
    MAX_SWEEPS,
    TOLERANCE,
    Penalty,
    alpha_grid,
    fit_at,
    fit_by_validation,
    make_path,
    solve,
)
from lineal.models.training import training_data
from lineal.results.penalized import Path, PenalizedFit


class Keywords(TypedDict, total=False):
    """Those of `elastic_net`, which `ridge` and `lasso` share."""

    alphas: Any
    folds: Any
    rule: str
    seed: int
    standardize: bool
    penalty_factor: Any
    positive: bool
    tol: float
    max_iter: int
    intercept: bool
    degree: int
    weights: Any
    counts: Any
    missing: str
    threads: int | None
    progress: bool | None


def elastic_net(
    X: Any,
    y: Any = None,
    *,
    alpha: float | None = None,
    l1_ratio: float = 0.5,
    alphas: Any = 100,
    folds: Any = None,
    rule: str = "min",
    seed: int = 0,
    standardize: bool = True,
    penalty_factor: Any = None,
    positive: bool = False,
    tol: float = TOLERANCE,
    max_iter: int = MAX_SWEEPS,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * (l1_ratio * |b|_1 + (1 - l1_ratio) * |b|^2 / 2).

    Without `alpha`, it is chosen from `alphas` (their number, or the values) by cross-validation
    over `folds` (their number, 10 by default, or each row's fold). With `standardize`, the penalty
    applies to columns scaled to unit deviation. `tol` bounds the duality gap over TSS / n.
    """
    check_choice("rule", rule, ("min", "1se"))
    is_loo = isinstance(folds, str) and folds == "loo"
    split: Folds | None
    split, groups = Folds.given(10 if folds is None or is_loo else folds, seed)
    if alpha is not None:
        alpha, split, groups = check_number("alpha", alpha), None, ()
    options = make_options(weights, counts, missing, threads, progress, groups)
    data = gather(X, y, intercept, degree, options)
    is_ridge = l1_ratio == 0 and not positive
    leaves_one_out = is_ridge and rule == "min" and (folds is None or is_loo)
    if (
        leaves_one_out := leaves_one_out
        and not isinstance(data, Snapshot)
        and data.source.is_dense_block()
    ):
        split = None
    elif is_loo:
        raise ValueError(
            'folds="loo" applies only to ridge on dense rows in memory, with rule="min"'
        )
    training = training_data(data, split, standardize, prefers_factor=is_ridge)
    penalty = Penalty.checked(
        training.design.width, l1_ratio, penalty_factor, positive, tol, max_iter
    )
    if alpha is None:
        fit = fit_by_validation(training, penalty, alphas, rule, leaves_one_out)
    else:
        fit = fit_at(training, penalty, alpha)
    _warn_if_short(fit.gap, penalty)
    return fit


def _warn_if_short(gap: float, penalty: Penalty) -> None:
    if not gap <= penalty.tol:
        warn(
            f"coordinate descent stopped after {penalty.max_iter:,} sweeps at a duality gap of "
            f"{gap:.1e}, above tol={penalty.tol:g}. Raise max_iter=, tol= or alpha=",
            ConvergenceWarning,
        )


def lasso(
    X: Any, y: Any = None, *, alpha: float | None = None, **keywords: Unpack[Keywords]
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * |b|_1. The keywords are those of `elastic_net`."""
    return elastic_net(X, y, alpha=alpha, l1_ratio=1, **keywords)


def ridge(
    X: Any, y: Any = None, *, alpha: float | None = None, **keywords: Unpack[Keywords]
) -> PenalizedFit:
    """Minimise RSS / 2n + alpha * |b|^2 / 2. The keywords are those of `elastic_net`.

    For dense rows in memory, alpha is chosen by exact leave-one-out unless `folds` is given.
    """
    return elastic_net(X, y, alpha=alpha, l1_ratio=0, **keywords)


def lasso_path(
    X: Any,
    y: Any = None,
    *,
    alphas: Any = 100,
    l1_ratio: float = 1,
    standardize: bool = True,
    penalty_factor: Any = None,
    positive: bool = False,
    tol: float = TOLERANCE,
    max_iter: int = MAX_SWEEPS,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Path:
    """The fits of `elastic_net` at each of `alphas`, from the largest down."""
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress)
    )
    training = training_data(data, None, standardize)
    penalty = Penalty.checked(
        training.design.width, l1_ratio, penalty_factor, positive, tol, max_iter
    )
    alphas = alpha_grid(training, penalty, alphas, None)
    solved = solve(training.whole, penalty, alphas)
    _warn_if_short(solved.gaps.max(), penalty)
    return make_path(training, alphas, solved.slopes)
