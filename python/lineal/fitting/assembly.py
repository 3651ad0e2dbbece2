"""Describes a block's design columns to the core. No column is built or copied here."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.fitting.block import Block
from lineal.formula.design import Design
from lineal.formula.formula import Term
from lineal.formula.functions.base import Product
from lineal.sources.batch import Labels
from lineal.text import quote, quote_all

# A product and its column; or a product, a column for each cell, and each row's cell.
Placement = tuple[Product, int] | tuple[Product, Array, Array]


def _rows(block: Block, arrays: list[Array]) -> _core.Rows:
    rows = _core.Rows(arrays, block.batch.count, block.weights, block.counts, block.options.threads)
    return rows if block.kept is None else rows.take(block.kept)


def assemble(block: Block, placements: list[Placement], width: int) -> _core.Rows:
    """The response, if the block has one, goes after the `width` columns."""
    if block.response:
        placements, width = [*placements, (block.response, width)], width + 1
    arrays = {id(array): array for placement in placements for array in placement[0]}
    numbers = {identity: number for number, identity in enumerate(arrays)}
    terms = [([numbers[id(array)] for array in product], *rest) for product, *rest in placements]
    rows = _rows(block, list(arrays.values()))
    if all(len(term) == 2 and term == ([j], j) for j, term in enumerate(terms)):
        return rows
    rows = rows.with_terms(terms, width)
    if all(array.dtype.kind != "f" or array.itemsize >= 8 for array in arrays.values()):
        return rows
    return rows.with_epsilons(_epsilons(placements, width))


def _epsilons(placements: list[Placement], width: int) -> Array:
    """A column's storage precision counts in the rank rule only where it stands alone.

    Terms computed from it are exact functions of the stored values.
    """
    uses = Counter(array.ctypes.data for placement in placements for array in placement[0])
    epsilons = np.zeros(width)
    for product, position, *_ in placements:
        is_alone = len(product) == 1 and isinstance(position, int)
        if is_alone and product[0].dtype.kind == "f" and uses[product[0].ctypes.data] == 1:
            epsilons[position] = np.finfo(product[0].dtype).eps
    return epsilons


def matrix_rows(block: Block) -> _core.Rows:
    return _rows(block, [block.matrix, *block.response])  # type: ignore[list-item]


def numeric_parts(block: Block, term: Term) -> Iterator[tuple[list[Any], Product]]:
    """Each product of a term's numeric variables, with its column number in each of them.

    A categorical variable's entry is a full slice.
    """
    choices = [
        [(slice(None), ())] if isinstance(value, Labels) else list(enumerate(value))
        for value in map(block.value, term)
    ]
    for choice in itertools.product(*choices):
        yield [part for part, _ in choice], sum((product for _, product in choice), ())


def cell_codes(codes: list[Array], sizes: list[int]) -> Array:
    """Each row's combination of levels, as one number in which the last variable varies fastest."""
    cells = codes[0]
    for more, size in zip(codes[1:], sizes[1:]):
        cells = cells.astype(np.int64) * size + more
    return cells


def design_rows(block: Block, design: Design, skips_unseen: bool = False) -> _core.Rows:
    if block.matrix is not None and design.formula.is_whole_matrix:
        return matrix_rows(block)
    codes = {
        variable: _design_codes(block, variable.name, block.value(variable), design, skips_unseen)
        for variable in design.formula.predictors
        if variable.name in design.levels
    }
    placements: list[Placement] = []
    for term, _, positions in design.layout:
        categories = [variable for variable in term if variable in codes]
        sizes = [len(design.levels[variable.name]) for variable in categories]
        cells = cell_codes([codes[variable] for variable in categories], sizes) if sizes else None
        for parts, product in numeric_parts(block, term):
            place = positions[tuple(parts)]
            placements.append(
                (product, int(place)) if cells is None else (product, place.ravel(), cells)
            )
    return assemble(block, placements, design.width)


def _design_codes(
    block: Block, name: str, labels: Any, design: Design, skips_unseen: bool
) -> Array:
    number = design.level_numbers[name]
    codes = labels.recoded([number.get(label, -1) for label in labels.names])
    if (is_unknown := codes < 0).any():
        if (is_unseen := block.spread(block.used(is_unknown))).any() and not skips_unseen:
            row = int(is_unseen.argmax())
            raise unseen_level(
                name, labels.names[labels.codes[row]], design, block.batch.locate(row)
            )
        block.exclude(is_unknown)
        codes[is_unknown] = 0
    return codes


def unseen_level(name: str, label: str, design: Design, place: str) -> DataError:
    return DataError(
        f"{quote(name)} has the level {quote(label)} at {place}, which was not in the fitted data. "
        f'The levels are {quote_all(design.levels[name])}. To get NaN there, pass unseen="nan"'
    )
