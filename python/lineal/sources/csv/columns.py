"""Reads the requested columns of one file, block after block."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError, Message
from lineal.sources.batch import Labels, Request
from lineal.sources.csv.blocks import Block
from lineal.sources.csv.file import CsvFile
from lineal.sources.csv.sample import all_records
from lineal.sources.reading import Reading
from lineal.sources.text import spelling
from lineal.sources.text.labels import LabelReader
from lineal.sources.text.marks import WHICH_MARK
from lineal.sources.text.meaning import BadCell, Cells, Meaning, Survey
from lineal.sources.text.numbers import NumberReader
from lineal.text import quote

if TYPE_CHECKING:
    import polars as pl

# The parts of a field's `Cells`, with the places of the texts that are still bytes before the last.
Coded = tuple[Array, list[Any], Array, list[int], str]


class Parsed(NamedTuple):
    """What the core has made of a block, by column."""

    values: dict["Column", tuple[Array, Array | None]]  # with the rows that it left unread
    coded: dict["Column", Coded]
    finite: set[str]  # the names of those that have only finite numbers


class Column:
    """One request, and the field that serves it."""

    def __init__(
        self,
        request: Request,
        field: int,
        file: CsvFile,
        reading: Reading,
        meaning: Meaning,
        survey: Survey,
    ) -> None:
        self.request, self.field, self._file, self._survey = request, field, file, survey
        name, conventions = request.name, file.layout.conventions
        self._meaning = meaning
        if meaning.kind is None and request.role != "raw":
            meaning.settle([row[field] for row in file.layout.sample], conventions)
        written = name if name.isidentifier() else f"`{name}`"
        way_out = f"; if the column is a category, write C({written})" * (request.role == "auto")
        self._numbers = NumberReader(meaning, conventions, survey, way_out)
        self._levels = reading.levels.get(name) if request.role == "label" else None
        doubts = None if reading.doubts is None else reading.doubts.setdefault(name, set())
        self._labels = LabelReader(meaning, conventions, survey, self._levels, doubts)
        self._labels_met: dict[str, None] = {}

    @property
    def kind(self) -> str | None:
        """What its cells spell, once that is settled."""
        return self._meaning.kind

    def spelling(self) -> _core.Spelling | None:
        """How the core is to read it, unless as labels."""
        role, kind = self.request.role, self._meaning.kind
        if role == "number" or (role == "auto" and kind not in (None, "text")):
            return self._numbers.spelling() if kind != "truth" else None
        return None

    def finish(self, block: Block, parsed: Parsed) -> Any:
        """The column's array or labels, once all that the core left open is settled."""
        if self.request.role == "raw":
            return self._raw(block)
        values, unread = parsed.values.get(self, (None, None))
        if values is not None and unread is None:
            return values
        cells = cells_of(block, self.field, self._file, parsed.coded.get(self))
        try:
            if unread is None:
                return self._from_cells(cells)
            return self._filled(values, unread, cells)
        except BadCell as error:
            raise self._located(error, block, cells) from None

    def check_earlier_files(self) -> None:
        """Once this file is read, refuse a guess about another that it has gone against."""
        if (cell := self._numbers.mark.doubted_cell()) is not None:
            place = f"in a file before {self._file.name}"
            subject = f"column {quote(self.request.name)} has {quote(cell)} {place}, "
            raise DataError(subject, WHICH_MARK)

    def _filled(self, values: Any, unread: Array, cells: Cells) -> Array:
        codes, places = np.unique(cells.codes[unread], return_inverse=True)
        texts = [cells.texts[code] for code in codes.tolist()]
        values[unread] = self._numbers.read(texts, cells.texts)[places]
        return values

    def _from_cells(self, cells: Cells) -> Array | Labels:
        meaning, role = self._meaning, self.request.role
        if self._levels is not None:
            return self._labels.read(cells)
        if meaning.kind is None and role != "number":
            self._settle_kind(cells)
        if role == "auto" and meaning.kind == "text":
            meaning.note_labels(cells.texts, self._file.layout.conventions.na)
            if (word := meaning.word_among_numbers) is not None:
                raise BadCell(word, *self._numbers.not_a("number", word))
        may_be_text = meaning.kind == "text" or (
            meaning.kind is None and _words(meaning.early_cells)
        )
        if role == "label" or (role == "auto" and may_be_text):
            return self._labels.read(cells)
        return self._numbers.read(cells.texts, cells.texts).take(cells.codes)

    def _settle_kind(self, cells: Cells) -> None:
        """For a column whose first rows are all gaps, or words such as `none` that may be."""
        meaning, conventions = self._meaning, self._file.layout.conventions
        unclear = set(cells.texts).difference(conventions.na, [""])
        if unclear <= meaning.early_cells:
            return
        for own in itertools.chain([cells], itertools.chain.from_iterable(self._survey())):
            meaning.settle(own.texts, conventions)
            if meaning.kind is not None:
                break
        else:
            meaning.early_cells |= unclear
        # A stream cannot be looked through, so its earlier cells may prove to have been misread.
        early, words = meaning.early_cells, _words(meaning.early_cells)
        misread = early - words if meaning.kind == "text" else words
        if meaning.kind is not None and misread:
            error = DataError(
                f"column {quote(self.request.name)} of {self._file.name} starts with so many "
                f"{quote(min(misread))} that they were read before its kind was known. If that "
                "means missing, pass ",
                *(conventions.na_option(min(misread)), "; if not, read it from a file"),
            )
            error.column = self.request.name
            raise error

    def _located(self, error: BadCell, block: Block, cells: Cells) -> DataError:
        if error.text in cells.texts:
            row = cells.first_row(error.text)
            place, ending = f"at {block.lines.locate(row)}", self._ending(block, row)
        else:
            place, ending = f"above {block.lines.locate(0)}", ""
        subject = f"column {quote(self.request.name)} has {quote(error.text)} {place}, "
        located = DataError(subject, error.problem, ending)
        located.column = self.request.name
        return located

    def _ending(self, block: Block, row: int) -> str:
        """The way out, if this row may be the header of a second table, or a note."""
        text = bytes(block.text[block.records.start_of(row) : block.records.start_of(row + 1)])
        found = all_records(text.decode(errors="replace"), self._file.layout.separator, 1)
        is_apart = row > 0 and block.lines.of(row) > block.lines.of(row - 1) + 1
        if block.first_row + row == 0 or (found and any(found[0].values()) and not is_apart):
            return ""
        hint = self._file.rows_option(block.first_row + row)
        return Message(". If the table ends above that line, pass ", hint)

    def _raw(self, block: Block) -> "pl.Series":
        """Untouched, for a file that Polars writes."""
        import polars as pl

        encoded = block.records.joined_texts(self.field)
        (joined,) = self._file.decoder.decode([encoded], block.text.tobytes)
        texts = pl.Series([joined]).str.split("\0")[0].head(-1)
        if len(texts) != block.records.num_rows:  # some have a zero byte of their own
            cells = cells_of(block, self.field, self._file)
            texts = pl.Series(cells.texts, dtype=pl.String).gather(cells.codes)
        return texts.replace("", None)


