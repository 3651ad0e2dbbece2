"""One batch as a formula sees it: its variables' values, and which of its rows are used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from lineal import _core
from lineal.common import Array, Number, State
from lineal.design.covariates import Covariate, merge_covariates
from lineal.errors import DataError
from lineal.formula import Formula, Product, Variable
from lineal.metrics import ErrorSums
from lineal.sources import Batch, Labels, Request
from lineal.text import quote_all

PerRow = TypeVar("PerRow")


def multiplied(factors: Sequence[Array]) -> Array:
    """A product in float64. A single such factor is not copied."""
    values = [factor.astype(float, copy=False) for factor in factors]
    return values[0] if len(values) == 1 else np.prod(values, axis=0)


class RowCounts(NamedTuple):
    """The rows used, with their repeats, and those dropped, in all and by column."""

    n: int = 0
    n_dropped: int = 0
    dropped: Mapping[str, int] = {}
    covariates: Mapping[str, Covariate] = {}  # by input, where a fit has categories or interactions

    def merge(self, other: "RowCounts") -> "RowCounts":
        """Of both sets of rows."""
        dropped = Counter(self.dropped) + Counter(other.dropped) if other.dropped else self.dropped
        covariates = self.covariates if self.n else other.covariates
        if covariates and self.n and other.n:
            covariates = merge_covariates(self.covariates, other.covariates)
        sums = self.n + other.n, self.n_dropped + other.n_dropped
        return RowCounts(*sums, dict(dropped), covariates)

    def resized(self, n: int) -> "RowCounts":
        """For another number of such rows. Their inputs' sums are then not known."""
        unsummed = {name: own._replace(total=np.nan) for name, own in self.covariates.items()}
        return self if n == self.n else self._replace(n=n, covariates=unsummed)

    def with_saved_covariates(self, state: State) -> "RowCounts":
        """With those of a state, if it has any."""
        saved = state.get("covariates", {})
        return self._replace(covariates={name: Covariate(*own) for name, own in saved.items()})

    def saved_covariates(self) -> State:
        """Their part of a state."""
        return {"covariates": {name: list(own) for name, own in self.covariates.items()}}

    def require_some(self) -> None:
        """Refuse data of which nothing is left."""
        if not self.n:
            causes = f": each has a missing value in {quote_all(self.dropped)}, or weight zero"
            raise DataError("there are no rows to fit", causes if self.dropped else "")


class Input(NamedTuple):
    """Something that was read for each row."""

    values: Array | Labels
    is_required: bool = True  # a gap in it makes the row missing
    is_column: bool = True  # of the data, rather than an array passed beside it


