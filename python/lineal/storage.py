"""The saved format: versioned JSON that holds numbers and names, and never rows or code."""

from __future__ import annotations

import collections
import importlib
import json
import math
import os
import sys
import types
import zlib
from typing import Any, ClassVar, Self

import numpy as np

from lineal.common import FilePath, State
from lineal.errors import DataError, FormulaError
from lineal.sources import atomic_file
from lineal.text import quote

VERSION = 1
_MAX_ARRAY_SIZE = 1 << 28
_MAGIC = "lineal"
_FLOAT_KEYS = frozenset(
    "values constants offset residual_norm total_norm rounding alpha l1_ratio gap q loss k scale "
    "half_life history l1 l2 learning_rate rss criterion descent".split()
)
_SIGNS_OF_DAMAGE = ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError
# Files and pickles name only a kind, so these classes are free to move.
_CLASSES = {
    "ols": ("results.least_squares", "LeastSquaresFit"),
    "wide": ("results.wide", "WideFit"),
    "absorbed": ("results.absorbed", "AbsorbedFit"),
    "iv": ("results.instrumented", "InstrumentedFit"),
    "absorbed_iv": ("results.instrumented", "AbsorbedInstrumentedFit"),
    "restricted": ("results.restricted", "RestrictedFit"),
    "absorbed_restricted": ("results.restricted", "AbsorbedRestrictedFit"),
    "penalized": ("results.penalized", "PenalizedFit"),
    "sgd_fit": ("results.penalized", "DescentFit"),
    "quantile": ("results.robust", "QuantileFit"),
    "huber": ("results.robust", "HuberFit"),
    "accumulator": ("models.accumulator", "Accumulator"),
    "running_line": ("models.running_line", "RunningLine"),
    "sgd": ("models.online", "SGD"),
}
# Accumulators that 0.1.0 pickled name a record in this module, and load this file before it.
_levels = types.SimpleNamespace(Levels=collections.namedtuple("Levels", "seen order declared"))
sys.modules["lineal.formula.design"] = _levels  # type: ignore[assignment]


class Saveable:
    """Saving and pickling go through one state."""

    _kind: ClassVar[str]

    def _state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        raise NotImplementedError

    def _check_destination(self, path: FilePath) -> None:
        """Refuse a path that must not be written to."""

    def save(self, path: FilePath) -> None:
        """Write to a JSON file that `lineal.load` opens. It holds no rows.

        Parameters
        ----------
        path : str or path-like
            The file. An old one stays until the new one is whole.

        Examples
        --------
        >>> lineal.ols("mpg ~ weight", auto).save("model.json")
        >>> lineal.load("model.json").n
        392
        """
        self._check_destination(path)
        state = _encode(self._state())
        document = {"format": _MAGIC, "version": VERSION, "kind": self._kind}
        text = json.dumps(document | {"crc32": _checksum(_by_value(state)), "state": state})
        with atomic_file(path) as file:
            file.write(text.encode() + b"\n")

    def __reduce__(self) -> tuple[object, ...]:
        is_own = type(self).__module__.startswith("lineal.")
        return unpickle, (self._kind if is_own else type(self), VERSION, self._state())


def unpickle(kind: str | type[Saveable], version: int, state: State) -> Saveable:
    """Rebuild an object. Release 0.1.0 and users' subclasses give a class in place of the kind."""
    _check_version(version, "this pickle")
    if isinstance(kind, str):
        module, name = _CLASSES[kind]
        cls = getattr(importlib.import_module(f"lineal.{module}"), name)
    else:
        cls = kind
    return cls._from_state(state)


def _check_version(version: int, name: str) -> None:
    if version > VERSION:
        raise DataError(
            f"{name} has format version {version}, and this lineal reads up to {VERSION}. It was "
            "saved by a newer release: upgrade lineal to open it"
        )


def _checksum(state: object) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True, separators=(",", ":")).encode())


def _by_value(value: object) -> object:
    """With one spelling for each number, since a JSON tool may rewrite 1.0 as 1."""
    if isinstance(value, list):
        return [own if type(own) is float and own % 1 else _by_value(own) for own in value]
    if isinstance(value, dict):
        return {key: _by_value(item) for key, item in value.items()}
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return int(value) if abs(value) < 2**53 else float(value)
    return value


def _as_released(value: object, is_float: bool = False) -> object:
    """With floats where release 0.1.0 had them, since its checksum goes by their spelling."""
    if isinstance(value, list):
        return [_as_released(item, is_float) for item in value]
    if isinstance(value, dict):
        parts = {key: _as_released(item, key in _FLOAT_KEYS) for key, item in value.items()}
        if isinstance(descent := parts.get("descent"), list):
            descent[1] = value["descent"][1]  # its count of rows
        return parts
    return float(value) if is_float and type(value) is int else value


def _is_intact(state: object, checksum: int) -> bool:
    spellings = _by_value, lambda same: same, _as_released
    return any(_checksum(respell(state)) == checksum for respell in spellings)


def _encode(value: object) -> object:
    """Strict JSON. Tags start with $; a user's name that does gets a second one."""
    if isinstance(value, np.ndarray):
        flat = value.astype(float).ravel()
        stored: State = {"$shape": list(value.shape)}
        if flat.size > 64 and 3 * np.count_nonzero(flat) < flat.size:
            stored["at"] = np.flatnonzero(flat).tolist()
            flat = flat[stored["at"]]
        values = flat.tolist()
        return stored | {"values": values if np.isfinite(flat).all() else _encode(values)}
    if isinstance(value, dict):
        return {"$" * key.startswith("$") + key: _encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    is_special = isinstance(value, float) and not math.isfinite(value)
    return {"$float": str(value)} if is_special else value


def _decode(value: object) -> Any:
    if isinstance(value, list):
        return [item if type(item) is float else _decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$float" in value:
        return float(value["$float"])
    if "$shape" not in value:
        return {key.removeprefix("$"): _decode(item) for key, item in value.items()}
    values = np.array(_decode(value["values"]), float)
    if "at" not in value:
        return values.reshape(value["$shape"])
    if math.prod(map(int, value["$shape"])) > _MAX_ARRAY_SIZE:
        raise ValueError("an array is too large")
    array = np.zeros(value["$shape"])
    array.put(value["at"], values)
    return array


def load(path: FilePath) -> Any:
    """Open what this release or an earlier one saved. It runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        A file written by a `save` method.

    Returns
    -------
    Fit, Accumulator, RunningLine or SGD
        An object of the class that was saved. A fit has no rows; some methods take `data=`.

    Examples
    --------
    >>> lineal.ols("mpg ~ weight", auto).save("model.json")
    >>> round(lineal.load("model.json").predict_one({"weight": 3000}), 2)
    23.27
    """
    name = quote(os.fspath(path))
    with open(os.path.expanduser(path), "rb") as file:
        start = file.read(64)
        if not start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{"):
            raise DataError(f"{name} is not a file that lineal saved")
        content = start + file.read()
    try:
        document = json.loads(content, parse_int=lambda text: -0.0 if text == "-0" else int(text))
        if document.get("format") != _MAGIC:
            raise DataError(f"{name} is not a file that lineal saved")
        _check_version(document["version"], name)
        if not _is_intact(document["state"], document["crc32"]):
            raise ValueError("its checksum does not match")
        return unpickle(str(document["kind"]), document["version"], _decode(document["state"]))
    except (DataError, FormulaError):
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise DataError(f"{name} is damaged: {quote(error)}") from None
