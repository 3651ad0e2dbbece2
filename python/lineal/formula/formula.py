"""A model's terms, before any level is known."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from lineal.common import Array, Number, State, lazy
from lineal.errors import DataError, FormulaError, Hint, Message, check_whole
from lineal.formula.functions.arithmetic import Arithmetic, AsIs, Constant
from lineal.formula.functions.base import Constants, Expression, Product, Undone
from lineal.formula.functions.splines import Spline
from lineal.formula.limits import MAX_COLUMNS, MAX_DEGREE
from lineal.formula.parser import spelled
from lineal.formula.released_levels import ReleasedLevels
from lineal.formula.variable import Variable
from lineal.sources import Labels
from lineal.sources.arrays import RESPONSE, column_names
from lineal.text import quote

Term: TypeAlias = tuple[Variable, ...]
# Names one column whatever the model around it: each variable's level, or its column number.
Key: TypeAlias = tuple[tuple[str, str | int], ...]
_PARTS = "absorbed", "instrumented", "instruments"  # those that follow a bar


def term_name(term: Term) -> str:
    """As in `a:b`."""
    return ":".join(variable.name for variable in term)


def key_of(term: Term, parts: Iterable[str | int]) -> Key:
    """The key of a term's column, given each variable's level or column number."""
    return tuple(sorted(zip([variable.name for variable in term], parts)))


@dataclass(frozen=True, eq=False)
class Formula:
    """`dataclasses.replace` gives one with some parts changed."""

    response: Variable
    # None stands for every column of the matrix, which may be too many to list eagerly.
    listed: Sequence[Term] | None
    intercept: bool
    constants: Constants = field(default_factory=dict)
    order: Sequence[str] = ()  # variables by first mention, which orders an interaction's columns
    matrix_width: int | None = None  # where the predictors came as a matrix
    released_levels: Mapping[str, ReleasedLevels] = field(default_factory=dict)  # by variable
    absorbed: Sequence[Term] = ()  # each has an effect for every combination of its values
    instrumented: Sequence[Term] = ()  # these are among the terms
    instruments: Sequence[Term] = ()  # and these are not
    offsets: Sequence[Variable] = ()  # what is fitted is the response less these
    unnamed: Collection[str] = ()  # the columns that came in through `.` alone

    @lazy
    def is_whole_matrix(self) -> bool:
        """Whether the terms are all the columns of a matrix."""
        return self.listed is None

    @lazy
    def terms(self) -> list[Term]:
        """Without the intercept."""
        if self.listed is None:
            return [(Variable.column(name),) for name in column_names(self.matrix_width or 0)]
        return list(self.listed)

    @lazy
    def predictors(self) -> list[Variable]:
        """The variables in the terms."""
        return list(dict.fromkeys(itertools.chain.from_iterable(self.terms)))

    @lazy
    def main_columns(self) -> set[str]:
        """The columns of the data that are terms as they are."""
        return {term[0].name for term in self.terms if len(term) == 1 and term[0].is_column}

    @lazy
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        variables = itertools.chain(self.predictors, self.offsets, *self.absorbed)
        return list(dict.fromkeys(name for v in variables for name in v.inputs))

    @lazy
    def absorbed_categories(self) -> list[Term]:
        """The absorbed terms, with each variable as a category."""
        return [tuple(variable.as_category() for variable in term) for term in self.absorbed]

    @property
    def has_constant(self) -> bool:
        """Whether it has an intercept, or effects that hold one."""
        return self.intercept or bool(self.absorbed)

    @lazy
    def has_contrasts(self) -> bool:
        """Whether some category has other than treatment coding."""
        return any(v.contrasts != "treatment" for term in self.listed or () for v in term)

    @lazy
    def has_interactions(self) -> bool:
        """Whether some term has several variables."""
        return any(len(term) > 1 for term in self.listed or ())

    @lazy
    def has_splines(self) -> bool:
        """Whether some term has one."""
        return any(isinstance(v.expression, Spline) for term in self.listed or () for v in term)

    @lazy
    def exogenous(self) -> list[Term]:
        """The terms that are not instrumented."""
        return [term for term in self.terms if term not in self.instrumented]

    def with_plain_terms(self, terms: Sequence[Term]) -> "Formula":
        """With these terms, none of which is instrumented."""
        return replace(self, listed=terms, instrumented=(), instruments=())

    @lazy
    def num_plain_columns(self) -> int | None:
        """The number of terms, if each is just a column of the data."""
        if self.listed is None:
            return self.matrix_width
        is_plain = all(len(term) == 1 and term[0].is_column for term in self.terms)
        return len(self.terms) if is_plain and not self.absorbed and not self.offsets else None

    def count_columns(self, num_levels: Mapping[str, int]) -> int:
        """With so many levels in each category, base levels included."""
        if self.listed is None:
            return self.matrix_width or 0
        sizes = {v.name: num_levels.get(v.name) or len(v.part_names) for v in self.predictors}
        return sum(math.prod(sizes[variable.name] for variable in term) for term in self.terms)

    @lazy
    def numeric_keys(self) -> list[Key]:
        """The columns and then the response, where every term is one numeric column."""
        return [key_of(term, [0]) for term in [*self.terms, (self.response,)]]

    @lazy
    def learners(self) -> list[Expression]:
        """The calls that need constants from the data, inner ones first."""
        variables = itertools.chain(
            [self.response], *self.listed or (), self.offsets, *self.absorbed, *self.instruments
        )
        parts = (part for variable in variables for part in variable.expression.walk())
        return list(dict.fromkeys(part for part in parts if part.learns))

    def unlearned(self) -> list[Expression]:
        """Those that do not have their constants yet."""
        return [call for call in self.learners if call not in self.constants]

    def respelled(
        self, variable: Variable, value: list[Product] | Labels
    ) -> list[Product] | Labels:
        """A variable's value, with its labels as release 0.1.0 saved them."""
        released = self.released_levels.get(variable.name)
        return released.respelled(value) if released and isinstance(value, Labels) else value

    def undo_transform(self, values: Number) -> Undone:
        """Values of the response in the units of its column, with the derivative of that change."""
        try:
            with np.errstate(all="ignore"):
                return self.response.expression.inverse(Undone(values), self.constants)
        except FormulaError as error:
            problem = f"{quote(self.response.name)} has no original scale: {error}. Leave out "
            hint = Hint("original_scale=True", "--original-scale")
            raise FormulaError(Message(problem, hint)) from None

    def on_original_scale(self, values: Number) -> Array:
        """Undo the transform of the response."""
        return np.asarray(self.undo_transform(values).values)

    @lazy
    def text(self) -> str:
        """With every term written out."""
        right = _sum([*self.exogenous, *zip(self.offsets)])
        parts = [right or "1"]
        if not self.has_constant:
            parts = [f"0 + {right}" if right else "0"]
        if self.absorbed:
            parts.append(_sum(self.absorbed))
        if self.instrumented:
            parts.append(f"{_sum(self.instrumented)} ~ {_sum(self.instruments)}")
        return f"{_written(self.response)} ~ {' | '.join(parts)}"

    def state(self) -> State:
        """What is saved."""
        parts = {name: _sources(getattr(self, name)) for name in _PARTS if getattr(self, name)}
        return parts | {
            "response": self.response.source,
            # Among the terms, an offset stops a release that would otherwise overlook it.
            "terms": None if self.listed is None else _sources([*self.listed, *zip(self.offsets)]),
            "intercept": self.intercept,
            "order": list(self.order),
            "matrix_width": self.matrix_width,
            "constants": [self.constants[call] for call in self.learners],
            "released_levels": {name: own.levels for name, own in self.released_levels.items()},
        }

    @classmethod
    def from_state(cls, state: State, levels: Mapping[str, Sequence[str]]) -> "Formula":
        """The reverse of `state`. `levels` are those that were saved beside it."""
        response, terms = Variable.from_source(state["response"]), state["terms"]
        terms, offsets = terms and _from_sources(terms), list[Variable]()
        while terms and terms[-1][0].is_offset:
            offsets.insert(0, terms.pop()[0])
        intercept = bool(state["intercept"])
        formula = cls(response, terms, intercept, {}, state["order"], state["matrix_width"])
        parts: dict[str, Any] = {name: _from_sources(state.get(name, ())) for name in _PARTS}
        formula = replace(formula, offsets=offsets, **parts)
        constants = [list(map(float, values)) for values in state["constants"]]
        learned = dict(zip(formula.learners, constants, strict=True))
        released = state.get("released_levels", levels)
        return replace(formula, constants=learned).with_released_levels(released)

    def with_released_levels(self, levels: Mapping[str, Sequence[str]]) -> "Formula":
        """The same, for levels that release 0.1.0 may have spelled."""
        released = {name: ReleasedLevels(own) for name, own in levels.items()}
        return replace(self, released_levels=released)


