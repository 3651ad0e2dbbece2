import compileall
import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import lineal
from inputs import COLUMNS, DATA, FORMULA, PEAK, csv_file, python, table, written

AUTO = Path(__file__).parent.parent / "examples" / "auto.csv"


def by_polars_ds(path, columns=COLUMNS, **options):
    fit = polars_ds.lin_reg(*columns, target="y", add_bias=True)
    return lambda: pl.scan_csv(path, **options).select(fit).collect().item()[: len(columns)]


def by_reading(path, columns=None, **options):
    def read():
        query = pl.scan_csv(path, **options)
        for _ in (query.select(columns) if columns else query).collect_batches():
            pass

    return read


def by_copying(path):
    """Only moves the bytes from the page cache into one buffer, on one thread."""
    buffer = bytearray(4 << 20)

    def copy():
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    return {"copying its bytes": (copy, None)}


def size(path):
    return f"{path.stat().st_size / 1e6:.0f} MB"


def compressed(kind):
    def write(path):
        opened = gzip.open(path, "wb", 6) if kind == "gz" else pa.output_stream(path, "zstd")  # noqa: SIM115
        with open(csv_file(), "rb") as source, opened as target:
            shutil.copyfileobj(source, target)

    return written(f"numbers_1.csv.{kind}", write)


def test_csv_of_numbers(race):
    path = csv_file()

    def by_pandas():
        frame = pd.read_csv(path)
        return LinearRegression().fit(frame[COLUMNS], frame.y).coef_

    peers = {"polars-ds": (by_polars_ds(path), 3), "pandas, scikit-learn": (by_pandas, 4)}
    work = f"CSV, 5M × 11, four decimals, {size(path)}"
    race(work, lambda: lineal.ols(FORMULA, path).slopes, peers | by_copying(path))


STYLES = {
    "17 digits": ({}, {}, 3),
    "semicolons and decimal commas": (
        {"separator": ";", "decimal_comma": True, "float_precision": 4},
        {"separator": ";", "decimal_comma": True},
        3,
    ),
    "every cell quoted, CRLF": (
        {"quote_style": "always", "line_terminator": "\r\n", "float_precision": 4},
        {},
        None,
    ),
    "exponents": ({"float_scientific": True, "float_precision": 8}, {}, None),
}


@pytest.mark.parametrize("style", STYLES)
def test_csv_styles(race, style):
    writing, reading, target = STYLES[style]

    def write(path):
        pl.from_pandas(table(2_000_000, 10) * 7).write_csv(path, **writing)

    path = written(f"{style.split()[0]}.csv", write)
    peers = {"polars-ds": (by_polars_ds(path, **reading), target)} | by_copying(path)
    race(f"CSV, 2M × 11, {style}, {size(path)}", lambda: lineal.ols(FORMULA, path).slopes, peers)


def test_csv_two_columns(race):
    path = csv_file()
    peers = {"polars-ds": (by_polars_ds(path, ["x3"]), 2)}
    race("2 of the 11 columns", lambda: lineal.ols("y ~ x3", path).slopes, peers)


@pytest.mark.parametrize(("kind", "target"), [("gz", 1.5), ("zst", None)])
def test_csv_compressed(race, kind, target):
    path = compressed(kind)
    peers = {"polars-ds": (by_polars_ds(path), target)}
    race(f"the 11 columns as .{kind}", lambda: lineal.ols(FORMULA, path).slopes, peers)


def test_csv_in_many_files(race):
    def write(folder):
        folder.mkdir()
        for number, part in enumerate(pl.from_pandas(table(500_000, 10)).iter_slices(500)):
            part.write_csv(folder / f"{number}.csv", float_precision=4)

    pattern = str(written("parts", write) / "*.csv")
    peers = {"polars-ds": (by_polars_ds(pattern), None)}
    race("1,000 CSV files of 500 rows", lambda: lineal.ols(FORMULA, pattern).slopes, peers)


def messy_file():
    def write(path):
        rng, n = np.random.default_rng(0), 3_000_000
        frame = table(n, 5).round(3)
        frame[["x1", "x3"]] = frame[["x1", "x3"]].mask(rng.random((n, 2)) < 0.03)
        cities = [f"{name} {k}" for name in ("Zürich", "São Paulo", "Lyon") for k in range(10)]
        notes = ["", "fine", "late, but whole", 'marked "urgent"', "called twice,\nno answer"]
        texts = {"city": cities, "grade": ["low", "mid", "élevé", "top"], "note": notes}
        labels = [
            pl.Series(k, own).gather(rng.integers(0, len(own), n)) for k, own in texts.items()
        ]
        pl.from_pandas(frame).with_columns(labels).write_csv(path, null_value="NA")

    return written("messy.csv", write)


