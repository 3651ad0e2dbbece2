"""Finds a column's decimal mark, where a file's first rows do not show it."""

from collections.abc import Sequence

from lineal.errors import Message, option
from lineal.sources.text import spelling
from lineal.sources.text.meaning import Conventions, Meaning, Survey, blocks_like

WHICH_MARK = Message(
    "which could have a decimal mark or a thousands mark. Say which is the decimal mark: ",
    *(option("decimal", '"."'), " or ", option("decimal", '","')),
)


class DecimalMark:
    """That of one column in one file or table. `value` is None until it is known."""

    def __init__(self, meaning: Meaning, conventions: Conventions, survey: Survey) -> None:
        self._conventions, self._survey = conventions, survey
        self._habits = meaning.habits(conventions)
        self.value = conventions.decimal or conventions.shown_decimal
        if self.value is not None:
            self._habits.marks.add(self.value)

    def settle(self, cell: str, neighbours: Sequence[str], is_point_likely: bool) -> None:
        """By the cells at hand, or else by those of any file with the same separator."""
        habits = self._habits
        if (own := _shown_by(neighbours)) is not None:
            self.value = own
            habits.marks.add(own)
            return
        # Files with commas so seldom have another mark that they are spared the further pass.
        if not habits.marks and not (is_point_likely and self._conventions.separator == ","):
            self._look_through()
        marks = habits.marks or ({"."} if is_point_likely else set())
        if len(marks) == 1:
            (self.value,) = marks
            if spelling.has_unclear_mark(cell, ".,"):
                habits.guessed_cell, habits.guessed_mark = cell, self.value

    def _look_through(self) -> None:
        if self._habits.was_surveyed:
            return
        for cells in blocks_like(self._conventions, self._survey):
            if (mark := cells.conventions.shown_decimal or _shown_by(cells.texts)) is not None:
                self._habits.marks.add(mark)
                break
        self._habits.was_surveyed = True

    def doubted_cell(self) -> str | None:
        """One that was read by a guess, which a later file has gone against."""
        habits = self._habits
        return habits.guessed_cell if habits.marks - {habits.guessed_mark} else None


def _shown_by(cells: Sequence[str]) -> str | None:
    marks = [own for own, other in (".,", ",.") if spelling.shows_groups(cells, other)]
    return spelling.decimal_mark_shown(cells) or next(iter(marks), None)
