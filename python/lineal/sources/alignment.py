"""The one check that rows which came separately belong together."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from lineal.errors import DataError
from lineal.sources.values import is_instance, is_sparse
from lineal.text import quote

if TYPE_CHECKING:
    import pandas as pd


def count_rows(part: Sized) -> int:
    """The length of a column, a table or a matrix, sparse or dense."""
    return len(part) if type(part) is np.ndarray or not is_sparse(part) else int(part.shape[0])


def is_indexed(part: object) -> TypeGuard[Any]:
    """Whether its rows have labels of their own, as those of pandas do."""
    return is_instance(part, "pandas", "DataFrame", "Series")


def check_aligned(parts: Mapping[str, Sized]) -> None:
    """Refuse parts of different lengths. The keys are how messages name them."""
    (first_name, first), *others = parts.items()
    count = count_rows(first)
    for name, part in others:
        if count_rows(part) != count:
            raise DataError(f"{first_name} has {count:,} rows but {name} has {count_rows(part):,}")


def common_index(parts: Mapping[str, object]) -> pd.Index | None:
    """The row labels of those parts that have any, which must all be the same."""
    first_name, first = "", None
    for name, part in parts.items():
        if type(part) is np.ndarray:
            continue
        if is_indexed(part):
            index = part.index
        elif isinstance(part, Mapping):
            index = common_index({f"column {quote(key)}": own for key, own in part.items()})
        else:
            continue
        if first is None:
            first_name, first = name, index
        elif index is not None:
            check_labels(first_name, first, name, index)
    return first


def check_labels(first_name: str, first: pd.Index, name: str, other: pd.Index) -> None:
    """pandas would match two such objects by label, so position must not be used in silence."""
    if first.equals(other):
        return
    check_aligned({first_name: first, name: other})
    if first.astype(object).equals(other.astype(object)):  # only their types differ
        return
    is_reordered = first.nlevels == other.nlevels and first.isin(other).all()
    problem = "the same index in different orders" if is_reordered else "different row labels"
    for ours, theirs in zip(first, other):
        if str(ours) != str(theirs):
            problem += f": {quote(ours)} meets {quote(theirs)}"
            break
    raise DataError(
        f"{first_name} and {name} have {problem}. To match rows by label, give both one index "
        f"with .loc[]; to match them by position, pass {name} with .to_numpy()"
    )
