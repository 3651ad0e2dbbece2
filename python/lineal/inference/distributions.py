"""Tail probabilities. SciPy loads on first use."""

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal.errors import check_number


class TestResult(NamedTuple):
    statistic: float
    df: Any
    p: float


def t_p(t: Any, df: Any, threads: int = 1) -> Any:
    from scipy.special import stdtr

    lower = -np.abs(t)
    if lower.size < 20_000 or (threads := threads or _core.default_threads()) == 1:
        return 2 * stdtr(df, lower)
    from concurrent.futures import ThreadPoolExecutor

    parts = (np.array_split(values, threads) for values in np.broadcast_arrays(df, lower))
    with ThreadPoolExecutor(threads) as pool:  # for many groups these take as long as the fits
        return 2 * np.concatenate(list(pool.map(stdtr, *parts)))


def t_critical(level: float, df: float) -> float:
    from scipy.special import stdtrit

    check_number("level", level, 0, 1, strict=True)
    return -float(stdtrit(df, (1 - level) / 2))


def f_p(f: Any, df_top: Any, df_bottom: Any) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df_top, df_bottom, f)


def chi_squared_p(statistic: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))
