"""The passes in which functions such as `scale` and `poly` learn their constants."""

from dataclasses import replace

import numpy as np

from lineal.common import Array, merge_each
from lineal.errors import DataError, FormulaError
from lineal.formula.formula import Formula
from lineal.formula.functions.base import Constants, Expression, Scope
from lineal.formula.spread import Spread
from lineal.sources.batch import Batch, Request
from lineal.sources.source import Source
from lineal.text import quote_all


def refuse_learning(formula: Formula, reason: str) -> None:
    """Refuse a formula that has yet to learn something, since that takes a pass of its own."""
    if unlearned := formula.unlearned():
        raise FormulaError(
            f"{unlearned[0].name}() learns in a first pass, but {reason}. Write what needs no "
            "learning, such as I((x - 10) / 2) or poly(x, d, raw=True)"
        )


def learn(
    formula: Formula, source: Source, counts: str | Array | None, progress: bool | None
) -> Formula:
    """Learn as R does: before rows are dropped, and unweighted. Counts still repeat rows."""
    if not source.is_repeatable:
        refuse_learning(formula, "this source can be read only once")
    while waiting := formula.unlearned():
        # A call within another must learn first.
        ready = [call for call in waiting if set(waiting).isdisjoint(call.arguments[0].walk())]
        learned = _learn_together(ready, formula.constants, source, counts, progress)
        formula = replace(formula, constants={**formula.constants, **learned})
    return formula


def _learn_together(
    calls: list[Expression],
    known: Constants,
    source: Source,
    counts: str | Array | None,
    progress: bool | None,
) -> Constants:
    def measure(batch: Batch) -> list[Spread]:
        scope = Scope(lambda name: batch.columns[Request(name, "number")], known)
        with np.errstate(all="ignore"):
            columns = [np.atleast_1d(call.arguments[0].evaluate(scope)) for call in calls]
        repeats = None if counts is None else batch.side_column(counts, "counts", "number")
        return [call.measure(values, repeats) for call, values in zip(calls, columns)]

    names = [name for call in calls for name in call.inputs()]
    if isinstance(counts, str):
        names.append(counts)
    requests = [Request(name, "number") for name in dict.fromkeys(names)]
    constants = {}
    spreads = source.reduce(requests, measure, merge_each, progress)
    for call, spread in zip(calls, spreads):
        try:
            constants[call] = call.learn(spread)
        except DataError as error:
            raise DataError(f"{call.name}() of {quote_all(call.inputs())} {error}") from None
    return constants
