"""Changes which category a factor keeps as its levels, for a stream that began with few of it."""

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.factors.columns import ABSORBED, FactorColumns
from lineal.formula import MAX_DENSE_LEVELS, Formula


def better_widest(formula: Formula, older: FactorColumns, newer: FactorColumns) -> str | None:
    """The category that both should change to before they merge, if one has outgrown theirs."""
    current = {older.widest, newer.widest}
    if len(older.levels) < 2 or older.levels.keys() != newer.levels.keys() or ABSORBED in current:
        return None
    mains = {term[0].name for term in formula.terms if len(term) == 1}
    sizes = {
        name: max(len(own.seen), len(newer.levels[name].seen))
        for name, own in older.levels.items()
        if name in mains
    }
    best = max(sizes, key=sizes.__getitem__, default=None)
    if best is None or current == {None} or sizes[best] <= MAX_DENSE_LEVELS:
        return None
    is_worth_it = len(current) > 1 or sizes[best] > 2 * sizes.get(older.widest or "", 0)
    return best if is_worth_it else None


def with_widest(
    columns: FactorColumns, factors: _core.Factors, name: str
) -> tuple[FactorColumns, _core.Factors]:
    """The old levels become dummies, and the dummies of `name` become the levels."""
    dummies = [columns.number_of[(name, label),] for label in columns.levels[name].seen]
    is_dummy = set(dummies)
    others = {key: number for key, number in columns.number_of.items() if number not in is_dummy}
    changed = [
        _by_level(factor, np.array(dummies), occurs[dummies], list(others.values()))
        for factor, occurs in zip(factors, factors.occupied())
    ]
    return FactorColumns(list(others), columns.levels, name), _core.Factors(changed)


def _by_level(
    factor: _core.Factor, dummies: Array, occurs: Array, others: list[int]
) -> _core.Factor:
    """The fit of the other columns on the dummies gives each level's means, and leaves the rest."""
    if not occurs.any():
        return _core.Factor(len(others), len(dummies))
    first, *rest = dummies[occurs].tolist()
    count = len(rest)
    selected = factor.select([*rest, *others, first])
    solution = _core.solve_leading(selected, count, True, 0)
    offsets = np.zeros((1 + count, len(others)))
    offsets[1 + np.array(solution.kept(), int)] = (
        solution.inverse() @ solution.all_effects()[:, :-1]
    )
    shares = selected.means_high[0, [-1, *range(count)]]
    offsets -= shares @ offsets
    weights, high, low = np.zeros(len(dummies)), *np.zeros((2, len(dummies), len(others)))
    weights[occurs], centre = shares * selected.weights[0], selected.means_high[0, count:-1]
    high[occurs] = centre + offsets
    low[occurs] = (centre - high[occurs]) + offsets + selected.means_low[0, count:-1]
    triangle, epsilons = selected.triangle[count:-1, count:-1], selected.epsilons[count:-1]
    return _core.Factor.from_parts(factor.tally, weights, high, low, triangle, epsilons)
