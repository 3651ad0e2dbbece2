"""Describes a batch's design columns to the core. No column is built or copied here."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.batch import DesignBatch
from lineal.formula import Product, Term
from lineal.sources import Labels


class Placement(NamedTuple):
    """Where a term's values go among the design columns."""

    term: Term
    # A row per product of its numeric variables' columns, in which the last varies fastest, and
    # an entry per cell of its categories. A cell that has no column has -1.
    positions: Array
    cells: Array | None  # each row's cell, if the term has categories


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
    entries: list[tuple[Product, int | Array, Array | None]] = []
    for term, positions, cells in placements:
        numeric = [value for value in map(batch.value, term) if not isinstance(value, Labels)]
        for choice, places in zip(itertools.product(*numeric), positions):
            entries.append((sum(choice, ()), int(places[0]) if cells is None else places, cells))
    if batch.response:
        entries.append((batch.response, width, None))
        width += 1

    arrays = {id(array): array for product, _, _ in entries for array in product}
    number_of = {identity: number for number, identity in enumerate(arrays)}
    terms = [([number_of[id(a)] for a in product], *place) for product, *place in entries]
    rows = _used_rows(batch, list(arrays.values()))
    has_cells = any(cells is not None for _, _, cells in terms)
    if not has_cells and terms == [([j], j, None) for j in range(len(terms))]:
        return rows  # the arrays themselves are the design, which the core reads fastest
    rows = rows.with_terms(terms, width)
    if all(array.dtype.kind != "f" or array.itemsize >= 8 for array in arrays.values()):
        return rows
    # A column's storage precision counts in the rank rule only where it stands alone. Terms that
    # are computed from it are exact functions of the stored values.
    uses = Counter(array.ctypes.data for product, _, _ in entries for array in product)
    epsilons = np.zeros(width)
    for product, position, cells in entries:
        if len(product) == 1 and cells is None and product[0].dtype.kind == "f":
            is_alone = uses[product[0].ctypes.data] == 1
            epsilons[position] = np.finfo(product[0].dtype).eps * is_alone
    return rows.with_epsilons(epsilons)


def assemble_plain(batch: DesignBatch) -> _core.Rows:
    """The same where each term, and the response, is one array of numbers."""
    arrays = [value[0][0] for value in batch.values.values() if not isinstance(value, Labels)]
    return _used_rows(batch, [*arrays, *batch.response])


def _used_rows(batch: DesignBatch, arrays: list[Array]) -> _core.Rows:
    rows = _core.Rows(arrays, batch.raw.count, batch.weights, batch.counts, batch.threads)
    return rows if batch.kept is None else rows.take(batch.kept)
