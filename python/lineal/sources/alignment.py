"""The one check that rows which came separately belong together."""

from collections.abc import Mapping, Sized
from typing import Any, TypeGuard

import numpy as np

from lineal.errors import DataError
from lineal.sources.values import is_instance, is_sparse


def count_rows(part: Sized) -> int:
    """The length of a column, a table or a matrix, sparse or dense."""
    return len(part) if type(part) is np.ndarray or not is_sparse(part) else int(part.shape[0])


def is_indexed(part: object) -> TypeGuard[Any]:
    """Whether its rows have labels of their own, as those of pandas do."""
    return is_instance(part, "pandas", "DataFrame", "Series")


def check_aligned(parts: Mapping[str, Sized]) -> None:
    """Refuse parts of different lengths or row orders. The keys are how messages name them."""
    (first_name, first), *others = parts.items()
    count = count_rows(first)
    for name, part in others:
        if type(part) is np.ndarray and len(part) == count:
            continue
        if count_rows(part) != count:
            raise DataError(f"{first_name} has {count:,} rows but {name} has {count_rows(part):,}")
        if is_indexed(first) and is_indexed(part) and not first.index.equals(part.index):
            if first.index.isin(part.index).all():
                raise DataError(
                    f"{first_name} and {name} have the same index in different orders. To match "
                    f"rows by label, pass {name}.loc[{first_name}.index]; to match them by "
                    f"position, pass {name}.to_numpy()"
                )
