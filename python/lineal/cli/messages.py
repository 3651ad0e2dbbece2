"""How the command line reports problems: one message, in terms of flags, and no traceback."""

import contextlib
import io
import os
import sys
import warnings
from collections.abc import Iterator

from lineal.errors import for_command_line
from lineal.text import printable


def _say(kind: str, problem: BaseException | str) -> None:
    """A message that lineal made has its hints spelled as flags."""
    text = str(problem)
    if isinstance(problem, BaseException) and problem.args == (text,):
        text = for_command_line(problem.args[0])
    print(f"{kind}: {printable(text)}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    """Turns warnings into lines, and errors into a line and an exit code."""

    def show(message: Warning | str, *_: object, **__: object) -> None:
        _say("warning", message)

    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may lack a label's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = show
            yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would otherwise complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        _say("error", f"{error.strerror}: {error.filename!r}" if error.filename else error)
        sys.exit(2)
    except (ValueError, ImportError, MemoryError) as error:
        _say("error", error if str(error) else "out of memory")
        sys.exit(2)
