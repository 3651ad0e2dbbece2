"""A fit's numbers in plain sentences."""

import math
from typing import Any

from lineal.formula.design import Design
from lineal.formula.formula import Term
from lineal.text import number, plural


def describe_quality(fit: Any) -> str:
    name = fit._design.formula.response.name
    rows = plural(fit.n, "row")
    if fit.n_dropped:
        rows += f" ({fit.n_dropped:,} more were dropped for missing values)"
    if math.isnan(fit.r2):
        return f"The model was fitted to {rows}. Its R-squared is not defined."
    about = "" if fit._design.formula.intercept else " about zero"
    return (
        f"On {rows}, the model explains {fit.r2:.1%} of the variation in {name}{about}. "
        f"Its typical error (RMSE) is {number(fit.rmse)}."
    )


def _meaning(design: Design, term: Term, parts: tuple[Any, ...], value: float) -> str:
    formula, variable = design.formula, term[0]
    response, shift = (
        formula.response.name,
        f"{number(abs(value))} {'higher' if value > 0 else 'lower'}",
    )
    if math.isnan(value):
        return "Left out: it is a combination of earlier columns."
    if value == 0:
        return "It has no effect in this model."
    if len(term) > 1:
        others = " and ".join(other.name for other in term[1:])
        return f"How the effect of {variable.name} changes with {others}."
    sharing = [
        t
        for t in formula.terms
        if t != term and any(set(v.inputs) & set(variable.inputs) for v in t)
    ]
    if len(variable.part_names) > 1 or any(len(t) == 1 for t in sharing):
        return f"Part of the curve in {' and '.join(variable.inputs)}; read it from the equation."
    condition = ", with the other terms unchanged." if len(formula.terms) > 1 else "."
    if sharing:
        condition = ", where what it interacts with is zero or at its base level."
    if variable.name not in design.levels:
        return f"One more unit of {variable.name} goes with {response} {shift}{condition}"
    base = design.base_level(variable)
    if base is None:
        return f"The intercept of {response} where {variable.inputs[0]} is {parts[0]}."
    place = f"Where {variable.inputs[0]} is {parts[0]}"
    return f"{place}, {response} is {shift} than where it is {base}{condition}"


def describe_coefficients(fit: Any, limit: int) -> list[dict[str, Any]]:
    design, has_errors = fit._design, hasattr(fit, "se")
    first = int(design.formula.intercept)
    names, intervals = fit.names, fit.conf_int() if has_errors else None
    slots = [j for j, value in enumerate(fit.coef) if value != 0 or len(names) <= limit][:limit]
    rows = []
    for j in slots:
        if j < first:
            text = f"The predicted {design.formula.response.name} where every term is zero."
        else:
            term, parts = design.parts[j - first]
            text = _meaning(design, term, parts, fit.coef[j])
            if has_errors and fit.p[j] >= 0.05:
                text += " The data cannot tell this from zero."
        errors = {"interval": intervals[j], "p": fit.p[j]} if intervals is not None else {}
        rows.append({"name": names[j], "value": fit.coef[j], "meaning": text, **errors})
    return rows
