"""The keywords that every fitting function shares."""

from typing import Any, NamedTuple

from lineal.errors import check_choice, check_whole
from lineal.sources.columns import read_column


class Options(NamedTuple):
    """Weights, counts and each group are a column's name, or values for all the rows."""

    weights: Any = None
    counts: Any = None
    drops_missing: bool = False
    threads: int = 0  # zero is the default count
    progress: bool | None = None
    groups: tuple[Any, ...] = ()  # clusters, fold ids, or the keys of `ols_by`

    def overridden(self, weights: Any = None, counts: Any = None) -> "Options":
        given = zip(self._fields, make_options(weights, counts)[:2])
        return self._replace(**{name: value for name, value in given if value is not None})

    def side_values(self) -> list[tuple[str, Any]]:
        sides = [("weights", self.weights), ("counts", self.counts)]
        sides += [("groups", group) for group in self.groups]
        return [(what, given) for what, given in sides if given is not None]


DEFAULTS = Options()


def make_options(
    weights: Any = None,
    counts: Any = None,
    missing: str = "raise",
    threads: int | None = None,
    progress: bool | None = None,
    groups: tuple[Any, ...] = (),
) -> Options:
    if weights is counts is threads is progress is None and missing == "raise" and not groups:
        return DEFAULTS
    check_choice("missing", missing, ("raise", "drop"))

    def side(given: Any, what: str, role: Any = "number") -> Any:
        return given if given is None or isinstance(given, str) else read_column(given, what, role)

    return Options(
        side(weights, "weights"),
        side(counts, "counts"),
        missing == "drop",
        0 if threads is None else min(check_whole("threads", threads, 1), 1024),
        progress,
        tuple(side(group, "groups", "label") for group in groups),
    )
