"""Tail probabilities. SciPy loads on first use."""

from typing import NamedTuple

import numpy as np

from lineal.common import Array, Number
from lineal.errors import check_number


class TestResult(NamedTuple):
    """An F test.

    Attributes
    ----------
    statistic : float
        The F statistic. It is NaN if the covariance of the restrictions is singular.
    df : tuple
        The number of restrictions, and the denominator's degrees of freedom.
    p : float
        The p-value.

    Examples
    --------
    >>> lineal.ols("mpg ~ weight + year", auto).test("year = 0.75").df
    (1, 389)
    """

    statistic: float
    df: tuple[int, float]
    p: float


def t_p(t: Number, df: Number) -> Array:
    """The two-sided p-value of Student's t."""
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t))


def t_critical(level: float, df: float) -> float:
    """How many standard errors an interval of this level reaches to each side."""
    from scipy.special import stdtrit

    check_number("level", level, 0, 1, strict=True)
    return -float(stdtrit(df, (1 - level) / 2))


def f_p(f: Number, df_top: Number, df_bottom: Number) -> Array:
    """The upper tail of F."""
    from scipy.special import fdtrc

    return fdtrc(df_top, df_bottom, f)


def chi_squared_p(statistic: float, df: float) -> float:
    """The upper tail of chi-squared."""
    from scipy.special import chdtrc

    return float(chdtrc(df, statistic))
