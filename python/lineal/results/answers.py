"""The tables that answer questions to a fit: combinations, marginal means and their differences."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal.common import Array, ratio
from lineal.design.covariates import Covariate
from lineal.design.grid import ReferenceGrid
from lineal.design.levels import is_number
from lineal.errors import DataError, FormulaError, check_choice, check_number
from lineal.formula import MAX_COLUMNS
from lineal.inference import linear_combination, t_critical
from lineal.inference.combinations import combine
from lineal.inference.multiplicity import ADJUSTMENTS, adjusted
from lineal.inference.restrictions import Combinations, read_equations
from lineal.results.model import FittedModel, LeastSquaresModel
from lineal.sources.values import label_of
from lineal.text import quote, quote_all

Names = str | Sequence[str]
_MAX_PAIRS = 1_000_000


class Answers(NamedTuple):
    """Some combinations of the coefficients. Both are NaN for one that is not estimable."""

    value: Array
    se: Array
    df: float

    def columns(
        self, model: FittedModel, level: float, adjust: str = "none", families: int = 1
    ) -> dict[str, Array]:
        """Those of `coefficients()`. The rows are so many equal families, adjusted apart."""
        t = model.t_values(self.value, self.se)
        ps, criticals = zip(
            *(adjusted(own, self.df, level, adjust) for own in np.split(t, families))
        )
        margin = np.repeat(criticals, len(t) // families) * self.se
        tests = {"coef": self.value, "se": self.se, "t": t, "p": np.concatenate(ps)}
        return tests | {"conf_low": self.value - margin, "conf_high": self.value + margin}


def _answers(model: FittedModel, multiples: Array, constants: Array) -> Answers:
    if (found := model.estimate_for(multiples)) is None:
        value = combine(multiples, model.coefficients, model.predictor) + constants
        return Answers(value, value * math.nan, math.nan)
    combination = linear_combination(*found)
    value = np.where(combination.is_estimable, combination.value + constants, np.nan)
    return Answers(value, np.where(np.isnan(value), np.nan, combination.se), found[0].df)


def estimates(model: FittedModel, given: Combinations, level: float) -> dict[str, Any]:
    """The table of `estimate`."""
    labels, multiples, constants = read_equations(given, model.design.names)
    answers = _answers(model, multiples, constants)
    return {"term": labels, **answers.columns(model, level)}


def _usual_values(model: FittedModel, name: str) -> list[float]:
    """A numeric input's two values, if it has no more, and otherwise its unweighted mean."""
    known, data = model.totals.counts.covariates.get(name), model.data
    is_unweighted = math.isclose(model.totals.weight, model.totals.counts.n)
    has_moments = name in model.design.formula.main_columns and is_unweighted and model.moments
    is_summed = known is not None and not math.isnan(known.total)
    if not is_summed and not (known and has_moments) and data.source.is_repeatable:
        rows = model.own_rows(None, "a mean")
        known, is_summed = rows.reduce(lambda batch: batch.covariate(name), Covariate.merge), True
    if known and is_summed:
        return known.seen if 0 < len(known.seen) < 3 else [float(ratio(known.total, known.size))]
    if not known and isinstance(model, LeastSquaresModel) and model.narrow_estimate.is_weighted:
        has_moments = False  # its weights have a mean of 1
    if not has_moments or model.moments is None:
        raise DataError(
            f"this fit has no rows, and has not kept the mean of {quote(name)}. Give its value, "
            f"as in at={{{quote(name)}: 1.5}}"
        )
    column = model.design.column_names.index(name)
    mean, deviation = float(model.moments.means[column]), float(model.moments.deviations[column])
    return _two_values(known.seen if known else [0.0, 1.0], mean, deviation) or [mean]


def _two_values(seen: list[float], mean: float, deviation: float) -> list[float]:
    """With one of two values, the moments give the other. It must have been seen, or be whole."""
    if len(seen) > 2 or seen[0] == mean:
        return []
    implied = mean + deviation * (deviation / (mean - seen[0]))
    other = seen[1] if len(seen) == 2 else float(round(implied))
    return sorted([seen[0], other]) if abs(implied - other) < 1e-7 * deviation else []


