"""Many responses on one design."""

from __future__ import annotations

import numpy as np

from lineal import _core
from lineal.common import Array, Matrix, Side
from lineal.design import DenseMatrix, Design, ModelData
from lineal.design.arguments import open_model
from lineal.errors import DataError
from lineal.factors import hold_rows, read_factor
from lineal.inference import Estimate
from lineal.models.arguments import model_data
from lineal.models.least_squares import fit_factor
from lineal.models.rolling import RollingFits as RollingFits  # pickles of 0.1.0 name it here
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.model import LeastSquaresModel
from lineal.results.with_errors import warn_aliased
from lineal.sources import TableSource, as_matrix, common_index, is_sparse, is_table
from lineal.sources.checksums import Witness, sample_of
from lineal.text import quote


class Fits(tuple[LeastSquaresFit, ...]):
    """The result of `lineal.ols_many`: a tuple with one fit for each response.

    Examples
    --------
    >>> lineal.ols_many([1, 2, 3], [[3, 1], [5, 2], [7, 4]])
    <2 least-squares fits>
    """

    @property
    def coef(self) -> Array:
        """The coefficients: responses by terms."""
        return np.array([fit.coef for fit in self])

    @property
    def se(self) -> Array:
        """The standard errors: responses by terms."""
        return np.array([fit.se for fit in self])

    def __repr__(self) -> str:
        return f"<{len(self):,} least-squares fits>"


def ols_many(
    X: Matrix,
    Y: Matrix,
    *,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
) -> Fits:
    """Regress each of several responses on the same predictors, which are decomposed together.

    Parameters
    ----------
    X : array-like or table
        The predictors.
    Y : array-like or table
        A column for each response.
    intercept, degree, weights, counts, missing, threads
        As in `ols`. With `missing="drop"`, a gap in one response drops its row from that fit only.

    Returns
    -------
    Fits

    Examples
    --------
    >>> lineal.ols_many([1, 2, 3], [[3, 1], [5, 0], [7, -1]]).coef
    array([[ 1.,  2.],
           [ 2., -1.]])
    """
    if isinstance(X, str):
        raise TypeError("ols_many takes (X, Y), as arrays or tables")
    names = TableSource(Y).names() if is_table(Y) else None
    responses = TableSource(Y).matrix() if names else as_matrix(Y)
    zeros = np.zeros(len(responses))
    data = model_data(X, zeros, intercept, degree, weights, counts, missing, threads)
    common_index({"X": X, "Y": Y})
    data.roles.with_labels_of("Y", Y)  # which refuses weights with other row labels
    fits = Fits(map(LeastSquaresFit, fit_many(data, X, degree, responses, names)))
    if fits:
        warn_aliased(fits[0])
    return fits


def fit_many(
    data: ModelData, X: Matrix, degree: int, responses: Array, names: list[str] | None = None
) -> list[LeastSquaresModel]:
    """`data` has X, with a response that is never missing."""
    factor, batches = hold_rows(data)
    design, intercept, width = factor.design, data.formula.intercept, factor.design.width
    rows = DenseMatrix.of(design, batches).rows
    used = [batch.raw.start + batch.used(np.arange(batch.raw.count)) for batch in batches]
    kept: Array | slice = np.concatenate(used) if len(rows) < len(responses) else slice(None)
    predictors = batches[0].matrix
    if predictors is None or len(rows) < len(responses) or len(batches) > 1:
        predictors = _core.transform(rows, np.zeros(width + 1), None)[:, :-1]
    weights = None if data.roles.weights is None else rows.weights()
    counts = None if data.roles.counts is None else rows.counts()

    def rows_with(some: Array) -> _core.Rows:
        own = _core.Rows([predictors, some[kept]], len(rows), weights, counts, data.threads)
        return own.with_epsilons(np.append(rows.epsilons()[:-1], np.zeros(own.width - width)))

    def one_model(target: int, solution: _core.Solution | None) -> LeastSquaresModel:
        name = names[target] if names else None
        source, formula = open_model(X, responses[:, target], intercept, degree, name)
        witness = Witness() if is_sparse(X) else Witness(sample_of(responses[:, target]))
        own = data._replace(source=source, formula=formula, witness=witness)
        if solution is None:  # it has a bad value, which the general path drops or explains
            try:
                return fit_factor(own, read_factor(own))
            except DataError as error:
                place = f"in column {quote(name) if name else target} of Y: "
                raise DataError(place, *error.args) from None
        if solution.needs_refinement(False):
            solution = solution.refined(rows_with(responses[:, target]))
        own_design = design if formula is design.formula else Design(formula, design.levels)
        return LeastSquaresModel(own, Estimate(own_design, solution), factor.counts)

    # Responses go in groups about as wide as X, so the cost is linear in their number.
    models, size = [], max(width, 24)
    for first in range(0, responses.shape[1], size):
        clean = targets = list(range(first, min(first + size, responses.shape[1])))
        joint = _core.factorize(rows_with(responses[:, first : first + size]), False)
        if not joint.is_finite():
            clean = [target for target in targets if np.isfinite(responses[:, target]).all()]
            joint = _core.factorize(rows_with(responses[:, clean]), False)
        solutions = {}
        if clean:
            shared = _core.solve_leading(joint, width, intercept, data.threads)
            solutions = {target: shared.of_response(width + j) for j, target in enumerate(clean)}
        models += [one_model(target, solutions.get(target)) for target in targets]
    return models
