"""A table of several models, as papers print them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence

from lineal.errors import FormulaError, check_whole
from lineal.formula import term_name
from lineal.formula.parser import as_named
from lineal.results.fit import Fit
from lineal.results.publishing import errors_in_words
from lineal.results.summary import MAX_RUN, Grid, Summary, stars
from lineal.results.with_errors import FitWithErrors
from lineal.text import number, quote, quote_all

_STATISTICS = {"R-squared": "r2", "Adjusted R-squared": "adj_r2", "Within R-squared": "within_r2"}


def _padded(value: float, digits: int) -> str:
    """With its trailing zeros, so that every estimate shows the same precision."""
    return f"{value:#.{digits}g}".rstrip(".") if abs(value) < 10**digits else number(value, digits)


class _Column:
    """One fit's cells."""

    def __init__(self, fit: Fit) -> None:
        self.fit, design = fit, fit.model.design
        first, names = int(design.formula.intercept), fit.names
        self.places = dict(zip(names, itertools.count()))
        self.by_term = {"Intercept": names[:first]} if first else {}
        # A category goes by its columns' names here, so that C(firm) meets an absorbed firm.
        self.categories, self.folded = set(), set()
        self.controls = list(map(term_name, design.formula.absorbed))
        for term, columns, _ in design.layout:
            self.by_term[term_name(term)] = names[first + columns.start : first + columns.stop]
            if any(own.name in design.levels for own in term):
                self.categories.add(short := ":".join(own.label_column or own.name for own in term))
                if len(columns) > MAX_RUN:
                    self.folded.add(term_name(term))
                    self.controls.append(short)
        self._unstarred = set(fit.model.dependence.involved if fit.model.dependence else ())

    def cells(self, name: str, digits: int) -> tuple[str, str]:
        """An estimate, and its standard error."""
        fit, place = self.fit, self.places.get(name)
        if place is None or math.isnan(fit.coef[place]):
            return "" if place is None else "aliased", ""
        estimate = _padded(fit.coef[place], digits)
        if not isinstance(fit, FitWithErrors) or math.isnan(fit.se[place]):
            return estimate, ""
        mark = "" if place in self._unstarred else stars(fit.p[place])
        return estimate + mark, f"({_padded(fit.se[place], digits)})"


def _names(columns: list[_Column], keep: str | Sequence[str] | None) -> list[str]:
    names: list[str] = []
    if keep is None:
        for column in columns:
            shown = [own for term, own in column.by_term.items() if term not in column.folded]
            names += itertools.chain(*shown)
    for given in [keep] if isinstance(keep, str) else keep or ():
        wanted = as_named(given, {name for own in columns for name in [*own.by_term, *own.places]})
        found = [name for column in columns for name in column.by_term.get(wanted, ())]
        if not found and not any(wanted in column.places for column in columns):
            terms = dict.fromkeys(term for column in columns for term in column.by_term)
            raise FormulaError(
                f"keep names {quote(wanted)}, which is no fit's term or coefficient. The terms "
                f"are {quote_all(terms, 20)}"
            )
        names += found or [wanted]
    return list(dict.fromkeys(names))


def _footer(columns: list[_Column], digits: int) -> list[list[str]]:
    fits, rows = [column.fit for column in columns], []
    for term in dict.fromkeys(term for column in columns for term in column.controls):
        has_it = [term in own.controls or term in own.categories for own in columns]
        rows.append([f"{term} effects", *("yes" if own else "no" for own in has_it)])
    if len({fit.title for fit in fits}) > 1:
        rows.append(["Model", *(fit.title for fit in fits)])
    rows.append(["Standard errors", *(errors_in_words(fit.model) for fit in fits)])
    rows.append(["Rows", *(f"{fit.n:,}" for fit in fits)])
    for label, name in _STATISTICS.items():
        values = [getattr(fit, name, math.nan) for fit in fits]
        rows.append([label, *("" if math.isnan(own) else f"{own:.{digits}f}" for own in values)])
    return [row for row in rows if any(row[1:])]


def table(
    *fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    keep: str | Sequence[str] | None = None,
    digits: int = 3,
) -> Summary:
    """Put models side by side, with their standard errors beneath their estimates.

    For LaTeX, Word or HTML, pass the same fits to `maketables.ETable`.

    Parameters
    ----------
    *fits : Fit, list of Fit or dict
        Any fits. A dict's keys head their columns.
    keep : str or list of str, optional
        The terms or coefficients to show, in order. By default all, but for a category with over
        25, which gets one line as an absorbed effect does.
    digits : int, default 3
        Significant digits.

    Returns
    -------
    Summary
        Text, which a notebook shows as a table.

    Examples
    --------
    >>> fits = [lineal.ols(formula, auto) for formula in ("mpg ~ year", "mpg ~ year | origin")]
    >>> print(*lineal.table(*fits, keep="year").splitlines()[3:5], sep="\\n")
    year     1.23***     1.08***
            (0.0874)    (0.0712)
    """
    digits, headed = check_whole("digits", digits, 1, 17), list[tuple[object, object]]()
    for given in fits:
        if isinstance(given, Mapping):
            headed += given.items()
        else:
            headed += [("", own) for own in (given if isinstance(given, Sequence) else [given])]
    columns = [_Column(fit) for _, fit in headed if isinstance(fit, Fit)]
    if not columns or len(columns) < len(headed):
        raise TypeError("table takes one fit or more")
    blank = [""] * (1 + len(columns))
    rows = [["", *(str(head) or f"({k})" for k, (head, _) in enumerate(headed, 1))]]
    rows += [["Response", *(own.fit.model.design.formula.response.name for own in columns)], blank]
    for name in _names(columns, keep):
        estimates, errors = zip(*(column.cells(name, digits) for column in columns))
        rows += [[name, *estimates], *[["", *errors]] * any(errors)]
    notes = "Standard errors are in brackets. *** p < 0.001, ** p < 0.01, * p < 0.05"
    return Summary([Grid("", [*rows, blank, *_footer(columns, digits)]), notes])
