"""Text in a table, by the rules for a file's cells: numbers, dates, truths or labels."""

import re
from collections.abc import Sequence
from typing import NoReturn

from lineal.common import Array
from lineal.sources.csv import spelling

_SAMPLE = 1000
_MAY_BE_VALUE = re.compile(r"\d|true|false", re.IGNORECASE)


class NotAValue(ValueError):
    """Its argument is the place of a text that is not what the others are."""


def holds_values(distinct: Sequence[str]) -> bool:
    """Whether a column with these texts holds numbers, dates or truths, and not labels."""
    if not _MAY_BE_VALUE.search("\n".join(distinct[:_SAMPLE])):
        return False
    cells = [cell.strip(spelling.SPACES) for cell in distinct[:_SAMPLE]]
    return spelling.kind_of(cells) not in (None, "text")


def parse_values(distinct: Sequence[str]) -> Array:
    """The number that each text stands for, with NaN for a spelling of missing."""
    import polars as pl

    from lineal.sources.csv.cells import ColumnParser

    class Parser(ColumnParser):
        def _refuse(self, place: str, cell: str, problem: str) -> NoReturn:
            raise NotAValue(int(place))  # a file's advice is of options that a table lacks

    parser = Parser("", "number", spelling.decimal_mark_shown(distinct[:_SAMPLE]))
    parser.settle_kind(distinct[:_SAMPLE])
    parser.kind = parser.kind or "number"
    return parser.parse(pl.Series(distinct, dtype=pl.String), str)  # type: ignore[return-value]
