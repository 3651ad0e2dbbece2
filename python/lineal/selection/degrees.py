"""Chooses a polynomial's degree by cross-validation."""

from __future__ import annotations

import functools
import math
from dataclasses import replace

import numpy as np

from lineal import _core
from lineal.common import Array, Side, Table
from lineal.design import DesignBatch, ModelData
from lineal.design.roles import choose_folds
from lineal.errors import FormulaError, check_choice, check_whole
from lineal.factors import read_factor
from lineal.formula import MAX_DEGREE, Variable
from lineal.formula.formula import polynomial_terms
from lineal.formula.functions.rescaling import Center
from lineal.habits import takes_habits
from lineal.metrics import ErrorSums
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.selection.folds import score_least_squares
from lineal.solvers.tuning import error_across_folds
from lineal.sources import Labels, make_table
from lineal.text import align, number


class DegreeSelection:
    """The result of `lineal.select_degree`.

    Underfitting shows as both errors high, and overfitting as a gap between them.

    Attributes
    ----------
    degree : int
        The one with the least validation error, or under `rule="1se"` the lowest near that.
    degrees, train_rmse, validation_rmse : ndarray
        Those that were tried, and their errors.

    Examples
    --------
    >>> lineal.select_degree("mpg ~ horsepower", auto, max_degree=2).validation_rmse.round(1)
    array([4.9, 4.4])
    """

    def __init__(
        self, train_rmse: Array, validation_rmse: Array, as_pandas: bool, allowance: float = 0
    ) -> None:
        self.degrees = np.arange(1, len(train_rmse) + 1)
        self.train_rmse = train_rmse
        self.validation_rmse = validation_rmse
        # Errors within rounding of the least, as in an exact fit, go to the lowest degree.
        good_enough = math.sqrt(np.nanmin(validation_rmse) ** 2 + allowance)
        is_best = validation_rmse <= good_enough + 1e-10 * validation_rmse[0]
        self.degree = int(self.degrees[is_best.argmax()])
        self._as_pandas = as_pandas

    @property
    def table(self) -> Table:
        """`degree`, `train_rmse` and `validation_rmse`."""
        errors = {"train_rmse": self.train_rmse, "validation_rmse": self.validation_rmse}
        return make_table({"degree": self.degrees, **errors}, self._as_pandas)

    def __repr__(self) -> str:
        rows = [["Degree", "Training RMSE", "Validation RMSE", ""]]
        for degree, train, validation in zip(self.degrees, self.train_rmse, self.validation_rmse):
            mark = "best" if degree == self.degree else ""
            rows.append([str(degree), number(train), number(validation), mark])
        return "\n".join(align(rows, ()))


def _categories(data: ModelData) -> set[str]:
    """The names of the categorical variables. The first batch may be too empty to show them."""

    def step(batch: DesignBatch) -> set[str]:
        return {variable.name for variable, own in batch.values.items() if isinstance(own, Labels)}

    return set() if data.source.is_matrix else data.reduce(step, set.union)


@takes_habits
def select_degree(
    X: Predictors,
    y: Responses,
    *,
    max_degree: int = 10,
    folds: int | Side = 10,
    rule: str = "min",
    seed: int = 0,
    intercept: bool = True,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> DegreeSelection:
    """Choose a polynomial's degree by cross-validation. One factor serves every degree.

    Parameters
    ----------
    X, y, intercept, weights, counts, missing, threads, progress
        As in `ols`. The numeric main effects get all their powers and products, and a formula's
        other terms stay as they are.
    max_degree : int, default 10
        The highest degree to try.
    folds, seed
        As in `cross_validate`, but for "loo".
    rule : {"min", "1se"}, default "min"
        The degree of least error, or the lowest whose mean squared error is within one standard
        error of that, across the folds.

    Returns
    -------
    DegreeSelection

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> lineal.select_degree(x, x**3 - x).degree
    3
    """
    check_whole("max_degree", max_degree, 1, MAX_DEGREE)
    check_choice("rule", rule, ("min", "1se"))
    ids = choose_folds(folds, seed)
    data = model_data(X, y, intercept, 1, weights, counts, missing, threads, progress, folds=ids)
    data.source.require_repeatable("select_degree")
    formula, categories = data.formula, _categories(data)
    numeric, fixed = [], []
    for term in formula.terms:
        variable = term[0]
        is_number = variable.expression.is_single_number
        if len(term) > 1 or not is_number or variable.name in categories:
            fixed.append(term)
        elif formula.intercept:  # centring keeps the span, and keeps powers of years apart
            centred = Center((variable.expression,))
            numeric.append(Variable(f"center({variable.name})", centred, ""))
        else:
            numeric.append(variable)
    if not numeric:
        raise FormulaError("select_degree needs a numeric predictor, as in 'y ~ x'")
    powers = polynomial_terms(numeric, max_degree)
    data = data._replace(formula=replace(formula, listed=fixed + powers)).prepared()
    factor, train, validation, spreads = read_factor(data), [], [], []
    for degree in range(1, max_degree + 1):
        num_powers = math.comb(len(numeric) + degree, degree) - 1
        design = factor.design.with_terms(fixed + powers[:num_powers])
        solution = _core.solve(factor.select(design), formula.intercept, data.threads)
        train.append(solution.residual_norm / math.sqrt(factor.pooled.weights.sum()))
        sums = score_least_squares(data, factor, design, needs_rows=False).values()
        validation.append(functools.reduce(ErrorSums.merge, sums).rmse())
        errors, sizes = np.transpose([(own.rmse() ** 2, own.weight) for own in sums if own.weight])
        spreads.append(float(error_across_folds(errors, sizes)))
    allowance = np.nan_to_num(spreads[np.nanargmin(validation)]) if rule == "1se" else 0
    return DegreeSelection(np.array(train), np.array(validation), data.source.is_pandas, allowance)
