"""What single values and NumPy arrays mean: numbers, dates, labels or gaps."""

import datetime
import decimal
import math
import numbers
import re
import sys
from collections.abc import Sequence
from typing import Any, TypeGuard, cast

import numpy as np

from lineal.common import Array, Sparse
from lineal.errors import DataError
from lineal.sources.batch import Labels, Order, Role
from lineal.text import quote

ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d:?\d\d)?)?"
_EPOCH = datetime.datetime(1970, 1, 1)
_DAY = datetime.timedelta(days=1)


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


def label_of(value: object) -> str:
    """One spelling per level, so that 2 and 2.0 are the same."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, float | np.floating | decimal.Decimal) and float(value).is_integer():
        return str(int(value)) if abs(float(value)) < 1e18 else str(value)
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def number_of(value: object) -> float | None:
    """A number as itself, a date as days since 1970, and anything else as None."""
    if isinstance(value, str):
        if not re.fullmatch(ISO_DATE, value):
            return None
        try:
            value = datetime.datetime.fromisoformat(value)
        except ValueError:
            return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(days(np.asarray(value)))
    if isinstance(value, numbers.Real | decimal.Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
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
    if kinds <= {str}:
        return Labels(codes, cast(list[str], list(values)), order or "text")
    if kinds == {int}:
        return Labels(codes, list(map(str, values)), order or "number", values)
    known: dict[str, int] = {}
    new = [-1 if is_missing(v) else known.setdefault(label_of(v), len(known)) for v in values]
    is_numeric = all(
        is_missing(v) or (isinstance(v, numbers.Real | decimal.Decimal) and not isinstance(v, bool))
        for v in values
    )
    order = order or ("number" if is_numeric else "text")
    originals = {code: value for code, value in zip(new, values) if code >= 0}
    return Labels(Labels(codes, [], order).recoded(new), list(known), order, [*originals.values()])


def from_distinct(codes: Array, values: Sequence[object], name: str, role: Role) -> Array | Labels:
    """A column of Python objects, given as codes into its distinct values."""
    if role == "label":
        return make_labels(codes, values)

    def first_place(code: int) -> str:
        return f"{quote(values[code])} at row {np.argmax(codes == code)}"

    numeric = []
    for code, value in enumerate(values):
        if (number := math.nan if is_missing(value) else number_of(value)) is None:
            is_mixed = any(type(v) in (int, float) and v == v for v in values)
            if role == "number" or isinstance(value, complex):
                raise DataError(f"{name} must hold real numbers, but has {first_place(code)}")
            if is_mixed:
                raise DataError(
                    f"{name} mixes numbers and text: it has {first_place(code)}. Make such values "
                    "missing, or use C() in a formula to treat every value as a category"
                )
            return make_labels(codes, values)
        numeric.append(number)
    return np.array([*numeric, math.nan]).take(codes)


def _compact_integer_labels(array: Array) -> Labels:
    """Integers in a short range are coded by counting, which needs no sort."""
    low = array.min()
    offsets = array - (low if array.itemsize == 8 else np.int64(low))
    offsets = offsets.astype(np.intp, copy=False)
    is_present = np.bincount(offsets) > 0
    values = [int(low) + offset for offset in np.flatnonzero(is_present).tolist()]
    return make_labels((np.cumsum(is_present, dtype=np.int32) - 1).take(offsets), values)


def from_numpy(array: Array, name: str, role: Role) -> Array | Labels:
    """One column, as numbers (with no copy where they already are) or as labels."""
    kind = array.dtype.kind
    if role == "raw":
        return array
    if isinstance(array, np.ma.MaskedArray):
        if not np.ma.is_masked(array):
            return from_numpy(array.data, name, role)
        if kind in "fiub":
            return from_numpy(np.where(array.mask, np.nan, array.data), name, role)
    elif kind == "c":
        raise DataError(f"{name} holds complex numbers; lineal fits real ones")
    elif kind in "fiubMm" and role != "label":
        if kind in "Mm":
            return days(array)
        return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
    elif kind in "iu" and array.size and int(array.max()) - int(array.min()) < 4 * array.size:
        return _compact_integer_labels(array)
    elif kind in "fiubM":
        distinct, codes = np.unique(array, return_inverse=True)
        return make_labels(codes, list(distinct) if kind in "fM" else distinct.tolist())
    known: dict[object, int] = {}
    try:
        indices = [known.setdefault(value, len(known)) for value in array.tolist()]
    except TypeError:
        raise DataError(f"{name} must hold single numbers or labels, not collections") from None
    return from_distinct(np.array(indices, np.int32), list(known), name, role)


def as_array(values: object, name: str) -> Array:
    """Any array-like as NumPy holds it. A list of mixed values keeps them as they are."""
    if isinstance(values, np.ndarray):
        return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None
    return np.asarray(values, object) if array.dtype.kind in "US" else array
