"""One column from pandas, Polars, Arrow or NumPy, as numbers or labels."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal import _core
from lineal.common import Array
from lineal.errors import DataError
from lineal.sources.batch import Labels, Role
from lineal.sources.engine import require_polars, unstable
from lineal.sources.kept import kept_column
from lineal.sources.text.meaning import Conventions, Meaning
from lineal.sources.text.tables import NotAValue, TextColumn
from lineal.sources.values import (
    UnreadableValue,
    as_array,
    days,
    encode_text,
    is_instance,
    is_missing,
    make_labels,
    number_of,
)

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa

_KIND_SAMPLE = 1000


def read_column(values: object, name: str, role: Role, text: TextColumn | None = None) -> Any:
    """The one way from any column to an array or `Labels`, as `role` says.

    `name` is how messages refer to the column. `text` has read its earlier parts, if any.
    """
    if role == "raw":
        return kept_column(values, name)
    if type(values) is not np.ndarray:
        if is_instance(values, "pandas", "DataFrame") and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if is_instance(values, "pandas", "Series", "Index", "Categorical"):
            return _from_pandas(values, name, role, text)
        if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
            return _from_arrow(values, name, role, text)
        if is_instance(values, "polars", "Series"):
            return _from_polars(values, name, role, text)
        values = np.atleast_1d(as_array(values, name))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"{name} must be one column, but has shape {values.shape}")
    return from_numpy(values, name, role, text)


def kind_of_column(values: Any) -> str | None:
    """Whether numbers were truths or dates, by the column's type or else its first values."""
    dtype = str(getattr(values, "dtype", None) or getattr(values, "type", "object")).lower()
    if ("obj" in dtype or "str" in dtype) and isinstance(values, Sized):
        sample: Any = values
        if hasattr(sample, "to_pylist"):
            sample = sample[:_KIND_SAMPLE].to_pylist()
        firsts = [own for own in itertools.islice(sample, _KIND_SAMPLE) if not is_missing(own)]
        if firsts and isinstance(firsts[0], str):
            (meaning := Meaning()).settle([str(own).strip() for own in firsts], Conventions())
            return meaning.kind
        dtype = type(firsts[0]).__name__.lower() if firsts else ""
    if "bool" in dtype:
        return "truth"
    return "date" if re.search("date|timestamp|period", dtype) else None


def _from_pandas(
    series: pd.Series, name: str, role: Role, text: TextColumn | None
) -> Array | Labels:
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy(), name, role, text)
    if isinstance(dtype, pd.CategoricalDtype):
        categorical = series if isinstance(series, pd.Categorical) else series.array
        return _from_category(
            categorical.codes, categorical.categories.tolist(), True, name, role, text
        )
    if isinstance(dtype, pd.ArrowDtype):
        return _from_arrow(series.array.__arrow_array__(), name, role, text)
    if role != "label" and dtype.kind in "fiub":
        is_single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
        return series.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    if role != "label" and isinstance(dtype, pd.DatetimeTZDtype):
        return days(pd.DatetimeIndex(series).tz_convert(None).to_numpy())
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        raise DataError(f"{name} must hold single numbers or labels, not collections") from None
    return from_distinct(codes, distinct.tolist(), name, role, text)


def _from_arrow(array: pa.Array, name: str, role: Role, text: TextColumn | None) -> Array | Labels:
    import polars as pl
    import pyarrow as pa

    if pa.types.is_interval(array.type):
        raise DataError(f"{name} holds calendar intervals; convert them to a number of days")
    if getattr(array.type, "extension_name", "") == "pandas.period":
        return _from_pandas(array.to_pandas(), name, role, text)
    if not pa.types.is_dictionary(array.type):
        return _from_polars(pl.Series(array), name, role, text)
    if isinstance(array, pa.ChunkedArray):
        array = array.unify_dictionaries().combine_chunks()
    codes = array.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return _from_category(codes, array.dictionary.to_pylist(), array.type.ordered, name, role, text)


def _from_polars(
    series: pl.Series, name: str, role: Role, text: TextColumn | None
) -> Array | Labels:
    import polars as pl

    dtype = series.dtype
    if dtype.is_float():
        return from_numpy(series.to_numpy(), name, role)
    if not dtype.is_integer() or series.has_nulls():
        require_polars()
    if "pandas.period" in repr(dtype):
        frequency = json.loads(unstable(dtype, "ext_metadata")())["freq"]
        return _from_pandas(as_periods(series.to_physical(), frequency), name, role, text)
    if isinstance(dtype, pl.Enum):
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return _from_category(codes, dtype.categories.to_list(), True, name, role, text)
    if dtype == pl.Categorical:
        return _from_category(*encode_text(series.cast(pl.String)), False, name, role, text)
    if dtype == pl.String:
        return from_distinct(*encode_text(series), name, role, text)
    if dtype.is_nested():
        raise DataError(f"{name} must hold single numbers or labels, but its type is {dtype}")
    if dtype == pl.Null:
        return from_distinct(np.full(len(series), -1), [], name, role, text)
    is_wide = repr(dtype) in ("Int128", "UInt128") or dtype.is_decimal()
    has_gaps = series.has_nulls() and (dtype.is_integer() or dtype == pl.Boolean)
    if role == "label" and (is_wide or has_gaps or dtype == pl.Datetime):  # NumPy would alter them
        codes = (series.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
        distinct = series.drop_nulls().unique().sort().to_list()
        if dtype == pl.Datetime:
            return _time_labels(codes, distinct, name)
        return make_labels(codes, distinct)
    if is_wide or has_gaps:
        series = series.cast(pl.Float64)
    return from_numpy(series.to_numpy(), name, role, text)


def as_periods(counts: pl.Series, frequency: str) -> pd.Series:
    """pandas stores them as bare counts, which only it can turn into dates."""
    import pandas as pd

    ordinals = counts.fill_null(pd.NaT.value).to_numpy()
    return pd.Series(pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype(frequency)))


