"""What a user has said about a CSV file. None means that the file decides."""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

from lineal.errors import bad_argument, check_choice, check_whole


class CsvOptions(NamedTuple):
    """The arguments of `lineal.csv`."""

    separator: str | None
    decimal: str | None
    encoding: str | None
    na: Iterable[str] | None
    skip: int | None
    date_format: str | None
    names: tuple[str, ...] | None

    def checked(self) -> "CsvOptions":
        """The same, each in its one spelling, or an error."""
        separator = "\t" if self.separator in ("\\t", "tab") else self.separator
        if separator is not None:
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise bad_argument("separator", "one ASCII character", separator)
        check_choice("decimal", self.decimal, (".", ",", None))
        if (encoding := self.encoding) is not None:
            try:
                b"\0\0\0\0".decode(encoding)
            except (LookupError, UnicodeError):
                raise ValueError(f"encoding {encoding!r} is not known") from None
            encoding = codecs.lookup(encoding).name
        spellings = [self.na] if isinstance(self.na, str | int | float) else self.na
        na = None if spellings is None else tuple(str(value).strip() for value in spellings)
        skip = None if self.skip is None else check_whole("skip", self.skip, 0)
        return self._replace(separator=separator, encoding=encoding, na=na, skip=skip)
