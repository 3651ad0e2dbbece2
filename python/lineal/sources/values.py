"""What single values and NumPy arrays mean: numbers, dates, labels or gaps."""

import contextlib
import datetime
import decimal
import math
import numbers
import re
import sys
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np

from lineal import _core
from lineal.common import Array, Sparse
from lineal.errors import DataError
from lineal.sources.batch import Labels, Order, Role
from lineal.sources.engine import changed_polars, unstable
from lineal.sources.text.spelling import core_spelling
from lineal.text import quote

if TYPE_CHECKING:
    import polars as pl

_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6}0*)?)?(?:Z|[-+][\d:]+)?")
_ROUNDING_DIGITS = 3  # a float32 that prints so much longer as a double is showing its rounding


class MixedColumn(DataError):
    """A table's column is neither plainly values nor plainly labels."""


class UnreadableValue(DataError):
    """A value in a column that should be, or mostly is, numbers or dates."""

    def __init__(self, called: str, value: object, row: int, role: Role) -> None:
        ValueError.__init__(self, called, str(value), row, role)

    def __str__(self) -> str:
        called, value, row, role = self.args
        if role == "number":
            return f"{called} must hold real numbers, but has {quote(value)} at row {row}"
        return (
            f"{called} looks like numbers or dates, but has {quote(value)} at row {row}, which is "
            "not plainly a number or an ISO date. Convert the column, make such values missing, or "
            "use C() in a formula to treat every value as a category"
        )

    def placed(self, column: str, first_row: int) -> DataError:
        """The same for a table's column, whose rows count from `first_row`."""
        called, value, row, role = self.args
        error = MixedColumn(str(UnreadableValue(called, value, first_row + row, role)))
        error.column = column
        return error


def is_instance(value: object, module: str, *names: str) -> TypeGuard[Any]:
    """`isinstance` without importing the module: if it is not loaded, nothing is its instance."""
    if (loaded := sys.modules.get(module)) is not None:
        for name in names:
            if isinstance(value, getattr(loaded, name, ())):
                return True
    return False


def is_sparse(matrix: object) -> TypeGuard[Sparse]:
    """Whether it is a SciPy sparse matrix or array."""
    return is_instance(matrix, "scipy.sparse", "spmatrix", "sparray")


def is_missing(value: object) -> bool:
    """Whether one value is None, NaN, masked or the like."""
    if value is None or value is np.ma.masked:
        return True
    try:
        return bool(value != value)
    except TypeError:  # pandas.NA
        return True


