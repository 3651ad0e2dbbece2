"""Reads a file's text as labels: which cells are gaps, and which spell one level."""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence

from lineal import _core
from lineal.common import lazy
from lineal.sources.batch import MISSING_LEVEL, Labels
from lineal.sources.text import spelling
from lineal.sources.text.marks import DecimalMark
from lineal.sources.text.meaning import BadCell, Cells, Conventions, Meaning, Survey
from lineal.sources.values import canonical_label, label_of, make_labels

_SHORT_DECIMAL = re.compile(r"[-+]?(?:0|[1-9]\d{0,14})\.\d+")
_LONG_WHOLE = re.compile(r"(-?[1-9]\d{15})\.0")  # as pandas writes long identifiers beside a gap
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+")
_MAX_CODES = 100_000  # whose spellings are remembered
_NEEDS_QUOTES = re.compile('[,;|\t\n"]')


class LabelReader:
    """One column of one file.

    With a fit's `levels`, those decide what the column holds. With a set for `doubts`, a cell
    that may be a label or a gap is noted there and counts as a gap, instead of being refused.
    """

    def __init__(
        self,
        meaning: Meaning,
        conventions: Conventions,
        survey: Survey,
        levels: Sequence[str] | None = None,
        doubts: set[str] | None = None,
    ) -> None:
        self._meaning, self._conventions, self._survey = meaning, conventions, survey
        self._levels = None if levels is None else {*levels, *map(canonical_label, levels)}
        self._doubts = doubts
        self._na = frozenset(conventions.na)
        self._mark = DecimalMark(meaning, conventions, survey)
        self._spelling_of: dict[str, str] = {}  # each level's first spelling with decimals

    def read(self, cells: Cells) -> Labels:
        """The labels of some rows."""
        texts = cells.texts
        if self._levels is not None:
            if cells.form == "digits" and not self._na and self._levels.issuperset(texts):
                return Labels(cells.codes, texts, "text")
            return make_labels(cells.codes, self._as_levels(cells, self._levels), "text")
        if self._meaning.kind in (None, "text"):
            if (labels := self._as_text(cells)) is texts and cells.form:
                return Labels(cells.codes, texts, "text")
            return make_labels(cells.codes, labels, "text")
        if not self._na and cells.form == "digits":  # as most identifiers are
            return Labels(cells.codes, texts, "number")
        if not self._na and "".join(texts).isdecimal():
            return make_labels(cells.codes, [text or None for text in texts], "number")
        if self._meaning.kind == "number":
            self._judge_codes(texts)
        names = [None if self._is_gap(text) else self._code(text) for text in texts]
        is_numeric = all(own is None or spelling.PLAIN_NUMBER.fullmatch(own) for own in names)
        return make_labels(cells.codes, names, "number" if is_numeric else "text")

    def _as_text(self, cells: Cells) -> Sequence[str | None]:
        texts, meaning = cells.texts, self._meaning
        gaps = self._na.union([""]).intersection(texts)
        if meaning.kind is None:  # only words are labels until the column shows more
            gaps |= {text for text in texts if text.lower() not in spelling.GAP_WORDS}
        unclear = spelling.GAPS_OR_LABELS.intersection(texts) - gaps
        if meaning.kind is not None:
            self._note_quoting(cells)
        if not gaps and not unclear:
            return texts
        return [
            None
            if text in gaps or (text in unclear and self._is_missing(text, is_quoted))
            else text
            for text, is_quoted in zip(texts, cells.are_quoted.tolist())
        ]

    def _note_quoting(self, cells: Cells) -> None:
        """R quotes every label and no gap. Others quote only the labels that need it."""
        known = self._meaning.is_quoted
        if known is not None and (cells.are_quoted == known).all():
            return
        labels = [
            (text, is_quoted)
            for text, is_quoted in zip(cells.texts, cells.are_quoted.tolist())
            if text and text not in spelling.GAPS_OR_LABELS and text not in self._na
        ]
        if not all(is_quoted for _, is_quoted in labels):
            self._meaning.is_quoted = False
        elif any(not _NEEDS_QUOTES.search(text) for text, _ in labels):
            self._meaning.is_quoted = True

    def _has_quoted_labels(self) -> bool:
        blocks = itertools.chain.from_iterable(self._survey())
        while self._meaning.is_quoted is None and (cells := next(blocks, None)) is not None:
            self._note_quoting(cells)
        self._meaning.is_quoted = bool(self._meaning.is_quoted)
        return self._meaning.is_quoted

    def _is_missing(self, text: str, is_quoted: bool) -> bool:
        """For a text such as NA among labels."""
        if self._has_quoted_labels() and (self._conventions.quotes_only_text or not is_quoted):
            return not is_quoted and self._na != {""}
        if "" in self._na or self._na & spelling.GAPS_OR_LABELS:  # the user has spoken
            return False
        if self._doubts is None:
            doubt = "which could be a category or a missing value. If it is missing, pass "
            as_gap, as_label = (self._conventions.na_option(own) for own in (text, ""))
            raise BadCell(text, doubt, as_gap, "; if it is a category, pass ", as_label)
        self._doubts.add(text)
        return True

    def _has_decimal_comma(self, text: str) -> bool:
        if self._mark.value is None and _DECIMAL_COMMA.fullmatch(text):
            self._mark.settle(text, [text], is_point_likely=True)
        return self._mark.value == ","

    def _is_gap(self, text: str) -> bool:
        """Among numbers, dates or truths."""
        if self._may_be_code(text):
            return not self._meaning.is_verbatim
        if spelling.is_gap(text, self._na) or not self._na:
            return spelling.is_gap(text, self._na)
        decimal = "," if self._has_decimal_comma(text) else "."
        as_number = spelling.core_spelling("number", decimal, na=self._conventions.na)
        values, unread = _core.read_texts([text], as_number)
        return not unread and bool(values[0] != values[0])

    def _respelled(self, text: str) -> str | None:
        """The label that a number with decimals would have in a typed table."""
        number = text.replace(",", ".") if self._has_decimal_comma(text) else text
        if whole := _LONG_WHOLE.fullmatch(number):
            return whole[1]
        return label_of(float(number)) if _SHORT_DECIMAL.fullmatch(number) else None

    def _code(self, text: str) -> str:
        if self._meaning.kind == "truth":
            return text.capitalize() if text.lower() in spelling.TRUTHS else text
        return text if self._meaning.is_verbatim else self._respelled(text) or text

    def _judge_codes(self, texts: Sequence[str]) -> None:
        """Numbers go by value, and `none` is a gap, unless any cell shows that they are codes."""
        meaning = self._meaning
        if meaning.is_verbatim or meaning.was_surveyed:
            return
        proof = self._proof_of_codes(texts, self._spelling_of)
        if meaning.is_verbatim is False and proof is not None:
            raise BadCell(
                proof,
                "which shows that its cells are codes, but earlier ones were taken for numbers. "
                "Read it from a file, which can be looked through first",
            )
        if proof is not None:
            meaning.is_verbatim = True
        elif meaning.is_verbatim is None and any(map(self._would_change, texts)):
            meaning.is_verbatim = False
            for file in self._survey():  # each may have been written in its own way
                meaning.was_surveyed = True
                others = (text for cells in file for text in cells.texts)
                if self._proof_of_codes(others, {}) is not None:
                    meaning.is_verbatim = True
                    break

    def _would_change(self, text: str) -> bool:
        return self._may_be_code(text) or self._respelled(text) not in (None, text)

    def _may_be_code(self, text: str) -> bool:
        """Whether it is a gap among numbers, but a label among codes."""
        return text.lower() in spelling.GAPS_OR_CODES and text not in self._na

    def _proof_of_codes(self, texts: Iterable[str], spelling_of: dict[str, str]) -> str | None:
        """A cell that is no number, or that spells another's decimals in a second way."""
        for text in texts:
            if text.isdecimal() or spelling.is_gap(text, self._na):
                continue
            if (label := self._respelled(text)) is None:
                if not spelling.is_value(text):
                    return text
            elif spelling_of.get(label, digits := text.lstrip("+-")) != digits:
                return text
            elif len(spelling_of) < _MAX_CODES:
                spelling_of[label] = digits
        return None

    @lazy
    def _levels_are_values(self) -> bool:
        levels = [own for own in self._levels or () if own != MISSING_LEVEL]
        are_numbers = all(spelling.PLAIN_NUMBER.fullmatch(own) for own in levels)
        is_respelled = all(self._respelled(own) in (None, own) for own in levels)
        return (are_numbers and is_respelled) or spelling.kind_of(levels) in ("truth", "date")

    def _as_levels(self, cells: Cells, levels: Collection[str]) -> list[str | None]:
        self._note_quoting(cells)

        def level(text: str, is_quoted: bool) -> str | None:
            if not text or text in self._na:
                return None
            if text in spelling.GAPS_OR_LABELS:
                is_label = text in levels and (is_quoted or not self._has_quoted_labels())
                return text if is_label else None
            if text in levels:
                return text
            if self._levels_are_values:
                respelled = self._respelled(text) or text.capitalize()
                return None if self._is_gap(text) else respelled if respelled in levels else text
            return text

        return list(map(level, cells.texts, cells.are_quoted.tolist()))
