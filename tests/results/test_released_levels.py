"""Levels that release 0.1.0 spelled by their source must still meet their values.

That release saved the `spellings` files from `accumulate(FORMULA, TABLE, folds=1)` and its fit, and
each `levels` file from `accumulate("y ~ C(g)", three_levels(kind, source), folds=1)`.
"""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lineal
from support import REFERENCE, close

HOURS = [datetime.datetime(2020, 1, 1, hour, tzinfo=datetime.UTC) for hour in (0, 1, 15)]
EVE = datetime.datetime(2019, 12, 31, 15, tzinfo=datetime.UTC)
LEVELS = {
    "price": pl.Series([Decimal("1.50"), Decimal("2.00"), Decimal("10.25")]),
    # In Tokyo the first is midnight of the day whose midnight in UTC is the second.
    "hour": pl.Series([EVE, *HOURS]).dt.convert_time_zone("Asia/Tokyo"),
    "day": pl.Series([HOURS[0].replace(day=day) for day in (1, 2, 3)]).dt.convert_time_zone(
        "Asia/Tokyo"
    ),
    "wait": np.array([1, 2, 50], "timedelta64[h]").astype("timedelta64[ns]"),
    "delay": [pd.Timedelta(hours=hours) for hours in (-1, 0.5, 48)],
    "drink": ["cafe\u0301", "the\u0301", "eau"],
    "stamp": ["2020-01-01T00:00:00", "2020-01-01T01:00", "2020-01-01T02:00:00Z"],
    "dose": np.float32([0.1, 1000.3, 65432.1]).tolist(),
}
RNG = np.random.default_rng(0)
CODES = {name: RNG.permutation(np.arange(60) % len(own)) for name, own in LEVELS.items()}
Y = RNG.standard_normal(60)
TABLE = {"y": Y} | {
    name: [own[code] for code in CODES[name]] if isinstance(own, list) else own[CODES[name]]
    for name, own in LEVELS.items()
}
FORMULA = (
    'y ~ C(price) + C(hour, missing="level") + C(day) + C(wait) + C(delay) '
    '+ C(drink, base="the\u0301") + C(stamp) + C(dose)'
)
DUMMIES = np.hstack([np.eye(codes.max() + 1)[codes] for codes in CODES.values()])
FITTED = DUMMIES @ np.linalg.lstsq(DUMMIES, Y)[0]


def saved(kind):
    return lineal.load(REFERENCE / f"saved/version_1/spellings_{kind}.json")


def row(number):
    return {name: list(column)[number] for name, column in TABLE.items()}


def test_a_saved_fit_predicts_its_own_rows(tmp_path):
    saved("fit").save(tmp_path / "again.json")
    again = lineal.load(tmp_path / "again.json")
    for fit in saved("fit"), again, pickle.loads(pickle.dumps(again)):
        close(fit.predict(TABLE), FITTED)
        close([fit.predict_one(row(number)) for number in range(60)], FITTED)


def test_a_saved_accumulator_gains_no_second_spellings():
    accumulator = saved("accumulator").add(TABLE | {"y": 4 * Y})
    for number in range(60):
        accumulator.add(row(number))
    assert accumulator.fit().names == saved("fit").names
    close(accumulator.fit().predict(TABLE), 2 * FITTED)
    means = [2 * Y[CODES["wait"] == code].mean() for code in CODES["wait"]]
    close(lineal.ols("y ~ C(wait)", accumulator).predict(TABLE), means)


def test_merging_keeps_the_spellings_or_is_refused():
    for other in saved("accumulator"), lineal.Accumulator(FORMULA):
        close(other.merge(saved("accumulator")).add(TABLE).fit().predict(TABLE), FITTED)
    new = lineal.accumulate(FORMULA, TABLE, folds=1)
    for first, second in (new, saved("accumulator")), (saved("accumulator"), new):
        with pytest.raises(lineal.DataError, match="spelled the level '1.5' of 'C.price.'"):
            first.merge(second)


def test_a_new_fit_does_not_take_its_times_for_utc():
    times = {"y": [1, 2, 4], "hour": [hour.replace(tzinfo=None) for hour in HOURS]}
    fit = pickle.loads(pickle.dumps(lineal.ols("y ~ C(hour)", times)))
    with pytest.raises(lineal.DataError, match="not in the fitted data"):
        fit.predict({"hour": LEVELS["hour"][2:3]})


KINDS = {
    "months": pd.period_range("2020-01", periods=3, freq="M"),
    "years": pd.period_range("2020", periods=3, freq="Y"),
    "midnights": pd.date_range("2020-01-01", periods=3, tz="America/New_York"),
    "small": [Decimal("0.00000010"), Decimal("0.50000000"), Decimal("0E-8")],
}


def three_levels(kind, source):
    frame = pd.DataFrame({"y": [1.0, 2.0, 4.0] * 2, "g": list(KINDS[kind]) * 2})
    return pa.table(frame) if source == "arrow" else frame


def saved_levels(kind, source):
    return lineal.load(REFERENCE / f"saved/version_1/levels_{kind}_{source}.json")


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        *[(kind, "arrow") for kind in ("months", "years", "midnights")],
        *[(kind, "pandas") for kind in ("years", "midnights", "small")],
    ],
)
def test_periods_midnights_and_exponents_meet_their_rows(kind, source):
    rows, fit = three_levels(kind, source), saved_levels(kind, source).fit()
    close(fit.predict(rows), [1, 2, 4] * 2)
    assert saved_levels(kind, source).add(rows).fit().names == fit.names


@pytest.mark.parametrize(
    ("kind", "source"), [("months", "arrow"), ("midnights", "arrow"), ("small", "pandas")]
)
def test_merging_does_not_split_them(kind, source):
    new = lineal.accumulate("y ~ C(g)", three_levels(kind, source), folds=1)
    with pytest.raises(lineal.DataError, match="in another way"):
        saved_levels(kind, source).merge(new)


def test_a_time_from_pandas_is_not_matched_by_its_utc():
    evening = pd.DataFrame({"g": [pd.Timestamp("2020-01-01 19:00", tz="America/New_York")]})
    with pytest.raises(lineal.DataError, match="not in the fitted data"):
        saved_levels("midnights", "pandas").fit().predict(evening)
