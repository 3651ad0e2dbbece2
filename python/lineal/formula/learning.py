"""The passes in which functions such as `scale` and `poly` learn their constants."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from lineal.common import Array, merge_each
from lineal.errors import DataError, FormulaError
from lineal.formula.formula import Formula
from lineal.formula.functions.base import Constants, Expression, Scope
from lineal.formula.quantiles import QuantileSearch
from lineal.sources.batch import Batch, Request
from lineal.sources.source import Source
from lineal.text import quote_all

_WITHOUT_LEARNING = {
    "fill": "fill(x, 12.5)",
    "bs": "bs(x, knots=[3, 6], boundary=[0, 10])",
    "ns": "ns(x, knots=[3, 6], boundary=[0, 10])",
}


def refuse_learning(formula: Formula, reason: str) -> None:
    """Refuse a formula that has yet to learn something, since that takes a pass of its own."""
    if unlearned := formula.unlearned():
        name = unlearned[0].name
        instead = _WITHOUT_LEARNING.get(name, "I((x - 10) / 2) or poly(x, d, raw=True)")
        raise FormulaError(
            f"{name}() learns in a first pass, but {reason}. Write what needs no learning, such "
            f"as {instead}"
        )


def learn(
    formula: Formula,
    source: Source,
    counts: str | Array | None,
    progress: bool | None,
    threads: int,
) -> Formula:
    """Learn as R does: before rows are dropped, and unweighted. Counts still repeat rows."""
    if not source.is_repeatable:
        refuse_learning(formula, "this source can be read only once")
    searches = {
        call: QuantileSearch(call.num_quantiles, source.in_memory)
        for call in formula.unlearned()
        if call.num_quantiles is not None
    }
    while waiting := formula.unlearned():
        # A call within another must learn first.
        ready = [call for call in waiting if set(waiting).isdisjoint(call.arguments[0].walk())]
        step = functools.partial(_measure, ready, searches, formula.constants, counts, threads)
        requests = [request for call in ready for request in call.requests()]
        requests += [Request(counts, "number")] if isinstance(counts, str) else []
        measures = source.reduce(list(dict.fromkeys(requests)), step, merge_each, progress)
        constants = dict(formula.constants)
        for call, measure in zip(ready, measures):
            try:
                if call not in searches:
                    constants[call] = call.learn(measure)
                elif quantiles := searches[call].conclude(measure):
                    constants[call] = call.learn_quantiles(quantiles)
            except DataError as error:
                raise DataError(f"{call.name}() of {quote_all(call.inputs())} {error}") from None
        formula = replace(formula, constants=constants)
    return formula


def _measure(
    calls: list[Expression],
    searches: dict[Expression, QuantileSearch],
    known: Constants,
    counts: str | Array | None,
    threads: int,
    batch: Batch,
) -> list[Any]:
    repeats = None if counts is None else batch.side_column(counts, "counts", "number")
    scope, measures = Scope.of(batch, known), list[Any]()
    for call in calls:
        with np.errstate(all="ignore"):
            values = np.atleast_1d(call.learned_values(scope))
        if call in searches:
            measures.append(searches[call].measure(values, repeats, threads))
        else:
            measures.append(call.measure(values, repeats))
    return measures
