"""Plain-text formatting. Everything that came from a user passes through `printable`."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from typing import Protocol

_WHOLE_PART = re.compile(r"[(<\s]*[-+]?(?:\d[\d,]*|NaN|inf)(?!\d* and )")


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


class Formatter(Protocol):
    """`number`, or one that takes a user's digits in place of the usual ones."""

    def __call__(self, value: float, digits: int = 4, /) -> str: ...


def formatter(given: int | None) -> Formatter:
    """For so many significant digits. None leaves each number its usual ones."""
    return lambda value, digits=4: number(value, given or digits)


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


def with_aligned_points(rows: Sequence[Sequence[str]], left: Sequence[int]) -> list[list[str]]:
    """A table under its header, padded so that decimal points line up in all but those columns."""
    cells = [list(row) for row in rows]
    for j in set(range(len(cells[0]))).difference(left):
        matches = [(row, _WHOLE_PART.match(row[j])) for row in cells[1:]]
        tails = [(row, len(row[j]) - match.end()) for row, match in matches if match]
        longest = max((tail for _, tail in tails), default=0)
        for row, tail in tails:
            row[j] += " " * (longest - tail)
    return cells


def text_table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)) -> str:
    """With the header first."""
    return "\n".join(align(with_aligned_points(rows, left), left))


def html_table(rows: Sequence[Sequence[str]], left: Sequence[int] = (0,), title: str = "") -> str:
    """The same for a notebook."""
    body = f"<caption>{html.escape(title)}</caption>" if title else ""
    for place, row in enumerate(with_aligned_points(rows, left)):
        tag, cells = "td" if place else "th", ""
        for j, cell in enumerate(row):
            style = f"white-space: pre; text-align: {'left' if j in left else 'right'}"
            cells += f'<{tag} style="{style}">{html.escape(cell)}</{tag}>'
        body += f"<tr>{cells}</tr>"
    return f'<table style="font-family: monospace">{body}</table>'
