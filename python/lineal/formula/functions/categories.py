"""`C()`, which makes a category of anything."""

from dataclasses import dataclass

from lineal.errors import FormulaError
from lineal.formula.functions.arithmetic import Column
from lineal.formula.functions.base import Arguments, Constants, Expression, Options, Scope
from lineal.sources.batch import MISSING_LEVEL, Labels, Role
from lineal.sources.columns import read_column
from lineal.sources.values import label_of


@dataclass(frozen=True)
class Category(Expression):
    """Its argument's distinct values as levels."""

    base: str | None  # the level that the others are compared with, if not the first
    has_missing_level: bool

    name = "C"
    is_single_number = False

    @classmethod
    def build(cls, arguments: Arguments, options: Options) -> Expression:
        base, missing = options.pop("base", None), options.pop("missing", None)
        if len(arguments) != 1 or options or missing not in (None, "level"):
            raise FormulaError('C() takes one column, and the options base= and missing="level"')
        return cls(arguments, None if base is None else label_of(base), missing == "level")

    def required_inputs(self) -> list[str]:
        return [] if self.has_missing_level else super().required_inputs()

    def input_role(self, is_category: bool | None) -> Role:
        return "label" if isinstance(self.arguments[0], Column) else "number"

    def columns(self, scope: Scope) -> Labels:
        inner = self.arguments[0]
        if isinstance(inner, Column):
            labels = scope.column(inner.column)
        else:
            labels = read_column(inner.evaluate(scope), "C()", "label")
        if not self.has_missing_level:
            return labels
        names = list(dict.fromkeys([*labels.names, MISSING_LEVEL]))
        codes = labels.recoded(range(len(labels.names)), names.index(MISSING_LEVEL))
        values = labels.values and [*labels.values, None][: len(names)]
        return Labels(codes, names, labels.order, values)

    def written(self, constants: Constants) -> str:
        return self.arguments[0].written(constants)
