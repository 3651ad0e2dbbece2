"""Tables that print whole, where pandas and Polars would leave out rows and columns.

Each class adds only its printing to the library's frame, and is pickled as that frame.
"""

import functools
from collections.abc import Sequence
from typing import Any

from lineal.text import html_table, number, text_table

MAX_ROWS, MAX_COLUMNS = 200, 30  # a larger table prints as its library likes


def _cell(value: object) -> str:
    return number(value, 6) if isinstance(value, float) else "" if value is None else str(value)


class _Whole:
    shape: tuple[int, int]

    def _named_columns(self) -> list[tuple[object, Sequence[object]]]:
        raise NotImplementedError

    def _grid(self) -> tuple[list[tuple[str, ...]], list[int]] | None:
        if not (0 < self.shape[0] <= MAX_ROWS and 0 < self.shape[1] <= MAX_COLUMNS):
            return None
        columns = self._named_columns()
        texts = [j for j, (_, own) in enumerate(columns) if any(isinstance(v, str) for v in own)]
        return list(zip(*([str(name), *map(_cell, own)] for name, own in columns))), texts

    def __repr__(self) -> str:
        return text_table(*grid) if (grid := self._grid()) else super().__repr__()

    def __str__(self) -> str:
        return text_table(*grid) if (grid := self._grid()) else super().__str__()

    def _repr_html_(self, **options: Any) -> str:
        if grid := self._grid():
            return html_table(*grid)
        return super()._repr_html_(**options)  # type: ignore[misc]


@functools.cache
def pandas_table() -> Any:
    """The class for pandas, which is loaded only now."""
    import pandas as pd

    class Table(_Whole, pd.DataFrame):
        def _named_columns(self) -> list[tuple[object, Sequence[object]]]:
            labels = [] if self.index.equals(pd.RangeIndex(len(self))) else [("", list(self.index))]
            return [*labels, *((name, own.tolist()) for name, own in self.items())]

        def __reduce_ex__(self, protocol: Any) -> Any:
            return pd.DataFrame, (pd.DataFrame(self),)

    return Table


@functools.cache
def polars_table() -> Any:
    """The same for Polars."""
    import polars as pl

    class Table(_Whole, pl.DataFrame):
        def _named_columns(self) -> list[tuple[object, Sequence[object]]]:
            return list(self.to_dict(as_series=False).items())

        def __reduce_ex__(self, protocol: Any) -> Any:
            return pl.DataFrame, (self.get_columns(),)

    return Table
