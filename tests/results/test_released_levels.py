"""Levels that release 0.1.0 spelled by their source must still meet their values.

That release saved the two `spellings` files from `accumulate(FORMULA, TABLE, folds=1)` and its fit.
"""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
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
