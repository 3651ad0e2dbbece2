"""The pass in which `center`, `scale`, `minmax` and orthogonal `poly` learn their constants."""

import math
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.errors import DataError, FormulaError
from lineal.formula.evaluation import Constants, numbers
from lineal.formula.formula import Formula
from lineal.formula.variable import Node
from lineal.sources.batch import Batch, Request
from lineal.sources.source import Source
from lineal.text import quote_all


class _Spread(NamedTuple):
    """Weighted points with the same moments as a column, as far as its polynomial needs them."""

    points: Array
    weights: Array
    low: float
    high: float
    degree: int

    def recurrence(self) -> tuple[list[float], list[float]]:
        """Stieltjes' procedure. It stops early if there are too few distinct points."""
        origin = float(self.points[0])
        x = self.points - origin
        vectors = [np.sqrt(self.weights / self.weights.sum())]
        centres: list[float] = []
        scales: list[float] = []
        while True:
            following = x * vectors[-1]
            centres.append(origin + float(np.sum(following * vectors[-1])))
            for vector in reversed(vectors * 2):
                following -= np.sum(following * vector) * vector
            scale = math.sqrt(np.sum(following * following))
            if len(scales) == self.degree or scale <= 1e-13 * (self.high - self.low):
                return centres, scales
            scales.append(scale)
            vectors.append(following / scale)

    def compressed(self) -> "_Spread":
        """The Gauss quadrature of the points: degree + 1 of them that stand in for all."""
        if len(self.points) <= self.degree + 1:
            return self
        centres, scales = self.recurrence()
        jacobi = np.diag(np.subtract(centres, centres[0])) + np.diag(scales, -1)
        points, vectors = np.linalg.eigh(jacobi)
        return self._replace(
            points=points + centres[0], weights=vectors[0] ** 2 * self.weights.sum()
        )

    def merge(self, other: "_Spread") -> "_Spread":
        return _Spread(
            np.append(self.points, other.points),
            np.append(self.weights, other.weights),
            min(self.low, other.low),
            max(self.high, other.high),
            self.degree,
        ).compressed()


def _inputs(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.operation == "column"]


def _measure(node: Node, batch: Batch, constants: Constants, counts: Array | None) -> _Spread:
    with np.errstate(all="ignore"):
        x = numbers(
            node.arguments[0], lambda name: batch.columns[Request(name, "number")], constants
        )
    x = np.broadcast_to(x, batch.count)
    weights = np.ones(batch.count) if counts is None else counts.astype(float)
    if not (is_used := np.isfinite(x) & (weights > 0)).all():
        x, weights = x[is_used], weights[is_used]
    degree = node.value if node.operation == "poly" else 1
    return _Spread(x, weights, x.min(initial=np.inf), x.max(initial=-np.inf), degree).compressed()


def _constants(node: Node, spread: _Spread) -> list[float]:
    what = f"{node.operation}() of {quote_all(_inputs(node))}"
    if not len(spread.points):
        raise DataError(f"{what} has no values to learn from")
    centres, scales = spread.recurrence()
    count = float(round(spread.weights.sum()))
    if node.operation == "center":
        return [centres[0], 1.0]
    if len(scales) < spread.degree:
        raise DataError(f"{what} needs at least {spread.degree + 1} distinct values")
    if node.operation == "scale":
        return [centres[0], scales[0] * math.sqrt(count / (count - 1))]
    if node.operation == "minmax":
        return [float(spread.low), float(spread.high - spread.low)]
    return [*centres[:-1], *scales, count]


def refuse_learning(formula: Formula, reason: str) -> None:
    if unlearned := [node for node in formula.learners if node not in formula.constants]:
        name = unlearned[0].operation
        fix = "poly(x, d, raw=True)" if name == "poly" else "its constants, as in I((x - 10) / 2)"
        raise FormulaError(f"{name}() learns in a first pass, but {reason}. Write {fix} instead")


def learn(
    formula: Formula, source: Source, counts: str | Array | None, progress: bool | None
) -> Formula:
    """Learn as R does: before rows are dropped, and unweighted. Counts still repeat rows."""
    if not source.is_repeatable:
        refuse_learning(formula, "this source can be read only once")
    while waiting := [node for node in formula.learners if node not in formula.constants]:
        ready = [n for n in waiting if not any(inner in waiting for inner in n.arguments[0].walk())]
        learned = _learn_together(ready, formula.constants, source, counts, progress)
        formula = formula.replace(constants={**formula.constants, **learned})
    return formula


def _learn_together(
    nodes: list[Node],
    known: Constants,
    source: Source,
    counts: str | Array | None,
    progress: bool | None,
) -> Constants:
    names = [name for node in nodes for name in _inputs(node)]
    names += [counts] if isinstance(counts, str) else []

    def step(batch: Batch) -> list[_Spread]:
        return [_measure(node, batch, known, batch.side_column(counts, "counts")) for node in nodes]

    spreads = source.reduce(
        [Request(name, "number") for name in dict.fromkeys(names)],
        step,
        lambda left, right: list(map(_Spread.merge, left, right)),
        progress,
    )
    return {node: _constants(node, spread) for node, spread in zip(nodes, spreads)}
