"""Rolling fits, and many responses on one design."""

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError, check_whole
from lineal.fitting.arguments import observe
from lineal.fitting.held import HeldRows
from lineal.fitting.options import make_options
from lineal.formula.design import Design
from lineal.models.least_squares import fit_least_squares, warn_aliased
from lineal.results.least_squares import LeastSquaresFit
from lineal.sources.arrays import as_matrix
from lineal.sources.frames import TableSource, is_table
from lineal.text import quote


class RollingFits(NamedTuple):
    """Row i is the fit of the window that ends at row i. `n` is the number of rows that it used."""

    names: list[str]
    coef: Array
    se: Array
    r2: Array
    n: Array


def ols_rolling(
    X: Any,
    y: Any,
    window: int | None = None,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> RollingFits:
    """Fit every window of `window` rows, or with none, every leading part of the rows.

    Each equals a fresh fit of its rows. A dropped row still takes up its place in a window.
    """
    length = 0 if window is None else check_whole("window", window, 1)
    options = make_options(weights, counts, missing, threads, progress)
    held = HeldRows.read(observe(X, y, intercept, degree, options))
    design, rows = held.digest.design, held.rows(with_unused=True)
    coef, se, r2, n, _ = _core.solve_windows(
        rows, min(length, len(rows) + 1), design.formula.intercept
    )
    return RollingFits(design.names, coef, se, r2, n.astype(np.int64))


class Fits(tuple[LeastSquaresFit, ...]):
    """One fit per response."""

    @property
    def coef(self) -> Array:
        """Responses by terms."""
        return np.array([fit.coef for fit in self])

    @property
    def se(self) -> Array:
        return np.array([fit.se for fit in self])

    def __repr__(self) -> str:
        return f"<{len(self):,} least-squares fits>"


def ols_many(
    X: Any,
    Y: Any,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """Regress each column of `Y` on `X`. With `missing="drop"`, each drops only its own rows."""
    if isinstance(X, str):
        raise TypeError("ols_many takes (X, Y), as arrays or tables")
    fits = fit_many(X, Y, intercept, degree, make_options(weights, counts, missing, threads))
    if fits:
        warn_aliased(fits[0])
    return fits


def fit_many(X: Any, Y: Any, intercept: bool, degree: int, options: Any) -> Fits:
    names = TableSource(Y).names() if is_table(Y) else None
    responses = as_matrix(TableSource(Y).matrix() if names else Y)
    held = HeldRows.read(observe(X, np.zeros(len(responses)), intercept, degree, options))
    found, block = held.digest, held.digest.block
    is_direct = block is not None and block.matrix is not None
    matrix = block.matrix if block and is_direct else held.matrix(with_unused=True)[:, :-1]
    sides = [
        held.per_row(name, True) if given is not None else None
        for name, given in zip(("weights", "counts"), options)
    ]
    is_used = held.per_row("counts", True) > 0
    epsilons, width = found.factor().epsilons[:-1], found.design.width

    def rows_with(some: Array) -> _core.Rows:
        rows = _core.Rows([matrix, some], len(some), sides[0], sides[1], options.threads)  # type: ignore[list-item]
        rows = rows.with_epsilons(np.append(epsilons, np.zeros(rows.width - width)))
        return rows if is_used.all() else rows.take(np.flatnonzero(is_used))

    def result(target: int, solution: _core.Solution | None) -> LeastSquaresFit:
        data = observe(X, responses[:, target], intercept, degree, options, names and names[target])
        if solution is None:
            try:
                return fit_least_squares(data)
            except DataError as error:
                raise DataError(
                    f"in column {quote(names[target]) if names else target} of Y: {error}"
                ) from None
        if solution.needs_refinement():
            solution = solution.refined(rows_with(responses[:, target]))
        formula = data.reader.formula
        design = (
            found.design
            if formula is found.design.formula
            else Design(formula, found.design.levels)
        )
        return LeastSquaresFit(_design=design, _solution=solution, _data=data, _counts=found.counts)

    # Responses go in groups about as wide as X, so the cost is linear in their number.
    fits, size = [], max(width, 24)
    for first in range(0, responses.shape[1], size):
        some = responses[:, first : first + size]
        factor = _core.factorize(rows_with(some), False)
        is_clean: Any = np.ones(some.shape[1], bool)
        if not factor.is_finite():
            is_clean = np.isfinite(some).all(axis=0)
            factor = (
                _core.factorize(rows_with(some[:, is_clean]), False) if is_clean.any() else factor
            )
        shared = _core.solve_leading(factor, width, found.design.formula.intercept, options.threads)
        solutions = map(shared.of_response, range(width, factor.width))
        fits += [
            result(first + j, next(solutions) if clean else None)
            for j, clean in enumerate(is_clean)
        ]
    return Fits(fits)
