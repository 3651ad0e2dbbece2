"""One reading of a CSV file, up to its first row."""

import io
from typing import IO, Any

from lineal.errors import DataError, Hint, option
from lineal.sources.csv.decoding import Decoder, with_line_feeds
from lineal.sources.csv.layout import Layout, find_layout
from lineal.sources.csv.options import CsvOptions
from lineal.sources.csv.streams import OpenFile

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 8
_MAX_HEAD_BYTES = 8 << 20


class CsvFile:
    """Its layout, which may be `like` another file's, and the `stream` of its rows."""

    is_one_of_many = False

    def __init__(
        self, file: str | IO[Any], name: str, options: CsvOptions, like: Layout | None
    ) -> None:
        self.opened, self.options, self.name = OpenFile(file, name), options, name
        self.close = self.opened.close
        try:
            self.decoder = Decoder(name, "utf-8" if self.opened.is_text else options.encoding)
            self.stream = with_line_feeds(self.decoder.bytewise(self.opened.stream), _HEAD_BYTES)
            self.is_plain = self.opened.is_plain and self.stream is self.opened.stream
            self._skip_lines(options.skip or 0)
            self.layout = find_layout(self.decoded(self._head()), options, name, like)
            self._skip_lines(top_lines := self.layout.top.count("\n"))
        except BaseException:
            self.close()
            raise
        self.lines_above = (options.skip or 0) + top_lines

    def rows_option(self, count: int) -> Hint:
        """The hint to read only so many rows. On a pattern it would cut the other files too."""
        hint = option("rows", str(count))
        if not self.is_one_of_many:
            return hint
        python = f"{hint.python} to this file's own lineal.csv, in a list of the files"
        return Hint(python, f"{hint.command_line} for this file alone")

    def decoded(self, text: bytes) -> str:
        """Whole lines to judge the layout by. A bad byte matters only in a cell that is used."""
        return self.decoder.decode([text], lambda: text, errors="replace")[0]

    def _skip_lines(self, count: int) -> None:
        while count and (chunk := self.stream.read(_HEAD_BYTES)):
            lines = io.BytesIO(chunk)
            while count and lines.readline().endswith(b"\n"):
                count -= 1
            self.stream.unread(lines.read())

    def _head(self) -> bytes:
        """A few whole lines, however wide they are."""
        size = _HEAD_BYTES
        while len(head := self.stream.peek(size)) == size:
            if head.count(b"\n") >= _HEAD_LINES or size >= _MAX_HEAD_BYTES:
                if b"\n" not in head:
                    raise DataError(
                        f"the first line of {self.name} is longer than the limit of 8 MB"
                    )
                return head[: head.rfind(b"\n") + 1]
            size *= 2
        return head + b"\n"
