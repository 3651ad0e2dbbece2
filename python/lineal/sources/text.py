"""Text in a table, by the rules for a file's cells: numbers, dates, truths or labels."""

import re
from collections.abc import Sequence
from typing import NoReturn

from lineal.common import Array
from lineal.sources.csv import spelling

_SAMPLE = 1000
_PADDED_CODE = re.compile(r"^0\d+$", re.MULTILINE)  # such as a postal code
_MAY_BE_ZERO = "none", "nil"
_MAY_BE_VALUE = re.compile(r"\d|true|false", re.IGNORECASE)


class NotAValue(ValueError):
    """Its argument is the place of a text that is not what the others are."""


def holds_values(distinct: Sequence[str]) -> bool:
    """Whether a column with these texts holds numbers, dates or truths, and not labels."""
    if not _MAY_BE_VALUE.search("\n".join(distinct[:_SAMPLE])):
        return False
    cells = [cell.strip(spelling.SPACES) for cell in distinct[:_SAMPLE]]
    if spelling.kind_of(cells) in (None, "text"):
        return False
    return not _PADDED_CODE.search("\n".join(distinct))


def parse_values(distinct: Sequence[str]) -> Array:
    """The number that each text stands for, with NaN for a spelling of missing."""
    import polars as pl

    from lineal.sources.csv.cells import ColumnParser

    class Parser(ColumnParser):
        def _refuse(self, place: str, cell: str, problem: str) -> NoReturn:
            raise NotAValue(int(place))  # a file's advice is of options that a table lacks

    # Each batch is judged alone, so a decimal comma in one could not bind the 1.250 of another.
    parser = Parser("", "number", ".")
    parser.settle_kind(distinct[:_SAMPLE])
    parser.kind = parser.kind or "number"
    texts = pl.Series(distinct, dtype=pl.String)
    if (is_unsure := texts.str.strip_chars().str.to_lowercase().is_in(_MAY_BE_ZERO)).any():
        raise NotAValue(is_unsure.arg_true()[0])
    return parser.parse(texts, str)  # type: ignore[return-value]
