"""One column from pandas, Polars, Arrow or NumPy, as numbers or labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lineal.common import Array
from lineal.errors import DataError
from lineal.sources.batch import Labels, Role
from lineal.sources.values import (
    as_array,
    days,
    from_distinct,
    from_numpy,
    is_instance,
    make_labels,
)

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def read_column(values: object, name: str, role: Role) -> Any:
    """The one way from any column to an array or `Labels`, as `role` says.

    `name` is how messages refer to the column.
    """
    if type(values) is not np.ndarray:
        if is_instance(values, "pandas", "Series", "Index", "Categorical"):
            return _from_pandas(values, name, role)
        if is_instance(values, "pyarrow", "Array", "ChunkedArray"):
            import polars as pl

            values = pl.Series(values)
        if is_instance(values, "polars", "Series"):
            return _from_polars(values, name, role)
        values = np.atleast_1d(as_array(values, name))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise DataError(f"{name} must be one column, but has shape {values.shape}")
    return from_numpy(values, name, role)


def _from_pandas(series: pd.Series, name: str, role: Role) -> Array | Labels:
    import pandas as pd

    dtype = series.dtype
    if role == "raw":
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return series.to_numpy()
        return series.to_numpy(object, na_value=None)
    if isinstance(dtype, pd.CategoricalDtype):
        categorical = series if isinstance(series, pd.Categorical) else series.array
        categories = categorical.categories.tolist()
        if role == "number":
            return from_distinct(categorical.codes, categories, name, role)
        return make_labels(categorical.codes, categories, "declared")
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return from_numpy(series.to_numpy(), name, role)
    if role != "label" and dtype.kind in "fiub":
        is_single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
        return series.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
    if role != "label" and isinstance(dtype, pd.DatetimeTZDtype):
        return days(pd.DatetimeIndex(series).tz_convert(None).to_numpy())
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        raise DataError(f"{name} must hold single numbers or labels, not collections") from None
    return from_distinct(codes, distinct.tolist(), name, role)


def encode_text(series: pl.Series) -> tuple[Array, list[str]]:
    """A Polars column of text as codes into its distinct values, with -1 for null."""
    import polars as pl

    categories = pl.Categories.random()
    codes = series.cast(pl.Categorical(categories))
    physical = codes.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return physical, categories.to_series().to_list()[: physical.max(initial=-1) + 1]


def _from_polars(series: pl.Series, name: str, role: Role) -> Array | Labels | pl.Series:
    import polars as pl

    dtype = series.dtype
    if role == "raw":
        return series
    if isinstance(dtype, pl.Enum) and role != "number":
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return make_labels(codes, dtype.categories.to_list(), "declared")
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        is_category = dtype == pl.Categorical and role == "auto"
        codes, distinct = encode_text(series.cast(pl.String))
        return from_distinct(codes, distinct, name, "label" if is_category else role)
    if dtype.is_nested():
        raise DataError(f"{name} must hold single numbers or labels, but its type is {dtype}")
    if role == "label" and (series.has_nulls() or dtype.is_decimal()):
        return from_numpy(np.array(series.to_list(), object), name, role)
    is_wide = dtype in (pl.Int128, pl.UInt128) or dtype.is_decimal()
    if is_wide or (series.has_nulls() and (dtype.is_integer() or dtype in (pl.Boolean, pl.Null))):
        series = series.cast(pl.Float64)
    return from_numpy(series.to_numpy(), name, role)
