"""Says, for each group or window, why some of its coefficients are NaN."""

from collections.abc import Callable

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design import Design
from lineal.factors import LabelledFactor
from lineal.text import quote, quote_all

NO_ROWS = "no usable rows: all have missing values or weight zero"


def shared_dummies(factor: LabelledFactor) -> list[int]:
    """The columns of categories that all the rows together determine.

    They are coded once for all the fits, and a fit in which one is aliased must not give others
    its meaning: without the base level a, the column for b would hold b - c.
    """
    design = factor.design
    if not design.levels:
        return []
    kept = _core.solve(factor.select(), design.formula.intercept, factor.threads).kept()
    return [column for column in kept if design.num_categories[column]]


def all_levels(design: Design) -> list[tuple[str, str]]:
    """Each category's name with each of its levels."""
    return [(name, level) for name, levels in design.levels.items() for level in levels]


def statuses(
    design: Design, coef: Array, n: Array, df: Array, absent_in: Callable[[Array], Array]
) -> Array:
    """`absent_in` marks, for some of the fits, which of `all_levels` have no rows there."""
    names, levels = np.array(design.names), all_levels(design)
    status = np.empty(len(n), object)
    status[:] = "ok"
    status[df == 0] = "no residual degrees of freedom"
    status[n == 0] = NO_ROWS
    if not len(some := np.flatnonzero(n - df < len(names))):
        return status

    def in_words(pattern: Array) -> str:
        absent: dict[str, list[str]] = {}
        for place in np.flatnonzero(pattern[len(names) :]).tolist():
            absent.setdefault(levels[place][0], []).append(levels[place][1])
        causes = [
            f"no rows have the level {quote_all(own)} of {quote(name)}"
            for name, own in absent.items()
        ]
        return "; ".join([f"aliased: {quote_all(names[pattern[: len(names)]])}", *causes])

    patterns = np.isnan(coef[some])
    if levels:
        patterns = np.hstack([patterns, absent_in(some)])
    packed = np.packbits(patterns, axis=1)
    _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), True, True)
    status[some] = np.array([in_words(patterns[first]) for first in firsts], object)[kinds]
    return status
