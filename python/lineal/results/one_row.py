"""The single-row shortcut of a fit. What it cannot serve goes to `predict`."""

from dataclasses import replace

import numpy as np

from lineal import _core
from lineal.common import lazy
from lineal.design import Design, LinearPredictor
from lineal.design.effects import FittedEffects
from lineal.design.one_row import Row, RowEncoder, name_row
from lineal.formula import Key, key_of
from lineal.results.model import FittedModel
from lineal.results.prediction import predict
from lineal.sources import TableSource


def plain_predictor(design: Design, predictor: LinearPredictor) -> _core.Predictor | None:
    """The core's, for a model whose design columns are just its inputs."""
    if not design.is_plain:
        return None
    return _core.Predictor(predictor.centre[:-1], predictor.slopes, predictor.level)


class _RowPlane:
    """A linear predictor for one named row. It raises LookupError unless that is plainly good."""

    def __init__(self, design: Design, predictor: LinearPredictor) -> None:
        self._design, self._predictor = design, predictor
        self._plain = plain_predictor(design, predictor)

    @lazy
    def _encoder(self) -> RowEncoder:
        levels = self._design.levels
        known = {name: set(own) for name, own in levels.items() if self._design.has_spare_level}
        return RowEncoder(self._design.formula, levels, known)

    @lazy
    def _by_key(self) -> tuple[dict[Key, tuple[float, float]], float]:
        """Each cell's centre and slope, and the prediction before any is added."""
        centres, slopes = self._predictor.centre[:-1], self._predictor.slopes
        has_level = self._design.num_categories > 0  # other levels' rows leave its centre out
        level = self._predictor.level - float(np.sum(centres[has_level] * slopes[has_level]))
        centre_at, slope_at, cells = np.where(has_level, 0, centres).tolist(), slopes.tolist(), {}
        for term, parts, shares in self._design.cells():
            slope = sum([slope_at[place] * share for place, share in shares])
            cells[key_of(term, parts)] = centre_at[shares[0][0]] if shares else 0.0, slope
        return cells, level

    def at(self, row: Row) -> float:
        if self._plain and (value := self._plain.one(self._encoder.inputs_of(row))) is not None:
            return value
        cells, value = self._by_key
        for key, entry in self._encoder.entries(row):
            centre, slope = cells[key]
            value += (entry - centre) * slope
        return value + self._encoder.offset(row) if self._design.formula.offsets else value


class RowPredictor:
    """Under one rule for new levels."""

    def __init__(self, model: FittedModel, unseen: str) -> None:
        self._model, self._unseen = model, unseen
        design, predictor, self._dependence, self._effects = model.serving(unseen)
        self._plane, self._probe = _RowPlane(design, predictor), None
        if (dependence := self._dependence) is not None:
            probe = LinearPredictor(np.append(dependence.centre, 0), dependence.probe)
            self._probe = _RowPlane(design.coded_alike(replace(design.formula, offsets=())), probe)

    def predict(self, row: object) -> float:
        """For a scalar, a sequence or a mapping."""
        named = name_row(self._model.design.formula, row)
        try:
            if self._effects:
                return self._with_effects(named, self._effects)
            if self._probe is None or abs(self._probe.at(named)) <= 1:
                return self._plane.at(named)
        except LookupError:
            pass
        table = TableSource({name: [value] for name, value in named.items()})
        return float(predict(self._model, table, self._unseen)[0])

    def _with_effects(self, row: Row, effects: FittedEffects) -> float:
        codes, dependence = effects.codes_in(row), self._dependence
        if self._probe and dependence:
            of_levels = sum(own[code, 0] for own, code in zip(dependence.level_probes, codes))
            if abs(self._probe.at(row) + of_levels) > 1:
                raise LookupError
        return self._plane.at(row) + sum(map(np.ndarray.item, effects.values, codes))
