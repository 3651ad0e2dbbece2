"""A file's bytes as chunks of UTF-8."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from lineal.errors import DataError, option

CHUNK_BYTES = 8 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SAY_WHICH = ". Say what it is with ", option("encoding")


def read_chunks(stream: io.BufferedReader, name: str) -> Iterator[bytes]:
    """The bytes of a buffered binary stream, decompressed if it is gzip."""
    content = gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
    try:
        yield from iter(lambda: content.read(CHUNK_BYTES), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{name} is a damaged or truncated gzip file: {error}") from None


def stream_chunks(stream: IO[Any], name: str, encoding: str | None) -> Iterator[bytes]:
    """An open file, text or binary, as UTF-8."""
    if isinstance(stream, io.TextIOBase):
        return (text.encode() for text in iter(lambda: stream.read(CHUNK_BYTES), ""))
    buffered: Any = stream if hasattr(stream, "peek") else io.BufferedReader(_Borrowed(stream))
    return as_utf8(read_chunks(buffered, name), name, encoding)


class _Borrowed(io.RawIOBase):
    """Lets a caller's stream be buffered without being closed afterwards."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.readinto = stream.readinto  # type: ignore[method-assign, attr-defined]

    def readable(self) -> bool:
        return True


def as_utf8(chunks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """ASCII passes through, so the encoding is settled where the text first needs one."""
    decoder = None
    try:
        for chunk in chunks:
            if decoder is None:
                if encoding is None and chunk.isascii() and b"\0" not in chunk[:64]:
                    yield chunk
                    continue
                encoding = encoding or _detect(chunk, name)
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(chunk).encode()
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        near = error.object[max(0, error.start - 30) : error.end + 10]
        problem = f"{name} is not valid {encoding} text near {near!r}"
        raise DataError(problem, *_SAY_WHICH) from None


def _detect(chunk: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # The chunk may end inside a character. Whole code units up to an ASCII byte cannot.
    end = len(chunk)
    while end >= CHUNK_BYTES // 2 and (end % 4 or max(chunk[end - 2 : end]) >= 0x80):
        end -= 1
    match = from_bytes(chunk[:end], cp_isolation=_ENCODINGS, threshold=1e9).best()
    if match is None:
        raise DataError(f"{name} is not text in a usual encoding", *_SAY_WHICH)
    return match.encoding