class DesignBatch(NamedTuple):
    """Immutable. Arrays have a value for every raw row, and `used` picks out those that count."""

    raw: Batch
    formula: Formula
    matrix: Array | None  # all the predictors, where they are just the columns of one matrix
    values: Mapping[Variable, list[Product] | Labels]  # of the predictors, where they are not
    response: tuple[Array, ...]  # a product, less any offsets. It is empty for rows to predict
    inputs: Mapping[str, Input]
    threads: int
    weights: Array | None = None
    counts: Array | None = None
    clusters: tuple[Labels, ...] = ()  # one for each way
    folds: Labels | None = None
    keys: tuple[Labels, ...] = ()
    effects: tuple[Labels, ...] = ()  # one for each absorbed term
    effect_codes: tuple[Array, ...] = ()  # their places among a fit's levels
    effect_values: Array | None = None  # what the absorbed effects add to each prediction
    offsets: Mapping[Variable, Array] = {}  # what the formula's offsets add
    observed: tuple[Array, ...] = ()  # the response before those were taken from it
    kept: Array | None = None  # the rows used, or None for all
    gaps: Mapping[str, Array] | None = None  # the dropped rows by input, once they were looked for
    rows: _core.Rows = _core.Rows([], 0, None, None, 0)  # the used rows, once a design encodes them

    def value(self, variable: Variable) -> list[Product] | Labels:
        """A predictor's columns or levels."""
        if self.matrix is None:
            return self.values[variable]
        return [(self.raw.columns[Request(variable.name, "number")],)]

    def with_offsets(self, offsets: Mapping[Variable, Array]) -> "DesignBatch":
        """With the formula's offsets taken from the response."""
        with np.errstate(all="ignore"):
            rest = self.response and (multiplied(self.response) - sum(offsets.values()),)
        return self._replace(offsets=offsets, observed=self.response, response=rest)

    def used_offset(self) -> Number:
        """The sum of the offsets in the used rows, or 0."""
        return sum(map(self.used, self.offsets.values()))

    def used(self, values: PerRow) -> PerRow:
        """The entries of the used rows."""
        return values if self.kept is None or values is None else values[self.kept]  # type: ignore[index]

    def spread(self, values: Array, fill: float = 0) -> Array:
        """The reverse of `used`."""
        if self.kept is None:
            return values
        full = np.full((self.raw.count, *values.shape[1:]), fill, values.dtype)
        full[self.kept] = values
        return full

    def num_used(self) -> int:
        """Without their repeats."""
        return self.raw.count if self.kept is None else len(self.kept)

    def used_places(self) -> Array:
        """Where the used rows are in the source."""
        return self.raw.start + (np.arange(self.raw.count) if self.kept is None else self.kept)

    def used_weights(self) -> Number:
        """The precision weights of the used rows, or 1."""
        return 1.0 if self.weights is None else self.used(self.weights).astype(float, copy=False)

    def used_counts(self) -> Number:
        """The repeats of the used rows, or 1."""
        return 1.0 if self.counts is None else self.used(self.counts).astype(float, copy=False)

    def total_weights(self) -> Number:
        """Weight times count."""
        return self.used_weights() * self.used_counts()

    def used_response(self) -> Array:
        """As it was observed, in float64."""
        return multiplied([self.used(factor) for factor in self.observed or self.response])

    def is_dropped(self) -> Array:
        """For each raw row, whether it has a missing value."""
        flags = np.zeros(self.raw.count, bool)
        for rows in (self.gaps or {}).values():
            flags[rows] = True
        return flags

    def row_counts(self) -> RowCounts:
        """How many rows were used and dropped."""
        n = self.num_used() if self.counts is None else round(np.sum(self.used_counts()))
        if not self.gaps:
            return RowCounts(n)
        dropped = {name: len(rows) for name, rows in self.gaps.items()}
        return RowCounts(n, int(np.count_nonzero(self.is_dropped())), dropped)

    def covariate(self, name: str) -> Covariate:
        """One numeric input, from all the used rows."""
        given = self.inputs.get(name)
        values = given.values if given else self.raw.columns[Request(name, "number")]
        assert not isinstance(values, Labels)
        return Covariate.of(self.used(values), self.used_counts())

    def recorded_counts(self, has_levels: bool) -> RowCounts:
        """The `row_counts`, and each numeric input if the model has levels or interactions."""
        counts, formula, covariates = self.row_counts(), self.formula, {}
        if not has_levels and not formula.has_interactions:
            return counts
        columns = formula.main_columns if self.weights is None else ()
        for name in formula.inputs:
            if name in self.inputs and not isinstance(values := self.inputs[name].values, Labels):
                own = (
                    Covariate.sampled(values, self.kept)
                    if name in columns
                    else self.covariate(name)
                )
                is_truth = set(own.seen) <= {0, 1} and self.raw.kind_of(name) == "truth"
                covariates[name] = own._replace(is_truth=is_truth)
        return counts._replace(covariates=covariates)

    def error_sums(self, residuals: Array, on_original_scale: bool = False) -> ErrorSums:
        """The sums that score the used rows' residuals, which are overwritten."""
        truth, sides = self.used_response(), (self.used(self.weights), self.used(self.counts))
        predicted = np.subtract(truth, residuals, out=residuals)
        if on_original_scale:
            truth, predicted = map(self.formula.on_original_scale, (truth, predicted))
        sums = ErrorSums.of(truth, predicted, *sides)
        if not self.offsets or on_original_scale:
            return sums
        # As in the fit, R-squared gives no credit for the offsets.
        rest = ErrorSums.of(truth - self.used_offset(), predicted, *sides)
        return sums._replace(mean=rest.mean, tss=rest.tss)

    def locate(self, used_row: int) -> str:
        """Words for where a used row is in the source."""
        return self.raw.locate(used_row if self.kept is None else int(self.kept[used_row]))

    def part(self, used_rows: Array) -> "DesignBatch":
        """Some of the used rows of an encoded batch, by their place among them."""
        kept = used_rows if self.kept is None else self.kept[used_rows]
        return self._replace(kept=kept, rows=self.rows.take(used_rows))

    def without(self, is_excluded: Array) -> "DesignBatch":
        """Less some raw rows, before it is encoded."""
        if self.kept is None:
            return self._replace(kept=np.flatnonzero(~is_excluded))
        return self._replace(kept=self.kept[~is_excluded[self.kept]])
