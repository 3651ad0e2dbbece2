"""The saved format: versioned JSON that holds numbers and names, and never rows or code."""

import json
import math
import os
import zlib
from typing import Any, ClassVar, Self

import numpy as np

from lineal.common import State
from lineal.errors import DataError, FormulaError
from lineal.text import quote

VERSION = 1
_MAX_ARRAY_SIZE = 1 << 28
_MAGIC = "lineal"


class Saveable:
    """Saving and pickling go through one state."""

    kind: ClassVar[str]

    def state(self) -> State:
        raise NotImplementedError

    @classmethod
    def from_state(cls, state: State) -> Self:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write to a file that `lineal.load` opens. An old one stays until the new is whole."""
        from lineal.sources.output import atomic_file

        state = _encode(self.state())
        document = {"format": _MAGIC, "version": VERSION, "kind": self.kind}
        text = json.dumps(document | {"crc32": _checksum(state), "state": state})
        with atomic_file(path) as file:
            file.write(text.encode() + b"\n")

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickle, (type(self), VERSION, self.state())


def unpickle(cls: type[Saveable], version: int, state: State) -> Saveable:
    _check_version(version, "this pickle")
    return cls.from_state(state)


def _check_version(version: int, name: str) -> None:
    if version > VERSION:
        raise DataError(
            f"{name} has format version {version}, and this lineal reads up to {VERSION}. It was "
            "saved by a newer release: upgrade lineal to open it"
        )


def _checksum(state: Any) -> int:
    return zlib.crc32(json.dumps(state, sort_keys=True, separators=(",", ":")).encode())


def _encode(value: Any) -> Any:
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
    return (
        {"$float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value
    )


def _decode(value: Any) -> Any:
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


def read(path: str | os.PathLike[str], classes: list[type[Saveable]]) -> Any:
    name = quote(os.fspath(path))
    with open(os.path.expanduser(path), "rb") as file:
        start = file.read(64)
        if not start.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"{"):
            raise DataError(f"{name} is not a file that lineal saved")
        content = start + file.read()
    try:
        document = json.loads(content)
        if document.get("format") != _MAGIC:
            raise DataError(f"{name} is not a file that lineal saved")
        _check_version(document["version"], name)
        if document["crc32"] != _checksum(document["state"]):
            raise ValueError("its checksum does not match")
        cls = {cls.kind: cls for cls in classes}[document["kind"]]
        return cls.from_state(_decode(document["state"]))
    except (DataError, FormulaError):
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as e:
        raise DataError(f"{name} is damaged: {quote(e)}") from None
