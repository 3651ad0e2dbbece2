"""Chooses among a model's terms. Every candidate comes from the one factor, with no new read."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Side, Table, ratio
from lineal.errors import DataError, check_choice, check_number, check_whole
from lineal.factors import LabelledFactor, read_factor
from lineal.formula import Term, term_name
from lineal.inference import f_p
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.models.least_squares import fit_factor
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.with_errors import warn_aliased
from lineal.sources import make_table

MAX_SUBSET_TERMS = 50


class _Model(NamedTuple):
    terms: list[Term]
    rank: int
    residual_norm: float


class _Move(NamedTuple):
    term: Term
    model: _Model
    score: float  # the criterion after the move, or the term's p-value


class _Search:
    def __init__(self, labelled: LabelledFactor, criterion: str) -> None:
        self._labelled, self._factor, self._criterion = labelled, labelled.select(), criterion
        self._columns = {part.term: part.columns for part in labelled.design.layout}
        self.n = self._factor.observations
        # An exact fit's residual is rounding error, which must not decide between models.
        self._floor = 1e-14 * np.abs(self._factor.triangle[:, -1]).max() or 1e-300

    def fit(self, terms: Sequence[Term]) -> _Model:
        design, terms = self._labelled.design, sorted(terms, key=len)
        if design.levels:  # a category's coding depends on the other terms
            factor = self._labelled.select(design.with_terms(terms))
        else:
            columns = [j for term in terms for j in self._columns[term]]
            factor = self._factor.select([*columns, design.width])
        solution = _core.solve(factor, design.formula.intercept, self._labelled.threads)
        return _Model(terms, solution.rank(), max(solution.residual_norm, self._floor))

    def removals(self, model: _Model) -> list[_Move]:
        """A term stays while an interaction contains it."""
        interactions, moves = [set(term) for term in model.terms if len(term) > 1], []
        for term in model.terms:
            if not any(set(term) < other for other in interactions):
                smaller = self.fit([other for other in model.terms if other != term])
                moves.append(_Move(term, smaller, self._score(smaller, smaller, model)))
        return moves

    def additions(self, model: _Model) -> list[_Move]:
        """An interaction enters only after the terms that it contains."""
        outside, moves = [term for term in self._columns if term not in model.terms], []
        for term in outside:
            if len(term) == 1 or not any(set(other) < set(term) for other in outside):
                if model.rank < (larger := self.fit([*model.terms, term])).rank < self.n:
                    moves.append(_Move(term, larger, self._score(larger, model, larger)))
        return moves

    def information(self, model: _Model) -> float:
        """As R's `extractAIC`."""
        cost = {"aic": 2, "bic": math.log(self.n), "p": math.nan}[self._criterion]
        return self.n * (2 * math.log(model.residual_norm) - math.log(self.n)) + cost * model.rank

    def _score(self, result: _Model, small: _Model, large: _Model) -> float:
        if self._criterion != "p" or small.rank == large.rank:
            return self.information(result)
        df = large.rank - small.rank, self.n - large.rank
        gain = max((small.residual_norm / large.residual_norm) ** 2 - 1, 0)
        return float(f_p(gain * df[1] / df[0], *df))


