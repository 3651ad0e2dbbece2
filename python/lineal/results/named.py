"""An array of one value per coefficient, which also takes their names as indices."""

from __future__ import annotations

from typing import Any

import numpy as np

from lineal.common import Array
from lineal.design import Design
from lineal.formula.parser import as_named
from lineal.text import quote, quote_all


class _NamedValues(np.ndarray[Any, Any]):
    """Whatever is computed or taken from it is a plain array."""

    _design: Design | None = None  # which has the names, and lists them only when asked

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            key = self._place(key)
        elif isinstance(key, list) and key and all(isinstance(own, str) for own in key):
            key = [self._place(own) for own in key]
        return np.asarray(self)[key]

    def __contains__(self, value: object) -> bool:
        if isinstance(value, str):
            return as_named(value, names := self._names()) in names
        return value in np.asarray(self)

    def _names(self) -> list[str]:
        return self._design.names if self._design else []

    def _place(self, name: str) -> int:
        wanted = as_named(name, names := self._names())
        if wanted in ("const", "(Intercept)") and wanted not in names:
            wanted = "Intercept"
        if wanted not in names:
            raise KeyError(
                f"there is no coefficient {quote(name)}. They are {quote_all(names, 20)}"
            )
        return names.index(wanted)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()] if return_scalar else np.asarray(array)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def named(values: Array, design: Design) -> Array:
    """A view, which is read-only if the values are."""
    view = values.view(_NamedValues)
    view._design = design
    return view
