"""Columns that are copied to an output, as Polars holds them and with their values unchanged."""

from __future__ import annotations

import contextlib
import numbers
from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.common import Array
from lineal.sources.engine import require_polars
from lineal.sources.values import as_array, is_instance, is_missing

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def kept_column(values: object, name: str) -> pl.Series:
    """From any library. A value of a type that no file can hold becomes its text."""
    import polars as pl

    require_polars()
    if is_instance(values, "pandas", "Series"):
        return _from_pandas(values)
    if isinstance(values, pl.Series):
        return _from_objects(values.to_list()) if values.dtype == pl.Object else values
    if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        return pl.Series(values)
    if isinstance(values, list | tuple):
        return _from_objects(list(values))
    return _from_numpy(np.atleast_1d(as_array(values, name)))


def _from_pandas(series: pd.Series) -> pl.Series:
    import pandas as pd
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(series.to_numpy())
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        places = _from_numpy(np.ma.masked_less(codes.astype(np.int64), 0))
        return _from_pandas(pd.Series(dtype.categories)).gather(places)
    if isinstance(dtype, pd.DatetimeTZDtype):
        instants = _from_numpy(series.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
        with contextlib.suppress(pl.exceptions.PolarsError):  # it knows only zones with names
            return instants.dt.convert_time_zone(str(dtype.tz))
        return instants
    if isinstance(dtype, pd.ArrowDtype):
        return pl.Series(series.array.__arrow_array__())
    if hasattr(dtype, "numpy_dtype"):  # a nullable number or truth
        filled = series.to_numpy(dtype.numpy_dtype, na_value=0)
        return _from_numpy(np.ma.array(filled, mask=series.isna().to_numpy()))
    objects = series.to_numpy(object, na_value=None).tolist()
    return pl.Series(objects, dtype=pl.String) if dtype == "string" else _from_objects(objects)


def _from_numpy(array: Array) -> pl.Series:
    import polars as pl

    if isinstance(array, np.ma.MaskedArray):
        gaps = np.flatnonzero(np.ma.getmaskarray(array))
        return _from_numpy(array.data).clone().scatter(gaps, None)
    if array.dtype.kind not in "fiubMm" or array.itemsize > 8:
        return _from_objects(array.tolist())
    if array.dtype.kind in "Mm":
        unit = np.datetime_data(array.dtype)[0]
        if unit not in ("ms", "us", "ns"):
            is_date = array.dtype.kind == "M" and unit in "YMWD"
            array = array.astype(f"{array.dtype.kind}8[{'D' if is_date else 'ms'}]")
    return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False), nan_to_null=True)


def _from_objects(objects: list[Any]) -> pl.Series:
    import polars as pl

    if set(map(type, objects)) <= {str, type(None)}:
        return pl.Series(objects)
    objects = [None if np.ndim(own) == 0 and is_missing(own) else own for own in objects]
    present = [own for own in objects if own is not None]
    if len(set(map(type, present))) <= 1:
        with contextlib.suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
            if (series := pl.Series(objects)).dtype != pl.Object:
                return series
    elif all(isinstance(own, numbers.Real) and float(own) == own for own in present):
        return pl.Series(objects, dtype=pl.Float64, strict=False)
    return pl.Series([None if own is None else str(own) for own in objects], dtype=pl.String)