class _Question:
    """The means of some predictors, within each combination of others."""

    def __init__(
        self, model: FittedModel, of: Names, by: Names | None, at: Mapping[str, object] | None
    ) -> None:
        self.of, self.by = ([own] if isinstance(own, str) else list(own or ()) for own in (of, by))
        self.names = [*self.of, *self.by]
        usual_values = functools.partial(_usual_values, model)
        self.grid = ReferenceGrid(model.design, usual_values, at or {}, self.names)
        self.axes = [self.grid.axis(name) for name in self.names]
        if not self.of or len(set(self.axes)) < len(self.axes):
            raise FormulaError(
                f"name one predictor or more, each once; got {quote_all(self.names)}"
            )
        self.values = {n: self.grid.distinct_values(a) for n, a in zip(self.names, self.axes)}

    def combinations(self, names: list[str]) -> list[tuple[Any, ...]]:
        """The first varies fastest."""
        return [own[::-1] for own in itertools.product(*[self.values[n] for n in reversed(names)])]

    def label_columns(self, names: list[str], repeats: int, taken: Sequence[str]) -> dict[str, Any]:
        rows = [row for row in self.combinations(names) for _ in range(repeats)]
        return {name + "_" * (name in taken): list(own) for name, own in zip(names, zip(*rows))}


def means(
    model: FittedModel, of: Names, by: Names | None, at: Mapping[str, object] | None, level: float
) -> dict[str, Any]:
    """The table of `means`."""
    question = _Question(model, of, by, at)
    rows = question.grid.rows(question.axes)
    answer = _answers if model.effects is None else _at_mean_effects
    value, se, df = answer(model, rows[:, :-1], rows[:, -1])
    margin = t_critical(level, df) * se
    results = {"mean": value, "se": se, "conf_low": value - margin, "conf_high": value + margin}
    return question.label_columns(question.names, 1, list(results)) | results


def _at_mean_effects(model: FittedModel, rows: Array, offsets: Array) -> Answers:
    """Absorbed effects have values to average, but no errors."""
    effects, dependence, (centre, slopes, _) = model.effects, model.dependence, model.predictor
    assert effects is not None
    constant = model.predictor.level + sum(values.mean() for values in effects.values)
    value = constant + (rows - centre[:-1]) @ slopes + offsets
    if dependence is not None:
        of_levels = sum(probes[:, 0].mean() for probes in dependence.level_probes)
        value[np.abs((rows - dependence.centre) @ dependence.probe + of_levels) > 1] = np.nan
    for pair in effects.sets.values():  # each set's own constant must cancel
        first_shares, second_shares = (np.bincount(own) / len(own) for own in pair)
        if not np.allclose(first_shares, second_shares, 1e-12, 0):
            value[:] = np.nan
    return Answers(value, value * math.nan, math.nan)


def pairwise(
    model: FittedModel,
    of: Names,
    by: Names | None,
    at: Mapping[str, object] | None,
    adjust: str,
    level: float,
) -> dict[str, Any]:
    """The table of `pairwise`."""
    check_choice("adjust", adjust := str(adjust).lower(), ADJUSTMENTS)
    check_number("level", level, 0, 1, strict=True)
    question = _Question(model, of, by, at)
    labels, num_families = _labels(question), len(question.combinations(question.by))
    if not 0 < (count := math.comb(len(labels), 2) * num_families) <= _MAX_PAIRS:
        raise DataError(f"that makes {count:,} pairs, and there may be 1 to {_MAX_PAIRS:,}")
    rows = question.grid.rows(question.axes, question.axes[: len(question.of)])
    pairs = np.array(np.triu_indices(len(labels), 1))
    places = np.hstack([pairs + family * len(labels) for family in range(num_families)])
    parts = []
    for firsts, seconds in np.array_split(
        places, 1 + count * rows.shape[1] // MAX_COLUMNS // 400, 1
    ):
        differences = rows[firsts] - rows[seconds]
        parts.append(_answers(model, differences[:, :-1], differences[:, -1]))
    values, errors, dfs = zip(*parts)
    answers = Answers(np.concatenate(values), np.concatenate(errors), dfs[0])
    results = answers.columns(model, level, adjust, num_families)
    contrasts = [f"{labels[i]} - {labels[j]}" for i, j in pairs.T.tolist()] * num_families
    groups = question.label_columns(question.by, pairs.shape[1], ["contrast", *results])
    return {"contrast": contrasts, **groups, **results}


def _labels(question: _Question) -> list[str]:
    """As in emmeans, a number follows its column's name, and a sign puts a label in brackets."""
    texts = {name: list(map(label_of, question.values[name])) for name in question.of}
    prefixes = [name * all(map(is_number, texts[name])) for name in question.of]
    labels = [
        " ".join(prefix + label_of(value) for prefix, value in zip(prefixes, combination))
        for combination in question.combinations(question.of)
    ]
    return [f"({label})" if re.search(r"[-+*/]", label) else label for label in labels]
