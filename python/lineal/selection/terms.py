"""Chooses among a model's terms. Every candidate comes from the one factor, with no new read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Side, Table, ratio
from lineal.errors import DataError, check_choice, check_number, check_whole
from lineal.factors import read_factor
from lineal.formula import term_name
from lineal.habits import takes_habits
from lineal.inference import f_p
from lineal.models.arguments import Predictors, Responses, model_data
from lineal.models.least_squares import fit_factor
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.with_errors import warn_aliased
from lineal.selection.moves import Move, Neighbourhood, Quality
from lineal.sources import make_table

MAX_SUBSET_TERMS = 50


class _Judge(NamedTuple):
    criterion: str
    n: float

    def information(self, model: Quality) -> float:
        """As R's `extractAIC`."""
        cost = {"aic": 2, "bic": math.log(self.n), "p": math.nan}[self.criterion]
        return self.n * (2 * math.log(model.residual_norm) - math.log(self.n)) + cost * model.rank

    def score(self, present: Quality, move: Move) -> float:
        """The criterion after the move, or the term's p-value."""
        small, large = (present, move.result) if move.is_addition else (move.result, present)
        if self.criterion != "p" or small.rank == large.rank:
            return self.information(move.result)
        df = large.rank - small.rank, self.n - large.rank
        gain = max((small.residual_norm / large.residual_norm) ** 2 - 1, 0)
        return float(f_p(gain * df[1] / df[0], *df))


@takes_habits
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
    search = Neighbourhood(factor, [] if direction == "forward" else data.formula.terms)
    judge = _Judge(criterion, search.n)
    if search.quality.rank >= search.n and search.terms:
        raise DataError('the full model fits every row; use direction="forward" or lasso')

    def score(move: Move) -> float:
        return judge.score(search.quality, move)

    def next_move() -> Move | None:
        removals: list[Move] = []
        for move in search.removals() if direction != "forward" else ():
            if move.result.rank == search.quality.rank:  # the term adds nothing
                return move
            removals.append(move)
        removals.reverse()  # a tie goes to the earlier term
        additions = list(search.additions()) if direction != "backward" else []
        if criterion != "p":
            best = min(removals + additions, key=score, default=None)
            return best if best and score(best) < judge.information(search.quality) - 1e-7 else None
        worst = max(removals, key=score, default=None)
        if worst and score(worst) > p_remove:
            return worst
        # Tiny p-values underflow to a tie, which the better fit wins.
        best = min(additions, key=lambda own: (score(own), own.result.residual_norm), default=None)
        return best if best and score(best) < p_enter else None

    rank, norm = search.quality
    steps = [("start", "", rank, norm**2, judge.information(search.quality))]
    visited = {search.key()}
    while (move := next_move()) and search.key(move) not in visited:
        action, (rank, norm) = "add" if move.is_addition else "remove", move.result
        steps.append((action, term_name(move.term), rank, norm**2, score(move)))
        search.make(move)
        visited.add(search.key())

    chosen = fit_factor(data, factor, factor.design.with_terms(search.terms))
    chosen.steps = dict(zip(("action", "term", "rank", "rss", "criterion"), map(list, zip(*steps))))
    warn_aliased(fit := LeastSquaresFit(chosen))
    return fit


@takes_habits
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
