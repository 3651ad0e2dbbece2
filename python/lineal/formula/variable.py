"""One factor of a term, such as `x`, `log(x)` or `C(g)`."""

from dataclasses import dataclass, field

from lineal.common import lazy
from lineal.errors import FormulaError
from lineal.formula.expressions import expression_of
from lineal.formula.functions.arithmetic import (
    COMPARISONS,
    Arithmetic,
    AsIs,
    Column,
    LabelIs,
    Offset,
)
from lineal.formula.functions.base import Expression
from lineal.formula.functions.categories import Category
from lineal.formula.parser import Name, Syntax, parse, unparse
from lineal.sources.batch import Request, Role
from lineal.text import quote

_ROLES: dict[bool | None, Role] = {None: "auto", False: "number", True: "label"}


@dataclass(frozen=True)
class Variable:
    """Two variables are the same if they have the same name."""

    name: str  # as results show it
    expression: Expression = field(compare=False)
    source: str = field(compare=False)  # parses back to this variable

    @classmethod
    def column(cls, name: str) -> "Variable":
        """A column as it is."""
        return cls(name, Column((), name), f"`{name}`")

    @classmethod
    def from_syntax(cls, tree: Syntax) -> "Variable":
        """From a name or a call."""
        if isinstance(tree, Name):
            return cls.column(tree.name)
        name = unparse(tree)
        try:
            expression = expression_of(tree)
            if not expression.inputs():
                raise FormulaError("it uses no column")
        except FormulaError as error:
            raise FormulaError(f"in {quote(name)}: {error}") from None
        return cls(name, expression, unparse(tree, quotes_all=True))

    @classmethod
    def from_source(cls, text: str) -> "Variable":
        """From `source`. A column's name may hold any character, backticks too."""
        return cls.column(text[1:-1]) if text[0] == "`" else cls.from_syntax(parse(text))

    def as_category(self) -> "Variable":
        """With its distinct values as levels."""
        if isinstance(self.expression, Category):
            return self
        if not self.expression.is_single_number:
            raise FormulaError(f"{quote(self.name)} has several columns, so it cannot be absorbed")
        return Variable(self.name, Category((self.expression,)), self.source)

    @lazy
    def is_column(self) -> bool:
        """Whether no function is applied."""
        return isinstance(self.expression, Column)

    @property
    def contrasts(self) -> str:
        """How it is coded, if it is a category."""
        return self.expression.contrasts if isinstance(self.expression, Category) else "treatment"

    @property
    def is_offset(self) -> bool:
        """Whether it is a call of `offset`."""
        return isinstance(self.expression, Offset)

    @property
    def is_condition(self) -> bool:
        """Whether it is a comparison, and so true or false."""
        inner = self.expression.arguments[0] if isinstance(self.expression, AsIs) else None
        return isinstance(inner, LabelIs) or (
            isinstance(inner, Arithmetic) and inner.sign in COMPARISONS
        )

    @lazy
    def inputs(self) -> list[str]:
        """The columns that it is made from."""
        return list(dict.fromkeys(self.expression.inputs()))

    @lazy
    def part_names(self) -> list[str]:
        """The names of a numeric variable's columns."""
        return self.expression.names(self.name)

    @lazy
    def label_column(self) -> str | None:
        """For a category, the column whose labels are its levels, unless those are computed."""
        is_direct = isinstance(self.expression, Column | Category)
        return self.expression.column if is_direct else None  # type: ignore[attr-defined]

    def requests(self, is_category: bool | None) -> list[Request]:
        """How to read its inputs. `is_category` is None until the data has shown it."""
        return self._requests[is_category]

    @lazy
    def _requests(self) -> dict[bool | None, list[Request]]:
        if self.is_column:
            return {case: [Request(self.name, role)] for case, role in _ROLES.items()}
        return {case: list(dict.fromkeys(self.expression.requests())) for case in _ROLES}
