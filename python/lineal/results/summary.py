"""A fit's summary, as text and as notebook HTML."""

import html
import textwrap
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

from lineal.common import Array
from lineal.text import align, number, p_value, printable

MAX_ROWS = 200


class Grid(NamedTuple):
    """A table in a summary."""

    title: str
    rows: Sequence[Sequence[str]]  # the header first


class Summary(str):
    """A fit's summary: text that also shows itself as tables in a notebook.

    Examples
    --------
    >>> "R-squared: 0.6926" in lineal.ols("mpg ~ weight", auto).summary()
    True
    """

    sections: Sequence[str | Grid]

    def __new__(cls, sections: Sequence[str | Grid]) -> Self:
        self = super().__new__(cls, "\n\n".join(map(_text, sections)))
        self.sections = sections
        return self

    def __getnewargs__(self) -> tuple[Sequence[str | Grid]]:  # type: ignore[override]
        return (self.sections,)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<div>{''.join(map(_html, self.sections))}</div>"


def _text(section: str | Grid) -> str:
    if isinstance(section, Grid):
        return "\n".join([f"{section.title}:", *align(section.rows)])
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(line)) for line in section.split("\n"))


def _html(section: str | Grid) -> str:
    if isinstance(section, str):
        return f"<p>{html.escape(section).replace(chr(10), '<br>')}</p>"
    body = ""
    for place, row in enumerate(section.rows):
        tag = "td" if place else "th"
        body += f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"
    return f"<table><caption>{html.escape(section.title)}</caption>{body}</table>"


def coefficient_grid(
    names: Sequence[str], columns: dict[str, Array], unstarred: Collection[int] = ()
) -> Grid:
    """A last column of p-values also gets R's stars, but in the rows that are `unstarred`."""
    has_p = list(columns)[-1].startswith("Pr(")
    rows = [["", *columns, *[""] * has_p]]
    for row, (name, *values) in enumerate(zip(names[:MAX_ROWS], *columns.values())):
        cells = [number(value, 6 if j < 2 else 4) for j, value in enumerate(values)]
        if has_p:
            stars = "*" * sum(values[-1] < bound for bound in (0.05, 0.01, 0.001))
            stars = "" if row in unstarred else stars or "." * bool(values[-1] < 0.1)
            cells[-1:] = p_value(values[-1]), stars.ljust(3)
        rows.append([name, *cells])
    if len(names) > MAX_ROWS:
        rows.append([f"... and {len(names) - MAX_ROWS:,} more", *[""] * (len(rows[0]) - 1)])
    return Grid("Coefficients", rows)