def stepwise(
    X: Predictors,
    y: Responses = None,
    *,
    criterion: str = "aic",
    direction: str = "both",
    p_enter: float = 0.05,
    p_remove: float = 0.1,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> LeastSquaresFit:
    """Add and remove one term at a time, as R's `step` does.

    Every candidate uses the rows of the full model. The p-values of a model that was chosen this
    way are too small.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        The full model, as in `ols`.
    criterion : {"aic", "bic", "p"}, default "aic"
        What decides each step.
    direction : {"both", "backward", "forward"}, default "both"
        "forward" starts from no terms, and the others from all.
    p_enter, p_remove : float, default 0.05 and 0.1
        With `criterion="p"`, a term enters below the first and leaves above the second.

    Returns
    -------
    LeastSquaresFit
        It has the chosen `terms`, and the table `steps`.

    Examples
    --------
    >>> lineal.stepwise("mpg ~ weight + year + acceleration", auto, criterion="bic").terms
    ['weight', 'year']
    """
    check_choice("criterion", criterion, ("aic", "bic", "p"))
    check_choice("direction", direction, ("both", "backward", "forward"))
    check_number("p_remove", p_remove, check_number("p_enter", p_enter, 0, 1), 1)
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    factor = read_factor(data)
    search = _Search(factor, criterion)
    model = search.fit([] if direction == "forward" else data.formula.terms)
    if model.rank >= search.n and model.terms:
        raise DataError('the full model fits every row; use direction="forward" or lasso')

    def next_move(model: _Model) -> _Move | None:
        removals = search.removals(model) if direction != "forward" else []
        if idle := [move for move in removals if move.model.rank == model.rank]:
            return idle[-1]
        additions = search.additions(model) if direction != "backward" else []
        if criterion != "p":
            best = min(removals + additions, key=lambda move: move.score, default=None)
            return best if best and best.score < search.information(model) - 1e-7 else None
        worst = max(removals, key=lambda move: move.score, default=None)
        if worst and worst.score > p_remove:
            return worst
        # Tiny p-values underflow to a tie, which the better fit wins.
        best = min(additions, key=lambda move: (move.score, move.model.residual_norm), default=None)
        return best if best and best.score < p_enter else None

    steps = [("start", "", model.rank, model.residual_norm**2, search.information(model))]
    visited = {frozenset(model.terms)}
    while (move := next_move(model)) and frozenset(move.model.terms) not in visited:
        action = "add" if len(move.model.terms) > len(model.terms) else "remove"
        model = move.model
        visited.add(frozenset(model.terms))
        steps.append((action, term_name(move.term), model.rank, model.residual_norm**2, move.score))
    chosen = fit_factor(data, factor, factor.design.with_terms(model.terms))
    chosen.steps = dict(zip(("action", "term", "rank", "rss", "criterion"), map(list, zip(*steps))))
    warn_aliased(fit := LeastSquaresFit(chosen))
    return fit


def best_subsets(
    X: Predictors,
    y: Responses = None,
    *,
    max_size: int | None = None,
    intercept: bool = True,
    degree: int = 1,
    weights: Side = None,
    counts: Side = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """Find the terms with the least RSS for each number of terms, by an exact search.

    Parameters
    ----------
    X, y, intercept, degree, weights, counts, missing, threads, progress
        The full model, as in `ols`, with up to 50 terms.
    max_size : int, optional
        The most terms in a subset.

    Returns
    -------
    table
        `size`, `terms`, `rss`, `adj_r2`, `cp` and `bic`. The last two are those of R's `leaps`.

    Examples
    --------
    >>> list(lineal.best_subsets("mpg ~ . - name", auto, max_size=2)["terms"][1])
    ['weight', 'year']
    """
    data = model_data(X, y, intercept, degree, weights, counts, missing, threads, progress)
    labelled = read_factor(data)
    layout, factor = labelled.design.layout, labelled.select()
    if len(layout) > MAX_SUBSET_TERMS:
        problem = f"best_subsets takes at most {MAX_SUBSET_TERMS} terms, not {len(layout):,}"
        raise DataError(f"{problem}. Use stepwise or lasso")
    size = len(layout)
    if max_size is not None:
        size = min(size, check_whole("max_size", max_size, 1))
    intercept, n = data.formula.intercept, factor.observations
    full = _core.solve(factor, intercept, data.threads)
    subsets = _core.best_subsets(factor, [list(part.columns) for part in layout], intercept, size)
    norms = np.array([norm for _, norm, _ in subsets])
    ranks = np.array([rank for _, _, rank in subsets], float)
    unexplained = ratio(norms, full.total_norm) ** 2
    with np.errstate(divide="ignore"):
        bic = n * np.log(unexplained) + ranks * math.log(n)
    columns = {
        "size": np.arange(1, size + 1),
        "terms": [[term_name(layout[j].term) for j in sorted(chosen)] for chosen, _, _ in subsets],
        "rss": norms**2,
        "adj_r2": 1 - ratio(unexplained * (n - intercept), np.where(n > ranks, n - ranks, np.nan)),
        "cp": ratio(norms, full.sigma()) ** 2 - n + 2 * ranks,
        "bic": bic,
    }
    return make_table(columns, data.source.is_pandas)
