"""The arguments that every fitting function shares, brought to one `ModelData`."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

from lineal.common import Matrix, Side
from lineal.design import Dealing, ModelData
from lineal.design.arguments import open_model
from lineal.design.missing import should_drop
from lineal.design.roles import NO_ROLES
from lineal.errors import DataError, FormulaError, check_whole, warn
from lineal.factors import FactorSource, LabelledFactor
from lineal.formula import Formula, parse_formula, term_name
from lineal.sources import Data, Source
from lineal.text import quote, quote_all

Predictors: TypeAlias = "str | Matrix | Formula | Accumulating"  # a formula or X
Responses: TypeAlias = "Matrix | Data | Accumulating | None"  # its data, or y


class Accumulating:
    """What may stand in for the data, because it has already read it."""

    def _read(self) -> tuple[ModelData, LabelledFactor]:
        raise NotImplementedError


def check_settings(missing: str, threads: int | None) -> tuple[bool, int]:
    """Whether rows with gaps are dropped, and the thread count, in which zero is the default."""
    drops_missing = should_drop(missing)
    count = 0 if threads is None else min(check_whole("threads", threads, 1), 1024)
    return drops_missing, count


def model_data(
    X: object,
    y: object,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
    **labels: Side | Dealing,
) -> ModelData:
    """From `(X, y)`, `(formula, data)` or an accumulator. `labels` are the further roles."""
    drops_missing, num_threads = check_settings(missing, threads)
    roles = NO_ROLES.with_given(weights=weights, counts=counts, **labels)
    accumulator = X if isinstance(X, Accumulating) else y
    if not isinstance(accumulator, Accumulating):
        source, formula = open_model(X, y, intercept, degree)
        return ModelData(source, formula, roles, drops_missing, num_threads, progress).prepared()
    if roles.sides() or degree != 1:
        raise DataError(
            "an accumulator no longer has its rows, so weights, counts, degrees, clusters and "
            "fold ids cannot be applied to it"
        )
    data, factor = accumulator._read()
    _check_folds(roles.folds, data.roles.folds, factor)
    formula = factor.formula if accumulator is X else _sub_model(X, factor)
    if not intercept:
        formula = replace(formula, intercept=False)
    source, roles = FactorSource(factor), data.roles.by_name()
    return data._replace(source=source, formula=formula, roles=roles, threads=num_threads)


def _check_folds(asked: object, kept: object, factor: LabelledFactor) -> None:
    """An accumulator's rows cannot be dealt again."""
    if not isinstance(asked, Dealing) or not isinstance(kept, Dealing) or not factor.groups:
        return
    is_other_count = not asked.is_default and asked.num_folds != len(factor.groups)
    if is_other_count or asked.seed not in (0, kept.seed):
        raise DataError(
            f"the accumulator dealt its rows to {len(factor.groups)} folds with seed {kept.seed}, "
            "and no longer has them. Leave out folds= and seed=, or pass them to accumulate"
        )


class _Accumulated(Source):
    """The columns that a sub-model may name: those of the terms, and those that were removed."""

    def __init__(self, formula: Formula) -> None:
        self._names = list(dict.fromkeys([*formula.inputs, *formula.response.inputs]))
        self._known = {*self._names, *formula.order}

    def names(self) -> list[str]:
        return self._names

    def find(self, name: str) -> str | None:
        return name if name in self._known else None


def _sub_model(text: object, factor: LabelledFactor) -> Formula:
    if not isinstance(text, str):
        raise TypeError("pass an accumulator alone, or after a formula")
    known = factor.formula
    columns = _Accumulated(known)
    formula = parse_formula(text, columns)
    available = {frozenset(term) for term in [*known.terms, (known.response,)]}
    for term in [*formula.terms, (formula.response,)]:
        if frozenset(term) not in available:
            name, terms = quote(term_name(term)), quote_all(map(term_name, known.terms), 20)
            raise FormulaError(f"the accumulator has no term {name}. It has {terms}")
    if formula.response.name in factor.columns.levels:
        raise FormulaError(f"the response {quote(formula.response.name)} must hold numbers")
    outside = set(columns.names()) - {*formula.inputs, *formula.response.inputs}
    if causes := sorted(outside.intersection(factor.counts.dropped)):
        warn(
            f"the accumulator dropped rows for missing values in {quote_all(causes)}, which this "
            "model does not use. A fit on the data itself would keep more rows"
        )
    width = known.matrix_width if formula.response == known.response else None
    terms_and_intercept = formula.response, formula.terms, formula.intercept
    return Formula(
        *terms_and_intercept, known.constants, formula.order, width, known.released_levels
    )
