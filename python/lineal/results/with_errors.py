"""Fits whose coefficients have standard errors."""

import math
from typing import Any

import numpy as np

from lineal.common import Array, Table, frozen, lazy, ratio
from lineal.inference.distributions import t_critical, t_p
from lineal.results.fit import Fit
from lineal.results.summary import Grid, coefficient_grid
from lineal.sources.output import make_table
from lineal.text import quote_all


class FitWithErrors(Fit):
    se: Array
    df_resid: Any

    @property
    def aliased(self) -> list[str]:
        """The columns that were left out as combinations of earlier ones."""
        return [name for name, value in zip(self.names, self.coef.tolist()) if math.isnan(value)]

    @lazy
    def t(self) -> Array:
        return frozen(ratio(self.coef, self.se if self._totals.total_norm else math.nan))

    @lazy
    def p(self) -> Array:
        return frozen(t_p(self.t, self.df_resid))

    def conf_int(self, level: float = 0.95) -> Array:
        """The lower and upper limit of each coefficient."""
        margin = t_critical(level, self.df_resid) * self.se
        return np.column_stack([self.coef - margin, self.coef + margin])

    def _table(self, columns: dict[str, Any]) -> Table:
        return make_table(columns, self._data is not None and self._data.source.is_pandas)

    def coefficients(self, level: float = 0.95) -> Table:
        low, high = self.conf_int(level).T
        columns = {name: getattr(self, name).copy() for name in ("coef", "se", "t", "p")}
        return self._table({"term": self.names, **columns, "conf_low": low, "conf_high": high})

    def _coefficient_sections(self) -> list[str | Grid]:
        columns: Any = {
            "Estimate": self.coef,
            "Std. Error": self.se,
            "t value": self.t,
            "Pr(>|t|)": self.p,
        }
        sections: list[str | Grid] = [coefficient_grid(self.names, columns)]
        notes = ["Signif. codes: *** 0.001, ** 0.01, * 0.05, . 0.1"]
        if aliased := self.aliased:
            notes.append(f"Aliased, as combinations of earlier columns: {quote_all(aliased, 20)}")
        if self.df_resid <= 0:
            notes.append("There are no residual degrees of freedom, so errors are not defined.")
        return [*sections, "\n".join(notes)]
