"""The rules for values that cannot be used: gaps, infinities, and weights of zero or less."""

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.design.assembly import plain_rows
from lineal.design.batch import DesignBatch, Input
from lineal.errors import DataError, Hint, check_choice, option
from lineal.formula import BasisColumn, Product, Variable, term_name
from lineal.sources import Labels
from lineal.text import quote


def should_drop(missing: str) -> bool:
    """Whether a user's `missing` asks for rows with gaps to be left out."""
    check_choice("missing", missing, ("raise", "drop"))
    return missing == "drop"


def missing_value(what: str, place: str) -> DataError:
    """The error for a gap that may not be dropped."""
    problem = f"{what} has a missing value at {place}. "
    return DataError(
        problem, "Fill it in, or leave such rows out with ", option("missing", '"drop"')
    )


def _refuse(batch: DesignBatch, problem: str, is_bad: Array, *advice: str | Hint) -> NoReturn:
    raise DataError(f"{problem} at {batch.raw.locate(int(is_bad.argmax()))}", *advice)


def without_zero_weights(batch: DesignBatch) -> DesignBatch:
    """Less the rows whose weight or count is zero. Negative ones are refused."""
    if batch.counts is not None and batch.counts.dtype.kind == "f":
        if (is_fraction := np.floor(batch.counts) < batch.counts).any():
            advice = ". For fractions, use ", option("weights")
            _refuse(batch, "counts has a fraction", is_fraction, *advice)
    for role, values in (("weights", batch.weights), ("counts", batch.counts)):
        if values is not None and not values.min(initial=1) > 0:
            if (values < 0).any():
                _refuse(batch, f"{role} has a negative value", values < 0)
            if batch.response:  # a row that would not count can still be predicted
                batch = batch.without(values == 0)
    return batch


def without_gaps(batch: DesignBatch, may_drop: bool) -> DesignBatch:
    """Apply the missing-value rule, and refuse infinities and undefined transforms."""
    gaps: dict[str, Array] = {}
    for name, (values, is_required, is_column) in batch.inputs.items():
        is_known = is_column and name in batch.raw.finite
        if isinstance(values, Labels):
            if not values.has_gaps():
                continue
            is_gap = values.codes < 0
        elif values.dtype.kind != "f" or is_known or (is_finite := np.isfinite(values)).all():
            continue
        elif (is_infinite := np.isinf(values)).any():
            _refuse(batch, f"{_called(name, batch.inputs)} is infinite", is_infinite)
        else:
            is_gap = ~is_finite
        if is_required and is_gap.any():
            gaps[name] = np.flatnonzero(is_gap)
    batch = batch._replace(gaps=(gaps := gaps | _matrix_gaps(batch)))
    if gaps and not may_drop:
        name = min(gaps, key=lambda name: gaps[name][0])
        raise missing_value(_called(name, batch.inputs), batch.raw.locate(int(gaps[name][0])))
    if gaps:
        batch = batch.without(batch.is_dropped())
    response: list[Product] = [batch.observed or batch.response]
    for variable, value in [(batch.formula.response, response), *batch.values.items()]:
        if not variable.is_column:
            _check_transform(batch, variable, value)
    for variable, offset in batch.offsets.items():
        _check_transform(batch, variable, [(offset,)])
    for term, labels in zip(batch.formula.absorbed, batch.effects):
        if labels.has_gaps() and (is_bad := batch.spread(batch.used(labels.codes) < 0)).any():
            _refuse(batch, f"{quote(term_name(term))} has no value", is_bad)
    return batch


def _called(name: str, inputs: Mapping[str, Input]) -> str:
    return name if name in inputs and not inputs[name].is_column else f"column {quote(name)}"


def _matrix_gaps(batch: DesignBatch) -> dict[str, Array]:
    """The rows with NaN in each column of the matrix. One product finds the rows to look at."""
    if batch.matrix is None or batch.matrix.dtype.kind != "f":
        return {}
    width, rows = batch.matrix.shape[1], plain_rows(batch.matrix, threads=batch.threads)
    zeros, is_finite = _core.project(rows, np.zeros(width), np.zeros(width + 1))
    if is_finite:
        return {}
    suspects = np.flatnonzero(np.isnan(zeros))
    gaps: dict[int, list[Array]] = {}
    for piece in np.array_split(suspects, 1 + len(suspects) * width // (1 << 20)):
        values = batch.matrix[piece]
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise DataError(f"column 'x{column}' is infinite at {batch.raw.locate(piece[row])}")
        is_gap = np.isnan(values)
        for column in np.flatnonzero(is_gap.any(axis=0)).tolist():
            gaps.setdefault(column, []).append(piece[is_gap[:, column]])
    return {f"x{column}": np.concatenate(parts) for column, parts in gaps.items()}


def _check_transform(batch: DesignBatch, variable: Variable, value: list[Product] | Labels) -> None:
    if isinstance(value, Labels):
        checks = [value.codes >= 0]
    else:
        arrays = [own.x if isinstance(own, BasisColumn) else own for part in value for own in part]
        # A required input has just been searched, and its gaps are not among the used rows.
        searched = {id(own.values) for own in batch.inputs.values() if own.is_required}
        checks = [
            np.isfinite(own)
            for key, own in {id(own): own for own in arrays}.items()
            if key not in searched
        ]
    for is_fine in checks:
        if not is_fine.all() and (is_bad := batch.spread(~batch.used(is_fine))).any():
            details = [
                f", where column {quote(own.name)} is {batch.raw.columns[own][is_bad.argmax()]:g}"
                for own in variable.requests(False)
                if own.role == "number"
            ]
            problem = f"{quote(variable.name)} {variable.expression.failure}"
            _refuse(batch, problem, is_bad, *details[:1])


def refuse_overflow(batch: DesignBatch) -> NoReturn:
    """Name the cause of a result that is not finite. Only now is a matrix searched for one."""
    if batch.gaps is None:
        without_gaps(batch, may_drop=False)
    raise DataError(
        "the values, or the products that the formula makes of them, are too large for "
        "floating point. Rescale the largest columns"
    )
