"""The result of `iv`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lineal.common import State, Table, lazy
from lineal.inference import checks
from lineal.inference.instruments import InstrumentTest, strength
from lineal.results.absorbed import AbsorbedFit, AbsorbedModel
from lineal.results.fit import Rows
from lineal.results.least_squares import LeastSquaresFit
from lineal.results.summary import Grid
from lineal.text import Formatter, p_value, quote_all


@dataclass(frozen=True, eq=False, repr=False)
class InstrumentedFit(LeastSquaresFit):
    """The result of `lineal.iv`. Residuals and predictions use the columns, not their first stages.

    Attributes
    ----------
    stages, tests
        What `first_stage` and `iv_tests` give. They may change in any release.

    Examples
    --------
    >>> lineal.iv("mpg ~ year | horsepower ~ cylinders", auto).names
    ['Intercept', 'horsepower', 'year']
    """

    stages: Mapping[str, LeastSquaresFit]
    tests: Sequence[InstrumentTest]

    _kind = "iv"
    title = "Two-stage least squares"

    @property
    def first_stage(self) -> dict[str, LeastSquaresFit]:
        """By the name of each instrumented column, its fit on the instruments and other terms."""
        return dict(self.stages)

    def iv_tests(self) -> Table:
        """Test the instruments. As in fixest, the tests are classical under any covariance.

        Returns
        -------
        table
            `test`, `term`, `statistic`, `df1`, `df2` and `p`. The rows are the first-stage F of
            each instrumented column, Wu-Hausman and Sargan, which is NaN with no spare instrument.

        Examples
        --------
        >>> list(lineal.iv("mpg ~ year | horsepower ~ cylinders", auto).iv_tests()["test"])
        ['Weak instruments', 'Wu-Hausman', 'Sargan']
        """
        names, terms, *numbers = zip(*self.tests)
        values = [list(names), list(terms), *(np.array(own, float) for own in numbers)]
        return self.model.table(dict(zip(InstrumentTest._fields, values)))

    @property
    def r2(self) -> float:
        """1 - `rss` / `tss`, which is negative where the fit is further off than the mean."""
        return self.model.totals.r2()

    @property
    def loglik(self) -> float:
        """NaN, as are `aic` and `bic`: this fit makes no likelihood greatest."""
        return math.nan

    def _require_least_squares(self, work: str) -> None:
        raise ValueError(f"{work} assumes least squares, and this fit has instruments. Use test()")

    def _require_leverage(self, work: str) -> None:
        raise ValueError(f"{work} needs each row's leverage, which iv does not have")

    @lazy
    def _strengths(self) -> list[InstrumentTest]:
        return [strength(self.stages[own.term].model.estimate, own) for own in self.tests[:-2]]

    def _checks(self, data: Rows) -> checks.Checks:
        return checks.check_instruments(
            self.model.estimate, self._strengths, self.tests[-1], self.n
        )

    def _sections(self, number: Formatter) -> list[str | Grid]:
        rows = [["", "Statistic", "DF", "p"]]
        for name, term, statistic, df1, df2, p in self.tests:
            if df1:
                df = f"{df1:,.0f}" if math.isnan(df2) else f"{df1:,.0f} and {df2:,.0f}"
                rows.append(
                    [f"{name} ({term})" if term else name, number(statistic), df, p_value(p)]
                )
        sections = [*super()._sections(number), Grid("Classical tests of the instruments", rows)]
        weak = [own.term for own in self._strengths if own.statistic < checks.MIN_FIRST_STAGE_F]
        if weak:
            sections.append(
                f"The instruments are weak for {quote_all(weak)}: do not trust the errors."
            )
        return sections

    def _state(self) -> State:
        stages = [[name, stage._state()] for name, stage in self.stages.items()]
        return super()._state() | {"stages": stages, "tests": list(map(list, self.tests))}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls._model_from(state)
        kind = AbsorbedFit if model.effects else LeastSquaresFit
        stages = {name: kind._from_state(stage) for name, stage in state["stages"]}
        return cls(model, stages, [InstrumentTest(*test) for test in state["tests"]])


@dataclass(frozen=True, eq=False, repr=False)
class AbsorbedInstrumentedFit(InstrumentedFit, AbsorbedFit):
    """The result of `lineal.iv` with absorbed effects.

    Examples
    --------
    >>> lineal.iv("mpg ~ 1 | year | horsepower ~ cylinders", auto).fixed_effects().shape
    (13, 3)
    """

    model: AbsorbedModel

    _kind = "absorbed_iv"
