"""The state of a gradient descent, and its steps over dense or sparse rows."""

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import check_choice, check_number, check_whole
from lineal.fitting.block import Block
from lineal.fitting.held import SparseRows
from lineal.fitting.observations import Observations
from lineal.fitting.plane import Plane, residual_norm
from lineal.formula.design import numeric_design
from lineal.models.scaling import Scaling
from lineal.sources.arrays import SparseSource

_DECAY_POWERS = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse": 1.0}


class Settings(NamedTuple):
    batch_size: int | str
    learning_rate: float | str
    schedule: str
    l1: float
    l2: float
    seed: int

    def checked(self) -> "Settings":
        if self.batch_size not in ("auto", "full"):
            check_whole("batch_size", self.batch_size, 1)
        if self.learning_rate != "auto":
            check_number("learning_rate", self.learning_rate, strict=True)
        check_choice("schedule", self.schedule, ("auto", *_DECAY_POWERS))
        check_whole("seed", self.seed, 0)
        return self._replace(l1=check_number("l1", self.l1), l2=check_number("l2", self.l2))


class Descent(NamedTuple):
    """Slopes here are those of the standardised response on the standardised columns."""

    settings: Settings
    scaling: Scaling
    num_rows: float  # as stored, behind the scaling
    state: tuple[Array, Array, Array, float, float]

    @classmethod
    def start(cls, settings: Settings, scaling: Scaling, num_rows: float) -> "Descent":
        zeros = np.zeros(len(scaling.means) - 1)
        return cls(settings, scaling, num_rows, (zeros, zeros, zeros, 0, 0))

    def _penalties(self, scales: Array) -> tuple[Array, Array]:
        multipliers = self.scaling.multipliers[:-1]
        units = np.divide(
            scales[:-1], multipliers, out=np.ones_like(multipliers), where=multipliers > 0
        )
        return self.settings.l1 * scales[-1] * units, self.settings.l2 * units**2

    def options(self, auto_batch: int, is_centred: bool = False) -> _core.SgdOptions:
        settings, scales = self.settings, self.scaling.unit_scales
        is_full, is_automatic = settings.batch_size == "full", settings.learning_rate == "auto"
        named: dict[Any, Any] = {"auto": auto_batch, "full": 2**62}
        batch_size = named.get(settings.batch_size, settings.batch_size)
        return _core.SgdOptions(
            self.scaling.centre * (not is_centred),
            scales,
            self.scaling.weight / self.num_rows,
            *self._penalties(scales),
            batch_size,
            0 if is_automatic else float(settings.learning_rate),
            _DECAY_POWERS.get(settings.schedule, 0.5 if is_automatic and not is_full else 0),
            not is_full,
            settings.seed,
        )

    def after(self, rows: _core.Rows | SparseRows, options: _core.SgdOptions) -> "Descent":
        """One more pass over some rows."""
        if not isinstance(rows, SparseRows):
            return self._replace(state=_core.descend(rows, options, self.state))
        matrix = rows.matrix.tocsr()
        stored = _core.Sparse(matrix.indptr, matrix.indices, matrix.data)
        return self._replace(
            state=_core.descend_sparse(stored, rows.response, rows.weights, options, self.state)
        )

    def moved_to(self, raw_slopes: Array) -> "Descent":
        scales = self.scaling.unit_scales
        slopes = np.divide(
            raw_slopes * scales[-1],
            scales[:-1],
            out=np.zeros_like(raw_slopes),
            where=scales[:-1] > 0,
        )
        gradient = np.sign(slopes) * self._penalties(scales)[0]
        return self._replace(state=(slopes, slopes, gradient, *self.state[3:]))

    def plane(self) -> Plane:
        scales, (_, slopes, gradient, _, _) = self.scaling.unit_scales, self.state
        if self.settings.l1 and self.settings.batch_size != "full":
            # An average is never exactly zero. These are the slopes that would be at the optimum.
            slopes = np.where(np.abs(slopes + gradient) <= self._penalties(scales)[0], 0, slopes)
        raw = slopes * scales[:-1] / scales[-1] if scales[-1] else np.zeros_like(slopes)
        return Plane(self.scaling.centre, raw)

    def objective(self, plane: Plane, residual_norm: float) -> float:
        multipliers = self.scaling.multipliers[:-1]
        loss = residual_norm * residual_norm / (2 * self.scaling.weight)
        if not self.settings.l1 and not self.settings.l2:
            return loss
        sizes = np.abs(plane.slopes) / np.maximum(multipliers, 1e-300)
        return float(
            loss + self.settings.l1 * sizes.sum() + self.settings.l2 / 2 * (sizes**2).sum()
        )

    def refuse_divergence(self, loss: float, allowed: float) -> None:
        if not loss <= allowed:
            raise ValueError(
                f"gradient descent diverged with learning_rate={self.settings.learning_rate}: the "
                f'loss rose to {loss:.3g}. Use a smaller one, or learning_rate="auto"'
            )


def auto_batch_size(rows: _core.Rows | SparseRows | None) -> int:
    """Sparse batches are long enough to pay for the dense update that follows each."""
    if not isinstance(rows, SparseRows):
        return 32
    count, width = rows.matrix.shape
    return max(32, width * count // max(1, 2 * rows.matrix.nnz))


class NumericRows(NamedTuple):
    """Numeric rows in memory, and their scaling, with no factor formed."""

    rows: _core.Rows | SparseRows
    block: Block
    scaling: Scaling

    @classmethod
    def read(cls, data: Observations, standardize: bool) -> "NumericRows":
        formula = data.reader.formula
        rows: _core.Rows | SparseRows
        if isinstance(data.source, SparseSource):
            rows = SparseRows.read(data)
            rows = rows._replace(matrix=rows.matrix.tocsr())
            block, (weight, means, squares) = rows.block, rows.moments()
        else:
            block = data.using(design=numeric_design(formula)).only_block()
            rows = block.rows
            weight, means, squares = _core.column_moments(rows)
            if not np.isfinite(squares).all():
                block.explain_overflow()
        deviations = np.sqrt(squares / (weight or 1))
        return cls(rows, block, Scaling(weight, means, deviations, formula.intercept, standardize))

    def residual_norm(self, plane: Plane) -> float:
        if isinstance(self.rows, SparseRows):
            return self.rows.residual_norm(plane)
        return residual_norm(plane, self.block)
