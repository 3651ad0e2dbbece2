"""The levels of a category, as they are met, and the limit that they count towards."""

from collections.abc import Mapping, Sized
from typing import NamedTuple

import numpy as np

from lineal.errors import DataError, option
from lineal.formula import MAX_COLUMNS, Formula
from lineal.formula.parser import spelled
from lineal.sources.batch import MISSING_LEVEL, Order
from lineal.text import printable, quote

UNSEEN_ADVICE = (
    *("To get NaN there, pass ", option("unseen", '"nan"')),
    *(", or for the average effect ", option("unseen", '"mean"')),
)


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
        elif self.order == "text":
            names.sort()
        else:
            values = np.fromiter(map(float, names), float, len(names))
            order = np.argsort(values, kind="stable")
            if (np.diff(values[order]) > 0).all():
                names = np.array(names, object)[order].tolist()
            else:  # such as 07 and 7, or long identifiers
                names.sort(key=lambda name: (float(name), name))
        return names + [MISSING_LEVEL] * (len(names) < len(self.seen))


def as_in_a_file(label: str) -> str:
    """What a file's cell with this text would be. A form or a CSV library hands such texts over."""
    bare = label.strip()
    if bare in ("", "NA"):
        return MISSING_LEVEL
    return bare.capitalize() if bare.lower() in ("true", "false") else bare


def is_number(name: str) -> bool:
    """Whether a label can be sorted among numbers."""
    return name == MISSING_LEVEL or name.removeprefix("-").replace(".", "", 1).isdecimal()


def fold_order(label: str) -> tuple[bool, int, str]:
    """The key that sorts the labels of folds: numbers by value, and then text."""
    return not label.isdecimal(), int(label) if label.isdecimal() else 0, label


def refuse_identifiers(formula: Formula, levels: Mapping[str, Levels], count: int) -> None:
    """Refuse text that `.` has brought in, if it has a level for nearly each of so many rows."""
    for name, own in levels.items():
        if name in formula.unnamed and len(own.seen) > max(1000, 0.9 * count):
            written = printable(spelled(name))
            raise DataError(
                f"{quote(name)} has {len(own.seen):,} different values in {count:,} rows, so it "
                f"looks like an identifier. Leave it out with '. - {written}', or keep it with "
                f"'. + {written}'. If its values repeat, ols can absorb it with '. | {written}'"
            )


def check_width(width: int, levels: Mapping[str, Sized], spare: int = 0) -> None:
    """Refuse too many columns, and name the likely cause. `spare` of them will not be kept."""
    if width - spare <= MAX_COLUMNS:
        return
    cause = "For more, use lasso, elastic_net or sgd"
    if levels:
        name = max(levels, key=lambda name: len(levels[name]))
        cause = (
            f"{quote(name)} has at least {len(levels[name]):,} levels: is it an identifier, or "
            "numbers that were read as text? If not, ols can absorb it after a bar"
        )
    raise DataError(f"the model has {width:,} columns, and the limit is {MAX_COLUMNS:,}. {cause}")
