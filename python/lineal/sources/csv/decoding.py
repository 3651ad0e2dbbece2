"""Bytes as text. Only the first lines, the last ones and the distinct labels are ever decoded."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence

from lineal.errors import DataError, option
from lineal.sources.csv.streams import ByteStream

# In these, every ASCII byte is that character, so the core can find fields without decoding.
_BYTEWISE = ["utf-8", "cp1252", "cp1251"]
_USUAL = [*_BYTEWISE, "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_SAY_WHICH = ". Say what it is with ", option("encoding")
_EVIDENCE_BYTES = 1 << 16


class Decoder:
    """The encoding of one file. Unless it is given, it is settled where text first needs one."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self._name, self._encoding = name, encoding

    def bytewise(self, stream: ByteStream) -> ByteStream:
        """The stream with no byte order mark, and in UTF-8 if the core could not read it."""
        if b"\0" in (start := stream.peek(4096)) and self._encoding is None:
            self._encoding = self._detect(start)
            if self._encoding in _BYTEWISE:
                line = 1 + start.count(b"\n", 0, start.index(b"\0"))
                raise DataError(
                    f"{self._name} is not a text file: line {line} has a zero byte. Save a "
                    "spreadsheet as CSV first. If it is text after all, pass ",
                    option("encoding", f'"{self._encoding}"'),
                )
        if self._encoding is not None and self._encoding not in _BYTEWISE:
            stream = ByteStream(self._as_utf8(stream.chunks(), self._encoding))
            self._encoding = "utf-8"
        if stream.peek(3) == codecs.BOM_UTF8:
            stream.read(3)
            self._encoding = self._encoding or "utf-8"
        return stream

    def _as_utf8(self, chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        try:
            yield from (text.encode() for text in codecs.iterdecode(chunks, encoding))
        except UnicodeError as error:
            raise self._invalid(error, encoding) from None

    def decode(
        self, cells: Sequence[bytes], context: Callable[[], bytes], errors: str = "strict"
    ) -> list[str]:
        """`context` gives the text that the cells are from, which shows more of its encoding."""
        if self._encoding is None and not b"".join(cells).isascii():
            self._encoding = self._detect(_foreign_words(context()))
        encoding = self._encoding or "ascii"
        try:
            return [cell.decode(encoding, errors) for cell in cells]
        except UnicodeError as error:
            raise self._invalid(error, encoding) from None

    def _detect(self, evidence: bytes) -> str:
        import chardet

        found = chardet.detect(evidence, include_encodings=_USUAL, compat_names=False)
        if found["encoding"] is None:
            problem = f"{self._name} is not text in a usual encoding. Save a spreadsheet as CSV"
            raise DataError(problem, ", or name the encoding with ", option("encoding"))
        return found["encoding"]

    def _invalid(self, error: UnicodeError, encoding: str) -> DataError:
        near = ""
        if isinstance(error, UnicodeDecodeError):
            near = f" near {error.object[max(0, error.start - 30) : error.end + 10]!r}"
        return DataError(f"{self._name} is not valid {encoding} text{near}", *_SAY_WHICH)


def _foreign_words(text: bytes) -> bytes:
    """Each word that is not ASCII, once. Digits and repeats mislead the detector."""
    first = re.search(rb"[\x80-\xff]", text)
    start = max(0, first.start() - 100) if first else 0
    end = text.find(b"\n", start + _EVIDENCE_BYTES) + 1 or len(text)
    words = dict.fromkeys(re.findall(rb"[A-Za-z\x80-\xff]+", text[start:end]))
    return b" ".join(word for word in words if not word.isascii())


def with_line_feeds(stream: ByteStream, head_size: int) -> ByteStream:
    """The same, unless most of its first lines end in a carriage return alone."""
    head = stream.peek(head_size)
    if b"\r" not in head or len(re.findall(rb"\r[^\r\n]", head)) <= head.count(b"\n"):
        return stream

    def translated() -> Iterator[bytes]:
        had_return = False
        for chunk in stream.chunks():
            own = chunk.removeprefix(b"\n") if had_return else chunk
            had_return = chunk.endswith(b"\r")
            yield own.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    return ByteStream(translated())
