"""Numbers for labels, and for pairs of codes, that hold across batches. They can be pickled."""

from collections.abc import Sequence

import numpy as np

from lineal import _core
from lineal.common import Array


class LevelIndex:
    """Numbers labels in the order that they are met, in the core's hash table."""

    def __init__(self, labels: Sequence[str] = ()) -> None:
        self._index = _core.KeyIndex()
        self.add(labels)

    def __len__(self) -> int:
        return len(self._index)

    def __reduce__(self) -> tuple[object, ...]:
        return LevelIndex, (self.labels(),)

    def add(self, labels: Sequence[str]) -> Array:
        """The number of each label. A new one gets the next."""
        return self._index.look_up(labels if type(labels) is list else list(labels), True)

    def find(self, labels: Sequence[str]) -> Array:
        """The number of each label, or -1."""
        return self._index.look_up(labels if type(labels) is list else list(labels), False)

    def labels(self) -> list[str]:
        """In order."""
        return self._index.labels()


class PairIndex:
    """Numbers pairs of codes in the order that they are met."""

    def __init__(self, firsts: Array | None = None, lasts: Array | None = None) -> None:
        self._index = _core.KeyIndex()
        if firsts is not None and lasts is not None:
            self.add(firsts, lasts)

    def __len__(self) -> int:
        return len(self._index)

    def __reduce__(self) -> tuple[object, ...]:
        return PairIndex, self.members()

    def add(self, firsts: Array, lasts: Array) -> Array:
        """The number of each pair. A new one gets the next."""
        return self._index.add_words(firsts.astype(np.int64) << 32 | lasts)

    def add_rows(self, firsts: Array, lasts: Array) -> tuple[Array, Array]:
        """Each row's place among these rows' distinct pairs, and the number of each of those."""
        if not len(self):
            return self.add(firsts, lasts), np.arange(len(self))
        own = PairIndex()
        return own.add(firsts, lasts), self.add(*own.members())

    def members(self) -> tuple[Array, Array]:
        """The two codes of each pair, in order."""
        return np.divmod(self._index.words(), 1 << 32)
