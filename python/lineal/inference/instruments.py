"""Two-stage least squares and its tests, from the factor of all the columns."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Array, ratio
from lineal.design import Design, DesignBatch, LinearPredictor
from lineal.errors import DataError
from lineal.factors import LabelledFactor
from lineal.factors.parts import column_noise, factor_like, triangle_of
from lineal.formula import Key
from lineal.inference.bread import Bread
from lineal.inference.combinations import f_test
from lineal.inference.distributions import chi_squared_p, f_p
from lineal.inference.estimate import Estimate
from lineal.text import plural, quote_all


class InstrumentTest(NamedTuple):
    """A row of `iv_tests()`."""

    test: str
    term: str
    statistic: float
    df1: float
    df2: float
    p: float


def _f_test(name: str, term: str, effects: Array, norm: float, df: float) -> InstrumentTest:
    sigma = norm / math.sqrt(df) if df > 0 else math.nan
    f = float(np.mean(ratio(effects, sigma) ** 2)) if len(effects) else math.nan
    return InstrumentTest(name, term, f, len(effects), df, float(f_p(f, len(effects), df)))


class TwoStages:
    """`first` has the exogenous terms and then the instruments, and `second` is the model."""

    def __init__(self, factor: LabelledFactor, first: Design, second: Design) -> None:
        self.first, self.second, self._intercept = first, second, second.formula.intercept
        self._joint = factor.select_keys([*first.keys[:-1], *second.keys])
        self._own = factor.select_keys(second.keys)
        self._stage = _core.solve_leading(self._joint, first.width, self._intercept, factor.threads)
        self._num_exogenous = sum(
            len(own.columns) for own in first.layout if own.term in second.formula.terms
        )
        self.instrumented = [
            column
            for term, columns, _ in second.layout
            if term in second.formula.instrumented
            for column in columns
        ]
        # In the coordinates of the first stage, the columns' projections are a few rows.
        triangle, noise = triangle_of(self._stage.all_effects()), column_noise(self._own)
        means = (self._own.means_high, self._own.means_low) if self._intercept else None
        projected = factor_like(self._own.weights[0], self._own.tally, triangle, noise, means)
        self._projected = _core.solve(projected, self._intercept, factor.threads)
        self._require_identified()

    @property
    def _num_kept_exogenous(self) -> int:
        return int(np.searchsorted(self._stage.kept(), self._num_exogenous))

    def _require_identified(self) -> None:
        rank = _core.solve(self._own, self._intercept, 0).rank()
        if self._projected.rank() >= rank:
            return
        names = quote_all(self.second.column_names[j] for j in self.instrumented)
        usable = len(self._stage.kept()) - self._num_kept_exogenous
        needed = rank - self._intercept - self._num_kept_exogenous
        if usable >= needed:
            raise DataError(
                f"the instruments do not identify {names}: beside the other terms, they predict "
                "nothing of some combination of them. Add an instrument that does"
            )
        kept, columns = set(self._stage.kept()), self.first.column_names
        lost = [columns[j] for j in range(self._num_exogenous, len(columns)) if j not in kept]
        causes = (
            "absorbed effects and other terms" if self.second.formula.absorbed else "other terms"
        )
        raise DataError(
            f"there are too few instruments: {plural(usable, 'usable column')} for "
            f"{plural(needed, 'instrumented column')} ({names}). Each needs at least one",
            f", and {quote_all(lost)} adds nothing to the {causes}" if lost else "",
        )

    def solution(self) -> _core.Solution:
        """That of the projected columns, with the residuals of the columns themselves."""
        coefficients = self._projected.coefficients()
        slopes = np.nan_to_num(coefficients[self._intercept :])
        centre, _, offset = LinearPredictor.through_means(self._own, slopes, self._intercept)
        total_norm = self._stage.of_response(self._joint.width - 1).total_norm
        norm = self._own.residual_norms(centre, slopes[None], offset).item() if total_norm else 0.0
        factor = self._projected.factor()
        return _core.Solution.restore(factor, self._intercept, coefficients, norm, total_norm)

    def first_solution(self, column: int) -> _core.Solution:
        """The first stage of one of the model's columns."""
        return self._stage.of_response(self.first.width + column)

    def projection(self) -> Array:
        """Takes the centred columns of the first stage to the fitted columns of the second."""
        matrix = np.zeros((self.first.width, self.second.width))
        matrix[self._stage.kept()] = self._stage.inverse() @ self._stage.all_effects()[:, :-1]
        return matrix

    def tests(self, estimate: Estimate) -> list[InstrumentTest]:
        """Each column's first-stage F, and then Wu-Hausman and Sargan, as fixest has them."""
        tests, num_nested = [], estimate.covariance.num_nested if estimate.covariance else 0
        for column in self.instrumented:
            stage, name = self.first_solution(column), self.second.column_names[column]
            effects = stage.effects()[self._num_kept_exogenous :]
            df = stage.df_residual() + num_nested
            tests.append(_f_test("Weak instruments", name, effects, stage.residual_norm, df))
        return [*tests, self._wu_hausman(), self._sargan(estimate.solution, estimate.observations)]

    def _wu_hausman(self) -> InstrumentTest:
        """Whether the first stages' fitted values add anything to least squares."""
        joint, count, width = self._joint, self.first.width, self.second.width
        rows = joint.triangle
        if not self._intercept:
            rows = np.vstack([rows, joint.means_high * math.sqrt(joint.weights[0])])
        fitted = rows[:, :count] @ self.projection()[:, self.instrumented]
        triangle = triangle_of(np.column_stack([rows[:, count:-1], fitted, rows[:, -1]]))
        noise = column_noise(self._own)[[*range(width), *self.instrumented, width]]
        num_rows, observations, _ = joint.tally
        factor = factor_like(
            joint.weights[0], (num_rows, observations - self._intercept, 0), triangle, noise
        )
        solution = _core.solve(factor, False, 0)
        effects = solution.effects()[np.searchsorted(solution.kept(), width) :]
        return _f_test("Wu-Hausman", "", effects, solution.residual_norm, solution.df_residual())

    def _sargan(self, solution: _core.Solution, n: float) -> InstrumentTest:
        """n times the share of the residuals that the instruments explain."""
        df = self._stage.rank() - solution.rank()
        share = ratio(self._projected.residual_norm, solution.residual_norm) ** 2
        statistic = float(n * share) if df else math.nan
        p = float(chi_squared_p(statistic, df))
        return InstrumentTest("Sargan", "", statistic, df, math.nan, p)


