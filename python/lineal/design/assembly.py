"""Describes a batch's design columns to the core. No column is built or copied here."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.batch import DesignBatch
from lineal.formula import BasisColumn, Product, Term, Variable
from lineal.sources import Labels

_Entry = tuple[Product, int | Array, Array | None]  # a product, where it goes, and by which cells


class Placement(NamedTuple):
    """Where a term's values go among the design columns."""

    term: Term
    # A row per product of its numeric variables' columns, in which the last varies fastest, and
    # an entry per cell of its categories. A cell that has no column has -1.
    positions: Array
    cells: Array | None  # each row's cell, if the term has categories
    coded: Mapping[Variable, list[Product]] = {}  # categories that count as their contrasts


def plain_rows(
    *arrays: Array, weights: Array | None = None, counts: Array | None = None, threads: int = 0
) -> _core.Rows:
    """Vectors and matrices side by side, with no copy."""
    return _core.Rows(list(arrays), len(arrays[0]), weights, counts, threads)


def cell_codes(codes: list[Array], sizes: list[int]) -> Array | None:
    """Each row's combination of levels, as one number in which the last variable varies fastest."""
    cells = None
    for more, size in zip(codes, sizes):
        cells = more if cells is None else cells.astype(np.int64) * size + more
    return cells


def assemble(batch: DesignBatch, placements: Iterable[Placement] | None, width: int) -> _core.Rows:
    """The used rows: `width` columns and any response. No placements means the batch's matrix."""
    if placements is None:
        assert batch.matrix is not None
        return _used_rows(batch, [batch.matrix, *batch.response])
    entries: list[_Entry] = []
    splines: dict[int, list[Any]] = {}
    for term, positions, cells, coded in placements:
        values = [coded[own] if coded and own in coded else batch.value(own) for own in term]
        numeric = [value for value in values if not isinstance(value, Labels)]
        splines |= {id(own): own for own in numeric if isinstance(own[0][0], BasisColumn)}
        for choice, places in zip(itertools.product(*numeric), positions):
            entries.append((sum(choice, ()), int(places[0]) if cells is None else places, cells))
    if batch.response:
        entries.append((batch.response, width, None))
        width += 1

    arrays = {id(own): own for part, _, _ in entries for own in part if isinstance(own, np.ndarray)}
    formed = [column for spline in splines.values() for (column,) in spline]
    arrays |= {id(column.x): column.x for column in formed}
    # The core numbers the columns of splines after the stored ones.
    number_of = dict(zip([*arrays, *map(id, formed)], itertools.count()))
    terms = [([number_of[id(own)] for own in product], *place) for product, *place in entries]
    rows = _used_rows(batch, list(arrays.values()))
    for column in formed:
        if column.number == 0:
            rows = rows.with_spline(number_of[id(column.x)], column.basis)
    has_cells = any(cells is not None for _, _, cells in terms)
    if not has_cells and not formed and terms == [([j], j, None) for j in range(len(terms))]:
        return rows  # the arrays themselves are the design, which the core reads fastest
    rows = rows.with_terms(terms, width)
    if all(array.dtype.kind != "f" or array.itemsize >= 8 for array in arrays.values()):
        return rows
    return rows.with_epsilons(_epsilons(entries, width))


def _epsilons(entries: list[_Entry], width: int) -> Array:
    """A column's storage precision counts in the rank rule only where it stands alone.

    Terms that are computed from it are exact functions of the stored values.
    """
    factors = (factor for product, _, _ in entries for factor in product)
    uses = Counter(own.ctypes.data for own in factors if isinstance(own, np.ndarray))
    epsilons = np.zeros(width)
    for product, position, cells in entries:
        if len(product) == 1 and cells is None and isinstance(array := product[0], np.ndarray):
            if array.dtype.kind == "f" and uses[array.ctypes.data] == 1:
                epsilons[position] = np.finfo(array.dtype).eps
    return epsilons


def assemble_plain(batch: DesignBatch) -> _core.Rows:
    """The same where each term, and the response, is one array of numbers."""
    values: Any = batch.values.values()
    arrays = [value[0][0] for value in values]
    return _used_rows(batch, [*arrays, *batch.response])


def _used_rows(batch: DesignBatch, arrays: list[Array]) -> _core.Rows:
    rows = _core.Rows(arrays, batch.raw.count, batch.weights, batch.counts, batch.threads)
    return rows if batch.kept is None else rows.take(batch.kept)
