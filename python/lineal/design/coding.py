"""How each category of a formula is coded in each of its terms, by R's rules."""

from collections.abc import Mapping, Sequence

import numpy as np

from lineal.common import Array, lazy
from lineal.design.contrasts import polynomial_contrasts, polynomial_names, sum_contrasts
from lineal.errors import DataError, FormulaError
from lineal.formula import MAX_DENSE_LEVELS, Formula, Term, Variable
from lineal.formula.functions.categories import Category
from lineal.text import quote, quote_all


class Coding:
    """Immutable. `levels` has those of each categorical variable, in order.

    One that `is_full` has every level and every contrast, so it holds the columns of any model of
    its terms. In one that `has_spare_level`, each category ends with a level for all new labels.
    """

    def __init__(
        self,
        formula: Formula,
        levels: Mapping[str, Sequence[str]],
        is_full: bool = False,
        has_spare_level: bool = False,
    ) -> None:
        self.formula = formula
        self.levels = levels
        self._is_full = is_full
        self.has_spare_level = has_spare_level

    def fitted_levels(self, variable: Variable) -> Sequence[str]:
        """Those of a category, without any spare one."""
        levels = self.levels[variable.name]
        return levels[:-1] if self.has_spare_level else levels

    def base_level(self, variable: Variable, term: Term) -> str | None:
        """What a category's other levels are compared with in a term, under treatment coding."""
        has_base = variable in self._contrasts[term] and variable not in self.codings
        return self.levels[variable.name][self._base(variable)] if has_base else None

    def _base(self, variable: Variable) -> int:
        names = self.fitted_levels(variable)
        base = variable.expression.base if isinstance(variable.expression, Category) else None
        if base is None:
            return len(names) - 1 if variable.contrasts == "sum" else 0
        if released := self.formula.released_levels.get(variable.name):
            base = released.spelling(base)
        if base not in names:
            problem = f"the base {quote(base)} of {quote(variable.name)} is not among its levels"
            raise FormulaError(f"{problem}: {quote_all(names)}")
        return names.index(base)

    @lazy
    def codings(self) -> dict[Variable, Array]:
        """The matrix of each category that has sum or polynomial contrasts."""
        codings = {}
        for variable in self.formula.predictors if self.levels else ():
            if variable.contrasts == "treatment":
                continue
            if (count := len(self.fitted_levels(variable))) > MAX_DENSE_LEVELS:
                raise DataError(
                    f"{quote(variable.name)} has {count:,} levels, and the limit for such "
                    f"contrasts is {MAX_DENSE_LEVELS}"
                )
            if variable.contrasts == "sum":
                own = sum_contrasts(count, self._base(variable))
            else:
                own = polynomial_contrasts(count)
            codings[variable] = np.pad(own, [(0, int(self.has_spare_level)), (0, 0)])
        return codings

    def coding(self, term: Term, variable: Variable) -> Array | None:
        """Takes a category's levels to its axis in a term. None if that axis is its levels."""
        if not self.codings or (matrix := self.codings.get(variable)) is None:
            return None
        if self._is_full:
            return np.hstack([np.eye(len(matrix), dtype=np.int8), matrix])
        return matrix if variable in self.contrasted(term) else None

    def _axis(self, term: Term, variable: Variable) -> Sequence[str | int]:
        if self.coding(term, variable) is None:
            return self.levels.get(variable.name) or range(len(variable.part_names))
        numbers = range(self.codings[variable].shape[1])
        return [*self.levels[variable.name], *numbers] if self._is_full else numbers

    def contrasted(self, term: Term) -> set[Variable]:
        """The term's categories that have a column fewer than they have levels."""
        return self._contrasts[term]

    @lazy
    def _contrasts(self) -> dict[Term, set[Variable]]:
        """For each term, the categories that lose their base level.

        As in R, one does where the rest of the term is already in the model. Without an
        intercept, the first such category keeps all its levels.
        """
        contrasts: dict[Term, set[Variable]] = {}
        needs_constant = not self.formula.has_constant
        for term in self.formula.terms:
            own = set()
            for variable in self._in_r_order(term):
                if variable.name not in self.levels or self._is_full:
                    continue
                rest = set(term) - {variable}
                if not rest or any(map(rest.issubset, contrasts)):
                    if not needs_constant:
                        own.add(variable)
                    needs_constant = False
            contrasts[term] = own
        return contrasts

    def _in_r_order(self, term: Term) -> list[Variable]:
        order = self.formula.order
        if len(term) == 1 or not all(variable.name in order for variable in term):
            return list(term)
        return sorted(term, key=lambda variable: order.index(variable.name))

    def _part_names(self, term: Term, variable: Variable) -> list[str]:
        if variable.name not in self.levels:
            return variable.part_names
        labels, mark = self.levels[variable.name], "T." * (variable in self._contrasts[term])
        if mark and variable.contrasts == "poly":
            labels, mark = polynomial_names(len(labels)), ""
        elif mark and variable.contrasts == "sum":
            base = self._base(variable)
            labels, mark = [*labels[:base], *labels[base + 1 :]], "S."
        return [f"{variable.name}[{mark}{label}]" for label in labels]
