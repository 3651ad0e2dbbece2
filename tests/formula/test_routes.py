"""Learned quantiles, offsets and contrasts equal plain columns, in every kind of model."""

import math
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, dataset, pieces

TRIAL = dataset("trial")


def learned(formula, data, **options):
    (constants,) = lineal.ols(formula, data, **options).model.design.formula.constants.values()
    return constants


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("size", [30_000, 1_111])
def test_knots_and_medians_are_exact_in_bounded_memory(seed, size, monkeypatch):
    monkeypatch.setattr("lineal.formula.quantiles.MAX_HELD", 300)
    rng = np.random.default_rng(seed)
    x = [
        rng.standard_normal(30_000) * 1e-9 + 1.7e3,
        np.sort(rng.standard_cauchy(30_000)),
        rng.integers(0, 40, 30_000) * 1.0,
        np.tile(rng.random(16), 1875) + 1e-6 * rng.random(30_000),  # in step with any sample
    ][seed % 4]
    x[rng.integers(0, 30_000, 100)] = np.nan
    counts = rng.integers(0, 4, 30_000) ** (seed // 4 * 4)
    table = pd.DataFrame({"x": x, "y": rng.random(30_000), "k": counts})
    repeated, data = np.repeat(x, counts), pieces(table, size) if size < 30_000 else table
    options = {"missing": "drop", "counts": "k" if seed > 3 else None}
    assert learned("y ~ fill(x, 'median')", data, **options) == [np.nanmedian(repeated)]
    knots = learned("y ~ bs(x, df=5, degree=1)", data, **options)
    ordered = np.sort(repeated[~np.isnan(repeated)])
    places = [Fraction(k * (len(ordered) - 1), 5) for k in range(6)]
    ends = [
        [Fraction(ordered[side(place)]) for side in (math.floor, math.ceil)] for place in places
    ]
    close(knots, [low + (high - low) * (k % 1) for (low, high), k in zip(ends, places)], 4e-16)


def test_a_stream_that_is_read_once_takes_given_knots():
    with pytest.raises(lineal.FormulaError, match="boundary="):
        lineal.ols("y ~ ns(x, 3)", iter(pieces(TRIAL, 50)))
    formula = "y ~ ns(x, knots=[3, 6], boundary=[0, 10]) + fill(gappy, 4) + offset(z)"
    singly = lineal.Accumulator(formula)
    for row in TRIAL.to_dict("records"):
        singly.add(row)
    close(singly.fit().coef, lineal.ols(formula, iter(pieces(TRIAL, 50))).coef)
    with pytest.raises(lineal.FormulaError, match="same ones"):
        lineal.ols("y ~ fill(gappy, 4)", singly)


@pytest.mark.parametrize("scale", [2.0**-40, 1, 2.0**40])
@pytest.mark.parametrize("call", ["bs", "ns"])
def test_a_spline_does_not_depend_on_its_column_s_units(scale, call):
    moved = TRIAL.assign(block=(TRIAL.block + 1_700_000_000) * scale)
    fits = [
        lineal.ols(f"y ~ {call}(block, knots=[{a!r}, {b!r}])", t)
        for t, a, b in [(TRIAL, 8, 15), (moved, 1_700_000_008 * scale, 1_700_000_015 * scale)]
    ]
    close(fits[1].coef, fits[0].coef, 1e-11)


SUMS = pd.DataFrame({"s1": [1, 0, -1], "s2": [0, 1, -1]}, ["high", "low", "mid"])
PLAIN = TRIAL.join(SUMS, on="dose").assign(rest=lambda own: own.y - own["size"])
PLAIN["id"] = np.arange(len(PLAIN)) // 2 + np.arange(len(PLAIN)) % 7 // 6 * 1000  # with singletons
OURS, THEIRS = "y ~ C(dose, Sum) * x + offset(size)", "rest ~ (s1 + s2) * x"


@pytest.mark.parametrize(
    ("model", "bar"),
    [
        (partial(lineal.ols, cov="HC3", weights="w"), ""),
        (partial(lineal.ols, cluster="block"), " | id"),
        (partial(lineal.ols, cluster="block"), " | block + site"),
        (partial(lineal.iv, cov="HC1"), " | z ~ w + visits"),
        (partial(lineal.iv, cov="HC1"), " | site | z ~ w + visits"),
        (partial(lineal.iv, cov="HC1"), " | site + block | z ~ w + visits"),
        (partial(lineal.lasso, alpha=0.05), ""),
        (lineal.ridge, ""),
        (lineal.huber, ""),
        (lineal.sgd, ""),
    ],
)
@pytest.mark.parametrize("size", [999, 30])
def test_contrasts_and_offsets_in_every_model(model, bar, size, tmp_path):
    data = PLAIN if size > len(PLAIN) else pieces(PLAIN, size)
    ours, theirs = model(OURS + bar, data), model(THEIRS + bar, data)
    ours.save(tmp_path / "fit.json")
    for fit in ours, lineal.load(tmp_path / "fit.json"):
        close(fit.coefficients()[["coef", "se"]], theirs.coefficients()[["coef", "se"]])
        close(fit.predict(PLAIN, unseen="nan"), theirs.predict(PLAIN, unseen="nan") + PLAIN["size"])
        close(fit.residuals(PLAIN), theirs.residuals(), 1e-8, 1e-10)
        if "~" in bar:
            close(fit.first_stage["z"].residuals(PLAIN), theirs.first_stage["z"].residuals())


def test_contrasts_and_offsets_in_selection_and_checks():
    for folds in 5, "loo":
        ours, theirs = (lineal.cross_validate(own, PLAIN, folds=folds) for own in (OURS, THEIRS))
        close([ours.rmse, ours.r2], [theirs.rmse, theirs.r2])
    close(lineal.ols(OURS, PLAIN).evaluate(PLAIN).r2, lineal.ols(OURS, PLAIN).r2)
    for name in "coef", "se":
        close(*(lineal.ols_by(own, PLAIN, "diet", cov="HC1")[name] for own in (OURS, THEIRS)))
        close(*(getattr(lineal.ols_rolling(own, PLAIN, 90), name) for own in (OURS, THEIRS)))
    close(
        *(
            [c.statistic for c in lineal.ols(own, PLAIN).check().values()][:7]
            for own in (OURS, THEIRS)
        )
    )
    chosen = [
        lineal.stepwise(f"y ~ {own} * diet * z + w", PLAIN) for own in ("C(dose, Poly)", "dose")
    ]
    close(*(fit.aic for fit in chosen))
    small, large = lineal.ols("y ~ x + offset(z)", PLAIN), lineal.ols("y ~ x + z", PLAIN)
    close(lineal.compare(small, large).p_change[1], large.test("z = 1").p)


def test_beside_a_wide_category():
    table = pd.concat([PLAIN] * 12).assign(shop=np.random.default_rng(0).integers(0, 600, 2040))
    ours, theirs = (lineal.ols(f"{own} + C(shop)", table, cov="HC1") for own in (OURS, THEIRS))
    close([ours.coef, ours.se], [theirs.coef, theirs.se])
    close(ours.estimate("x").se, ours.se["x"])


def test_pi_is_a_column_where_the_data_has_one(tmp_path):
    with_pi = TRIAL.assign(pi=TRIAL.z)
    close(lineal.ols("y ~ sin(pi * x)", with_pi).coef, lineal.ols("y ~ sin(z * x)", TRIAL).coef)
    lineal.ols("y ~ sin(np.pi * x)", TRIAL).save(tmp_path / "fit.json")
    fit = lineal.load(tmp_path / "fit.json")
    close(fit.predict(with_pi), fit.intercept + fit.coef["sin(pi * x)"] * np.sin(np.pi * TRIAL.x))


def test_dates_are_knots_edges_and_comparisons():
    table = TRIAL.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(TRIAL.block, "D"))
    ours = "ns(day, knots=['2024-01-09']) + I(day > '2024-01-20')"
    ours += " + cut(day, [-inf, '2024-01-05', inf])"
    theirs = "ns(block, knots=[8]) + I(block > 19) + cut(block, [0, 4, 99])"
    close(*(lineal.ols(f"y ~ {own}", table).coef for own in (ours, theirs)))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("cut(x, [2, 5, 9])", "no range.* at row 1?\\d, where column 'x' is 1."),
        ("cut(x, 4)", "its edges"),
        ("bs(x, df=2)", "df must be a whole number from 3"),
        ("bs(x, df=6, knots=[4])", "make 4 columns"),
        ("ns(x, knots=[4, 40])", "the knot 40"),
        ("ns(treated, 3)", "give it knots="),
        ("fill(gappy, 'mode')", '"mean" or "median"'),
        ("x - offset(z)", "term of its own"),
        ("x * offset(z)", "term of its own"),
        ("x + offset(log(visits))", "is not a finite number at row"),
        ("I(dose > 'low')", "compared with a column"),
        ("C(dose, contrasts='helmert')", 'contrasts="sum"'),
    ],
)
def test_bad_calls_name_their_cause(terms, message):
    with pytest.raises(ValueError, match=message):
        lineal.ols(f"y ~ {terms}", TRIAL)


@pytest.mark.parametrize("term", ["cut(x, [0, 0.1, 0.2, 0.3])", "I(x > 0.1)", "I(0.2 == x)"])
def test_a_decimal_is_on_the_same_side_of_an_edge_in_float32(term):
    table = TRIAL.assign(x=(TRIAL.block % 3 + 1) / 10)
    wide, narrow = (lineal.ols(f"y ~ {term}", table.astype({"x": own})) for own in ("f8", "f4"))
    close(narrow.coef, wide.coef)
    close([wide.predict_one(x) for x in np.float32([0.1, 0.2, 0.3])], wide.predict([0.1, 0.2, 0.3]))
