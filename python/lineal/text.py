"""Plain-text formatting. Everything that came from a user passes through `printable`."""

import math
from collections.abc import Iterable, Sequence


def printable(text: object) -> str:
    """Spell out control characters, so that a name cannot drive the terminal."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def quote(value: object) -> str:
    """In quotes, and cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def quote_all(values: Iterable[object], limit: int = 8) -> str:
    """The first few in quotes, and a count of the rest."""
    items = list(values)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quote, items[:limit])) + more


def plural(count: float, noun: str) -> str:
    """As in "3 rows"."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 4) -> str:
    """To so many significant digits, with no exponent below a billion."""
    if math.isnan(value):
        return "NaN"
    if 10**digits <= abs(value) < 1e9:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def p_value(value: float) -> str:
    """As R prints one."""
    return "< 2e-16" if value < 2e-16 else number(value, 3)


def error_line(rmse: float, mae: float, mape: float, r2: float) -> str:
    """The four scores of some predictions."""
    return f"RMSE {number(rmse)}, MAE {number(mae)}, MAPE {number(mape)}, R-squared {number(r2)}"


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
