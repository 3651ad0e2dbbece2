"""A model's terms, before any level is known."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeAlias

from lineal.common import lazy
from lineal.errors import DataError, check_whole
from lineal.formula.evaluation import Constants
from lineal.formula.variable import LEARNING, MAX_COLUMNS, MAX_DEGREE, Node, Variable, spelled
from lineal.sources.arrays import RESPONSE

Term: TypeAlias = tuple[Variable, ...]
# Names one column whatever the model around it: each variable's level, or its column number.
Key: TypeAlias = tuple[tuple[str, str | int], ...]


def term_name(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def key_of(term: Term, parts: Iterable[str | int]) -> Key:
    return tuple(sorted(zip([variable.name for variable in term], parts)))


class Formula:
    """Immutable. `matrix_width` is set where the predictors came as a matrix."""

    def __init__(
        self,
        response: Variable,
        terms: Sequence[Term] | None,
        intercept: bool,
        constants: Constants | None = None,
        order: Sequence[str] = (),
        matrix_width: int | None = None,
    ) -> None:
        self.response = response
        self.intercept = intercept
        self.constants = constants or {}
        self.order = order  # variables by first mention, which orders an interaction's columns
        self.matrix_width = matrix_width
        # No terms stands for every column of the matrix, which may be too many to list eagerly.
        self.is_whole_matrix = terms is None
        if terms is not None:
            self.__dict__["terms"] = list(terms)

    @lazy
    def terms(self) -> list[Term]:
        return [(Variable.column(f"x{j}"),) for j in range(self.matrix_width or 0)]

    def replace(
        self,
        *,
        terms: Sequence[Term] | None = None,
        response: Variable | None = None,
        constants: Constants | None = None,
        intercept: bool | None = None,
    ) -> "Formula":
        return Formula(
            response or self.response,
            self.terms if terms is None and not self.is_whole_matrix else terms,
            self.intercept if intercept is None else intercept,
            self.constants if constants is None else constants,
            self.order,
            self.matrix_width,
        )

    @lazy
    def predictors(self) -> list[Variable]:
        return list(dict.fromkeys(itertools.chain.from_iterable(self.terms)))

    @lazy
    def inputs(self) -> list[str]:
        """The columns that a prediction needs."""
        return list(dict.fromkeys(name for v in self.predictors for name in v.inputs))

    @lazy
    def has_only_columns(self) -> bool:
        return self.is_whole_matrix or all(len(t) == 1 and t[0].is_column for t in self.terms)

    @lazy
    def numeric_keys(self) -> list[Key]:
        """The columns and then the response, where every term is one numeric column."""
        return [key_of(term, [0]) for term in [*self.terms, (self.response,)]]

    @lazy
    def learners(self) -> list[Node]:
        """The calls that need constants from the data, inner ones first."""
        variables = [self.response] + ([] if self.is_whole_matrix else self.predictors)
        nodes = (node for variable in variables for node in variable.node.walk())
        return list(dict.fromkeys(node for node in nodes if node.operation in LEARNING))

    @lazy
    def text(self) -> str:
        def written(variable: Variable) -> str:
            return spelled(variable.name) if variable.is_column else variable.name

        terms = [":".join(map(written, term)) for term in self.terms]
        right = terms if self.intercept else ["0", *terms]
        return f"{written(self.response)} ~ {' + '.join(right) or '1'}"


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
        inner = spelled(variable.name) if variable.is_column else variable.name
        node = Node("**", (variable.node, Node("number", value=float(exponent))))
        return Variable(
            f"I({inner} ** {exponent})", Node("I", (node,)), f"I({inner} ** {exponent})"
        )

    return [
        tuple(power(variable, len(list(run))) for variable, run in itertools.groupby(choice))
        for total in range(1, degree + 1)
        for choice in itertools.combinations_with_replacement(variables, total)
    ]


@lru_cache(maxsize=64, typed=True)
def matrix_formula(width: int, intercept: bool, degree: int) -> Formula:
    whole = Formula(Variable.column(RESPONSE), None, bool(intercept), matrix_width=width)
    if check_whole("degree", degree, 1) == 1:
        return whole
    return whole.replace(terms=polynomial_terms(whole.predictors, degree))
