"""What each term's coefficients measure under sum contrasts, in a design with any coding.

A model's mean splits into components. Each has some numeric variables, differences between the
levels of some categories, and the average over the levels of all others.
"""

import functools
import itertools
from collections.abc import Collection

import numpy as np

from lineal.common import Array
from lineal.design import Design
from lineal.design.contrasts import sum_contrasts
from lineal.formula import Term, Variable


def components_by_term(design: Design) -> dict[Term, list[frozenset[Variable]]]:
    """The variables of the components that each term brings in. The intercept is the term ()."""
    constant: list[frozenset[Variable]] = [frozenset()] * design.formula.has_constant
    components: dict[Term, list[frozenset[Variable]]] = {(): constant}
    taken = set(constant)
    for term in design.formula.terms:
        # A category that keeps all its levels also brings in the average over them.
        whole = [v for v in term if v.name in design.levels and v not in design.contrasted(term)]
        subsets = (itertools.combinations(whole, size) for size in range(len(whole) + 1))
        own = [frozenset(term).difference(left_out) for left_out in itertools.chain(*subsets)]
        components[term] = [component for component in own if component not in taken]
        taken.update(own)
    return components


def component_rows(
    design: Design, component: frozenset[Variable], truths: Collection[Variable]
) -> Array:
    """Independent combinations of the coefficients, which are all zero if the component is.

    `truths` are numeric here, but are averaged over true and false, as R's categories would be.
    """
    first, blocks = int(design.formula.intercept), []
    for term, _, positions in design.layout:
        others = set(term) - component
        if component.issubset(term) and all(
            own.name in design.levels or own in truths for own in others
        ):
            axes = sorted(range(len(term)), key=lambda axis: term[axis].name)
            weights = [_weights(design, term, term[axis], term[axis] in component) for axis in axes]
            blocks.append((positions.transpose(axes).ravel(), functools.reduce(np.kron, weights)))
    rows = np.zeros((len(blocks[0][1]) if component else 1, first + design.width))
    rows[:, :first] = not component
    for places, block in blocks:
        rows[:, first + places[places >= 0]] = block[:, places >= 0]
    return rows


def _weights(design: Design, term: Term, variable: Variable, is_inside: bool) -> Array:
    """What a component takes from each entry of one axis of a term."""
    if variable.name not in design.levels:
        return np.eye(len(variable.part_names)) * (1 if is_inside else 0.5)
    count = len(design.levels[variable.name])
    weights = (
        sum_contrasts(count, 0).T.astype(float) if is_inside else np.full((1, count), 1 / count)
    )
    coding = design.coding(term, variable)
    if coding is None:
        return weights
    return weights @ coding if is_inside else np.zeros((1, coding.shape[1]))
