"""A source, a formula and the roles of other columns: one model's rows, and passes over them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal.common import Array, T
from lineal.design.batch import DesignBatch, Input, multiplied
from lineal.design.dependence import Dependence
from lineal.design.design import Design
from lineal.design.effects import EffectLevels, combined
from lineal.design.missing import without_gaps, without_zero_weights
from lineal.design.roles import NO_ROLES, FoldRule, Roles
from lineal.errors import DataError
from lineal.formula import Formula, Product, Scope, Term, Variable
from lineal.formula.learning import learn
from lineal.sources import Batch, Labels, NoRows, Reading, Request, Source, check_aligned
from lineal.sources.arrays import RESPONSE
from lineal.sources.checksums import Checksums, Witness


class ModelData(NamedTuple):
    """Immutable, but for its `witness`. Every pass over a model's rows starts here."""

    source: Source
    formula: Formula  # whose columns decide which rows are used
    roles: Roles = NO_ROLES
    drops_missing: bool = False
    threads: int = 0  # zero is the default count
    progress: bool | None = None
    design: Design | None = None  # once the levels are known. It may be a sub-model
    has_response: bool = True
    has_new_rows: bool = False  # other than those that the design's levels came from
    skips_unseen: bool = False
    dependence: Dependence | None = None  # of the fit that new rows are screened for
    effects: EffectLevels | None = None  # the absorbed ones, once they are fitted
    witness: Witness | None = None  # holds later passes to the rows of the first
    needs_order: bool = False  # the pass goes wrong if the rows come in another order than before
    needs_start: bool = False  # it uses the rows' places in the source
    categories: Collection[str] = ()  # read as labels, whatever their text spells

    def prepared(self) -> ModelData:
        """Checked against its source, and with what the formula must learn from it."""
        source, formula = self.source, self.formula
        for role, given, _ in self.roles.sides():
            if source.is_matrix and isinstance(given, str):
                raise DataError(f"with arrays, {role} must be an array, not a column's name")
            if source.is_distributed and not isinstance(given, str):
                raise DataError(f"with Dask, {role} must be the name of a column")
        if formula.learners:
            formula = learn(formula, source, self.roles.counts, self.progress, self.threads)
        threads = self.threads or int(source.is_distributed)  # Dask runs one task per core
        return self._replace(formula=formula, threads=threads, witness=Witness())

    def without_rows(self) -> ModelData:
        """Only how the rows were chosen."""
        return ModelData(NoRows(), self.formula, self.roles.by_name(), self.drops_missing)

    def _requests_of(self, variable: Variable) -> list[Request]:
        if self.design is None:
            return variable.requests(variable.name in self.categories or None)
        is_known = self.design.formula is self.formula or variable in self.design.formula.predictors
        return variable.requests(variable.name in self.design.levels if is_known else None)

    def _absorbed(self) -> Sequence[Term]:
        """The absorbed terms that a pass reads. A design with no effects leaves them out."""
        is_needed = self.formula.absorbed and (self.design is None or self.effects is not None)
        return self.formula.absorbed_categories if is_needed else ()

    def requests(self) -> list[Request]:
        """The columns that a pass reads."""
        if self.source.is_matrix:
            return []  # it has every column at hand
        wanted = [request for v in self.formula.predictors for request in self._requests_of(v)]
        wanted += [own for term in self._absorbed() for v in term for own in v.requests(True)]
        wanted += [own for offset in self.formula.offsets for own in offset.requests(False)]
        if self.has_response:
            wanted += self.formula.response.requests(False)
        for _, given, form in self.roles.sides():
            if isinstance(given, str):
                wanted.append(Request(given, form))
        return list(dict.fromkeys(wanted))

    def _reading(self) -> Reading:
        levels: dict[str, Sequence[str]] = {}
        if self.has_new_rows and self.design is not None and not self.source.in_memory:
            levels |= self.effects.column_levels if self.effects else {}
            for variable in self.design.formula.predictors:
                if variable.name in self.design.levels and variable.label_column is not None:
                    levels[variable.label_column] = self.design.fitted_levels(variable)
        return Reading(self.threads, levels, is_per_row=self.has_new_rows and not self.has_response)

    def read(self, raw: Batch) -> DesignBatch:
        """Evaluate the formula on a batch, choose its rows and, given a design, encode them."""
        formula = self.formula
        inputs: dict[str, Input] = {}

        def evaluate(variable: Variable, requests: list[Request]) -> Any:
            if variable.is_column:  # as most are, and there may be thousands
                column = raw.columns[requests[0]]
                inputs[requests[0].name] = Input(column)
                return column if isinstance(column, Labels) else [(column,)]
            required = variable.expression.required_inputs()
            for request in requests:
                if request.name in required or request.name not in inputs:
                    inputs[request.name] = Input(raw.columns[request], request.name in required)
            return variable.expression.columns(Scope.of(raw, formula.constants))

        matrix = raw.matrix if formula.is_whole_matrix else None
        response: tuple[Array, ...] = ()
        offsets: dict[Variable, Array] = {}
        values: dict[Variable, list[Product] | Labels] = {}
        effects = []
        if matrix is None:
            with np.errstate(all="ignore"):
                if self.has_response:
                    response = evaluate(formula.response, formula.response.requests(False))[0]
                values = {v: evaluate(v, self._requests_of(v)) for v in formula.predictors}
                for offset in formula.offsets:
                    offsets[offset] = multiplied(evaluate(offset, offset.requests(False))[0])
                for term in self._absorbed():
                    effects.append(combined([evaluate(v, v.requests(True)) for v in term]))
            if formula.released_levels:
                values = {v: formula.respelled(v, own) for v, own in values.items()}
        elif self.has_response:
            response = (raw.columns[Request(RESPONSE, "number")],)
            inputs[RESPONSE] = Input(*response)

        roles: dict[str, Any] = {"keys": (), "clusters": (), "effects": tuple(effects)}
        for role, given, form in self.roles.sides():
            column = raw.side_column(given, role, form)
            roles[role] = (*roles[role], column) if role in ("keys", "clusters") else column
            is_column = isinstance(given, str)
            name = str(given) if is_column else role
            if role in ("keys", "clusters") and not is_column and len(roles[role]) > 1:
                name += f" {len(roles[role])}"
            if self.has_response or name not in inputs:  # a new row with no weight can be predicted
                inputs[name] = Input(column, self.has_response, is_column)
        if raw.index is not None:
            self.roles.check_row_labels(raw)
        if isinstance(self.roles.folds, FoldRule):
            roles["folds"] = self.roles.folds.of(raw)

        batch = DesignBatch(raw, formula, matrix, values, response, inputs, self.threads, **roles)
        batch = without_zero_weights(batch.with_offsets(offsets) if offsets else batch)
        # A bad number in a matrix shows in any result, so the search for one can wait until then.
        labels = [own.values for own in inputs.values() if isinstance(own.values, Labels)]
        if matrix is None or self.drops_missing or any(map(Labels.has_gaps, labels)):
            batch = without_gaps(batch, self.drops_missing)
        if self.design is None:
            return batch
        if self.effects is None:
            batch = self.design.encode(batch, self.skips_unseen)
        else:
            batch = self.effects.encode(batch, self.design, self.skips_unseen)
        if self.dependence is None:
            return batch
        return self.dependence.screen(batch, self.design, self.skips_unseen)

    def check_sides(self, count: int) -> None:
        """Refuse weights or the like that are not as many as the rows."""
        for role, given, _ in self.roles.sides():
            if not isinstance(given, str):
                check_aligned({"the data": range(count), role: given})

    def _goes_by_order(self) -> bool:
        return self.needs_order or self.roles.has_arrays() or self.roles.has_fold_rule()

    def _stream_witness(self) -> Witness | None:
        """The witness, if this pass must take checksums for it."""
        source, witness = self.source, self.witness
        if witness is None or source.in_memory or not source.is_repeatable:
            return None
        if self.roles.has_arrays() and not source.has_stable_order and witness.num_rows is None:
            # Arrays are matched to rows by position, and only two reads can show that this holds.
            measure = functools.partial(Checksums.of, is_stable=False)
            read = source.reduce(self.requests(), measure, Checksums.merge, self.progress)
            witness.compare(read, source, needs_order=True)
        return witness if self.has_response or witness.num_rows is not None else None

    def _read_in_pass(self, raw: Batch) -> DesignBatch:
        batch = self.read(raw)
        if self.witness and self.source.in_memory and batch.response and not raw.start:
            self.witness.compare_sample(batch.response[0], self._goes_by_order)
        return batch

    def reduce(
        self,
        step: Callable[[DesignBatch], T],
        merge: Callable[[T, T], T],
        least_rows: Callable[[], int] | None = None,
    ) -> T:
        """One pass: `step` on each batch, merged in order. With Dask, both run on the workers.

        A stream's batches are joined until they have the rows that `least_rows` then asks for.
        """
        source, witness, reader = self.source, self._stream_witness(), self
        is_watched, is_stable = witness is not None, source.has_stable_order
        if source.is_distributed:  # a worker needs no source
            reader = self._replace(source=NoRows(), witness=None)

        def on_batch(raw: Batch) -> tuple[Checksums, T]:
            read = Checksums.of(raw, is_stable) if is_watched else Checksums(raw.count, {})
            return read, step(reader._read_in_pass(raw))

        def merged(a: tuple[Checksums, T], b: tuple[Checksums, T]) -> tuple[Checksums, T]:
            return a[0].merge(b[0]), merge(a[1], b[1])

        needs_start = self.needs_start or self.roles.has_fold_rule()
        reading = self._reading()._replace(least_rows=least_rows)
        read, result = source.reduce(
            self.requests(), on_batch, merged, self.progress, needs_start, reading
        )
        self._finish(read, witness)
        return result

    def _finish(self, read: Checksums, witness: Witness | None) -> None:
        if witness is not None:
            witness.compare(read, self.source, self._goes_by_order())
        self.check_sides(read.num_rows)

    def shared(self, new_state: Callable[[], T]) -> Callable[[], T]:
        """For a pass whose state is too large to make for each batch, except on Dask's workers."""
        if self.source.is_distributed:
            return new_state
        state = new_state()
        return lambda: state

    def collect(self, step: Callable[[DesignBatch], T]) -> list[T]:
        """One pass, with a result for each batch."""
        return self.reduce(lambda batch: [step(batch)], operator.add)

    def batches(self, extra: Sequence[Request] = ()) -> Iterator[DesignBatch]:
        """One pass in this process, for work that must go in order."""
        source, witness, read = self.source, self._stream_witness(), Checksums(0, {})
        for raw in source.batches_with_progress(
            [*self.requests(), *extra], self.progress, self._reading()
        ):
            is_stable = source.has_stable_order
            read = read.merge(Checksums.of(raw, is_stable) if witness else Checksums(raw.count, {}))
            yield self._read_in_pass(raw)
        self._finish(read, witness)
