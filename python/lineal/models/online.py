"""Gradient descent on rows as they arrive."""

import math
import threading
from dataclasses import astuple, replace
from typing import Any, Self

import numpy as np

from lineal.common import State, frozen
from lineal.fitting.arguments import bind, new_rows, observe, one_row_as_batch
from lineal.fitting.digest import no_rows
from lineal.fitting.options import make_options
from lineal.formula.design import Design, numeric_design
from lineal.models.descent import Descent, NumericRows, Settings, auto_batch_size
from lineal.models.scaling import Scaling
from lineal.results.penalized import DescentFit
from lineal.storage import Saveable

_MAX_HISTORY = 1000


class SGD(Saveable):
    """Online gradient descent: each `add` makes one pass over its rows, and keeps none.

    The keywords are those of `sgd`. A fit's `loss_history` is the loss on each of the latest
    additions, measured before it was learned from.
    """

    kind = "sgd"

    def __init__(
        self,
        *,
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        schedule: str = "auto",
        l1: float = 0,
        l2: float = 0,
        seed: int = 0,
        standardize: bool = True,
        intercept: bool = True,
        missing: str = "raise",
    ) -> None:
        make_options(missing=missing)
        self._settings = Settings(batch_size, learning_rate, schedule, l1, l2, seed).checked()
        self._flags: State = {
            "standardize": standardize,
            "intercept": intercept,
            "missing": missing,
        }
        self._lock = threading.Lock()
        self._design: Design | None = None
        self._descent: Descent | None = None
        self._counts: tuple[int, int, dict[str, int]] = (0, 0, {})
        self._history: list[float] = []

    @property
    def n(self) -> int:
        return self._counts[0]

    def resume(self, fit: DescentFit) -> None:
        """Continue from where `sgd` stopped."""
        if not isinstance(fit._descent, Descent) or fit._design.levels:
            raise ValueError("only a numeric fit that sgd made in this process can be resumed")
        with self._lock:
            self._design, self._descent = (
                fit._design,
                fit._descent._replace(settings=self._settings),
            )
            self._counts = fit.n, fit.n_dropped, fit.dropped

    def add(self, X: Any, y: Any, *, weights: Any = None, counts: Any = None) -> Self:
        """Learn from one row or many. A failure changes nothing."""
        if np.ndim(y) == 0:
            X, y = one_row_as_batch(X), [y]
        options = make_options(weights, counts, self._flags["missing"])
        with self._lock:
            if self._design is None:
                data = observe(X, y, self._flags["intercept"], 1, options)
            else:
                data = bind(self._design.formula, new_rows(self._design.formula, X, y), options)
            found = NumericRows.read(data, self._flags["standardize"])
            block = found.block
            if block.num_used():
                self._learn(found)
            self._design = numeric_design(data.reader.formula)
            n, n_dropped, dropped = block.row_counts()
            before = self._counts[2]
            dropped = before | {
                name: before.get(name, 0) + count for name, count in dropped.items()
            }
            self._counts = self._counts[0] + n, self._counts[1] + n_dropped, dropped
        return self

    def _learn(self, found: NumericRows) -> None:
        rows, block, own = found
        before = self._descent or Descent.start(self._settings, replace(own, weight=0), 0)
        loss = found.residual_norm(before.plane()) ** 2 / (2 * own.weight)
        descent = before._replace(
            scaling=before.scaling.pooled(own), num_rows=before.num_rows + block.num_used()
        )
        descent = descent.after(rows, descent.options(auto_batch_size(rows)))
        # Standardised slopes this large explain far more variation than there is.
        descent.refuse_divergence(float(np.abs(descent.state[0]).max(initial=0)), 1e6)
        self._descent, self._history = descent, [*self._history[1 - _MAX_HISTORY :], loss]

    def fit(self) -> DescentFit:
        """The model so far. Later rows do not change it."""
        with self._lock:
            if self._descent is None:
                raise no_rows(self._counts[2])
            plane = self._descent.plane()
            return DescentFit(
                _design=self._design,
                _plane=plane,
                _totals=self._descent.scaling.totals(self._counts, plane, math.nan),
                loss_history=frozen(np.array(self._history)),
            )

    def state(self) -> State:
        with self._lock:
            descent = self._descent
            return {
                "settings": self._settings._asdict() | self._flags,
                "design": self._design and self._design.state(),
                "descent": descent and [astuple(descent.scaling), descent.num_rows, descent.state],
                "counts": self._counts,
                "history": self._history,
            }

    @classmethod
    def from_state(cls, state: State) -> Self:
        self = cls(**state["settings"])
        self._design = state["design"] and Design.from_state(state["design"])
        if state["descent"]:
            scaling, num_rows, parts = state["descent"]
            self._descent = Descent(self._settings, Scaling(*scaling), num_rows, tuple(parts))
        self._counts, self._history = tuple(state["counts"]), list(state["history"])
        return self
