"""The questions that every fit answers. One that has no covariance gives values, and NaN errors."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from lineal.common import Table
from lineal.inference.restrictions import Combinations
from lineal.results import answers
from lineal.results.answers import Answers, Names
from lineal.results.model import FittedModel


class Questions:
    """The doors of a fit to `answers`."""

    model: FittedModel

    def _coefficients(self) -> Answers:
        values = self.model.coefficients
        return Answers(values.copy(), np.full(len(values), np.nan), np.nan)

    def coefficients(self, level: float = 0.95) -> Table:
        """Tabulate the coefficients.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        table
            `term`, `coef`, `se`, `t`, `p`, `conf_low` and `conf_high`. The last five are NaN for a
            penalised or gradient-descent fit.

        Examples
        --------
        >>> lineal.ols("mpg ~ horsepower", auto).coefficients().shape
        (2, 7)
        """
        columns = self._coefficients().columns(self.model, level)
        return self.model.table({"term": self.model.design.names, **columns})

    def estimate(self, combinations: Combinations, level: float = 0.95) -> Table:
        """Estimate linear combinations of the coefficients, under the fit's covariance.

        Parameters
        ----------
        combinations : str, list of str or array-like
            In the coefficients' names, such as "a + 2*b" or "(a + b) / 2 - c". "a = b" stands for
            "a - b". A matrix has a column for each coefficient; a dict or a table names its own.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        table
            The columns of `coefficients`, with a row for each. One that is not estimable is NaN.

        Examples
        --------
        >>> fit = lineal.ols("mpg ~ weight + C(origin)", auto)
        >>> round(fit.estimate("C(origin)[T.3] - C(origin)[T.2]")["coef"][0], 2)
        1.36
        """
        return self.model.table(answers.estimates(self.model, combinations, level))

    def means(
        self,
        of: Names,
        by: Names | None = None,
        *,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> Table:
        """Estimate the mean response at each level of a category, as emmeans does.

        The other categories' levels have equal weight, as do both values of a number that has only
        two. Other numbers are at their means.

        Parameters
        ----------
        of : str or list of str
            The category, or several for their combinations.
        by : str or list of str, optional
            Further ones, within whose levels the means are taken.
        at : dict, optional
            By column, the value or values to use in place of the usual ones.
        level : float, default 0.95
            The confidence level.

        Returns
        -------
        table
            The levels, and `mean`, `se`, `conf_low` and `conf_high`, on the scale that was fitted.
            A mean that is not estimable is NaN. Beside absorbed effects, means have no errors.

        Examples
        --------
        >>> fit = lineal.ols("mpg ~ weight + C(origin)", auto)
        >>> fit.means("origin")["mean"].to_numpy().round(1)
        array([22.8, 23.8, 25.1])
        """
        return self.model.table(answers.means(self.model, of, by, at, level))

    def pairwise(
        self,
        of: Names,
        by: Names | None = None,
        *,
        adjust: str = "tukey",
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
    ) -> Table:
        """Compare each pair of the `means`.

        Parameters
        ----------
        of, by, at, level
            As in `means`.
        adjust : {"tukey", "holm", "bonferroni", "none"}, default "tukey"
            How `p` and the intervals allow for the number of pairs, within each level of `by`.
            With "holm", the intervals are Bonferroni's.

        Returns
        -------
        table
            `contrast`, any levels of `by`, and `coef`, `se`, `t`, `p`, `conf_low` and `conf_high`.

        Examples
        --------
        >>> list(lineal.ols("mpg ~ weight + C(origin)", auto).pairwise("origin")["contrast"])
        ['origin1 - origin2', 'origin1 - origin3', 'origin2 - origin3']
        """
        return self.model.table(answers.pairwise(self.model, of, by, at, adjust, level))
