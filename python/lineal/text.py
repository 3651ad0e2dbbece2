"""Plain-text formatting. Everything that came from a user passes through `printable`."""

import math
from collections.abc import Iterable, Sequence
from typing import Any


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quote(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_all(values: Iterable[object], limit: int = 8) -> str:
    items = list(values)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quote, items[:limit])) + more


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return "NaN"
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def p_value(value: float) -> str:
    return "< 2e-16" if value < 2e-16 else number(value, 3)


def error_line(scores: Any) -> str:
    return (
        f"RMSE {number(scores.rmse)}, MAE {number(scores.mae)}, MAPE {number(scores.mape)}, "
        f"R-squared {number(scores.r2)}"
    )


def align(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> list[str]:
    """Lay out a table, with the columns in `left` flush left and the others flush right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return [
        "  ".join(
            cell.ljust(width) if j in left else cell.rjust(width)
            for j, (cell, width) in enumerate(zip(row, widths))
        ).rstrip()
        for row in cells
    ]