def test_csv_with_labels(race):
    path, columns = messy_file(), [*COLUMNS[:5], "city", "grade"]

    def ours():
        lineal.ols("y ~ " + " + ".join(columns), path, missing="drop")

    reading = by_reading(path, [*columns, "y"], null_values="NA")
    work = f"CSV, 3M rows: numbers, `NA`, two categories, quoted notes, accents, {size(path)}"
    race(work, ours, {"Polars, only reading": (reading, 1.5)} | by_copying(path))


def test_csv_with_timestamps(race):
    def write(path):
        seconds = np.random.default_rng(0).integers(1.5e9, 1.8e9, 5_000_000)
        frame = pl.from_pandas(table(len(seconds), 1)).with_columns(
            t=(seconds * 1000).astype("M8[ms]")
        )
        frame.write_csv(path, float_precision=4, datetime_format="%Y-%m-%d %H:%M:%S")

    path = written("times.csv", write)
    peers = {
        "Polars, only reading": (by_reading(path, try_parse_dates=True), 3),
        "the same, leaving times as text": (by_reading(path), None),
    }
    work = f"CSV, 5M rows: two numbers and a timestamp, {size(path)}"
    race(work, lambda: lineal.ols("y ~ x0 + t", path).slopes, peers)


def test_csv_wide(race):
    def write(path):
        pl.from_pandas(table(100_000, 499)).write_csv(path, float_precision=4)

    path = written("wide.csv", write)
    peers = {"Polars, only reading": (by_reading(path), 1)}
    race(f"CSV, 100,000 × 500, {size(path)}", lambda: lineal.ols("y ~ .", path).slopes, peers)


def test_csv_describe(race):
    path = csv_file()
    peers = {"Polars": (lambda: pl.read_csv(path).describe().row(3)[1:], 2)}
    race("`describe` of the 11 columns", lambda: lineal.describe(path)["sd"], peers)


def test_csv_predict_to(race):
    path, out = csv_file(), DATA / "predicted.csv"
    fit = lineal.ols(FORMULA, path)
    line = fit.intercept + sum(pl.col(name) * slope for name, slope in zip(COLUMNS, fit.slopes))
    peers = {"Polars": (lambda: pl.scan_csv(path).select(prediction=line).sink_csv(out), 2)}
    race("`predict_to` a CSV from the 11 columns", lambda: fit.predict_to(path, out), peers)


def command(*arguments):
    return lambda: subprocess.check_output([sys.executable, "-m", "lineal", *arguments])


def test_csv_command_line(race):
    script = f"""
import pandas, statsmodels.formula.api as smf
smf.ols({FORMULA!r}, pandas.read_csv({str(csv_file())!r})).fit().summary()
"""
    peers = {"pandas, statsmodels": (lambda: python(script) or None, 3)}
    race("`lineal fit` on the 11 columns", command("fit", csv_file(), FORMULA), peers)


def test_csv_small_command_line(race):
    compileall.compile_dir(Path(lineal.__file__).parent, quiet=1)  # as installing does
    peers = {
        "importing NumPy and `scipy.special`": (
            lambda: python("import scipy.special") or None,
            0.75,
        )
    }
    race("`lineal fit` on 392 rows", command("fit", AUTO, "mpg ~ weight * C(origin)"), peers)


@pytest.mark.parametrize("case", ["420 MB", "4.2 GB", "gzip", "4.2 GB pipe", "`check()`"])
def test_csv_memory(record, case):
    path = compressed("gz") if case == "gzip" else csv_file(10 if "4.2" in case else 1)
    source = "-" if "pipe" in case else str(path)
    call = f"lineal.ols({FORMULA!r}, {source!r}).{'check()' if 'check' in case else 'summary()'}"
    script = f"import lineal, time; start = time.time(); {call}; print({PEAK}, time.time() - start)"
    with subprocess.Popen(
        ["cat", path if source == "-" else "/dev/null"], stdout=subprocess.PIPE
    ) as pipe:
        peak, seconds = map(float, python(script, pipe.stdout).split())
    limit = 600 if "check" in case else 100
    record(
        f"peak memory, CSV, {case}",
        f"{peak:.0f} MB, {seconds:.2g} s",
        f"under {limit} MB",
        peak < limit,
    )


def test_parquet_memory(record):
    def peak(copies):
        rows = pl.concat([pl.scan_csv(csv_file())] * copies)
        path = written(f"numbers_{copies}.parquet", rows.sink_parquet)
        return float(
            python(f"import lineal; lineal.ols({FORMULA!r}, {str(path)!r}); print({PEAK})")
        )

    short, long = peak(1), peak(10)
    shown = f"{short:.0f} MB, {long:.0f} MB"
    record("peak memory, Parquet, 5M and 50M rows", shown, "within 15%", long < 1.15 * short)
