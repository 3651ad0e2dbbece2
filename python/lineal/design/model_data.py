"""A source, a formula and the roles of other columns: one model's rows, and passes over them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lineal.common import Array, T
from lineal.design.batch import DesignBatch, Input
from lineal.design.design import Design
from lineal.design.missing import without_gaps, without_zero_weights
from lineal.design.roles import NO_ROLES, Dealing, Roles
from lineal.errors import DataError
from lineal.formula import Formula, Product, Scope, Variable
from lineal.formula.learning import learn
from lineal.sources import Batch, Labels, NoRows, Request, Source, check_aligned
from lineal.sources.arrays import RESPONSE


def leading_bytes(response: Array) -> bytes:
    """The first values of a response, as `ModelData.first_responses` holds them."""
    return response[:32].tobytes()


class ModelData(NamedTuple):
    """Immutable, but for `first_responses`. Every pass over a model's rows starts here."""

    source: Source
    formula: Formula  # whose columns decide which rows are used
    roles: Roles = NO_ROLES
    drops_missing: bool = False
    threads: int = 0  # zero is the default count
    progress: bool | None = None
    design: Design | None = None  # once the levels are known. It may be a sub-model
    has_response: bool = True
    skips_unseen: bool = False
    first_responses: list[bytes] | None = None  # the first pass notes them, for later ones

    def prepared(self) -> "ModelData":
        """Checked against its source, and with what the formula must learn from it."""
        source, formula = self.source, self.formula
        for role, given, _ in self.roles.sides():
            if source.is_matrix and isinstance(given, str):
                raise DataError(f"with arrays, {role} must be an array, not a column's name")
            if source.is_distributed and not isinstance(given, str):
                raise DataError(f"with Dask, {role} must be the name of a column")
        if formula.learners:
            formula = learn(formula, source, self.roles.counts, self.progress)
        threads = self.threads or int(source.is_distributed)  # Dask runs one task per core
        return self._replace(formula=formula, threads=threads, first_responses=[])

    def without_rows(self) -> "ModelData":
        """Only how the rows were chosen."""
        return ModelData(NoRows(), self.formula, self.roles.by_name(), self.drops_missing)

    def _requests_of(self, variable: Variable) -> list[Request]:
        if self.design is None:
            return variable.requests(None)
        is_known = self.design.formula is self.formula or variable in self.design.formula.predictors
        return variable.requests(variable.name in self.design.levels if is_known else None)

    def _requests(self) -> list[Request]:
        if self.source.is_matrix:
            return []  # it has every column at hand
        wanted = [request for v in self.formula.predictors for request in self._requests_of(v)]
        if self.has_response:
            wanted += self.formula.response.requests(False)
        for _, given, form in self.roles.sides():
            if isinstance(given, str):
                wanted.append(Request(given, form))
        return list(dict.fromkeys(wanted))

    def read(self, raw: Batch) -> DesignBatch:
        """Evaluate the formula on a batch, choose its rows and, given a design, encode them."""
        formula = self.formula
        inputs: dict[str, Input] = {}

        def evaluate(variable: Variable, requests: list[Request]) -> Any:
            columns = {request.name: raw.columns[request] for request in requests}
            required = variable.expression.required_inputs()
            for name, values in columns.items():
                if name in required or name not in inputs:
                    inputs[name] = Input(values, name in required)
            return variable.expression.columns(Scope(columns.__getitem__, formula.constants))

        matrix = raw.matrix if formula.is_whole_matrix else None
        response: Product = ()
        values: dict[Variable, list[Product] | Labels] = {}
        if matrix is None:
            with np.errstate(all="ignore"):
                if self.has_response:
                    response = evaluate(formula.response, formula.response.requests(False))[0]
                values = {v: evaluate(v, self._requests_of(v)) for v in formula.predictors}
        elif self.has_response:
            response = (raw.columns[Request(RESPONSE, "number")],)
            inputs[RESPONSE] = Input(*response)

        roles: dict[str, Any] = {"keys": ()}
        for role, given, form in self.roles.sides():
            column = raw.side_column(given, role, form)
            roles[role] = (*roles[role], column) if role == "keys" else column
            is_column = isinstance(given, str)
            inputs[str(given) if is_column else role] = Input(column, True, is_column)
        if isinstance(self.roles.folds, Dealing):
            roles["folds"] = self.roles.folds.of(raw)

        batch = DesignBatch(raw, formula, matrix, values, response, inputs, self.threads, **roles)
        batch = without_zero_weights(batch)
        # A bad number in a matrix shows in any result, so the search for one can wait until then.
        labels = [own.values for own in inputs.values() if isinstance(own.values, Labels)]
        if matrix is None or self.drops_missing or any(map(Labels.has_gaps, labels)):
            batch = without_gaps(batch, self.drops_missing)
        self._check_order(batch)
        return self.design.encode(batch, self.skips_unseen) if self.design else batch

    def _check_order(self, batch: DesignBatch) -> None:
        """Sums cannot show that rows were reordered between passes, but the first rows can."""
        if self.first_responses is None or batch.raw.start or not batch.response:
            return
        first = leading_bytes(batch.response[0])
        if first and not self.first_responses:
            self.first_responses.append(first)
        earlier = b"".join(self.first_responses)
        if not (first.startswith(earlier) or earlier.startswith(first)):
            cause = "their order or values differ"
            if not self.source.has_stable_order:
                cause += ". A query may give its rows in any order, so sort it or collect it"
            raise DataError(f"these rows are no longer those that were fitted: {cause}")

    def check_sides(self, count: int) -> None:
        """Refuse weights or the like that are not as many as the rows."""
        for role, given, _ in self.roles.sides():
            if not isinstance(given, str):
                check_aligned({"the data": range(count), role: given})

    def reduce(self, step: Callable[[DesignBatch], T], merge: Callable[[T, T], T]) -> T:
        """One pass: `step` on each batch, merged in order. With Dask, both run on the workers."""
        reader, count = self, 0
        if self.source.is_distributed:  # a worker needs no source, and sees no order
            reader = self._replace(source=NoRows(), first_responses=None)

        def on_batch(raw: Batch) -> T:
            nonlocal count
            count += raw.count
            return step(reader.read(raw))

        result = self.source.reduce(self._requests(), on_batch, merge, self.progress)
        self.check_sides(count)
        return result

    def collect(self, step: Callable[[DesignBatch], T]) -> list[T]:
        """One pass, with a result for each batch."""
        return self.reduce(lambda batch: [step(batch)], operator.add)

    def batches(self, extra: Sequence[Request] = ()) -> Iterator[DesignBatch]:
        """One pass in this process, for work that must go in order."""
        count = 0
        for raw in self.source.batches_with_progress([*self._requests(), *extra], self.progress):
            count += raw.count
            yield self.read(raw)
        self.check_sides(count)
