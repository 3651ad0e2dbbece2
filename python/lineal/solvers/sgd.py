"""One pass of gradient descent over some rows, on the scale where each column has unit size."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import DenseMatrix, DesignMatrix, LinearPredictor, SparseMatrix
from lineal.errors import Message, check_choice, check_number, check_whole, option
from lineal.solvers.scaling import Scaling

FULL_BATCH = 2**62
_DECAY_POWERS = {"constant": 0.0, "inverse_sqrt": 0.5, "inverse": 1.0}
_NO_PRECONDITIONER = _core.Preconditioner(np.empty(0), np.empty((0, 0)), np.empty(0))


class SgdSettings(NamedTuple):
    """The keywords that `sgd` and `SGD` share."""

    batch_size: int | str
    learning_rate: float | str
    schedule: str
    l1: float
    l2: float
    seed: int
    shuffle: bool = True

    def checked(self) -> "SgdSettings":
        """The same, or an error."""
        if self.batch_size not in ("auto", "full"):
            check_whole("batch_size", self.batch_size, 1)
        if self.learning_rate != "auto":
            check_number("learning_rate", self.learning_rate, strict=True)
        check_choice("schedule", self.schedule, ("auto", *_DECAY_POWERS))
        check_whole("seed", self.seed, 0)
        return self._replace(l1=check_number("l1", self.l1), l2=check_number("l2", self.l2))

    def first_batch(self, matrix: DesignMatrix, num_directions: int = 0) -> int:
        """An automatic batch is long enough to pay for the dense update that follows it."""
        if self.batch_size != "auto":
            return FULL_BATCH if self.batch_size == "full" else int(self.batch_size)
        update_cost = (1 + num_directions) * matrix.design.width / max(1, matrix.values_per_row())
        return max(32, 1 << int(update_cost / 2).bit_length())

    def refuse_divergence(self, size: float, allowed: float) -> None:
        """An automatic rate cannot diverge, but a given one can."""
        if self.learning_rate != "auto" and not size <= allowed:
            given, safe = (option("learning_rate", str(x)) for x in (self.learning_rate, '"auto"'))
            problem = "gradient descent diverged with ", given, ". Use a smaller one, or ", safe
            raise ValueError(Message(*problem))


class SgdState(NamedTuple):
    """The slopes here are those of the standardised response on the standardised columns."""

    slopes: Array
    mean_slopes: Array  # the estimate: an average that favours late iterates
    mean_gradient: Array
    steps: float = 0
    curvature: float = 0

    @classmethod
    def zero(cls, width: int) -> "SgdState":
        """Where every descent starts."""
        return cls(np.zeros(width), np.zeros(width), np.zeros(width))

    def resumed(self, steps: float) -> "SgdState":
        """At the estimate, as if so many steps had led there, and with no curvature known."""
        return SgdState(self.mean_slopes, self.mean_slopes, self.mean_gradient, steps)

    def rescaled(self, old: Scaling, new: Scaling, root: Array | None) -> "SgdState":
        """The same slopes in the data's units, unless that would magnify their errors.

        `root` has the sums of products of all the rows under the new scaling, if they are known.
        """
        growth = old.unit_scales[:-1] * new.sizes[:-1] * (old.sizes[-1] * new.unit_scales[-1])
        growth[growth > 2] = 1  # such a slope rests on a column that had hardly varied

        def misfit(slopes: Array) -> float:
            if root is None:  # past a norm of about 1, slopes cancel, which plain steps cannot tune
                return max(float(np.linalg.norm(slopes)), 1.1)
            return float(np.linalg.norm(root @ np.append(slopes, -1)))

        def moved(slopes: Array) -> Array:
            return min(slopes * growth, slopes * np.minimum(growth, 1), key=misfit)

        return self._replace(slopes=moved(self.slopes), mean_slopes=moved(self.mean_slopes))

    def updated(self, old: Scaling, new: Scaling) -> "SgdState":
        """With each average moved towards its slope, by the share of its spread that is new."""
        shares = np.maximum(1 - (old.sizes * new.unit_scales)[:-1] ** 2, 0)
        change = shares * (self.slopes - self.mean_slopes)
        return self._replace(mean_slopes=self.mean_slopes + change)


class Whitening(NamedTuple):
    """A preconditioner, and the ridge penalty that goes with it in place of l1 and l2."""

    preconditioner: _core.Preconditioner
    ridge: Array
    num_directions: int


class SgdStepper:
    """Minimises RSS / 2n + l1 * |s|_1 + l2 * |s|^2 / 2, with s on the penalised scale."""

    def __init__(self, settings: SgdSettings, scaling: Scaling) -> None:
        self.settings, self.scaling = settings, scaling
        # Takes a slope here to the penalised scale, but for the size of the response.
        units = ratio(scaling.unit_scales[:-1], scaling.multipliers[:-1])
        self.units = np.where(scaling.multipliers[:-1] > 0, units, 1)
        self.l1 = settings.l1 * scaling.unit_scales[-1] * self.units
        self.l2 = settings.l2 * self.units**2

    def pass_over(
        self,
        matrix: DesignMatrix,
        mean_weight: float,
        state: SgdState,
        batch_size: int,
        whitening: Whitening | None = None,
    ) -> SgdState:
        """The state after one step for each batch of the rows."""
        settings, is_full = self.settings, batch_size == FULL_BATCH
        is_automatic = settings.learning_rate == "auto"
        options = _core.SgdOptions(
            shift=self.scaling.centre - matrix.origin,
            scale=self.scaling.unit_scales,
            mean_weight=mean_weight,
            l1=self.l1,
            l2=whitening.ridge if whitening else self.l2,
            batch_size=batch_size,
            learning_rate=0 if is_automatic else float(settings.learning_rate),
            decay_power=_DECAY_POWERS.get(settings.schedule, 0.5 * (is_automatic and not is_full)),
            is_averaged=not is_full,
            is_shuffled=settings.shuffle,
            seed=settings.seed,
            preconditioner=whitening.preconditioner if whitening else _NO_PRECONDITIONER,
        )
        if isinstance(matrix, DenseMatrix):
            return SgdState(*_core.descend(matrix.rows, options, state))
        assert isinstance(matrix, SparseMatrix)
        stored = _core.Sparse(matrix.by_row.indptr, matrix.by_row.indices, matrix.by_row.data)
        parts = _core.descend_sparse(stored, matrix.response, matrix.weights, options, state)
        return SgdState(*parts)

    def predictor(self, state: SgdState) -> LinearPredictor:
        """The estimate, in the data's units."""
        slopes = state.mean_slopes
        if self.settings.l1:
            # An average is never exactly zero. These are the slopes that would be at the optimum.
            slopes = np.where(np.abs(slopes + state.mean_gradient) <= self.l1, 0, slopes)
        units = self.scaling.unit_scales[:-1] * self.scaling.sizes[-1]
        return LinearPredictor(self.scaling.centre, slopes * units)

    def state_at(self, slopes: Array, steps: float = 0) -> SgdState:
        """From slopes in the data's units. Those of columns that do not vary are lost."""
        scaled = slopes * self.scaling.sizes[:-1] * self.scaling.unit_scales[-1]
        return SgdState(scaled, scaled, np.sign(scaled) * self.l1, steps)

    def loss(self, predictor: LinearPredictor, residual_norm: float) -> float:
        """The objective."""
        loss = residual_norm * residual_norm / (2 * self.scaling.weight)
        l1, l2 = self.settings.l1, self.settings.l2
        if l1 or l2:
            sizes = np.abs(predictor.slopes) / np.maximum(self.scaling.multipliers[:-1], 1e-300)
            loss += l1 * sizes.sum() + l2 / 2 * (sizes**2).sum()
        return float(loss)
