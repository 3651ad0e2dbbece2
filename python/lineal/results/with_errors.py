"""Fits whose coefficients have standard errors."""

from __future__ import annotations

import itertools

import numpy as np

from lineal.common import Array, frozen, lazy
from lineal.errors import CollinearityWarning, DataError, warn
from lineal.inference import TestResult, t_critical, t_p
from lineal.inference.hypotheses import wald_test
from lineal.inference.restrictions import Combinations, read_equations
from lineal.results.answers import Answers
from lineal.results.fit import Fit
from lineal.results.named import named
from lineal.results.summary import Grid, coefficient_grid
from lineal.text import Formatter, quote_all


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
        return named(frozen(self.model.t_values(self.coef, self.se)), self.model.design)

    @lazy
    def p(self) -> Array:
        """The two-sided p-value of each coefficient."""
        return named(frozen(t_p(self.t, self._df)), self.model.design)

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
        if level <= 0.1:
            warn(f"conf_int takes the level and not alpha: for {1 - level:.0%}, pass {1 - level:g}")
        return np.column_stack([self.coef - margin, self.coef + margin])

    def _coefficients(self) -> Answers:
        return Answers(np.array(self.coef), np.array(self.se), self._df)

    def test(self, hypothesis: Combinations) -> TestResult:
        """Test linear restrictions by Wald's F, under the fit's covariance.

        Parameters
        ----------
        hypothesis : str, list of str or array-like
            Equations in the coefficients' names, such as "a = b, 2*c = 1". One with no right side,
            or a row of a matrix, is tested against zero.

        Returns
        -------
        TestResult
            `statistic`, `df` and `p`.

        Examples
        --------
        >>> fit = lineal.ols("mpg ~ weight + C(origin)", auto)
        >>> round(fit.test("C(origin)[T.2] = C(origin)[T.3]").p, 2)
        0.06
        """
        equations = read_equations(hypothesis, self.names)
        if (found := self.model.estimate_for(equations.multiples)) is None:
            raise DataError("release 0.1.0 saved this fit without its covariance. Fit it again")
        return wald_test(found[0], equations._replace(multiples=found[1]))

    def _coefficient_sections(self, number: Formatter) -> list[str | Grid]:
        columns = {"Estimate": self.coef, "Std. Error": self.se, "t value": self.t}
        notes = ["Signif. codes: *** 0.001, ** 0.01, * 0.05, . 0.1"]
        if aliased := self.aliased:
            notes.append(f"Aliased, as combinations of {_earlier(self)}: {quote_all(aliased, 20)}")
        if shared := _shared_effects(self):
            cause = "which were left out" if aliased else "which of many solutions was taken"
            notes.append(f"{shared}. Their estimates depend on {cause}, so get no stars.")
        if self.df_resid <= 0:
            notes.append("There are no residual degrees of freedom, so errors are not defined.")
        involved = set(self.model.dependence.involved if self.model.dependence else ())
        grid = coefficient_grid(
            self.model.design, None, columns | {"Pr(>|t|)": self.p}, number, involved
        )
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
    elif shared := _shared_effects(fit):  # a bound has chosen among equally good solutions
        warn(shared, CollinearityWarning)
