"""What a pass asks of a source beside its columns, and what a source keeps between passes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from lineal.sources.csv.layout import Layout
from lineal.sources.csv.options import CsvOptions
from lineal.sources.text.meaning import Cells, Meaning
from lineal.sources.text.tables import TextColumn


class Schema:
    """How a source's files are laid out, and what its text means. Its parts and passes share one.

    `decimal` binds the text in its tables.
    """

    def __init__(self, decimal: str | None = None) -> None:
        self._decimal = decimal
        self.layouts: dict[CsvOptions, tuple[object, Layout]] = {}  # each with its file
        self._meanings: dict[str, Meaning] = {}
        self._text_columns: dict[str, TextColumn] = {}

    def meaning(self, name: str) -> Meaning:
        """Of one column."""
        return self._meanings.setdefault(name, Meaning())

    def text_column(self, name: str) -> TextColumn:
        """The reader of one column in tables."""
        if name not in self._text_columns:
            self._text_columns[name] = TextColumn(self.meaning(name), self._decimal)
        return self._text_columns[name]


class Reading(NamedTuple):
    """How a pass wants its rows."""

    threads: int = 0  # zero is the default count
    # By column, the levels of the fit that these rows are new to. They say what its cells mean.
    levels: Mapping[str, Sequence[str]] = {}
    is_per_row: bool = False  # each record needs a result, even one with nothing in it
    # For a first look at every column: the cells that may be labels or gaps are listed here, by
    # column, and count as gaps.
    doubts: dict[str, set[str]] | None = None
    least_rows: Callable[[], int] | None = None  # that the next batch should have
    # Those of the source that this one is a part of.
    schema: Schema | None = None
    survey: Callable[[str], Iterable[Iterable[Cells]]] | None = None


PLAIN_READING = Reading()
