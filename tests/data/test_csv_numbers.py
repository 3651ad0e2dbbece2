"""A parsed number is Python's `float` of it, and a date what `datetime` makes it, to the bit."""

import datetime
import decimal
import io
import os
import random

import numpy as np
import pytest

import lineal
from lineal.sources import Request

# A long run sets this to 100,000,000.
NUM_VALUES = int(os.environ.get("LINEAL_TEST_VALUES", 120_000))
AT_A_TIME = 500_000


def read(cells, **options):
    source = lineal.csv(io.StringIO("k;x\n" + "".join(f"0;{cell}\n" for cell in cells)), **options)
    request = Request("x", "number")
    return np.concatenate([batch.columns[request] for batch in source.batches([request])])


def assert_same_bits(actual, expected, cells):
    wrong = np.flatnonzero(actual.view(np.int64) != np.array(expected).view(np.int64))
    assert [cells[row] for row in wrong[:5]] == []


def digits(rng, most):
    count = rng.randint(1, most)
    text, place = f"{rng.randrange(10**count):0{count}}", rng.randint(0, count + 1)
    return rng.choice(["", "-"]) + (text if place > count else f"{text[:place]}.{text[place:]}")


def near_tie(rng):
    """Half way between two doubles, exactly or rounded to as many digits as the core takes."""
    low = rng.uniform(1, 10) * 10.0 ** rng.randint(-3, 19)
    with decimal.localcontext(prec=80) as context:
        tie = (decimal.Decimal(low) + decimal.Decimal(np.nextafter(low, np.inf))) / 2
        context.prec = rng.choice([17, 18, 19, 20, 20, 30, 80])
        return f"{rng.choice([+tie, (+tie).next_plus(), (+tie).next_minus()]):f}"


STYLES = {
    "one word": lambda rng: digits(rng, 7),
    "two words": lambda rng: digits(rng, 15),
    "around 2^53": lambda rng: f"{2**53 + rng.randint(-999, 9999)}{rng.choice(['', '', 'e-3'])}",
    "three words": lambda rng: digits(rng, 23),
    "30 digits": lambda rng: digits(rng, 30),
    "shortest": lambda rng: repr(rng.gauss(0, 1) * 10 ** rng.randint(-5, 17)),
    "near ties": near_tie,
    "small exponents": lambda rng: f"{digits(rng, 20)}{rng.choice('eE')}{rng.randint(-25, 25)}",
    "savetxt": lambda rng: f"{rng.gauss(0, 1) * 10 ** rng.randint(-7, 20):.18e}",
    "short scientific": lambda rng: f"{rng.gauss(0, 1) * 10 ** rng.randint(-25, 25):.5E}",
    "any exponent": lambda rng: f"{digits(rng, 20)}e{rng.randint(-345, 320):+}",
    "subnormal": lambda rng: f"{rng.random() * 10 ** rng.randint(0, 17):.17f}e-324",
}


@pytest.mark.parametrize("style", STYLES)
def test_numbers_equal_float_to_the_bit(style):
    rng, left = random.Random(style), -(-NUM_VALUES // len(STYLES))
    while left:
        cells = [STYLES[style](rng) for _ in range(min(left, AT_A_TIME))]
        expected, left = list(map(float, cells)), left - len(cells)
        assert_same_bits(read(cells, decimal="."), expected, cells)
        dressed = [f'"{cell.replace(".", ",")}"\r' for cell in cells]
        assert_same_bits(read(dressed, decimal=","), expected, cells)


def test_only_what_float_takes_is_a_number():
    rng = random.Random(0)
    for _ in range(1500):
        filler = rng.choice(["12.5", "1234567.125", "0.1234567890123456789", "1.25e-03", " 3"])
        cell = list(digits(rng, 22) + rng.choice(["", "", "e-05"]))
        cell.insert(rng.randint(0, len(cell)), rng.choice(".-+e/:x9"))
        cells = [filler] * 70 + ["".join(cell)] + [filler] * 3
        try:
            expected = list(map(float, cells))
        except ValueError:
            with pytest.raises(lineal.DataError, match="at line 72 "):
                read(cells, decimal=".")
        else:
            assert_same_bits(read(cells, decimal="."), expected, cells)


def test_a_percentage_is_rounded_once():
    rng = random.Random(0)
    cells = [digits(rng, 17) for _ in range(2000)]
    expected = [float(f"{cell}e-2") for cell in cells]
    assert_same_bits(read([f"{cell}%" for cell in cells], decimal="."), expected, cells)


@pytest.mark.parametrize(
    "form",
    [
        *["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%Y-%m-%dT%H:%M%z", "%Y-%m"],
        *["%Y-%m-%d %H:%M:%S %z", "%Y/%m/%d", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p"],
        *["%d %b %Y", "%d-%B-%Y", "%B %d, %Y", "%b %Y"],
    ],
)
def test_dates_equal_strptime_to_the_bit(form):
    rng, epoch = random.Random(form), datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    cells, expected = [], []
    for _ in range(1000):
        zone = datetime.timezone(datetime.timedelta(minutes=15 * rng.randint(-48, 48)))
        time = epoch + datetime.timedelta(days=rng.uniform(-90_000, 80_000))
        cells.append(time.astimezone(zone).strftime(form))
        time = datetime.datetime.strptime(cells[-1], form)
        expected.append(
            (time.replace(tzinfo=time.tzinfo or datetime.UTC) - epoch) / datetime.timedelta(1)
        )
    assert_same_bits(read(cells), expected, cells)
    assert_same_bits(read(cells, date_format=form), expected, cells)


@pytest.mark.parametrize(
    "cell",
    ["2023-02-29", "2020-13-01", "2020-01-01 24:00:00", "2020-01-01 10:60", "2020-01-01 1O:00:00"],
)
def test_an_impossible_date_is_refused(cell):
    with pytest.raises(lineal.DataError, match=f"'{cell}' at line 4 .*not a date"):
        read(["2020-01-01", "2020-01-02", cell])
