"""What one coefficient says, in a sentence. Logarithms are read as percentages."""

import itertools
import math

from lineal.common import lazy
from lineal.design.design import Parts
from lineal.formula import Key, Term, Variable, key_of
from lineal.formula.functions.elementwise import Log, Log2, Log10
from lineal.formula.functions.rescaling import Center, Scale
from lineal.results.fit import Fit
from lineal.text import number

_LOG_OF_BASE: dict[type, float] = {Log: 1, Log2: math.log(2), Log10: math.log(10)}


class Readings:
    """Of one fit."""

    def __init__(self, fit: Fit) -> None:
        self._design, self._formula = fit.model.design, fit.model.design.formula
        self._coefficients, self._first = fit.coef, int(self._formula.intercept)
        response = self._formula.response
        self._log_of_base = _LOG_OF_BASE.get(type(response.expression))
        self._response = self._inner(response) if self._log_of_base else response.name

    def _inner(self, variable: Variable) -> str:
        return variable.expression.arguments[0].written(self._formula.constants).replace("`", "")

    def _shift(self, value: float) -> str:
        """The change in the response that goes with this change in what was fitted."""
        direction = "higher" if value > 0 else "lower"
        if self._log_of_base is None:
            return f"{number(abs(value))} {direction}"
        if (exponent := value * self._log_of_base) > math.log(10):
            return f"{number(math.exp(min(exponent, 700)), 3)} times as high"
        return f"{number(100 * abs(math.expm1(exponent)), 3)}% {direction}"

    def _change(self, value: float) -> str:
        """The same as a noun."""
        amount = number(abs(value))
        if self._log_of_base is not None:
            amount = f"{number(100 * abs(math.expm1(min(value * self._log_of_base, 700))), 3)}%"
        return f"a {'rise' if value > 0 else 'fall'} of {amount}"

    def _step(self, variable: Variable) -> tuple[str, float]:
        """A natural step in a numeric variable, and how much of the variable that is."""
        expression = variable.expression
        if log_of_base := _LOG_OF_BASE.get(type(expression)):
            return f"1% more {self._inner(variable)}", math.log(1.01) / log_of_base
        if isinstance(expression, Scale):
            return f"one standard deviation more of {self._inner(variable)}", 1
        if variable.is_condition:
            return f"meeting {expression.written(self._formula.constants)}", 1
        name = self._inner(variable) if isinstance(expression, Center) else variable.name
        return f"one more unit of {name}", 1

    def _is_category(self, variable: Variable) -> bool:
        return variable.name in self._design.levels

    def _called(self, variable: Variable) -> str:
        return variable.label_column or self._inner(variable)

    def _is_curve(self, variable: Variable) -> bool:
        """Whether it cannot move alone: it has several columns, or shares an input with another."""
        if len(variable.part_names) > 1:
            return True
        numbers = {own for own in variable.requests(False) if own.role == "number"}
        others = (own for own in self._formula.predictors if own != variable)
        is_read = not (self._is_category(variable) and variable.label_column)
        return is_read and any(not numbers.isdisjoint(own.requests(False)) for own in others)

    def _condition(self, term: Term) -> str:
        """Where a term's reading holds, given the wider terms that contain it."""
        places = {}
        for wider in (own for own in self._formula.terms if set(term) < set(own)):
            for variable in (own for own in wider if own not in term):
                if not self._is_category(variable):
                    is_centred = isinstance(variable.expression, Center | Scale)
                    place = f"{self._inner(variable)} is at its mean" if is_centred else ""
                    places[variable] = place or f"{variable.name} is 0"
                elif (base := self._design.base_level(variable, wider)) is not None:
                    places[variable] = f"{self._called(variable)} is {base}"
                else:
                    places[variable] = f"the levels of {self._called(variable)} are averaged"
        if places:
            return f", when {' and '.join(places.values())}."
        rest = [own for own in self._formula.terms if not set(own) <= set(term)]
        return ", with the other terms unchanged." if rest or self._formula.absorbed else "."

    def of(self, place: int) -> str:
        """The coefficient at this place among all."""
        value = float(self._coefficients[place])
        if place < self._first:
            return f"The predicted {self._formula.response.name} where every term is zero."
        if math.isnan(value):
            effects = "the absorbed effects and " if self._formula.absorbed else ""
            return f"Left out: it is a combination of {effects}earlier columns."
        if value == 0:
            return "It has no effect in this model."
        term, parts = self._design.parts[place - self._first]
        if curves := [variable for variable in term if self._is_curve(variable)]:
            return f"Part of the curve in {' and '.join(curves[0].inputs)}; read it from the plot."
        sentence = self._sentence(term, parts, value)
        inputs = {name for variable in term for name in variable.inputs}
        if any(not inputs.isdisjoint(offset.inputs) for offset in self._formula.offsets):
            sentence = f"beyond what the offset adds, {sentence}"
        return sentence[0].upper() + sentence[1:]

    def doubt(self, place: int) -> str:
        """What is said of a coefficient that is not significant."""
        term = self._design.parts[place - self._first][0] if place >= self._first else ()
        is_added = len(self._moving(term)) > 1
        return f"The data cannot tell {'the added part' if is_added else 'this'} from zero."

    def _moving(self, term: Term) -> list[Variable]:
        """A category that keeps all its levels only says which rows the rest is about."""
        return [v for v in term if not self._is_category(v) or v in self._design.contrasted(term)]

    def _sentence(self, term: Term, parts: Parts, value: float) -> str:
        moving = self._moving(term)
        level_of = dict(zip(term, parts))
        places = [f"{self._called(v)} is {level_of[v]}" for v in term if v not in moving]
        scope = f"where {' and '.join(places)}" if places else ""
        if not moving:
            return f"the intercept of {self._formula.response.name} {scope}."
        if len(moving) > 2 or any(own.contrasts == "poly" for own in moving):
            if len(term) == 1:
                degree, name = int(parts[0]) + 1, self._called(term[0])
                return f"the trend of degree {degree} across the levels of {name}."
            names = [self._called(own) if self._is_category(own) else own.name for own in term]
            return f"how the effect of {names[0]} changes with {' and '.join(names[1:])} together."
        first, *others = sorted(moving, key=self._is_category)
        steps = {own: self._step(own) for own in moving if not self._is_category(own)}
        sides = {own: self._sides(term, own, level_of[own]) for own in moving if own not in steps}
        size = math.prod(own for _, own in steps.values())
        shift = self._shift(value * size)
        if not others and first in steps:
            text = f"{steps[first][0]} goes with {self._response} {shift}"
        elif not others:
            name, level, base = sides[first]
            text = f"where {name} is {level}, {self._response} is {shift} than {_at_base(base)}"
        else:
            cause = steps[first][0] if first in steps else _contrast(*sides[first])
            change = f"{self._change(size * value)} in {self._response}"
            if others[0] in steps:
                text = f"{steps[others[0]][0]} adds {change} to the effect of {cause}"
            else:
                name, level, base = sides[others[0]]
                usual = "its mean effect" if base is None else f"its effect where {name} is {base}"
                text = f"where {name} is {level}, {cause} adds {change} to {usual}"
            simple = self._place_of.get(key_of((first,), [level_of[first]]))
            if simple is not None and not scope and others[0] in sides:
                whole = value + self._coefficients[self._first + simple]
                text += "" if math.isnan(whole) else f", for {self._change(size * whole)} in all"
        return f"{scope and f'among rows {scope}, '}{text}{self._condition(term)}"

    @lazy
    def _place_of(self) -> dict[Key, int]:
        return dict(zip(self._design.keys[:-1], itertools.count()))

    def _sides(
        self, term: Term, variable: Variable, part: str | int
    ) -> tuple[str, str, str | None]:
        """A category's name and level, and its base level unless it has sum contrasts."""
        if isinstance(part, int):
            row = int(self._design.codings[variable][:, part].argmax())
            part = self._design.levels[variable.name][row]
        return self._called(variable), part, self._design.base_level(variable, term)


def _at_base(base: str | None) -> str:
    return "in the mean of its levels" if base is None else f"where it is {base}"


def _contrast(name: str, level: str, base: str | None) -> str:
    return (
        f"{name} being {level} rather than {'at the mean of its levels' if base is None else base}"
    )
