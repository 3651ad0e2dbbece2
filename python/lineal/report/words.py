"""A fit's numbers in plain sentences, arranged as the page shows them."""

import math
from typing import Any

import numpy as np

from lineal.design.design import TermColumns
from lineal.formula import term_name
from lineal.inference.checks import TITLES, Checks
from lineal.report.readings import Readings
from lineal.results.absorbed import AbsorbedFit
from lineal.results.fit import Fit
from lineal.results.restricted import RestrictedFit
from lineal.results.with_errors import FitWithErrors
from lineal.text import number, plural

_MAX_UNFOLDED = 8  # of one term's coefficients


def describe_quality(fit: Fit) -> str:
    """How well it fits."""
    name = fit.model.design.formula.response.name
    rows = plural(fit.n, "row")
    if fit.n_dropped:
        rows += f" ({fit.n_dropped:,} more were dropped for missing values)"
    if math.isnan(fit.r2):
        return f"The model was fitted to {rows}. Its R-squared is not defined."
    about = "" if fit.model.design.formula.has_constant else " about zero"
    about += " that its offset leaves" * bool(fit.model.design.formula.offsets)
    words = f"On {rows}, the model explains {fit.r2:.1%} of the variation in {name}{about}. "
    if fit.r2 < 0:
        words = f"On {rows}, its squared errors are larger than those of a constant. "
    if isinstance(fit, AbsorbedFit) and not math.isnan(fit.within_r2):
        effects = " and ".join(map(term_name, fit.model.design.formula.absorbed))
        words += f"Of what the effects of {effects} leave, the slopes explain {fit.within_r2:.1%}. "
    return words + f"Its typical error (RMSE) is {number(fit.rmse)}."


def describe_checks(checks: Checks) -> str:
    """The verdicts in one sentence."""
    failed = [TITLES[key].partition(" (")[0] for key, own in checks.items() if own.ok is False]
    count = plural(sum(own.ok is not None for own in checks.values()), "check")
    if not failed:
        return f"Of {count}, none found a problem."
    return f"Of {count}, {len(failed)} found a problem: {', '.join(dict.fromkeys(failed)).lower()}."


class _Rows:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._names, self._readings = fit, fit.names, Readings(fit)
        self._involved = set(fit.model.dependence.involved if fit.model.dependence else ())
        self._binding = set(fit.binding if isinstance(fit, RestrictedFit) else ())
        self._intervals = fit.conf_int() if isinstance(fit, FitWithErrors) else None

    def at(self, place: int) -> dict[str, Any]:
        fit, name = self._fit, self._names[place]
        row = {"name": name, "value": fit.coef[place], "meaning": self._readings.of(place)}
        if isinstance(fit, FitWithErrors) and self._intervals is not None and fit.se[place] > 0:
            row |= {"interval": self._intervals[place], "p": fit.p[place]}
        if place in self._involved and not math.isnan(row["value"]):
            row["meaning"] = "It also holds the effect of a column that was left out."
        elif name in self._binding:
            row["meaning"] += " A bound holds it there."
        elif row.get("p", 0) >= 0.05:
            row["meaning"] += f" {self._readings.doubt(place)}"
        return row

    def folded(self, part: TermColumns, places: range, limit: int) -> dict[str, Any]:
        values = np.asarray(self._fit.coef)[places.start : places.stop]
        gist = plural(len(places), "coefficient")
        if not np.isnan(values).all():
            gist += f", from {number(np.nanmin(values))} to {number(np.nanmax(values))}"
        rows = [self.at(place) for place in places[:limit]]
        return {"name": term_name(part.term), "gist": gist, "rows": rows, "size": len(places)}


def describe_coefficients(fit: Fit, limit: int) -> tuple[list[dict[str, Any]], int]:
    """Up to `limit` entries, each a coefficient or a long term's folded rows, and how many more."""
    design, first, rows = fit.model.design, int(fit.model.design.formula.intercept), _Rows(fit)
    is_single = (fit.coef != 0) | (len(fit.coef) <= limit)
    folded = {}
    for part in design.layout if not design.is_plain else ():
        if len(part.columns) > _MAX_UNFOLDED:
            places = range(first + part.columns.start, first + part.columns.stop)
            folded[places.start] = rows.folded(part, places, limit)
            is_single[places.start : places.stop] = False
    starts = sorted([*folded, *np.flatnonzero(is_single).tolist()])[:limit]
    entries = [folded.get(place) or rows.at(place) for place in starts]
    return entries, len(fit.coef) - sum(entry.get("size", 1) for entry in entries)