def strength(stage: Estimate, test: InstrumentTest) -> InstrumentTest:
    """A first-stage F under the stage's own covariance, if that can give one."""
    count = int(test.df1)
    first = stage.solution.rank() - count
    directions = np.eye(stage.solution.rank())[first:]
    statistic, (_, df), p = f_test(stage, directions, stage.whitened_coefficients[first:])
    return test if math.isnan(statistic) else test._replace(statistic=statistic, df2=df, p=p)


class Residuals(NamedTuple):
    """Those of one stage, from rows that have the columns of both."""

    centre: Array
    coefficients: Array  # of (1, row - centre)

    def residuals(self, batch: DesignBatch) -> Array:
        """For each used row."""
        return _core.project(batch.rows, self.centre, self.coefficients)[0]


def on_joint_rows(
    joint: Design,
    centre: Array,
    estimate: Estimate,
    keys: Sequence[Key],
    instruments: Sequence[Key],
    projection: Array,
) -> tuple[Bread, Residuals]:
    """What a sandwich needs of one stage, whose columns and response have these `keys`.

    `projection` takes the `instruments` to the columns that the stage was fitted on.
    """
    place_of = {key: 1 + place for place, key in enumerate(joint.keys)}
    own = estimate.bread.whitener
    whitener = np.zeros((2 + joint.width, own.shape[1]))
    whitener[0] = own[0]
    whitener[[place_of[key] for key in instruments]] = projection @ own[1:-1]
    coefficients = np.zeros(len(whitener))
    coefficients[0] = -estimate.predictor.offset
    coefficients[[place_of[key] for key in keys]] = np.append(-estimate.slopes, 1)
    return Bread(centre, whitener), Residuals(centre, coefficients)
