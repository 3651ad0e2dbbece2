"""A file, a pipe or a compressed stream, as one stream of bytes."""

import collections
import contextlib
import functools
import io
import itertools
import os
import stat
import sys
from collections.abc import Iterator
from typing import IO, Any, cast

from lineal.errors import DataError
from lineal.sources.engine import let_ctrl_c_stop_reads
from lineal.threads import overlapped

CHUNK_BYTES = 1 << 20
_GZIP, _ZSTD, _ZSTD_SKIPPED = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"


class ByteStream:
    """Gives some chunks of bytes, and then what is left in a file, which it does not close."""

    def __init__(self, chunks: Iterator[bytes] | None = None, file: Any = None) -> None:
        self._chunks, self._file = chunks or iter(()), file
        self._pending = memoryview(b"")

    def readinto(self, buffer: memoryview | bytearray) -> int:
        """Fill the buffer, unless the stream ends first. So blocks never depend on timing."""
        let_ctrl_c_stop_reads()
        view, size = memoryview(buffer), 0
        while size < len(view):
            if not self._pending and (chunk := next(self._chunks, None)) is not None:
                self._pending = memoryview(chunk)
            elif self._pending:
                count = min(len(self._pending), len(view) - size)
                view[size : size + count] = self._pending[:count]
                self._pending, size = self._pending[count:], size + count
            elif self._file is not None and (count := self._file.readinto(view[size:])):
                size += count
            else:
                self._file = None  # a terminal would wait for another end
                break
        return size

    def read(self, size: int) -> bytes:
        """So many bytes, or the last ones."""
        buffer = bytearray(size)
        return bytes(memoryview(buffer)[: self.readinto(buffer)])

    def unread(self, data: bytes) -> None:
        """Put bytes back at the front."""
        self._pending = memoryview(data + self._pending)

    def peek(self, size: int) -> bytes:
        """What `read` would give."""
        self.unread(data := self.read(size))
        return data

    def look_ahead(self, limit: int) -> int:
        """How many bytes are left, or at least `limit`. It holds them until they are read."""
        held: collections.deque[bytes] = collections.deque()
        size, later = 0, self._chunks
        while size < limit and (chunk := self.read(min(CHUNK_BYTES, max(size, 1 << 16)))):
            held.append(chunk)
            size += len(chunk)
        held.append(bytes(self._pending))
        released = (held.popleft() for _ in range(len(held)))
        self._chunks, self._pending = itertools.chain(released, later), memoryview(b"")
        return size

    def chunks(self) -> Iterator[bytes]:
        """All that is left."""
        return iter(lambda: self.read(CHUNK_BYTES), b"")


class OpenFile:
    """One reading of a path or of a caller's stream. `name` is what messages call it."""

    def __init__(self, file: str | IO[Any], name: str) -> None:
        self.name = name
        self._closer = contextlib.ExitStack()
        if isinstance(file, str):
            file = self._closer.enter_context(open(file, "rb", buffering=0))  # noqa: SIM115
        self._file: Any = getattr(file, "buffer", file) if file is sys.stdin else file
        self.size = self._present_size()  # if it is on a disk
        self.is_text = hasattr(self._file, "encoding") or not hasattr(self._file, "readinto")
        self.is_plain = False  # its bytes are read from a disk as they are
        self.is_compressed = False
        if self.is_text:
            self.stream = ByteStream(_encoded(self._file))
            return
        self.stream = ByteStream(file=self._file)
        if (magic := self.stream.peek(4)).startswith((_GZIP, _ZSTD, _ZSTD_SKIPPED)):
            chunks = _decompressed(self.stream, magic.startswith(_GZIP), name)
            # A thread that waits on a pipe could not be stopped.
            if self.size is not None and self.size > CHUNK_BYTES:
                jobs = itertools.repeat(functools.partial(next, chunks, b""))
                ahead = self._closer.enter_context(contextlib.closing(overlapped(jobs, workers=1)))
                chunks = itertools.takewhile(bool, ahead)
            self.stream, self.is_compressed = ByteStream(chunks), True
        else:
            self.is_plain = isinstance(self._file, io.FileIO) and bool(self.size)

    def close(self) -> None:
        """A caller's stream stays open."""
        self._closer.close()

    __del__ = close

    def _present_size(self) -> int | None:
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it is not on a disk
            if stat.S_ISREG((status := os.fstat(self._file.fileno())).st_mode):
                return status.st_size
        return None

    def fraction_read(self) -> float | None:
        """Of a file on a disk."""
        if not self.size or not isinstance(self._file, io.FileIO | io.BufferedReader):
            return None
        return os.lseek(self._file.fileno(), 0, os.SEEK_CUR) / self.size

    def check_whole(self) -> None:
        """At its end, refuse a file that has shrunk since it was opened."""
        if self.size is None or (size := self._present_size()) is None:
            return
        if size < self.size or (self.fraction_read() or 1) < 1:
            raise DataError(
                f"{self.name} shrank while it was being read, so rows may be missing. Try again "
                "when nothing writes to it"
            )


def _encoded(text: Any) -> Iterator[bytes]:
    return (part.encode() for part in iter(lambda: text.read(CHUNK_BYTES), ""))


def _decompressed(stream: Any, is_gzip: bool, name: str) -> Iterator[bytes]:
    content: IO[bytes]
    failures: Any
    if is_gzip:
        from zlib_ng import gzip_ng, zlib_ng

        content = gzip_ng.open(stream)  # type: ignore[no-untyped-call]
        failures = EOFError, zlib_ng.error, gzip_ng.BadGzipFile
    else:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        content, failures = cast(IO[bytes], zstd.open(stream)), (EOFError, zstd.ZstdError)
    try:
        yield from iter(lambda: content.read(4 * CHUNK_BYTES), b"")
    except failures as error:
        kind = "gzip" if is_gzip else "zstd"
        raise DataError(f"{name} is a damaged or truncated {kind} file: {error}") from None