def _from_category(
    codes: Array,
    values: Sequence[object],
    is_declared: bool,
    name: str,
    role: Role,
    text: TextColumn | None,
) -> Array | Labels:
    """A categorical type makes a category of anything, unless numbers are called for."""
    if role == "number":
        return from_distinct(codes, values, name, role, text)
    return make_labels(codes, values, "declared" if is_declared else None)


def from_distinct(
    codes: Array, values: Sequence[object], name: str, role: Role, text: TextColumn | None
) -> Array | Labels:
    """A column of Python objects, given as codes into its distinct values."""
    if role == "label":
        return make_labels(codes, values)

    def unreadable(code: int) -> UnreadableValue:
        return UnreadableValue(name, values[code], int(np.argmax(codes == code)), role)

    texts = {code: value for code, value in enumerate(values) if isinstance(value, str)}
    numbers, has_numbers = np.full(len(values) + 1, math.nan), role == "number"
    for code, value in enumerate(values if len(texts) < len(values) else ()):
        if code in texts or is_missing(value):
            continue
        if (number := number_of(value)) is None:
            if has_numbers or isinstance(value, complex):
                raise unreadable(code)
            return make_labels(codes, values)
        numbers[code], has_numbers = number, True
    if texts:
        text = text or TextColumn()
        if not has_numbers and not text.holds_values(list(texts.values())):
            return make_labels(codes, values)
        try:
            numbers[list(texts)] = text.values(list(texts.values()))
        except NotAValue as error:
            raise unreadable(list(texts)[error.args[0]]) from None
    return numbers.take(codes)


def _time_labels(codes: Array, times: Sequence[object], name: str) -> Labels:
    """Python's times end at the microsecond, which must not make one level of several."""
    labels = make_labels(codes, times)
    if len(labels.names) < sum(not is_missing(time) for time in times):
        raise DataError(
            f"{name} has times that differ by less than a microsecond. To use them as levels, "
            "convert them to integers"
        )
    return labels


def _whole_number_labels(array: Array) -> Labels | None:
    """Identifiers are coded by counting or hashing, with no sort. None for other numbers."""
    if array.dtype.kind == "f":
        is_there = ~np.isnan(array)
        there = array[is_there].astype(float, copy=False)
        if not ((np.abs(there) < 2**53) & (np.floor(there) == there)).all():
            return None
        if (labels := _whole_number_labels(there.astype(np.int64))) is None:
            return None
        codes = np.full(len(array), -1, np.int32)
        codes[is_there] = labels.codes
        return Labels(codes, labels.names, "number", np.array(labels.values, float).tolist())
    if not array.size or (high := int(array.max())) >= 2**63:
        return None
    low, array = int(array.min()), array.astype(np.int64, copy=False)
    if high - low < min(4 * array.size, 2**31):
        offsets = np.subtract(array, low, out=np.empty(len(array), np.int32), casting="unsafe")
        is_present = _core.codes_present(offsets, high - low + 1)
        values = np.flatnonzero(is_present) + low
        codes = (
            offsets if is_present.all() else _core.recode(offsets, np.cumsum(is_present) - 1, -1)
        )
    else:
        index = _core.KeyIndex()
        codes, values = index.add_words(array), index.words()
    return Labels(codes, _core.integer_labels(values), "number", values.tolist())


def _from_masked(
    array: np.ma.MaskedArray[Any, Any], name: str, role: Role, text: TextColumn | None
) -> Array | Labels:
    """What lies under the mask is never looked at."""
    is_shown = ~np.ma.getmaskarray(array)
    shown = from_numpy(array.data[is_shown], name, role, text)
    if isinstance(shown, Labels):
        codes = np.full(len(array), -1, np.int32)
        codes[is_shown] = shown.codes
        return Labels(codes, shown.names, shown.order, shown.values)
    numbers = np.full(len(array), np.nan, shown.dtype if shown.dtype.kind == "f" else float)
    numbers[is_shown] = shown
    return numbers


def from_numpy(
    array: Array, name: str, role: Role, text: TextColumn | None = None
) -> Array | Labels:
    """One column, as numbers (with no copy where they already are) or as labels."""
    if isinstance(array, np.ma.MaskedArray):
        if np.ma.is_masked(array):
            return _from_masked(array, name, role, text)
        array = array.data
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    kind = array.dtype.kind
    if kind == "c":
        raise DataError(f"{name} holds complex numbers; lineal fits real ones")
    if kind in "fiubMm" and role != "label":
        return days(array) if kind in "Mm" else array
    may_be_whole = kind in "fiu" and array.itemsize <= 8
    if may_be_whole and (labels := _whole_number_labels(array)) is not None:
        return labels
    if kind in "fiubMm":
        distinct, codes = np.unique(array, return_inverse=True)
        if kind in "Mm":
            return _time_labels(codes, list(distinct), name)
        return make_labels(codes, distinct.tolist())
    known: dict[object, int] = {}
    values = [None if value is np.ma.masked else value for value in array.tolist()]
    try:
        indices = [known.setdefault(value, len(known)) for value in values]
    except TypeError:
        raise DataError(f"{name} must hold single numbers or labels, not collections") from None
    return from_distinct(np.array(indices, np.int32), list(known), name, role, text)
