"""A verdict on each assumption of least squares.

With enough rows every test rejects, so a check fails only if its departure is both significant
and large enough to matter.
"""

import html
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal.common import Number
from lineal.design import FittedRows
from lineal.errors import Message
from lineal.inference import advice
from lineal.inference.anova import vif
from lineal.inference.distributions import chi_squared_p, f_p, t_p
from lineal.inference.estimate import Estimate
from lineal.inference.instruments import InstrumentTest
from lineal.inference.residual_sums import ResidualSums, residual_sums, white_width
from lineal.inference.shapiro import SHAPIRO_MAX_ROWS, shapiro_wilk
from lineal.inference.subspace import RestrictedEstimate
from lineal.text import align, number, p_value, printable, quote, quote_all

Freedom = float | tuple[float, float]

SIGNIFICANCE = 0.01
_TELLING = 0.05  # a reader takes any smaller p for a problem, so an "ok" beside it is explained
MIN_EXPLAINED = 0.005  # of the residuals' or their squares' variation
MIN_CORRELATION = 0.05
MIN_SKEWNESS, MIN_KURTOSIS = 0.25, 0.5
MAX_VIF = 10
MIN_FIRST_STAGE_F = 10
ROWS_PER_PREDICTOR = 20


class Check(NamedTuple):
    """The verdict on one assumption.

    Attributes
    ----------
    statistic, df, p : float
        Those of the test, or NaN. An F test has a pair as its `df`.
    ok : bool or None
        False if the departure is both significant and large. None if the test does not apply.
    advice : str
        What to do, or why the test was not run.

    Examples
    --------
    >>> lineal.ols("mpg ~ weight", auto).check()["reset"].ok
    False
    """

    statistic: float
    df: Freedom
    p: float
    ok: bool | None
    advice: str

    @property
    def verdict(self) -> str:
        """`ok` in a word."""
        return {True: "ok", False: "PROBLEM", None: "not run"}[self.ok]


class Checks(Mapping[str, Check]):
    """Each assumption's `Check` by its key. It prints as a table, with advice.

    Examples
    --------
    >>> list(lineal.ols("mpg ~ weight", auto).check())[:3]
    ['reset', 'breusch_pagan', 'white']
    """

    def __init__(self, checks: dict[str, Check]) -> None:
        self._checks = checks

    def __getitem__(self, key: str) -> Check:
        return self._checks[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._checks)

    def __len__(self) -> int:
        return len(self._checks)

    def __repr__(self) -> str:
        rows = [["Assumption", "Verdict", "Statistic", "p"]]
        for key, check in self.items():
            statistic = "" if math.isnan(check.statistic) else number(check.statistic)
            p = "" if math.isnan(check.p) else p_value(check.p)
            rows.append([TITLES[key], check.verdict, statistic, p])
        header, *lines = align(rows, (0, 1))
        out, said = [header], ""
        for line, check in zip(lines, self.values()):
            out.append(line)
            if (not check.ok or check.p < _TELLING) and check.advice != said:
                out += [f"    {part}" for part in textwrap.wrap(printable(check.advice), 76)]
            said = "" if check.ok else check.advice
        return "\n".join(out)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def _not_run(reason: str) -> Check:
    return Check(math.nan, math.nan, math.nan, None, f"Not run: {reason}.")


def _weighed(statistic: float, df: Freedom, p: Number, is_large: bool, remedy: str) -> Check:
    if math.isnan(p):
        return _not_run("there are too few rows")
    if p >= _TELLING:
        remedy = "No sign of a problem."
    elif p >= SIGNIFICANCE:
        remedy = f"Among so many checks, a p above {SIGNIFICANCE} may well be chance."
    elif not is_large:
        remedy = "Detectable, but too small to matter."
    return Check(float(statistic), df, float(p), bool(p >= SIGNIFICANCE or not is_large), remedy)


def _may_transform(estimate: Estimate, summed: ResidualSums) -> bool:
    return estimate.design.formula.response.is_column and not summed.sums["not_positive"]