def plain_value(value: object) -> object:
    """A label's value in the one type that all libraries agree on."""
    if isinstance(value, float | np.floating | decimal.Decimal):
        return _plain_number(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        is_date = value.dtype.kind == "M" and np.datetime_data(value.dtype)[0] in "YMWD"
        return value.astype(f"{value.dtype.kind}8[{'D' if is_date else 'us'}]").item()
    if isinstance(value, datetime.timedelta):
        return datetime.timedelta(value.days, value.seconds, value.microseconds)
    return value.item() if isinstance(value, np.generic) else value


def _plain_number(value: "float | np.floating[Any] | decimal.Decimal") -> object:
    number = float(value)
    if isinstance(value, decimal.Decimal) and decimal.Decimal(repr(number)) != value:
        return value
    # Libraries widen a float32 at will, so its 0.1 may come as 0.10000000149011612.
    if not number.is_integer() and abs(number) < 1e38 and float(np.float32(number)) == number:
        short = float(str(np.float32(number)))
        if len(repr(short)) + _ROUNDING_DIGITS <= len(repr(number)):
            return short
    return number


def label_of(value: object) -> str:
    """One spelling per level, so that 2 and 2.0 are the same, as are both encodings of é."""
    if isinstance(value, str):
        if value[4:5] != "-" or not _TIMESTAMP.fullmatch(value):
            return unicodedata.normalize("NFC", str(value))
        with contextlib.suppress(ValueError):
            value = datetime.datetime.fromisoformat(value)
    value = plain_value(value)
    if (
        isinstance(value, float | decimal.Decimal)
        and abs(float(value)) < 1e18
        and value == int(value)
    ):
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def canonical_label(label: str) -> str:
    """The label of the value that another label may have been written for."""
    if not re.fullmatch(r"-?\d{1,16}\.\d+(e-\d+)?", label) or repr(float(label)) != label:
        return label_of(label)
    narrow = np.float32(label)
    return label_of(narrow if float(str(narrow)) == float(label) else float(label))


def number_of(value: object) -> float | None:
    """A number as itself, a date as days since 1970, and anything else as None."""
    if isinstance(value, str):
        (number,), _ = _core.read_texts([value.encode(errors="replace")], core_spelling("date"))
        return None if math.isnan(number) else float(number)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(days(np.asarray(value)))
    if isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    if is_instance(value, "pandas", "Period"):
        value = value.start_time
    if isinstance(value, datetime.datetime):
        return (value - _EPOCH.replace(tzinfo=value.tzinfo and datetime.UTC)) / _DAY
    if isinstance(value, datetime.date):
        return float((value - _EPOCH.date()).days)
    return value / _DAY if isinstance(value, datetime.timedelta) else None


def days(times: Array) -> Array:
    """Dates as days since 1970, and durations as days."""
    if np.datetime_data(times.dtype)[0] in "YM" and times.dtype.kind == "M":
        times = times.astype("datetime64[D]")
    spans = times - np.datetime64("1970-01-01") if times.dtype.kind == "M" else times
    return spans / np.timedelta64(1, "D")


def make_labels(codes: Array, values: Sequence[object], order: Order | None = None) -> Labels:
    """Labels from codes into distinct values, some of which may share a spelling or be missing."""
    codes = codes.astype(np.int32, copy=False)
    kinds = set(map(type, values))
    if kinds <= {str} or kinds == {str, type(None)}:
        if (labels := _plain_labels(codes, cast(list[str | None], values), order)) is not None:
            return labels
    if kinds == {int}:
        return Labels(codes, list(map(str, values)), order or "number", values)
    values = [None if is_missing(value) else plain_value(value) for value in values]
    known: dict[str, int] = {}
    new = [-1 if is_missing(v) else known.setdefault(label_of(v), len(known)) for v in values]
    is_numeric = all(
        is_missing(v) or (isinstance(v, numbers.Real | decimal.Decimal) and not isinstance(v, bool))
        for v in values
    )
    order = order or ("number" if is_numeric else "text")
    originals = {code: value for code, value in zip(new, values) if code >= 0}
    return Labels(Labels(codes, [], order).recoded(new), list(known), order, [*originals.values()])


def _plain_labels(codes: Array, texts: Sequence[str | None], order: Order | None) -> Labels | None:
    """For texts that are all their own labels, which needs no work for each."""
    names = _distinct_texts(texts)
    joined = "\n".join(names)
    has_times = ":" in joined and _TIMESTAMP.search(joined)
    if has_times or not unicodedata.is_normalized("NFC", joined):
        return None
    if len(names) < len(texts):
        code_of: dict[str | None, int] = dict(zip(names, range(len(names))))
        codes = Labels(codes, [], "text").recoded([code_of.get(text, -1) for text in texts])
    return Labels(codes, names, order or "text")


def _distinct_texts(texts: Sequence[Any]) -> list[str]:
    if type(texts) is list and len(texts) > 1000 and all(texts):  # the core's table is faster
        index = _core.KeyIndex()
        index.look_up(texts, True)
        if len(index) == len(texts):
            return texts
    return [text for text in dict.fromkeys(texts) if text is not None]


def as_array(values: object, name: str) -> Array:
    """Any array-like as NumPy holds it. A list of mixed values keeps them as they are."""
    if isinstance(values, np.ndarray):
        return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if isinstance(values, list | tuple):
        if any(issubclass(kind, np.ma.MaskedArray) for kind in set(map(type, values))):
            return as_objects(values)
    elif hasattr(type(values), "__arrow_c_stream__") and not hasattr(type(values), "__array__"):
        raise DataError(f"{name} is a query or a stream, which needs a formula: ('y ~ .', data)")
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None
    if not isinstance(values, list | tuple | str):
        return array
    is_altered = array.dtype.kind in "US" or (array.dtype.kind == "f" and _has_long_integers(array))
    return as_objects(values) if is_altered else array


def _has_long_integers(array: Array) -> bool:
    """Beside a NaN, identifiers become floats, which may be too short for them."""
    return bool((np.abs(array) > 2.0**53).any())


def as_objects(values: object) -> Array:
    """Each value as itself, where NumPy's own cast would drop masks and the units of times."""
    if isinstance(values, list | tuple) and any(isinstance(own, np.ndarray) for own in values):
        return np.array([as_objects(item).tolist() for item in values], object)
    if not isinstance(values, np.ndarray):
        return np.asarray(values, object)
    plain = np.ma.getdata(values)
    objects = np.fromiter(plain.flat, object, plain.size).reshape(plain.shape)
    objects[np.ma.getmaskarray(values)] = None
    return objects


def encode_text(series: "pl.Series") -> tuple[Array, list[str]]:
    """A Polars column of text as codes into its distinct values, with -1 for null."""
    import polars as pl

    categories = unstable(pl, "Categories").random()
    codes = series.cast(pl.Categorical(categories))
    physical = codes.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    texts = categories.to_series().to_list()[: physical.max(initial=-1) + 1]
    if len(texts) and texts[physical[row := int(physical.argmax())]] != series[row]:
        raise changed_polars("Categories")
    return physical, texts
