"""A fit's inputs as plots see them, and its rows as points in groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from lineal.common import Array
from lineal.design import DesignBatch
from lineal.design.grid import compared_levels
from lineal.errors import DataError
from lineal.formula import Variable
from lineal.plot.canvas import GROUP_COLOURS, Cloud
from lineal.results.fit import Fit
from lineal.sources import MissingColumn
from lineal.text import quote


def categories_of(fit: Fit) -> dict[str, Variable]:
    """Those whose levels are the labels of a column, by that column."""
    design = fit.model.design
    variables = [own for own in design.formula.predictors if own.name in design.levels]
    return {own.label_column: own for own in variables if own.label_column is not None}


def first_labels(fit: Fit) -> dict[str, str]:
    """For each input that is read as labels, the first."""
    design = fit.model.design
    labels = {name: own[0] for name, own in compared_levels(design.formula).items()}
    return labels | {name: design.levels[own.name][0] for name, own in categories_of(fit).items()}


def numeric_inputs(fit: Fit) -> list[str]:
    """The columns that a curve can be drawn along."""
    formula, labelled = fit.model.design.formula, first_labels(fit)
    inputs = (name for own in [*formula.predictors, *formula.offsets] for name in own.inputs)
    return [name for name in dict.fromkeys(inputs) if name not in labelled]


class Groups(NamedTuple):
    """The category that colours a plot. With none, all rows are one group."""

    name: str = ""
    variable: Variable | None = None
    levels: Sequence[str] = ("",)

    @classmethod
    def chosen(cls, fit: Fit, by: str | None, along: str) -> Groups:
        """By default, the first category that has few enough levels."""
        categories = {name: own for name, own in categories_of(fit).items() if name != along}
        if by is not None and by not in categories:
            raise MissingColumn(by, list(categories))
        for name in categories if by is None else [by]:
            levels = fit.model.design.levels[categories[name].name]
            if len(levels) <= len(GROUP_COLOURS):
                return cls(name, categories[name], levels)
        if by is not None:
            raise DataError(f"{quote(by)} has more levels than the {len(GROUP_COLOURS)} colours")
        return cls()

    def clouds(self, fit: Fit, batch: DesignBatch, x: Array, y: Array) -> list[Cloud]:
        """One for each level."""
        if self.variable is None:
            return [Cloud.of(x, y)]
        codes = fit.model.design.used_level_codes(batch, self.variable)
        return [Cloud.of(x[codes == code], y[codes == code]) for code in range(len(self.levels))]

    def colour(self, number: int) -> str | None:
        """That of a level's points."""
        return None if self.variable is None else GROUP_COLOURS[number]
