"""A factor that grows as rows are added, from any thread."""

import threading
from dataclasses import replace

from lineal.common import Cascade, State
from lineal.factors.labelled import LabelledFactor
from lineal.factors.row_buffer import RowBuffer
from lineal.formula import Formula

# Rows added singly join the tree in runs this long, which bounds the error of adding in sequence.
BUFFER_ROWS = 128


class FactorStream:
    """Callers hold `lock` while they change it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.buffer: RowBuffer | None = None
        self._cascade = Cascade(LabelledFactor.merge)
        self._settled: LabelledFactor | None = None  # the cascade's total, once asked for

    def num_offered(self) -> int:
        """The rows so far, used or not."""
        buffered = self.buffer.count if self.buffer else 0
        return buffered + sum(part.num_offered for _, part in self._cascade.parts)

    def text_categories_of_values(self) -> list[str]:
        """Those of the oldest rows, which may have come from a file that was saved."""
        parts = self._cascade.parts
        return parts[0][1].columns.text_categories_of_values if parts else []

    def flush(self) -> None:
        """Move the buffer's rows into the tree."""
        if self.buffer and self.buffer.count:
            self._cascade, self._settled = self._cascade.pushed(self.buffer.factor()), None
            self.buffer.clear()

    def push(self, factor: LabelledFactor, buffers_rows: bool = False) -> None:
        """Add a factor's rows, or on failure none. `buffers_rows` gets ready for single rows."""
        self.flush()
        cascade = self._cascade.pushed(replace(factor, batch=None))
        # Merging can refuse what no part does alone, such as too many levels.
        has_levels = any(part.columns.levels for _, part in cascade.parts)
        settled = cascade.total() if has_levels or buffers_rows else None
        self._cascade, self._settled, self.buffer = cascade, settled, None
        if buffers_rows and settled and settled.counts.n:
            self.buffer = RowBuffer(settled.with_response_last())

    def total(self) -> LabelledFactor | None:
        """Of all the rows so far, if any were offered."""
        with self.lock:
            if self._settled is None and self._cascade.parts:
                self._settled = self._cascade.total()
            settled = self._settled
            latest = self.buffer.factor() if self.buffer and self.buffer.count else None
        return settled.merge(latest) if settled and latest else settled

    def state(self) -> State:
        """What is saved."""
        parts = [[height, part.state()] for height, part in self._cascade.parts]
        return {"parts": parts, "run": self.buffer and self.buffer.factor().state()}

    @staticmethod
    def saved_levels(state: State) -> dict[str, list[str]]:
        """Of each category, in all the parts of a state."""
        levels: dict[str, list[str]] = {}
        for _, part in state["parts"]:
            for name, (seen, *_) in part["levels"].items():
                levels[name] = list(dict.fromkeys([*levels.get(name, ()), *seen]))
        return levels

    def restore(self, state: State, formula: Formula, half_life: float | None) -> None:
        """The reverse of `state`."""

        def opened(part: State) -> LabelledFactor:
            return LabelledFactor.from_state(part, formula, half_life)

        parts = tuple((int(height), opened(part)) for height, part in state["parts"])
        self._cascade = Cascade(LabelledFactor.merge, parts)
        self.buffer = RowBuffer(opened(state["run"]), True) if state["run"] else None
