"""Type aliases and small tools that every layer uses."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeAlias, TypeVar

import numpy as np

if TYPE_CHECKING:
    import os
    from collections.abc import Mapping

    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from numpy.typing import ArrayLike
    from scipy.sparse import sparray, spmatrix

Array: TypeAlias = np.ndarray[Any, Any]
State: TypeAlias = dict[str, Any]  # what is saved: JSON values and arrays
# What users pass and get. These are text, so that naming a library does not load it.
Table: TypeAlias = "pd.DataFrame | pl.DataFrame"  # pandas only where pandas went in
Frame: TypeAlias = "Table | pa.Table | pa.RecordBatch | Mapping[str, ArrayLike]"
Sparse: TypeAlias = "sparray | spmatrix"
Vector: TypeAlias = "ArrayLike | pd.Series | pl.Series | pa.Array"
Matrix: TypeAlias = "Vector | Sparse | Frame"
FilePath: TypeAlias = "str | os.PathLike[str]"
Side: TypeAlias = "str | Vector | None"  # a column's name, or a value for each row
Number: TypeAlias = float | Array  # one, or one per row
T = TypeVar("T")

EPSILON = 2.0**-52


class lazy(Generic[T]):
    """An attribute computed on first use.

    Python 3.11's `cached_property` holds one lock for all instances, which serialises threads.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def frozen(values: Array) -> Array:
    """The same array, made read-only."""
    values.flags.writeable = False
    return values


def ratio(top: Number, bottom: Number) -> Array:
    """Divide as IEEE 754 does, with no warning: an undefined statistic is NaN."""
    with np.errstate(all="ignore"):
        return np.divide(top, bottom)


def joined(pieces: list[Array]) -> Array:
    """Concatenate, with no copy of a single piece."""
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def with_room(values: Array, count: int) -> Array:
    """With at least so many rows. New ones are zero, and enough of them to make growth cheap."""
    if len(values) >= count:
        return values
    larger = np.zeros((max(count, len(values) * 3 // 2), *values.shape[1:]), values.dtype)
    larger[: len(values)] = values
    return larger


class _Mergeable(Protocol):
    def merge(self, other: Self, /) -> Self: ...


M = TypeVar("M", bound=_Mergeable)


def merge_each(left: list[M], right: list[M]) -> list[M]:
    """Merge two lists item by item."""
    return [a.merge(b) for a, b in zip(left, right)]


class Cascade(Generic[T]):
    """Merges a stream of values in order, in a binary tree, holding one value per tree level.

    Rounding error then grows with the logarithm of the count. It is immutable.
    """

    def __init__(self, merge: Callable[[T, T], T], parts: tuple[tuple[int, T], ...] = ()) -> None:
        self._merge = merge
        self.parts = parts  # (height, value), oldest first

    def pushed(self, value: T) -> "Cascade[T]":
        """A cascade with one more value."""
        parts, height = self.parts, 0
        while parts and parts[-1][0] <= height:
            value, height, parts = self._merge(parts[-1][1], value), height + 1, parts[:-1]
        return Cascade(self._merge, (*parts, (height, value)))

    def total(self) -> T:
        """All the values merged. There must be at least one."""
        value = self.parts[-1][1]
        for _, older in reversed(self.parts[:-1]):
            value = self._merge(older, value)
        return value


def merge_all(merge: Callable[[T, T], T], values: Iterable[T]) -> T:
    """In order, through a `Cascade`. There must be at least one."""
    cascade = Cascade(merge)
    for value in values:
        cascade = cascade.pushed(value)
    return cascade.total()
