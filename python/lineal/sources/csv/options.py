"""What a user has said about a CSV file. None means that the file decides."""

import codecs
from collections.abc import Iterable
from typing import NamedTuple

from lineal.errors import bad_argument, check_choice, check_whole


class CsvOptions(NamedTuple):
    separator: str | None
    decimal: str | None
    encoding: str | None
    na: tuple[str, ...] | None
    skip: int | None
    date_format: str | None
    names: tuple[str, ...] | None

    @classmethod
    def checked(
        cls,
        separator: str | None,
        decimal: str | None,
        encoding: str | None,
        na: str | Iterable[str] | None,
        skip: int | None,
        date_format: str | None,
        names: Iterable[str] | None,
    ) -> "CsvOptions":
        separator = "\t" if separator in ("\\t", "tab") else separator
        if separator is not None and (
            len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'
        ):
            raise bad_argument("separator", "one ASCII character", separator)
        check_choice("decimal", decimal, (".", ",", None))
        if encoding is not None:
            try:
                b"\0\0\0\0".decode(encoding)
            except (LookupError, UnicodeError):
                raise ValueError(f"encoding {encoding!r} is not known") from None
            encoding = codecs.lookup(encoding).name
        spellings = [na] if isinstance(na, str | int | float) else na
        return cls(
            separator,
            decimal,
            encoding,
            None if spellings is None else tuple(str(value).strip() for value in spellings),
            None if skip is None else check_whole("skip", skip, 0),
            date_format,
            None if names is None else tuple(names),
        )
