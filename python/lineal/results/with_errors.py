"""Fits whose coefficients have standard errors."""

from __future__ import annotations

import itertools
import math

import numpy as np

from lineal.common import Array, Table, frozen, lazy, ratio
from lineal.errors import CollinearityWarning, warn
from lineal.inference import t_critical, t_p
from lineal.results.fit import Fit
from lineal.results.summary import Grid, coefficient_grid
from lineal.text import quote_all


class FitWithErrors(Fit):
    """A subclass supplies `se` and `df_resid`."""

    se: Array
    df_resid: float

    @property
    def _df(self) -> float:
        return self.df_resid

    @property
    def aliased(self) -> list[str]:
        """The columns that were left out as combinations of earlier ones."""
        return list(itertools.compress(self.names, np.isnan(self.coef).tolist()))

    @lazy
    def t(self) -> Array:
        """Each coefficient over its standard error."""
        return frozen(ratio(self.coef, self.se if self.model.totals.total_norm else math.nan))

    @lazy
    def p(self) -> Array:
        """The two-sided p-value of each coefficient."""
        return frozen(t_p(self.t, self._df))

    def conf_int(self, level: float = 0.95) -> Array:
        """Compute a confidence interval for each coefficient.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        ndarray
            A row per coefficient, with the lower and the upper limit.

        Examples
        --------
        >>> lineal.ols("mpg ~ horsepower", auto).conf_int()[1].round(3)
        array([-0.171, -0.145])
        """
        margin = t_critical(level, self._df) * self.se
        return np.column_stack([self.coef - margin, self.coef + margin])

    def coefficients(self, level: float = 0.95) -> Table:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        table
            `term`, `coef`, `se`, `t`, `p`, `conf_low` and `conf_high`.

        Examples
        --------
        >>> lineal.ols("mpg ~ horsepower", auto).coefficients().shape
        (2, 7)
        """
        low, high = self.conf_int(level).T
        columns = {name: getattr(self, name).copy() for name in ("coef", "se", "t", "p")}
        return self.model.table({"term": self.names, **columns, "conf_low": low, "conf_high": high})

    def _coefficient_sections(self) -> list[str | Grid]:
        columns = {"Estimate": self.coef, "Std. Error": self.se, "t value": self.t}
        notes = ["Signif. codes: *** 0.001, ** 0.01, * 0.05, . 0.1"]
        if aliased := self.aliased:
            notes.append(f"Aliased, as combinations of {_earlier(self)}: {quote_all(aliased, 20)}")
        if shared := _shared_effects(self):
            notes.append(
                f"{shared}. Their estimates depend on which were left out, so get no stars."
            )
        if self.df_resid <= 0:
            notes.append("There are no residual degrees of freedom, so errors are not defined.")
        involved = set(self.model.dependence.involved if self.model.dependence else ())
        grid = coefficient_grid(self.model.design, None, columns | {"Pr(>|t|)": self.p}, involved)
        return [grid, "\n".join(notes)]


def _earlier(fit: FitWithErrors) -> str:
    return "the absorbed effects and earlier columns" if fit.model.effects else "earlier columns"


def _shared_effects(fit: FitWithErrors) -> str:
    """Names the columns of the dependences, unless they are just the aliased ones."""
    dependence = fit.model.dependence
    if dependence is None or len(dependence.involved) <= len(fit.aliased):
        return ""
    return f"The data cannot tell apart {dependence.columns_in_words(fit.model.design)}"


def warn_aliased(fit: FitWithErrors) -> None:
    """Name the columns that were left out, if any were."""
    if aliased := fit.aliased:
        message = f"left out, as constant or a combination of {_earlier(fit)}: {quote_all(aliased)}"
        warn(". ".join(filter(None, [message, _shared_effects(fit)])), CollinearityWarning)
