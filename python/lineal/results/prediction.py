"""Predictions and their errors on new rows."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, Table, lazy
from lineal.errors import DataError, check_choice
from lineal.fitting.arguments import bind, new_rows
from lineal.fitting.block import Block
from lineal.fitting.observations import Observations, joined
from lineal.fitting.one_row import RowEncoder, name_row, values_getter
from lineal.fitting.options import Options, make_options
from lineal.fitting.plane import Plane
from lineal.formula.design import Design
from lineal.formula.functions.base import Expression as Node
from lineal.metrics import ErrorSums
from lineal.sources.arrays import SparseSource
from lineal.sources.batch import Request
from lineal.sources.frames import TableSource
from lineal.sources.output import atomic_file, make_table, write_csv, write_parquet
from lineal.sources.source import Source
from lineal.text import quote

Columns = Callable[[Block], dict[str, Array]]  # values for a block's used rows, by name


class Scores(NamedTuple):
    n: int
    rmse: float
    mae: float
    mape: float
    r2: float

    @classmethod
    def of(cls, sums: ErrorSums) -> "Scores":
        if not sums.weight:
            raise DataError("there are no rows to evaluate")
        return cls(
            round(sums.n), math.sqrt(sums.rss / sums.weight), sums.mae(), sums.mape(), sums.r2()
        )


def new_observations(
    design: Design, source: Source, options: Options, unseen: str, has_response: bool
) -> Observations:
    check_choice("unseen", unseen, ("raise", "nan"))
    observations = bind(design.formula, source, options)
    return observations.using(
        design=design, has_response=has_response, skips_unseen=unseen == "nan"
    )


def predict_block(plane: Plane, block: Block) -> Array:
    values, is_finite = plane.predict(block.rows)
    if not is_finite and block.is_checked:
        block.explain_overflow()
    if not is_finite:  # a matrix is searched only now: NaN stays in place, and infinity raises
        block.matrix_gaps()
    return values


def on_original_scale(node: Node, values: Any) -> Any:
    """Undo the transform of the response."""
    with np.errstate(all="ignore"):
        return node.inverse(values)


def per_row_table(data: Observations, parts: list[tuple[dict[str, Array], Any]]) -> Table:
    """Join blocks of columns, each with its pandas index if there is one."""
    columns = {name: joined([part[name] for part, _ in parts]) for name in parts[0][0]}
    indexes = [index for _, index in parts if index is not None]
    index = indexes[0].append(indexes[1:]) if len(indexes) == len(parts) > 1 else parts[0][1]
    return make_table(columns, data.source.is_pandas, index if len(indexes) == len(parts) else None)


class Predictor:
    def __init__(self, design: Design, plane: Plane, threads: int) -> None:
        self._design = design
        self._plane = plane
        self._threads = threads

    def rows_for(
        self, data: Any, unseen: str, weights: Any = None, fitted_weights: Any = None
    ) -> Observations:
        """Without `weights`, rows take those of the fit's weight column, if they have it."""
        formula = self._design.formula
        source = new_rows(formula, data)
        if weights is None and isinstance(fitted_weights, str) and source.find(fitted_weights):
            weights = fitted_weights
        # In a whole matrix a missing value needs no search: it makes its own prediction NaN.
        is_plain = source.is_matrix and formula.is_whole_matrix
        options = make_options(
            weights, None, "raise" if is_plain else "drop", self._threads or None
        )
        return new_observations(self._design, source, options, unseen, False)

    def many(self, data: Any, unseen: str) -> Array:
        observations, plane = self.rows_for(data, unseen), self._plane
        source = observations.source
        if isinstance(source, SparseSource) and self._design.formula.is_whole_matrix:
            if not np.isinf(source.matrix.data).any():
                return source.matrix @ plane.slopes + plane.intercept
        return joined(observations.collect(lambda b: b.spread(predict_block(plane, b), np.nan)))

    @lazy
    def direct(self) -> _core.Predictor | None:
        """Serves models whose design columns are just their inputs."""
        formula, plane = self._design.formula, self._plane
        if self._design.levels or formula.num_plain_columns is None:
            return None
        return _core.Predictor(plane.centre[:-1], plane.slopes, plane.level)

    @lazy
    def _by_key(self) -> tuple[RowEncoder, dict[Any, tuple[float, float]], float]:
        design, plane = self._design, self._plane
        centre = np.where(design.is_coded, 0, plane.centre[:-1])
        level = plane.level - float((plane.centre[:-1] - centre) @ plane.slopes)
        columns = dict.fromkeys(design.base_keys(), (0.0, 0.0))
        columns.update(zip(design.keys, zip(centre.tolist(), plane.slopes.tolist())))
        return RowEncoder(design.formula, design.levels), columns, level

    @lazy
    def _inputs_of(self) -> Callable[[Any], Any]:
        return values_getter(self._design.formula.inputs)

    def one(self, row: Any, unseen: str) -> float:
        named = name_row(self._design.formula, row)
        try:
            if self.direct and (value := self.direct.one(self._inputs_of(named))) is not None:
                return value
            encoder, columns, value = self._by_key
            for key, entry in encoder.entries(named):
                centre, slope = columns[key]
                value += (entry - centre) * slope
            return value
        except LookupError:
            table = TableSource({name: [value] for name, value in named.items()})
            return float(self.many(table, unseen)[0])

    def table(self, observations: Observations, columns: Columns) -> Table:
        def step(block: Block) -> tuple[dict[str, Array], Any]:
            return _spread(block, columns), block.batch.index

        return per_row_table(observations, observations.collect(step))

    def write(
        self,
        observations: Observations,
        columns: Columns,
        out: str | os.PathLike[str] | IO[bytes],
        keep: str | Sequence[str],
    ) -> int:
        import polars as pl

        kept = [Request(name, "raw") for name in ([keep] if isinstance(keep, str) else keep)]
        count = 0

        def frames() -> Iterator[Any]:
            nonlocal count
            for block in observations.blocks(kept):
                results = _spread(block, columns)
                for name in results.keys() & {request.name for request in kept}:
                    raise DataError(f"cannot keep {quote(name)}: a result has that name")
                count += block.batch.count
                raw = {request.name: _plain(block.batch.columns[request]) for request in kept}
                yield pl.DataFrame(raw | results, nan_to_null=True, strict=False)

        if not isinstance(out, str | os.PathLike):
            write_csv(frames(), out)
            return count
        name = os.fspath(out).lower()
        with atomic_file(out) as file:
            if name.endswith((".parquet", ".pq")):
                write_parquet(frames(), file)
            else:
                write_csv(
                    frames(), file, "\t" if ".tsv" in name[-7:] else ",", name.endswith(".gz")
                )
        return count


def _plain(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) and values.dtype == object else values


def _spread(block: Block, columns: Columns) -> dict[str, Array]:
    return {name: block.spread(values, np.nan) for name, values in columns(block).items()}


def block_errors(plane: Plane, block: Block, response: Node | None = None) -> ErrorSums:
    """With the response's `Node`, errors are measured on the original scale."""
    residuals, is_finite = plane.residuals(block.rows)
    if not is_finite:
        block.explain_overflow()
    truth = block.used_response()
    predicted = np.subtract(truth, residuals, out=residuals)
    if response is not None:
        truth, predicted = (on_original_scale(response, values) for values in (truth, predicted))
    return ErrorSums.of(truth, predicted, block.used(block.weights), block.used(block.counts))
