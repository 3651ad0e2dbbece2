"""What a user has said about a CSV file. None means that the file decides."""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lineal.errors import bad_argument, check_choice, check_whole


class CsvOptions(NamedTuple):
    """The arguments of `lineal.csv`."""

    separator: str | None
    decimal: str | None
    encoding: str | None
    na: tuple[str, ...]
    skip: int | None
    date_format: str | None
    names: tuple[str, ...] | None
    header: bool | None
    rows: int | None

    def checked(self) -> "CsvOptions":
        """The same, each in its one spelling, or an error."""
        separator = "\t" if self.separator in ("\\t", "tab") else self.separator
        if separator is not None:
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise bad_argument("separator", "one ASCII character", separator)
        check_choice("decimal", self.decimal, (".", ",", None))
        # pandas' header=0 means the opposite of False.
        if self.header is not None and not isinstance(self.header, bool | np.bool_):
            raise bad_argument("header", "True or False", self.header)
        if (encoding := self.encoding) is not None:
            try:
                b"\0\0\0\0".decode(encoding)
            except (LookupError, UnicodeError):
                raise ValueError(f"encoding {encoding!r} is not known") from None
            encoding = codecs.lookup(encoding).name
        skip = None if self.skip is None else check_whole("skip", self.skip, 0)
        rows = None if self.rows is None else check_whole("rows", self.rows, 0)
        return self._replace(separator=separator, encoding=encoding, skip=skip, rows=rows)


def listed_gaps(na: str | float | Iterable[str | float] | None) -> tuple[str, ...]:
    """One spelling of missing or several, as text."""
    if na is None:
        return ()
    spellings = na if isinstance(na, Iterable) and not isinstance(na, str) else [na]
    return tuple(str(own).strip() for own in spellings) or ("",)
