"""What is settled about a column of text, once for a whole source."""

import datetime
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lineal.common import Array
from lineal.errors import Hint, Message, option
from lineal.sources.text import spelling
from lineal.sources.text.spelling import Kind
from lineal.text import printable

SAMPLE_SIZE = 1000  # the distinct cells that a kind is judged by
_LABELS_TO_JUDGE = 250


class Cells(NamedTuple):
    """Some rows of a column, as codes into their texts, which have no spaces round them."""

    codes: Array
    texts: list[str]  # one may occur twice, if it was written in two ways
    are_quoted: Array
    conventions: "Conventions"  # of their file
    form: str = ""  # "digits" or "words", if the texts are known to be distinct labels as they are

    def first_row(self, text: str) -> int:
        """Where a text first occurs."""
        return int(
            np.isin(self.codes, [i for i, own in enumerate(self.texts) if own == text]).argmax()
        )


# Goes through the whole column from its start: for each file, the cells of each block. It gives
# nothing for a source that can be read only once.
Survey = Callable[[], Iterable[Iterable[Cells]]]


class BadCell(Exception):
    """A text that its column cannot hold. The source says where it is."""

    def __init__(self, text: str, *problem: str | Hint) -> None:
        super().__init__(text)
        self.text, self.problem = text, Message(*problem)


class Conventions(NamedTuple):
    """What holds for every column of one file."""

    decimal: str | None = None  # as the user gave it
    shown_decimal: str | None = None  # as its first rows show it
    separator: str = ","
    quotes_only_text: bool = False  # so a quoted NA is a label
    na: tuple[str, ...] = ()
    date_format: str | None = None

    def na_option(self, cell: str) -> Hint:
        """The hint to call one more spelling missing."""
        if len(cell) > 200:
            return option("na")
        spellings = [*self.na, cell]
        flags = " ".join(f"--na {shlex.quote(printable(own))}" for own in spellings)
        literal = repr(spellings) if self.na else repr(cell) if cell else '""'
        return Hint(f"na={literal}", flags)


@dataclass
class Habits:
    """What a column shows in files with one separator. Others may be from another country."""

    is_day_first: bool | None = None
    marks: set[str] = field(default_factory=set)  # decimal ones
    was_surveyed: bool = False  # for those
    # A cell such as 3.000 in a file that showed no mark, and the mark that it was read with.
    guessed_cell: str | None = None
    guessed_mark: str | None = None


@dataclass
class Meaning:
    """Each part is decided once, and then holds for every batch, file and pass of the source."""

    kind: Kind | None = None
    symbol: str = ""  # on its numbers
    habits_by_separator: dict[str, Habits] = field(default_factory=lambda: defaultdict(Habits))
    # Whether numbers that serve as labels keep their spelling, as codes such as 250.10 must.
    is_verbatim: bool | None = None
    was_surveyed: bool = False  # for that, to its end
    is_quoted: bool | None = None  # its labels are, though they need not be
    # Gaps, and words that may be gaps, which a stream had before its kind could be told.
    early_cells: set[str] = field(default_factory=set)
    # The first distinct labels, and the first of them that is no number, if most prove to be.
    labels_met: dict[str, None] = field(default_factory=dict)
    word_among_numbers: str | None = None

    def habits(self, conventions: Conventions) -> Habits:
        """Of the files that are like one with these conventions."""
        return self.habits_by_separator[conventions.separator]

    def note_labels(self, texts: Sequence[str], na: Sequence[str] = ()) -> None:
        """A column of numbers that starts with a word must not become a category."""
        if (count := len(self.labels_met)) >= _LABELS_TO_JUDGE or self.word_among_numbers:
            return
        self.labels_met.update(dict.fromkeys(texts[:_LABELS_TO_JUDGE]))
        if len(self.labels_met) > count:
            labels = [text for text in self.labels_met if not spelling.is_gap(text, na)]
            if spelling.kind_of(labels) == "number":
                words = (text for text in labels if not spelling.is_value(text))
                self.word_among_numbers = next(words, None)

    def settle(self, texts: Iterable[str], conventions: Conventions) -> None:
        """Take the kind from the first of these cells that are not gaps, if there are any."""
        if self.kind is not None:
            return
        distinct = dict.fromkeys(texts)
        cells = [cell for cell in distinct if not spelling.is_gap(cell, conventions.na)]
        del cells[SAMPLE_SIZE:]
        if conventions.date_format and _have_format(cells[:20], conventions.date_format):
            self.kind = "date"
        elif (kind := spelling.kind_of(cells)) is not None:
            self.kind, self.symbol = kind, spelling.usual_symbol(cells)


def blocks_like(conventions: Conventions, survey: Survey) -> Iterator[Cells]:
    """The cells of all the files that share their `Habits` with one."""
    for file in survey():
        for cells in file:
            if cells.conventions.separator != conventions.separator:
                break
            yield cells


def formatted_date(cell: str, date_format: str | None) -> datetime.datetime | None:
    """The date that a cell spells in a `strptime` format."""
    if date_format is None:
        return None
    try:
        return datetime.datetime.strptime(cell, date_format)
    except ValueError:
        return None


def _have_format(cells: Sequence[str], date_format: str) -> bool:
    """Whether most do. `strptime` takes 35041 for a year and a month, but would not write it."""
    dates = [(cell, date) for cell in cells if (date := formatted_date(cell, date_format))]
    count = sum(not cell.isdecimal() or date.strftime(date_format) == cell for cell, date in dates)
    return 2 * count > len(cells)
