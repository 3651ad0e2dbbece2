"""Text in a table, by the rules for a file's cells."""

import re
from collections.abc import Sequence

from lineal.common import Array
from lineal.sources.text import spelling
from lineal.sources.text.meaning import SAMPLE_SIZE, BadCell, Conventions, Meaning
from lineal.sources.text.numbers import NumberReader

_PADDED_CODE = re.compile(r"^0\d+$", re.MULTILINE)  # such as a postal code
_MAY_BE_VALUE = re.compile(r"\d|true|false", re.IGNORECASE)


class NotAValue(ValueError):
    """Its argument is the place of a text that is not what the others are."""


class TextColumn:
    """Reads the distinct texts of one column, for all the tables of a source."""

    def __init__(self, meaning: Meaning | None = None, decimal: str | None = None) -> None:
        self._meaning, self._is_part = meaning or Meaning(), meaning is not None
        self._numbers = NumberReader(self._meaning, Conventions(shown_decimal=decimal), tuple)

    def holds_values(self, distinct: Sequence[str]) -> bool:
        """Whether it holds numbers, dates or truths, and not labels."""
        meaning, sample = self._meaning, distinct[:SAMPLE_SIZE]
        if meaning.kind is None:
            if not _MAY_BE_VALUE.search("\n".join(sample)):
                meaning.kind = None if all(map(spelling.is_gap, sample)) else "text"
            elif _PADDED_CODE.search("\n".join(distinct)):
                meaning.kind = "text"  # unlike a file, a table could have held them as numbers
            else:
                meaning.settle(_stripped(sample), Conventions())
        if meaning.kind == "text" and self._is_part:
            meaning.note_labels(sample)
            if meaning.word_among_numbers is not None:  # the parts then disagree, which is an error
                return not _PADDED_CODE.search("\n".join(meaning.labels_met))
        return meaning.kind not in (None, "text")

    def values(self, distinct: Sequence[str]) -> Array:
        """The number that each text stands for, with NaN for a spelling of missing."""
        texts = _stripped(distinct)
        try:
            return self._numbers.read(texts, texts)
        except BadCell as error:  # its advice is of options that a table lacks
            raise NotAValue(texts.index(error.text)) from None


def _stripped(texts: Sequence[str]) -> list[str]:
    # A lone surrogate has no UTF-8, which the core needs.
    bare = [text.strip(spelling.SPACES) for text in texts]
    return bare if "".join(bare).isascii() else [t.encode(errors="replace").decode() for t in bare]
