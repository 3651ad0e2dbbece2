"""A progress bar on standard error for long reads."""

import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from lineal.sources.batch import Batch

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 1.0


def with_progress(batches: Iterator[Batch], wanted: bool | None) -> Iterator[Batch]:
    """With `wanted` None, the bar appears on a terminal once the read has proved long."""
    if wanted is False or (wanted is None and not (sys.stderr and sys.stderr.isatty())):
        yield from batches
        return
    show_at = time.monotonic() + (0 if wanted else QUIET_SECONDS)
    bar, rows = None, 0
    try:
        for batch in batches:
            rows += batch.count
            if bar is None and time.monotonic() >= show_at:
                bar = _start_bar(batch.fraction is not None, transient=not wanted)
            if bar is not None:
                description = f"{rows:,} rows"
                bar.update(bar.task_ids[0], completed=batch.fraction or 0, description=description)
            yield batch
    finally:
        if bar is not None:
            bar.stop()


def _start_bar(has_end: bool, transient: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=transient, redirect_stdout=False)
    bar.add_task("", total=1 if has_end else None)
    bar.start()
    return bar
