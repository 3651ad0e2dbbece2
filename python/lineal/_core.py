"""Loads the build of the C++ core that suits this processor. `_core.pyi` lists what it holds."""

import copyreg
import importlib
import importlib.util
import os

from lineal._cpu import levels

LEVELS = [name for name in levels.split() if importlib.util.find_spec(f"lineal._core_{name}")]
LEVEL = os.environ.get("LINEAL_ISA") or LEVELS[0]
if LEVEL not in LEVELS:
    raise ImportError(f"LINEAL_ISA is {LEVEL!r}, but this machine can run only {', '.join(LEVELS)}")

_module = importlib.import_module(f"lineal._core_{LEVEL}")
globals().update({name: value for name, value in vars(_module).items() if name[0] != "_"})

FACTOR_PARTS = ("tally", "weights", "means_high", "means_low", "triangle", "epsilons")


def _rebuild_factors(parts: list[list[object]]) -> object:
    return _module.Factors([_module.Factor.from_parts(*factor) for factor in parts])


# Pickles name this module, so that a Dask worker with another processor can open them.
copyreg.pickle(
    _module.Factors,
    lambda factors: (
        _rebuild_factors,
        ([[getattr(factor, name) for name in FACTOR_PARTS] for factor in factors],),
    ),
)
