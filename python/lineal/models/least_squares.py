"""Ordinary and weighted least squares."""

from typing import Any

from lineal import _core
from lineal.errors import CollinearityWarning, DataError, check_choice, warn
from lineal.fitting.assembly import design_rows, matrix_rows
from lineal.fitting.digest import Digest, Snapshot, digest, gather, no_rows
from lineal.fitting.observations import Observations
from lineal.fitting.options import DEFAULTS, make_options
from lineal.formula.design import Design, numeric_design, refuse_width
from lineal.formula.functions.base import MAX_COLUMNS
from lineal.inference.covariance import check_request, sandwich
from lineal.inference.quantiles import quantiles, weighted_residuals
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.with_errors import FitWithErrors
from lineal.sources.arrays import MatrixSource, matrix_batch
from lineal.text import quote_all


def ols(
    X: Any,
    y: Any = None,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    cov: str = "classical",
    lags: int | None = None,
    cluster: Any = None,
    method: str = "auto",
    threads: int | None = None,
    progress: bool | None = None,
) -> LeastSquaresFit:
    """Fit by least squares: `ols(X, y)`, `ols(formula, data)` or `ols(accumulator)`.

    `weights` are precision weights and `counts` repeat rows. `missing` is "raise" or "drop".
    `cov` is "classical", "HC0" to "HC3" or "HAC" (with `lags`); `cluster` selects clustered errors.
    `method="householder"` never uses the faster kernel, which is otherwise used where it is as
    accurate.
    """
    is_robust = cov != "classical" or cluster is not None or lags is not None
    if is_robust:
        check_request(cov, lags, cluster)
    if method != "auto":
        check_choice("method", method, ("auto", "householder"))
    groups = () if cluster is None else (cluster,)
    data = gather(
        X, y, intercept, degree, make_options(weights, counts, missing, threads, progress, groups)
    )
    if is_robust:
        if isinstance(data, Snapshot):
            raise DataError(f"cov={cov!r} needs the rows, which an accumulator does not keep")
        data.source.require_repeatable("a robust covariance")
    fit = fit_least_squares(data, method != "auto")
    if is_robust:
        covariance = sandwich(fit._estimate, fit._rows(None, "cov="), cov, lags)
        fit = LeastSquaresFit(**vars(fit), _covariance=covariance)
    if fit._solution.num_aliased():
        warn_aliased(fit)
    return fit


def warn_aliased(fit: FitWithErrors) -> None:
    if aliased := fit.aliased:
        warn(
            f"left out, as constant or a combination of earlier columns: {quote_all(aliased)}",
            CollinearityWarning,
        )


def fit_least_squares(data: Observations | Snapshot, householder: bool = False) -> LeastSquaresFit:
    if (
        isinstance(data, Snapshot)
        or type(data.source) is not MatrixSource
        or not data.reader.formula.is_whole_matrix
    ):
        return fit_digest(digest(data, householder=householder))
    source, reader, formula = data.source, data.reader, data.reader.formula
    # A matrix needs no ledger: the core fits and refines it in one call.
    matrix, options = source.matrix, reader.options
    if matrix.shape[1] > MAX_COLUMNS:
        refuse_width(matrix.shape[1], {})
    if options is DEFAULTS and len(matrix) and source.response is not None:
        rows = _core.Rows([matrix, source.response], len(matrix), None, None, 0)
        if solution := _core.fit(rows, formula.intercept, householder):
            return LeastSquaresFit(_design=numeric_design(formula), _solution=solution, _data=data)
    block = reader(matrix_batch(matrix, source.response))
    if not block.num_used():
        raise no_rows(block.dropped)
    solution = _core.fit(matrix_rows(block), formula.intercept, householder)
    return LeastSquaresFit(
        _design=numeric_design(formula),
        _solution=solution or block.explain_overflow(),
        _data=data,
        _counts=block.row_counts() if block.n_dropped else None,
    )


def solve_digest(found: Digest, design: Design) -> _core.Solution:
    solution = _core.solve(found.factor(design), design.formula.intercept, found.options.threads)
    if found.block is not None and solution.needs_refinement():
        return solution.refined(design_rows(found.block, design))
    return solution


def fit_digest(found: Digest, design: Design | None = None, **more: Any) -> LeastSquaresFit:
    """Fit the digest's design, or a sub-model of it."""
    design = design or found.design
    fit = LeastSquaresFit(
        _design=design,
        _solution=solve_digest(found, design),
        _data=found.data,
        _options=found.options,
        _counts=found.counts,
        **more,
    )
    block = found.block
    if block is None or found.data is None or found.data.source.in_memory:
        return fit
    # A short file is at hand now, and its summary must not read it again later.
    residuals, _ = fit._plane.residuals(design_rows(block, design))
    return LeastSquaresFit(**vars(fit), _quantiles=quantiles(*weighted_residuals(block, residuals)))
