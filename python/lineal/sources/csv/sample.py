"""A few records as text, for judging where a table starts and ends."""

from typing import NamedTuple

from lineal import _core
from lineal.sources.text import spelling

MAX_RECORDS = 200
_MAX_CELLS = 20_000
FEWEST_RECORDS = 20


class Record(NamedTuple):
    """One that has something in it."""

    cells: list[str]
    num_quoted: int
    last_line: int  # counted from 1

    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]

    def values(self) -> list[bool]:
        """Which cells look like numbers or dates."""
        return list(map(spelling.is_value, self.cells))


def first_records(text: str, separator: str) -> list[Record]:
    """Enough to judge a layout by, however wide they are."""
    records = _core.sample_records(text, separator, MAX_RECORDS, _MAX_CELLS)
    if len(records) < FEWEST_RECORDS and records and records[-1][2] < text.count("\n"):
        return all_records(text, separator, FEWEST_RECORDS)
    return _as_records(records, text)


def all_records(text: str, separator: str, limit: int | None = None) -> list[Record]:
    """Of a short text."""
    return _as_records(_core.sample_records(text, separator, limit or len(text), len(text)), text)


def _as_records(found: list[tuple[list[str], int, int]], text: str) -> list[Record]:
    if text.isascii() and '"' not in text:  # the core has removed all the spaces that there are
        return list(map(Record._make, found))
    return [
        Record([cell.strip(spelling.SPACES) for cell in cells], *rest) for cells, *rest in found
    ]
