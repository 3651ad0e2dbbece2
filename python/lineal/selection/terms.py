"""Chooses among a model's terms. Every candidate comes from the one factor, with no new read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Table, ratio
from lineal.errors import DataError, check_choice, check_number, check_whole
from lineal.fitting.digest import Digest, digest, gather
from lineal.fitting.options import make_options
from lineal.formula.formula import Term, term_name
from lineal.inference.distributions import f_p
from lineal.models.least_squares import fit_digest, warn_aliased
from lineal.results.least_squares import LeastSquaresFit
from lineal.sources.output import make_table

MAX_SUBSET_TERMS = 50


class _Model(NamedTuple):
    terms: list[Term]
    rank: int
    residual_norm: float


class _Search:
    def __init__(self, found: Digest) -> None:
        self._found = found
        self._factor = found.factor()
        self._columns = {part.term: part.columns for part in found.design.layout}
        self.n = self._factor.observations
        # An exact fit's residual is rounding error, which must not decide between models.
        self._floor = 1e-14 * np.abs(self._factor.triangle[:, -1]).max() or 1e-300

    def fit(self, terms: Sequence[Term]) -> _Model:
        design, terms = self._found.design, sorted(terms, key=len)
        if design.levels:  # a category's coding depends on the other terms
            factor = self._found.factor(design.with_terms(terms))
        else:
            factor = self._factor.select(
                [*(j for t in terms for j in self._columns[t]), design.width]
            )
        solution = _core.solve(factor, design.formula.intercept, self._found.options.threads)
        return _Model(terms, solution.rank(), max(solution.residual_norm, self._floor))

    def removals(self, model: _Model) -> list[tuple[Term, _Model]]:
        """A term stays while an interaction contains it."""
        free = [t for t in model.terms if not any(set(t) < set(o) for o in model.terms if o[1:])]
        return [(term, self.fit([t for t in model.terms if t != term])) for term in free]

    def additions(self, model: _Model) -> list[tuple[Term, _Model]]:
        """An interaction enters only after the terms that it contains."""
        outside = [term for term in self._columns if term not in model.terms]
        free = [t for t in outside if not t[1:] or not any(set(o) < set(t) for o in outside)]
        fits = [(term, self.fit([*model.terms, term])) for term in free]
        return [(term, larger) for term, larger in fits if model.rank < larger.rank < self.n]

    def information(self, model: _Model, cost: float) -> float:
        """As R's `extractAIC`."""
        return self.n * (2 * math.log(model.residual_norm) - math.log(self.n)) + cost * model.rank

    def p(self, small: _Model, large: _Model) -> float:
        df = large.rank - small.rank, self.n - large.rank
        gain = max((small.residual_norm / large.residual_norm) ** 2 - 1, 0)
        return float(f_p(gain * df[1] / df[0], *df))


def stepwise(
    X: Any,
    y: Any = None,
    *,
    criterion: str = "aic",
    direction: str = "both",
    p_enter: float = 0.05,
    p_remove: float = 0.1,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> LeastSquaresFit:
    """Add and remove one term at a time, as R's `step`. The fit has `terms` and `steps`.

    "forward" starts from no terms, and the other directions from all. All candidates use the rows
    of the full model. The p-values of a model chosen this way are too small.
    """
    check_choice("criterion", criterion, ("aic", "bic", "p"))
    check_choice("direction", direction, ("both", "backward", "forward"))
    check_number("p_remove", p_remove, check_number("p_enter", p_enter, 0, 1), 1)
    found = digest(
        gather(X, y, intercept, degree, make_options(weights, counts, missing, threads, progress))
    )
    search = _Search(found)
    cost = math.log(search.n) if criterion == "bic" else 2
    model = search.fit([] if direction == "forward" else found.design.formula.terms)
    if model.rank >= search.n and model.terms:
        raise DataError(
            'the full model has as many columns as rows; use direction="forward" or lasso'
        )

    def next_move(model: _Model) -> tuple[Term, _Model, float] | None:
        removals = search.removals(model) if direction != "forward" else []
        if idle := [move for move in removals if move[1].rank == model.rank]:
            return *idle[-1], math.nan if criterion == "p" else search.information(
                idle[-1][1], cost
            )
        additions = search.additions(model) if direction != "backward" else []
        if criterion != "p":
            moves = [(*move, search.information(move[1], cost)) for move in removals + additions]
            best = min(moves, key=lambda move: move[2], default=None)
            return best if best and best[2] < search.information(model, cost) - 1e-7 else None
        worst = max(
            ((t, m, search.p(m, model)) for t, m in removals), key=lambda m: m[2], default=None
        )
        if worst and worst[2] > p_remove:
            return worst
        # Tiny p-values underflow to a tie, which the better fit wins.
        entering = [(t, m, search.p(model, m)) for t, m in additions]
        best = min(entering, key=lambda move: (move[2], move[1].residual_norm), default=None)
        return best if best and best[2] < p_enter else None

    start = math.nan if criterion == "p" else search.information(model, cost)
    steps, visited = (
        [("start", "", model.rank, model.residual_norm**2, start)],
        {frozenset(model.terms)},
    )
    while (move := next_move(model)) and frozenset(move[1].terms) not in visited:
        action = "add" if len(move[1].terms) > len(model.terms) else "remove"
        term, model, value = move
        visited.add(frozenset(model.terms))
        steps.append((action, term_name(term), model.rank, model.residual_norm**2, value))
    table = dict(zip(("action", "term", "rank", "rss", "criterion"), map(list, zip(*steps))))
    fit = fit_digest(found, found.design.with_terms(model.terms), _steps=table)
    warn_aliased(fit)
    return fit


def best_subsets(
    X: Any,
    y: Any = None,
    *,
    max_size: int | None = None,
    intercept: bool = True,
    degree: int = 1,
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """For each size, the terms with the least RSS. `cp` and `bic` are those of `leaps`."""
    found = digest(
        gather(X, y, intercept, degree, make_options(weights, counts, missing, threads, progress))
    )
    layout, factor = found.design.layout, found.factor()
    if len(layout) > MAX_SUBSET_TERMS:
        raise DataError(
            f"best_subsets takes at most {MAX_SUBSET_TERMS} terms, not {len(layout):,}. "
            "Use stepwise or lasso"
        )
    size = (
        len(layout) if max_size is None else min(check_whole("max_size", max_size, 1), len(layout))
    )
    intercept, n = found.design.formula.intercept, factor.observations
    full = _core.solve(factor, intercept, found.options.threads)
    subsets = _core.best_subsets(factor, [list(part.columns) for part in layout], intercept, size)
    norms, ranks = (np.array([subset[part] for subset in subsets], float) for part in (1, 2))
    unexplained = ratio(norms, full.total_norm) ** 2
    with np.errstate(divide="ignore"):
        bic = n * np.log(unexplained) + ranks * math.log(n)
    columns = {
        "size": np.arange(1, size + 1),
        "terms": [[term_name(layout[j].term) for j in sorted(subset[0])] for subset in subsets],
        "rss": norms**2,
        "adj_r2": 1 - ratio(unexplained * (n - intercept), np.where(n > ranks, n - ranks, np.nan)),
        "cp": ratio(norms, full.sigma()) ** 2 - n + 2 * ranks,
        "bic": bic,
    }
    return make_table(columns, bool(found.data and found.data.source.is_pandas))
