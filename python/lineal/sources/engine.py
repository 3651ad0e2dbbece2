"""Polars, which reads Parquet and queries and writes files: whether it can do what is asked."""

import contextlib
import functools
import os
import signal
import sys
import threading
from typing import Any

_IMPORTED_BY = os.getpid()
_FORKED_WITHOUT_EXEC = 0x40  # among the flags in /proc/self/stat
_PATIENCE = 3  # seconds, for work that takes a millisecond


def require_polars() -> None:
    """Call before work that uses Polars' threads. A fork leaves them behind, and it would hang."""
    if not _can_run(os.getpid()):
        raise RuntimeError(
            "this needs Polars, which cannot run in a process that was forked after it was used. "
            'Start the process with multiprocessing.get_context("spawn") or "forkserver"'
        )


def let_ctrl_c_stop_reads() -> None:
    """Importing Polars makes an interrupted read start again, so a wait on a pipe never ends."""
    if "polars" in sys.modules and hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)  # as Python itself has it


def unstable(owner: object, name: str) -> Any:
    """A name that Polars may change in any release. The caller checks what it gives."""
    if not hasattr(owner, name):
        raise changed_polars(name)
    return getattr(owner, name)


def changed_polars(name: str) -> ImportError:
    """The error for such a name that is gone, or has given a wrong result."""
    import polars as pl

    return ImportError(f"{name} has changed in Polars {pl.__version__}. Install polars==2.2.*")


@functools.cache
def _can_run(process: int) -> bool:
    if "polars" not in sys.modules or not (process != _IMPORTED_BY or _was_forked()):
        return True
    import polars as pl

    # It works if the parent only imported it, and there is no way to ask.
    query = pl.LazyFrame({"one": [1]}).select(pl.col("one") + 1)

    def use_each_pool() -> None:
        query.collect()
        query.collect(engine="streaming")

    trial = threading.Thread(target=use_each_pool, daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return not trial.is_alive()


def _was_forked() -> bool:
    """Even if that was before lineal was imported. Only Linux tells."""
    with contextlib.suppress(OSError), open("/proc/self/stat", "rb") as status:
        return bool(int(status.read().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    return False
