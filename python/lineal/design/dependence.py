"""What dependent columns leave undetermined: some coefficients, and predictions for some rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.batch import DesignBatch
from lineal.design.design import Design
from lineal.errors import CollinearityWarning, DataError, option, warn
from lineal.formula import term_name
from lineal.sources import Labels
from lineal.text import quote, quote_all

_MAX_LISTED = 20


class Dependence(NamedTuple):
    """A probe is a change of the slopes that moves no fitted value.

    It mixes all such changes, so one product shows whether a new row is determined. Its scale
    makes that product over 1 in size for a row that is not.
    """

    centre: Array
    probe: Array
    cell_probe: Array  # of the columns that are made of categories alone
    involved: list[int]  # the coefficients that are aliased, or carry an aliased one's effect
    # For each absorbed effect, what its levels add to the products with the two probes.
    level_probes: Sequence[Array] = ()

    def is_undetermined(self, batch: DesignBatch, by_cells: bool = False) -> Array:
        """For each used row, with or without its response."""
        rows = batch.rows
        spare = np.zeros(rows.width - len(self.centre))
        coefficients = np.concatenate([[0], self.cell_probe if by_cells else self.probe, spare])
        products = _core.project(rows, np.append(self.centre, spare), coefficients)[0]
        for probes, codes in zip(self.level_probes, batch.effect_codes):
            products += probes[batch.used(codes), int(by_cells)]
        return np.abs(products) > 1

    def columns_in_words(self, design: Design) -> str:
        """Those that are involved. Where there are many, a category's go by its name."""
        names, first = design.names, int(design.formula.intercept)
        if len(self.involved) <= _MAX_LISTED or design.is_plain:
            return quote_all((names[j] for j in self.involved), _MAX_LISTED)
        starts = [first + part.columns.start for part in design.layout]
        places = np.unique(np.searchsorted(starts, self.involved, side="right")).tolist()
        terms = [
            term_name(design.layout[place - 1].term) if place else names[0] for place in places
        ]
        return quote_all(terms, _MAX_LISTED)

    def screen(self, batch: DesignBatch, design: Design, skips_unseen: bool) -> DesignBatch:
        """A cell that had no rows is an unseen level. Other undetermined rows are warned of."""
        if not self.is_undetermined(batch).any():
            return batch
        if (is_unseen := self.is_undetermined(batch, by_cells=True)).any():
            if not skips_unseen:
                raise _unseen_cell(batch, int(is_unseen.argmax()))
            batch = batch.part(np.flatnonzero(~is_unseen))
        if self.is_undetermined(batch).any():
            warn(
                f"some rows break a dependence that the fitted rows had among "
                f"{self.columns_in_words(design)}. Their predictions rest on which column was left "
                "out, and have no interval",
                CollinearityWarning,
            )
        return batch


def _unseen_cell(batch: DesignBatch, row: int) -> DataError:
    levels = [
        f"{quote(variable.name)} is {quote(own.names[batch.used(own.codes)[row]])}"
        for variable, own in batch.values.items()
        if isinstance(own, Labels)
    ]
    return DataError(
        f"at {batch.locate(row)}, {' and '.join(levels)}. That combination was not in the fitted "
        "data, and the model cannot predict it. To get NaN there, pass ",
        option("unseen", '"nan"'),
    )