def _reset(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    products, projections = summed.sums["curve_products"], summed.sums["curve_projections"]
    scales = np.sqrt(np.maximum(np.diag(products), 1e-300))
    unexplained = products - projections @ projections.T
    values, vectors = np.linalg.eigh(unexplained / np.outer(scales, scales))
    is_new = values > 1e-11
    if not is_new.any() or not estimate.solution.kept():
        return _not_run("powers of the fitted values add nothing to this model")
    effects = summed.sums["curve_residuals"] / scales @ vectors
    gain = float((effects[is_new] ** 2 / values[is_new]).sum())
    total, df = summed.sums["powers"][1], (int(is_new.sum()), estimate.df_resid - int(is_new.sum()))
    if df[1] < 1:
        return _not_run("there are too few rows")
    statistic = gain / df[0] / (max(total - gain, 1e-300) / df[1])
    is_large = gain > MIN_EXPLAINED * total
    remedy = advice.on_curvature(estimate, _may_transform(estimate, summed))
    return _weighed(statistic, df, f_p(statistic, *df), is_large, remedy)


def _variance_test(estimate: Estimate, summed: ResidualSums, factor: _core.Factor, n: int) -> Check:
    """Koenker's studentized form: n R^2 of the squared residuals."""
    solution = _core.solve(factor, True, 0)
    df = solution.rank() - 1
    if df == 0 or solution.rank() >= factor.rows:
        return _not_run("there are too few rows" if df else "there are no predictors")
    statistic = n * solution.r_squared()
    is_large = statistic - df > MIN_EXPLAINED * n
    remedy = advice.on_unequal_variance(estimate, _may_transform(estimate, summed))
    return _weighed(statistic, df, chi_squared_p(statistic, df), is_large, remedy)


def _breusch_pagan(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    squares = summed.squares.with_contrasts(estimate.design)
    return _variance_test(estimate, summed, squares.select(estimate.design), n)


def _white(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    if summed.white is not None:
        return _variance_test(estimate, summed, summed.white[0], n)
    if width := white_width(estimate):
        return _not_run(f"its {width:,} columns would cost too much")
    return _not_run("there are no predictors")


def _excess_correlation(estimate: Estimate, summed: ResidualSums, n: int) -> float:
    """That of neighbouring residuals, less what fitting this design gives to independent errors.

    The residuals of a group sum to zero, for instance, so those of small groups alternate.
    """
    expected = 2.0
    if summed.end_probes.size:
        expected = (2 * (n - 1) - summed.sums["row_differences"]) / estimate.df_resid
    return (expected - summed.sums["differences"] / summed.sums["powers"][1]) / 2


def _durbin_watson(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    """The p-value is two-sided, from the normal law about the statistic's mean for this design."""
    statistic = summed.sums["differences"] / summed.sums["powers"][1]
    correlation = _excess_correlation(estimate, summed, n)
    p = math.erfc(abs(correlation) * math.sqrt((estimate.df_resid + 2) / 2))
    is_large = abs(correlation) > MIN_CORRELATION
    return _weighed(statistic, math.nan, p, is_large, advice.on_serial_correlation(estimate))


def _breusch_godfrey(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    total, projection = summed.sums["powers"][1], summed.sums["lag_projection"]
    unexplained = total - summed.last_e**2 - projection @ projection
    if estimate.df_resid < 2 or unexplained <= 1e-12 * total:
        return _not_run("there are too few rows")
    share = summed.sums["lag_products"] ** 2 / unexplained / total
    is_large, remedy = share > MIN_CORRELATION**2, advice.on_serial_correlation(estimate)
    check = _weighed(n * share, 1, chi_squared_p(n * share, 1), is_large, remedy)
    if (
        check.ok is False
        and n < 20 * estimate.solution.rank()
        and _durbin_watson(estimate, summed, n).ok
    ):
        return check._replace(ok=True, advice="Fitting so many columns accounts for this.")
    return check


def _shape(summed: ResidualSums, n: int) -> tuple[float, float, bool]:
    """Skewness, excess kurtosis, and whether either is large."""
    mean, second, third, fourth = summed.sums["powers"] / n
    variance = max(second - mean**2, 1e-100)
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2 - 3
    return skewness, kurtosis, abs(skewness) > MIN_SKEWNESS or abs(kurtosis) > MIN_KURTOSIS


def _jarque_bera(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    skewness, kurtosis, is_large = _shape(summed, n)
    statistic = n / 6 * (skewness**2 + kurtosis**2 / 4)
    remedy = advice.on_shape(_may_transform(estimate, summed))
    return _weighed(statistic, 2, chi_squared_p(statistic, 2), is_large, remedy)


def _shapiro(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    if not 3 <= n <= SHAPIRO_MAX_ROWS:
        return _not_run(f"it is defined for 3 to {SHAPIRO_MAX_ROWS:,} rows")
    residuals = np.concatenate(summed.residuals)
    if np.ptp(residuals) < 1e-10:
        return _not_run("the residuals are all equal")
    statistic, p = shapiro_wilk(residuals)
    is_large = statistic < 0.995 or _shape(summed, n)[2]
    remedy = advice.on_shape(_may_transform(estimate, summed))
    return _weighed(statistic, math.nan, p, is_large, remedy)


def _outliers(estimate: Estimate, summed: ResidualSums, n: int) -> Check:
    """The p-value has Bonferroni's correction, as in `car::outlierTest`."""
    outlier, influential, df = summed.outlier, summed.influential, estimate.df_resid - 1
    p, is_large = np.minimum(1, n * t_p(outlier.size, df)), outlier.size**2 > MIN_EXPLAINED * df
    problem = f"The residual at {outlier.place} is {number(outlier.size, 3)} deviations out. "
    check = _weighed(outlier.size, df, p, is_large, Message(problem, advice.LOOK_AT_ROW))
    if summed.decisive and check.ok is not False:
        problem = (
            f"The leverage at {summed.decisive} is 1: that row sets a slope by itself, so no error "
            "in it could show. Check it, or gather more rows like it."
        )
        return check._replace(ok=False, advice=problem)
    if check.ok and influential.size > 1:
        problem = f"Cook's distance is {number(influential.size, 3)} at {influential.place}. "
        return check._replace(ok=False, advice=Message(problem, advice.LOOK_AT_ROW))
    return check


def _collinearity(estimate: Estimate) -> Check:
    if not estimate.design.width:
        return _not_run("there are no predictors")
    if isinstance(estimate, RestrictedEstimate):
        return _not_run("variance inflation is not defined under bounds or constraints")
    if estimate.dependence is not None:
        is_aliased = np.isnan(estimate.coefficients)
        names = quote_all(np.array(estimate.design.names)[is_aliased])
        involved = estimate.dependence.columns_in_words(estimate.design)
        problem = f"Aliased: {names}. The data does not determine the effects of {involved}."
        return Check(math.inf, math.nan, math.nan, False, problem)
    table, triangle = vif(estimate), estimate.solution.triangle()
    per_column = table["vif"] ** (1 / table["df"])
    worst, largest = table["term"][per_column.argmax()], float(per_column.max())
    facts = f"The largest VIF is {number(largest, 3)} (tolerance {1 / largest:.2g}), "
    facts += f"for {quote(worst)}"
    if len(triangle) <= 1000:
        condition = np.linalg.cond(triangle / _core.column_norms(triangle))
        facts += f"; the condition number is {number(condition, 3)}"
    if largest <= MAX_VIF:
        return Check(largest, math.nan, math.nan, True, f"{facts}.")
    remedy = Message(f"{facts}. ", advice.on_inflation(estimate))
    return Check(largest, math.nan, math.nan, False, remedy)


def _sample_size(estimate: Estimate, n: int) -> Check:
    per_predictor = (n - estimate.num_absorbed) / max(1, len(estimate.solution.kept()))
    ok = per_predictor >= ROWS_PER_PREDICTOR
    rule = f"The rule of thumb is {ROWS_PER_PREDICTOR} rows per predictor."
    remedy = rule if ok else Message(f"{rule} ", advice.on_few_rows(estimate))
    return Check(per_predictor, math.nan, math.nan, ok, remedy)


# By key: its title, and its test on the residuals if it has one.
_CHECKS: dict[str, tuple[str, Callable[[Estimate, ResidualSums, int], Check] | None]] = {
    "reset": ("Linearity (RESET)", _reset),
    "breusch_pagan": ("Equal variance (Breusch-Pagan)", _breusch_pagan),
    "white": ("Equal variance (White)", _white),
    "durbin_watson": ("Independence (Durbin-Watson)", _durbin_watson),
    "breusch_godfrey": ("Independence (Breusch-Godfrey)", _breusch_godfrey),
    "jarque_bera": ("Normality (Jarque-Bera)", _jarque_bera),
    "shapiro": ("Normality (Shapiro-Wilk)", _shapiro),
    "collinearity": ("Collinearity (largest VIF)", None),
    "outliers": ("Outliers (largest studentized)", _outliers),
    "sample_size": ("Rows per predictor", None),
}
TITLES = {key: title for key, (title, _) in _CHECKS.items()}
TITLES |= {
    "weak_instruments": "Instruments' strength (least F)",
    "sargan": "Instruments' validity (Sargan)",
}

_WITHIN_LEVELS = _not_run(
    "absorbed effects make the residuals within a level correlated by themselves. Clustered errors "
    "allow for any correlation there"
)
_UNFIT_FOR_EFFECTS = {
    "reset": _not_run("the fitted values hold the absorbed effects. Add a square, and test it"),
    "durbin_watson": _WITHIN_LEVELS,
    "breusch_godfrey": _WITHIN_LEVELS,
}


def check(estimate: Estimate, rows: FittedRows) -> Checks:
    """A verdict on each assumption, from one pass."""
    totals, n = rows.totals, rows.totals.counts.n
    checks = {"collinearity": _collinearity(estimate), "sample_size": _sample_size(estimate, n)}
    if estimate.df_resid >= 1 and totals.residual_norm > totals.rounding / 16:
        sums = residual_sums(
            estimate, rows.in_order() if rows.data.source.has_stable_order else rows
        )
        checks |= {key: test(estimate, sums, n) for key, (_, test) in _CHECKS.items() if test}
        if rows.data.witness and rows.data.witness.is_reordered:
            unordered = _not_run("the rows come in another order each time that they are read")
            checks |= {"durbin_watson": unordered, "breusch_godfrey": unordered}
        if estimate.num_absorbed:
            checks |= _UNFIT_FOR_EFFECTS
    skipped = _not_run("the fit is exact, so there are no residuals")
    return Checks({key: checks.get(key, skipped) for key in _CHECKS})


def check_instruments(
    estimate: Estimate, strengths: Sequence[InstrumentTest], sargan: InstrumentTest, n: int
) -> Checks:
    """For two-stage least squares, whose residuals do not suit the tests of least squares."""
    weakest = min(strengths, key=lambda test: test.statistic)
    is_strong = bool(weakest.statistic >= MIN_FIRST_STAGE_F)
    remedy = f"The rule of thumb is a first-stage F of {MIN_FIRST_STAGE_F}."
    if not is_strong:
        remedy += f" The estimate for {quote(weakest.term)} is biased, and its error is too small."
    validity = _not_run("there are no more instruments than instrumented columns")
    if sargan.df1:
        doubt = "The instruments disagree, so some may affect the response directly."
        validity = _weighed(sargan.statistic, sargan.df1, sargan.p, True, doubt)
    strength = Check(weakest.statistic, (weakest.df1, weakest.df2), weakest.p, is_strong, remedy)
    checks = {"weak_instruments": strength, "sargan": validity}
    checks |= {"collinearity": _collinearity(estimate), "sample_size": _sample_size(estimate, n)}
    skipped = _not_run("the tests on residuals assume least squares, and this fit has instruments")
    return Checks(checks | {key: skipped for key in _CHECKS if key not in checks})
