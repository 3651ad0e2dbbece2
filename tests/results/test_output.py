"""What is written keeps what it was given, and never replaces the data."""

import datetime
import decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest

import lineal
from support import close, linear_data, mixed_table

TABLE = mixed_table(n=50)
FIT = lineal.ols("y ~ x", TABLE)
NAMINGS = {
    "home": lambda path: "~/d.csv",
    "relative": lambda path: "./d.csv",
    "link": lambda path: "link",
    "glob": lambda path: "~/*.csv",
    "list": lambda path: [TABLE, path],
    "options": lambda path: lineal.csv("~/d.csv", na="?"),
    "split": lambda path: lineal.train_test_split(path)[1],
    "iterator": lambda path: iter([path]),
    "polars": pl.scan_csv,
    "dask": dd.read_csv,
    "duckdb": lambda path: duckdb.read_csv(str(path)),
    "dataset": lambda path: pyarrow.dataset.dataset(path, format="csv"),
}


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv(path := tmp_path / "d.csv", index=False)
    (tmp_path / "link").symlink_to(path)
    before = path.read_bytes()
    yield path
    assert path.read_bytes() == before


@pytest.mark.parametrize("naming", NAMINGS)
def test_the_data_is_never_overwritten(naming, path):
    with pytest.raises(lineal.DataError, match="would overwrite"):
        FIT.predict_to(NAMINGS[naming](path), "~/d.csv")
    counts = [FIT.predict_to(NAMINGS[naming](path), "~/out.tsv", keep="x") for _ in range(2)]
    assert counts[0] == counts[1] >= 10


def test_nor_by_a_query_that_hides_its_columns(tmp_path):
    for text, column in ("a\n1\n", "a"), ("x,prediction\n1,2\n", "x"):
        (tmp_path / "q.csv").write_text(text)
        with pytest.raises(lineal.DataError, match="would overwrite"):
            FIT.predict_to(pl.scan_csv(tmp_path / "q.csv").select(x=column), tmp_path / "q.csv")


def test_nor_by_an_open_file_a_saved_fit_or_a_report(path):
    fit = lineal.ols("y ~ x", "~/d.csv")
    with open(path) as file:
        for write in fit.save, fit.report, lambda out: fit.predict_to(file, out):
            with pytest.raises(lineal.DataError, match="would overwrite"):
                write("link")


@pytest.mark.parametrize(
    ("batches", "expected"),
    [
        ([[1, 2], [2.5], [3]], [1, 2, 2.5, 3]),
        ([[None], [2**60 + 1], [None]], [None, 2**60 + 1, None]),
        ([[2**60 + 1], [0.5]], [str(2**60 + 1), "0.5"]),
        ([[1], ["a"], [np.nan]], ["1", "a", None]),
        ([[True], [7]], ["true", "7"]),
        ([[1, "a", None]], ["1", "a", None]),
    ],
)
def test_a_kept_column_may_change_its_type(batches, expected, tmp_path):
    tables = [pd.DataFrame({"x": 1.0, "kept": values}) for values in batches]
    assert FIT.predict_to(tables, tmp_path / "a.parquet", keep="kept") == len(expected)
    written = pl.read_parquet(tmp_path / "a.parquet")
    assert written["kept"].to_list() == expected
    close(written["prediction"], [FIT.coef.sum()] * len(expected))
    assert [file.name for file in tmp_path.iterdir()] == ["a.parquet"]


MOMENT = datetime.datetime(2020, 1, 2, 3, 4, 5)
KEPT = {
    "Int64": pd.array([2**60 + 1, None], "Int64"),
    "Float32": pd.array([0.1, None], "Float32"),
    "boolean": pd.array([True, None], "boolean"),
    "string": pd.array(["007", None], "string"),
    "category": pd.Categorical([5, None]),
    "seconds": np.array([MOMENT, None], "M8[s]"),
    "zoned": pd.to_datetime([MOMENT, None]).tz_localize("Asia/Tokyo"),
    "duration": pd.to_timedelta(["36h", None]),
    "date": [MOMENT.date(), None],
    "decimal": [decimal.Decimal("12345678901234567.89"), None],
    "bytes": [b"ab", None],
    "list": [[1, 2], None],
    "arrow": pd.array([7, None], "int8[pyarrow]"),
}


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, pl.from_pandas])
def test_kept_columns_of_any_dtype_arrive_unchanged(convert, tmp_path):
    frame = pd.DataFrame({"x": [1, 2], **KEPT})
    for name in "a.parquet", "a.csv":
        FIT.predict_to(convert(frame), tmp_path / name, keep=list(KEPT))
    written = pl.read_parquet(tmp_path / "a.parquet").drop("prediction")
    assert written.to_dicts() == pa.table(frame).drop_columns("x").to_pylist()
    assert (
        (tmp_path / "a.csv")
        .read_text()
        .splitlines()[1]
        .startswith("1152921504606846977,0.1,true,007,5,2020-01-02T03:04:05")
    )
    assert (
        ',P1DT12H,2020-01-02,12345678901234567.89,ab,"[1, 2]",7,'
        in (tmp_path / "a.csv").read_text()
    )


def scribble(value):
    """Change whatever can be changed."""
    if isinstance(value, list) and value:
        value[0] = "scribble"
    elif isinstance(value, dict):
        value["scribble"] = 1
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[...] = 7
    elif isinstance(value, pd.DataFrame):
        value.iloc[:] = value.iloc[::-1].to_numpy()
    elif isinstance(value, tuple):
        list(map(scribble, value))


@pytest.mark.parametrize(
    "function", ["ols", "stepwise", "huber", "lasso", "sgd", "lasso_path", "ols_rolling"]
)
def test_results_share_nothing_mutable(function):
    X, y = linear_data()
    result, before = (getattr(lineal, function)(X, y) for _ in range(2))
    text = repr(before)
    for name in dir(result):
        scribble(None if name.startswith("_") else getattr(result, name, None))
    assert repr(before) == repr(getattr(lineal, function)(X, y)) == text
    assert not isinstance(result, lineal.Fit) or repr(result) == text
    assert lineal.ols(X, y).names == ["Intercept", "x0", "x1", "x2"]
