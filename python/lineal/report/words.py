"""A fit's numbers in plain sentences."""

import math

from lineal.design.design import Design, Parts
from lineal.formula import Term, term_name
from lineal.results.absorbed import AbsorbedFit
from lineal.results.fit import Fit
from lineal.results.with_errors import FitWithErrors
from lineal.text import number, plural


def describe_quality(fit: Fit) -> str:
    """How well it fits."""
    name = fit.model.design.formula.response.name
    rows = plural(fit.n, "row")
    if fit.n_dropped:
        rows += f" ({fit.n_dropped:,} more were dropped for missing values)"
    if math.isnan(fit.r2):
        return f"The model was fitted to {rows}. Its R-squared is not defined."
    about = "" if fit.model.design.formula.has_constant else " about zero"
    words = f"On {rows}, the model explains {fit.r2:.1%} of the variation in {name}{about}. "
    if isinstance(fit, AbsorbedFit) and not math.isnan(fit.within_r2):
        effects = " and ".join(map(term_name, fit.model.design.formula.absorbed))
        words += f"Of what the effects of {effects} leave, the slopes explain {fit.within_r2:.1%}. "
    return words + f"Its typical error (RMSE) is {number(fit.rmse)}."


def _meaning(design: Design, term: Term, parts: Parts, value: float) -> str:
    formula, variable = design.formula, term[0]
    response = formula.response.name
    shift = f"{number(abs(value))} {'higher' if value > 0 else 'lower'}"
    if math.isnan(value):
        effects = "the absorbed effects and " if formula.absorbed else ""
        return f"Left out: it is a combination of {effects}earlier columns."
    if value == 0:
        return "It has no effect in this model."
    if len(term) > 1:
        others = " and ".join(other.name for other in term[1:])
        return f"How the effect of {variable.name} changes with {others}."
    related = {other for other in formula.predictors if set(other.inputs) & set(variable.inputs)}
    sharing = [other for other in formula.terms if other != term and related.intersection(other)]
    if len(variable.part_names) > 1 or any(len(t) == 1 for t in sharing):
        return f"Part of the curve in {' and '.join(variable.inputs)}; read it from the equation."
    has_others = len(formula.terms) + len(formula.absorbed) > 1
    condition = ", with the other terms unchanged." if has_others else "."
    if sharing:
        condition = ", where what it interacts with is zero or at its base level."
    if variable.name not in design.levels:
        return f"One more unit of {variable.name} goes with {response} {shift}{condition}"
    base = design.base_level(variable)
    if base is None:
        return f"The intercept of {response} where {variable.inputs[0]} is {parts[0]}."
    place = f"Where {variable.inputs[0]} is {parts[0]}"
    return f"{place}, {response} is {shift} than where it is {base}{condition}"


def describe_coefficients(fit: Fit, limit: int) -> list[dict[str, object]]:
    """What each coefficient means, for up to `limit` of them."""
    design, names, first = fit.model.design, fit.names, int(fit.model.design.formula.intercept)
    errors = []
    if isinstance(fit, FitWithErrors):
        errors = [{"interval": interval, "p": p} for interval, p in zip(fit.conf_int(), fit.p)]
    slots = [j for j, value in enumerate(fit.coef) if value != 0 or len(names) <= limit][:limit]
    rows, involved = [], set(fit.model.dependence.involved if fit.model.dependence else ())
    for j in slots:
        if j < first:
            text = f"The predicted {design.formula.response.name} where every term is zero."
        else:
            term, parts = design.parts[j - first]
            text = _meaning(design, term, parts, fit.coef[j])
            if j in involved and not math.isnan(fit.coef[j]):
                text = "It also holds the effect of a column that was left out."
            elif errors and errors[j]["p"] >= 0.05:
                text += " The data cannot tell this from zero."
        row = {"name": names[j], "value": fit.coef[j], "meaning": text}
        rows.append(row | errors[j] if errors else row)
    return rows