def code_field(records: _core.Records, field: int) -> Coded:
    """The core's part in `cells_of`."""
    *_, (coded,) = records.read_columns([], [field])
    return coded


def cells_of(block: Block, field: int, file: CsvFile, coded: Coded | None = None) -> Cells:
    """One field as text. `coded` is what the core has already made of it."""
    codes, texts, are_quoted, places, form = coded or code_field(block.records, field)
    decoded = file.decoder.decode([texts[place] for place in places], block.text.tobytes)
    texts = texts.copy() if places else texts
    for place, text in zip(places, decoded):
        texts[place] = text.strip(spelling.SPACES)
    return Cells(codes, texts, are_quoted, file.layout.conventions, form)


def _words(cells: set[str]) -> set[str]:
    return {cell for cell in cells if cell.lower() in spelling.GAP_WORDS}


def new_parser(columns: Sequence[Column]) -> Callable[[_core.Records], Parsed]:
    """The core's part, by what is settled now. It changes nothing, so any thread may run it."""
    return functools.partial(_parse, {column: column.spelling() for column in columns})


def _parse(spellings: dict[Column, _core.Spelling | None], records: _core.Records) -> Parsed:
    spelled = {column: own for column, own in spellings.items() if own is not None}
    labelled = [c for c in spellings if c not in spelled and c.request.role != "raw"]
    fields = [(column.field, own) for column, own in spelled.items()]
    matrix, unread, are_finite, coded = records.read_columns(fields, [c.field for c in labelled])
    finite = {column.request.name for column in itertools.compress(spelled, are_finite)}
    values = dict(zip(spelled, zip(matrix, unread)))
    return Parsed(values, dict(zip(labelled, coded)), finite)