def _written(variable: Variable) -> str:
    return spelled(variable.name) if variable.is_column else variable.name


def _sum(terms: Sequence[Term]) -> str:
    return " + ".join(":".join(map(_written, term)) for term in terms)


def _sources(terms: Sequence[Term]) -> list[list[str]]:
    return [[variable.source for variable in term] for term in terms]


def _from_sources(terms: Sequence[Sequence[str]]) -> list[Term]:
    return [tuple(map(Variable.from_source, term)) for term in terms]


def polynomial_terms(variables: Sequence[Variable], degree: int) -> list[Term]:
    """All powers and products up to a degree, in the order of scikit-learn's PolynomialFeatures."""
    check_whole("degree", degree, 1, MAX_DEGREE)
    if degree > 1 and (width := math.comb(len(variables) + degree, degree) - 1) > MAX_COLUMNS:
        raise DataError(
            f"degree {degree} in {len(variables):,} columns makes {width:,} columns; the limit "
            f"is {MAX_COLUMNS:,}"
        )

    def power(variable: Variable, exponent: int) -> Variable:
        if exponent == 1:
            return variable
        expression = AsIs((Arithmetic((variable.expression, Constant((), exponent)), "**"),))
        name = f"I({_written(variable)} ** {exponent})"
        return Variable(name, expression, f"I({variable.source} ** {exponent})")

    return [
        tuple(power(variable, len(list(run))) for variable, run in itertools.groupby(choice))
        for total in range(1, degree + 1)
        for choice in itertools.combinations_with_replacement(variables, total)
    ]


@lru_cache(maxsize=64, typed=True)
def matrix_formula(width: int, intercept: bool, degree: int) -> Formula:
    """The formula of a fit on arrays. Fits share it, and with it all that it has worked out."""
    whole = Formula(Variable.column(RESPONSE), None, bool(intercept), matrix_width=width)
    if check_whole("degree", degree, 1) == 1:
        return whole
    return replace(whole, listed=polynomial_terms(whole.predictors, degree))


@lru_cache(maxsize=64)
def table_formula(names: tuple[str, ...], response: str, intercept: bool, degree: int) -> Formula:
    """The same for a fit on all the columns of a table."""
    terms = polynomial_terms([Variable.column(name) for name in names], degree)
    return Formula(Variable.column(response), terms, intercept, order=names)
