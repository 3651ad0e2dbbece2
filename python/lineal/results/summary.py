"""A fit's summary, as text and as notebook HTML."""

import html
import textwrap
from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np

from lineal.common import Array
from lineal.design import Design
from lineal.formula import term_name
from lineal.text import Formatter, html_table, p_value, printable, text_table

MAX_ROWS = 200
MAX_RUN, _SHOWN_OF_RUN = 25, 5  # of one term's dummies


class Grid(NamedTuple):
    """A table in a summary."""

    title: str
    rows: Sequence[Sequence[str]]  # the header first
    left: Sequence[int] = (0,)  # the columns of text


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
        return f"{section.title}:\n" * bool(section.title) + text_table(section.rows, section.left)
    wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
    return "\n".join(wrapper.fill(printable(line)) for line in section.split("\n"))


def _html(section: str | Grid) -> str:
    if isinstance(section, str):
        return f"<p>{html.escape(section).replace(chr(10), '<br>')}</p>"
    return html_table(section.rows, section.left, section.title)


def _folded(design: Design, places: Array) -> list[int | str]:
    """The places of some coefficients, with a note for the rest of each long run of dummies."""
    first, start = int(design.formula.intercept), 0
    entries: list[int | str] = []
    for term, columns, _ in design.layout if design.levels else ():
        low, high = np.searchsorted(places, [first + columns.start, first + columns.stop]).tolist()
        if high - low > MAX_RUN and any(variable.name in design.levels for variable in term):
            entries += places[start : low + _SHOWN_OF_RUN].tolist()
            entries.append(f"... and {high - low - _SHOWN_OF_RUN:,} more of {term_name(term)}")
            start = high
    entries += places[start:].tolist()
    if len(entries) <= MAX_ROWS:
        return entries
    last = max(entry for entry in entries[:MAX_ROWS] if isinstance(entry, int))
    return [
        *entries[: entries.index(last) + 1],
        f"... and {np.count_nonzero(places > last):,} more",
    ]


def stars(p: float) -> str:
    """R's, for 0.05, 0.01 and 0.001."""
    return "*" * sum(bool(p < bound) for bound in (0.05, 0.01, 0.001))


def coefficient_grid(
    design: Design,
    shown: Array | None,
    columns: dict[str, Array],
    number: Formatter,
    unstarred: Collection[int] = (),
) -> Grid:
    """Of all the coefficients, or those `shown`. A last column of p-values also gets R's stars."""
    has_p, names = list(columns)[-1].startswith("Pr("), design.names
    rows = [["", *columns, *[""] * has_p]]
    for entry in _folded(design, np.arange(len(names)) if shown is None else np.asarray(shown)):
        if isinstance(entry, str):
            rows.append([entry, *[""] * (len(rows[0]) - 1)])
            continue
        values = [column[entry] for column in columns.values()]
        cells = [number(value, 6 if j < 2 else 4) for j, value in enumerate(values)]
        if has_p:
            mark = stars(values[-1]) or "." * bool(values[-1] < 0.1)
            cells[-1:] = p_value(values[-1]), ("" if entry in unstarred else mark).ljust(3)
        rows.append([names[entry], *cells])
    return Grid("Coefficients", rows)
