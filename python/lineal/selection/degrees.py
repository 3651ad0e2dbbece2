"""Chooses a polynomial's degree by cross-validation."""

import math
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array, Table
from lineal.errors import FormulaError, check_whole
from lineal.fitting.arguments import bind, observe
from lineal.fitting.digest import Folds, digest
from lineal.fitting.options import make_options
from lineal.formula.formula import polynomial_terms
from lineal.formula.functions.base import MAX_DEGREE
from lineal.formula.functions.rescaling import Center
from lineal.formula.variable import Variable
from lineal.selection.validation import fold_errors, fold_fits
from lineal.sources.batch import Labels
from lineal.sources.output import make_table
from lineal.text import align, number


class DegreeSelection:
    """Underfitting shows as both errors high, and overfitting as a gap between them."""

    def __init__(self, train_rmse: Array, validation_rmse: Array, as_pandas: bool) -> None:
        self.degrees = np.arange(1, len(train_rmse) + 1)
        self.train_rmse = train_rmse
        self.validation_rmse = validation_rmse
        # Errors within rounding of the least, as in an exact fit, go to the lowest degree.
        is_best = validation_rmse <= np.nanmin(validation_rmse) + 1e-10 * validation_rmse[0]
        self.degree = int(self.degrees[is_best.argmax()])
        self._as_pandas = as_pandas

    @property
    def table(self) -> Table:
        errors = {"train_rmse": self.train_rmse, "validation_rmse": self.validation_rmse}
        return make_table({"degree": self.degrees, **errors}, self._as_pandas)

    def __repr__(self) -> str:
        rows = [["Degree", "Training RMSE", "Validation RMSE", ""]]
        for degree, train, validation in zip(self.degrees, self.train_rmse, self.validation_rmse):
            rows.append(
                [
                    str(degree),
                    number(train),
                    number(validation),
                    "best" * int(degree == self.degree),
                ]
            )
        return "\n".join(align(rows, ()))


def select_degree(
    X: Any,
    y: Any,
    *,
    max_degree: int = 10,
    folds: Any = 10,
    seed: int = 0,
    intercept: bool = True,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> DegreeSelection:
    """Try all powers and products of the numeric main effects, up to each degree.

    The formula's other terms stay as they are. One factor serves every degree.
    """
    check_whole("max_degree", max_degree, 1, MAX_DEGREE)
    split, groups = Folds.given(folds, seed)
    options = make_options(weights, counts, missing, threads, progress, groups)
    data = observe(X, y, intercept, 1, options)
    data.source.require_repeatable("select_degree")
    formula, first = data.reader.formula, next(data.blocks())
    numeric = [
        term[0]
        for term in formula.terms
        if len(term) == 1
        and len(term[0].part_names) == 1
        and term[0].expression.is_single_number
        and not isinstance(first.value(term[0]), Labels)
    ]
    if not numeric:
        raise FormulaError("select_degree needs a numeric predictor, as in 'y ~ x'")
    fixed = [term for term in formula.terms if term[1:] or term[0] not in numeric]
    if formula.intercept:  # centring keeps the span, and keeps high powers of years or prices apart
        numeric = [
            Variable(f"center({v.name})", Center((v.expression,)), f"center({v.source})")
            for v in numeric
        ]
    powers = polynomial_terms(numeric, max_degree)
    found = digest(bind(formula.replace(terms=fixed + powers), data.source, options), split)
    splits, errors = found.splits(), []
    for degree in range(1, max_degree + 1):
        design = found.design.with_terms(
            fixed + powers[: math.comb(len(numeric) + degree, degree) - 1]
        )
        solution = _core.solve(found.factor(design), formula.intercept, options.threads)
        sums = fold_errors(found, design, split, fold_fits(found, design, splits), False)
        held_out = math.sqrt(sum(s.rss for s in sums) / (sum(s.n for s in sums) or math.nan))
        errors.append((solution.residual_norm / math.sqrt(found.n), held_out))
    train, validation = np.transpose(errors)
    return DegreeSelection(train, validation, data.source.is_pandas)
