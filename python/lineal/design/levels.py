"""The levels of a category, as they are met, and the limit that they count towards."""

from collections.abc import Mapping, Sized
from typing import NamedTuple

from lineal.errors import DataError
from lineal.formula import MAX_COLUMNS
from lineal.sources.batch import MISSING_LEVEL, Order
from lineal.text import quote


class Levels(NamedTuple):
    """The labels met so far in one categorical variable."""

    seen: tuple[str, ...]
    order: Order
    declared: tuple[str, ...] = ()

    def union(self, other: "Levels") -> "Levels":
        """Those of both, with this one's first."""
        if not self.seen or not other.seen:
            return self if self.seen else other
        seen = tuple(dict.fromkeys(self.seen + other.seen))
        if (self.order, self.declared) == (other.order, other.declared):
            return self._replace(seen=seen)
        for short, long in (self, other), (other, self):
            # A part may declare only the levels that it has.
            places = {name: place for place, name in enumerate(long.declared)}
            own = [places.get(name, -1) for name in short.declared]
            if own and own[0] >= 0 and own == sorted(own):
                return long._replace(seen=seen)
        # Parts that disagree on the order fall back to one that does not depend on the parts.
        is_numeric = "text" not in (self.order, other.order) and all(map(is_number, seen))
        return Levels(seen, "number" if is_numeric else "text")

    def in_order(self) -> list[str]:
        """As a design lists them."""
        names = [name for name in self.seen if name != MISSING_LEVEL]
        if self.order == "declared":
            names.sort(key={name: place for place, name in enumerate(self.declared)}.__getitem__)
        else:
            names.sort(key=(lambda name: (float(name), name)) if self.order == "number" else None)
        return names + [MISSING_LEVEL] * (len(names) < len(self.seen))


def is_number(name: str) -> bool:
    """Whether a label can be sorted among numbers."""
    return name == MISSING_LEVEL or name.removeprefix("-").replace(".", "", 1).isdecimal()


def fold_order(label: str) -> tuple[bool, int, str]:
    """The key that sorts the labels of folds: numbers by value, and then text."""
    return not label.isdecimal(), int(label) if label.isdecimal() else 0, label


def check_width(width: int, levels: Mapping[str, Sized], spare: int = 0) -> None:
    """Refuse too many columns, and name the likely cause. `spare` of them will not be kept."""
    if width - spare <= MAX_COLUMNS:
        return
    cause = "For more, use lasso, elastic_net or sgd"
    if levels:
        name = max(levels, key=lambda name: len(levels[name]))
        cause = (
            f"{quote(name)} has at least {len(levels[name]):,} levels: is it an identifier, or "
            "numbers that were read as text?"
        )
    raise DataError(f"the model has {width:,} columns, and the limit is {MAX_COLUMNS:,}. {cause}")
