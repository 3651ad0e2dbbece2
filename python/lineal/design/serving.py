"""A fitted model as predictions use it: less the terms that do nothing, or with new levels."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.design.dependence import Dependence
from lineal.design.design import Design
from lineal.design.effects import AveragedEffects, FittedEffects
from lineal.design.predictor import LinearPredictor
from lineal.formula import Term, Variable


class Serving(NamedTuple):
    """All that turns a new row into a prediction."""

    design: Design
    predictor: LinearPredictor
    dependence: Dependence | None
    effects: FittedEffects | None

    def without_zeros(self) -> Serving:
        """Less the terms whose slopes are all zero, so that their inputs are not read."""
        design, (centre, slopes, offset), dependence = self.design, self.predictor, self.dependence
        first, is_needed = int(design.formula.intercept), slopes != 0
        if dependence is not None:  # an aliased column shows which rows can be predicted
            is_needed[[place - first for place in dependence.involved if place >= first]] = True
        if is_needed.all():
            return self
        terms: list[Term]
        if design.formula.is_whole_matrix:
            kept = np.flatnonzero(is_needed).tolist()
            terms = [(Variable.column(f"x{column}"),) for column in kept]
        else:
            parts = [
                own
                for own in design.layout
                if is_needed[own.columns.start : own.columns.stop].any()
            ]
            terms, kept = [own.term for own in parts], [j for own in parts for j in own.columns]
        if dependence is not None:
            places = dict(zip([-1, *kept], range(first - 1, first + len(kept))))
            involved = [places[place - first] for place in dependence.involved]
            arrays = [
                own[kept] for own in (dependence.centre, dependence.probe, dependence.cell_probe)
            ]
            dependence = Dependence(
                arrays[0], arrays[1], arrays[2], involved, dependence.level_probes
            )
        smaller = design.coded_alike(replace(design.formula, listed=terms))
        predictor = LinearPredictor(centre[[*kept, -1]], slopes[kept], offset)
        return Serving(smaller, predictor, dependence, self.effects)

    def with_mean_levels(self) -> Serving:
        """In which a new level has the mean of the fitted levels' effects, in every term."""
        design, (centre, slopes, offset), dependence = self.design, self.predictor, self.dependence
        effects = AveragedEffects(self.effects) if self.effects else None
        wider = design.with_spare_level() if design.levels else design

        def widened(values: Array, has_mean: bool = True) -> Array:
            return _widened(design, wider, values, has_mean) if design.levels else values

        if dependence is not None:
            first = int(design.formula.intercept)
            marks = np.isin(np.arange(design.width) + first, dependence.involved)
            dependence = Dependence(
                widened(dependence.centre, False),
                widened(dependence.probe),
                widened(dependence.cell_probe),
                (first + np.flatnonzero(widened(marks, False))).tolist(),
                effects.extended(dependence.level_probes) if effects else (),
            )
        centre = np.append(widened(centre[:-1], False), centre[-1])
        return Serving(wider, LinearPredictor(centre, widened(slopes), offset), dependence, effects)


def _widened(design: Design, wider: Design, values: Array, has_mean: bool) -> Array:
    """Values for the columns, with their mean over the levels, or zero, for each spare level."""
    result, padded = np.zeros(wider.width + 1), np.append(values, 0.0)  # a base level's is last
    for own, grown in zip(design.layout, wider.layout):
        cells = padded[own.positions]
        for axis, size in enumerate(grown.positions.shape):
            if size > cells.shape[axis]:  # contrasts sum to zero, so they need no column
                cells = np.concatenate([cells, cells.mean(axis, keepdims=True) * has_mean], axis)
        result[grown.positions] = cells
    return result[:-1]
