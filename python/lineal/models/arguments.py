"""The arguments that every fitting function shares, brought to one `ModelData`."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

from lineal.common import Matrix, Side
from lineal.design import Dealing, ModelData
from lineal.design.arguments import open_model
from lineal.design.missing import should_drop
from lineal.design.roles import NO_ROLES, Clusters
from lineal.errors import DataError, FormulaError, Hint, Message, check_whole, warn
from lineal.factors import FactorSource, LabelledFactor
from lineal.formula import Formula, parse_formula, term_name
from lineal.sources import Data, Source
from lineal.text import printable, quote, quote_all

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
    *,
    folds: Side | Dealing = None,
    clusters: Clusters = None,
    takes_effects: bool = False,
    takes_instruments: bool = False,
) -> ModelData:
    """From `(X, y)`, `(formula, data)` or an accumulator. Few models take all of a formula."""
    drops_missing, num_threads = check_settings(missing, threads)
    roles = NO_ROLES.with_given(weights=weights, counts=counts, folds=folds)
    accumulator = X if isinstance(X, Accumulating) else y
    if not isinstance(accumulator, Accumulating):
        source, formula = open_model(X, y, intercept, degree)
        check_parts(formula, takes_effects, takes_instruments)
        if clusters is not None:
            roles = roles.with_clusters(clusters, source)
        return ModelData(source, formula, roles, drops_missing, num_threads, progress).prepared()
    if roles.sides() or degree != 1 or clusters is not None:
        raise DataError(
            "an accumulator no longer has its rows, so weights, counts, degrees, clusters and "
            "fold ids cannot be applied to it"
        )
    data, factor = accumulator._read()
    _check_folds(roles.folds, data.roles.folds, factor)
    formula = factor.formula if accumulator is X else _sub_model(X, factor)
    check_parts(formula, takes_effects, takes_instruments)
    if not intercept:
        formula = replace(formula, intercept=False)
    source, roles = FactorSource(factor), data.roles.by_name()
    return data._replace(source=source, formula=formula, roles=roles, threads=num_threads)


def without_keys(data: ModelData) -> ModelData:
    """A key is constant within its groups, so `.` must not bring it in."""
    names = {key for key in data.roles.keys if isinstance(key, str)}
    if not names or data.source.is_matrix:
        return data
    terms = [term for term in data.formula.terms if len(term) > 1 or term[0].name not in names]
    if not terms and not data.formula.intercept:
        raise FormulaError("the formula has no terms")
    return data._replace(formula=replace(data.formula, listed=terms))


def check_parts(formula: Formula, takes_effects: bool, takes_instruments: bool) -> None:
    """Refuse the parts after a bar that a model has no use for."""
    if formula.instrumented and not takes_instruments:
        problem = "the formula has instruments, so fit it with "
        raise FormulaError(Message(problem, Hint("lineal.iv", "--model iv")))
    if formula.absorbed and not takes_effects:
        name = printable(term_name(formula.absorbed[0]))
        raise FormulaError(
            f"only ols and iv absorb effects. For this model, write {name} before the bar, as a "
            "category in C()"
        )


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
    if formula.absorbed and formula.absorbed != list(known.absorbed):
        raise FormulaError(
            f"the accumulator has not absorbed {quote_all(map(term_name, formula.absorbed))}. It "
            "takes one effect, which must follow the bar in its own formula"
        )
    if set(formula.offsets) != set(known.offsets) or (
        known.offsets and formula.response != known.response
    ):
        raise FormulaError(
            "an accumulator has already taken any offsets from its response, so a model of it "
            f"must have the same ones, and that response: {printable(known.text)}"
        )
    for term in [*formula.terms, *formula.instruments, (formula.response,)]:
        if frozenset(term) not in available:
            name, terms = quote(term_name(term)), quote_all(map(term_name, known.terms), 20)
            raise FormulaError(f"the accumulator has no term {name}. It has {terms}")
    if formula.response.name in factor.columns.levels:
        raise FormulaError(f"the response {quote(formula.response.name)} must hold numbers")
    used = [*formula.inputs, *formula.response.inputs]
    used += [name for term in formula.instruments for own in term for name in own.inputs]
    outside = set(columns.names()).difference(used)
    if causes := sorted(outside.intersection(factor.counts.dropped)):
        warn(
            f"the accumulator dropped rows for missing values in {quote_all(causes)}, which this "
            "model does not use. A fit on the data itself would keep more rows"
        )
    width = known.matrix_width if formula.response == known.response else None
    return replace(
        formula,
        constants=known.constants,
        matrix_width=width,
        released_levels=known.released_levels,
    )
