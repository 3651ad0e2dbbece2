"""Matches new rows to levels that release 0.1.0 saved, when a label depended on its source."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace

from lineal.common import lazy
from lineal.sources.batch import MISSING_LEVEL, Labels
from lineal.sources.values import canonical_label, is_instance, label_of

_PADDED_DECIMAL = re.compile(r"-?\d+\.\d*0|-?\d(?:\.\d+)?E[-+]\d\d?")
_NANOSECONDS = re.compile(r"0|-?\d{1,16}000")
_PANDAS_DURATION = re.compile(r"(-?\d{1,6}) days \+?(\d\d):(\d\d):(\d\d(?:\.\d+)?)")
_INTEGER = re.compile(r"-?\d+")
_YEAR = re.compile(r"\d{4}")
_PERIOD = re.compile(r"\d{4}(?:-\d\d|Q\d).*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_WITH_NO_ZONE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d{6})?")
_ZONED_TIME = re.compile(_TIME_WITH_NO_ZONE.pattern + r"[-+][\d:]+")


class ReleasedLevels:
    """Those of one category. They keep their spelling, since coefficients are named by it."""

    def __init__(self, levels: Sequence[str]) -> None:
        self.levels = list(levels)

    def respelled(self, labels: Labels) -> Labels:
        """With each value under the label that it was saved with."""
        values = labels.values or [None] * len(labels.names)
        names = [self.spelling(name, value) for name, value in zip(labels.names, values)]
        if len(set(names)) < len(names):  # the rows tell apart what would become one level
            return labels
        if any(self._as_count(value) is not None for value in values):
            return replace(labels, names=names, order="number")
        return replace(labels, names=names)

    def spelling(self, label: str, value: object = None) -> str:
        """The level for a label. `value` is what that stands for, if it is not text."""
        if (
            isinstance(value, datetime.datetime)
            and value.tzinfo
            and not is_instance(value, "pandas", "Timestamp")
        ):
            # Polars and Arrow gave such times in UTC, with no zone. pandas did not.
            in_utc = label_of(value.astimezone(datetime.UTC).replace(tzinfo=None))
            is_only_in_utc = in_utc in self._by_label and label not in self._by_label
            if self._has_times_with_no_zone or is_only_in_utc:
                return in_utc
        if (count := self._as_count(value)) is not None:
            return str(count)
        if label in self._by_label or isinstance(value, str | None):
            return self._by_label.get(label, label)
        return self._by_label_of_value.get(label, label)

    def first_in_doubt(self, labels: Sequence[str]) -> str | None:
        """One that could stand for a level that is spelled otherwise, for all its text shows."""
        # A midnight is spelled as its date, so only the other times show that they have no zone.
        may_be_zoned = not any(map(_TIME_WITH_NO_ZONE.fullmatch, labels))

        def is_in_doubt(label: str) -> bool:
            if label in self._by_label:
                return self._by_label[label] != label
            if self._are_integers and _PERIOD.fullmatch(label):
                return True
            if _ZONED_TIME.fullmatch(label) or (may_be_zoned and _DATE.fullmatch(label)):
                return self._has_times_with_no_zone
            return label in self._by_label_of_value

        return next(filter(is_in_doubt, labels), None)

    def _as_count(self, value: object) -> int | None:
        """A duration or a period as Arrow stores it, if the levels were saved so."""
        if isinstance(value, datetime.timedelta) and self._may_be_nanoseconds:
            return 1000 * (value // datetime.timedelta(microseconds=1))
        if is_instance(value, "pandas", "Period") and self._are_integers:
            is_year = str(value).isdecimal() and self._are_years
            return None if is_year else value.ordinal
        return None

    def _all_match(self, pattern: re.Pattern[str]) -> bool:
        levels = [level for level in self.levels if level != MISSING_LEVEL]
        return bool(levels) and all(map(pattern.fullmatch, levels))

    @lazy
    def _are_integers(self) -> bool:
        return self._all_match(_INTEGER)

    @lazy
    def _are_years(self) -> bool:
        return self._all_match(_YEAR)

    @lazy
    def _has_times_with_no_zone(self) -> bool:
        return any(map(_TIME_WITH_NO_ZONE.fullmatch, self.levels))

    @lazy
    def _may_be_nanoseconds(self) -> bool:
        return self._all_match(_NANOSECONDS)

    @lazy
    def _by_label(self) -> dict[str, str]:
        same = {level: level for level in self.levels}
        return {canonical_label(level): level for level in self.levels} | same

    @lazy
    def _by_label_of_value(self) -> dict[str, str]:
        """The levels that may have been decimals or durations."""
        values = {level: _value_spelled(level) for level in self.levels}
        return {label_of(value): level for level, value in values.items() if value is not None}


def _value_spelled(level: str) -> float | datetime.timedelta | None:
    if _PADDED_DECIMAL.fullmatch(level):
        return float(level)
    if _NANOSECONDS.fullmatch(level):
        return datetime.timedelta(microseconds=int(level) // 1000)
    if parts := _PANDAS_DURATION.fullmatch(level):
        days, hours, minutes, seconds = map(float, parts.groups())
        return datetime.timedelta(days, seconds, minutes=minutes, hours=hours)
    return None
