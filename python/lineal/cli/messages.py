"""How the command line reports problems: one message, in terms of flags, and no traceback."""

import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from lineal.text import printable

_KEYWORDS = (
    "missing|unseen|separator|decimal|encoding|na|skip|date_format|names|weights|counts|cov|lags"
    "|cluster|alpha|l1_ratio|q|test_size|learning_rate|level|threads|epochs|max_iter|tol"
)
# Text that a message quotes from the user comes first, so that it is left alone.
_KEYWORD = re.compile(rf"""(?<![\w=])'[^']*'|\b({_KEYWORDS})=("[^"]*"|'[^']*'|[\w.+-]*\w)?""")
_PHRASES = {
    "Use a file, a table or a list of tables": "Use a file",
    "lineal.ridge": "--model ridge",
    "lineal.lasso": "--model lasso",
    "lineal.huber": "--model huber",
    "lineal.cross_validate": "--cv 10",
    "from lineal.boxcox": "such as log() of the response",
    "; influence() measures every row": "",
}


def in_flags(message: str) -> str:
    """Turn `missing="drop"` into `--missing drop`, and so on."""

    def flag(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        value = match[2] or ""
        value = value[1:-1] if re.fullmatch(r"""["']\w+["']""", value) else value
        return f"--{match[1].replace('_', '-')} {value}".rstrip()

    for phrase, replacement in _PHRASES.items():
        message = message.replace(phrase, replacement)
    message = re.sub(rf"^({_KEYWORDS})(?= must)", r"\1=", message)
    return _KEYWORD.sub(flag, message)


def _say(kind: str, message: object) -> None:
    print(f"{kind}: {printable(in_flags(str(message)))}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    def show(message: Any, *_: Any, **__: Any) -> None:
        _say("warning", message)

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
        _say("error", str(error) or "out of memory")
        sys.exit(2)
