import datetime
import gzip
import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lineal
from support import close, mixed_table, pieces

TABLE = mixed_table()
FORMULA = "y ~ log(x) + z * h + g + C(k)"


def written(path, content):
    path.write_bytes(content)
    return path


def parquet(path, table):
    table.to_parquet(path)
    return path


def many_files(folder):
    for number, piece in enumerate(pieces(TABLE, 35)):
        piece[TABLE.columns[:: 1 if number % 2 else -1]].to_csv(
            folder / f"part-{number}.csv", index=False
        )
    return str(folder / "part-*.csv")


CSV = TABLE.to_csv(index=False).encode()
SOURCES = {
    "pandas": lambda _: TABLE,
    "nullable": lambda _: TABLE.convert_dtypes(),
    "arrow_backed": lambda _: TABLE.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda _: TABLE.astype({"g": "category", "h": object, "k": "category"}),
    "polars": lambda _: pl.from_pandas(TABLE),
    "polars_categorical": lambda _: pl.from_pandas(TABLE).cast(
        {"g": pl.Categorical, "h": pl.Enum(["p", "q", "r"]), "k": pl.Float32}
    ),
    "lazy": lambda _: pl.from_pandas(TABLE).lazy(),
    "arrow": lambda _: pa.table(TABLE),
    "arrow_reader": lambda _: pa.table(TABLE).to_reader(64),
    "arrays": lambda _: {name: np.array(values) for name, values in TABLE.to_dict("list").items()},
    "lists": lambda _: TABLE.to_dict("list"),
    "records": lambda _: TABLE.to_dict("records"),
    "structured": lambda _: TABLE.to_records(),
    "tables": lambda _: [TABLE[:0], *pieces(TABLE, 7)],
    "generator": lambda _: (piece for piece in pieces(TABLE, 133)),
    "csv": lambda folder: written(folder / "a[1].csv", CSV),
    "tsv": lambda folder: written(folder / "a.tsv", CSV.replace(b",", b"\t")),
    "gzip": lambda folder: written(folder / "a.csv.gz", gzip.compress(CSV)),
    "byte_stream": lambda _: io.BytesIO(CSV),
    "text_stream": lambda _: io.StringIO(CSV.decode()),
    "parquet": lambda folder: parquet(folder / "a.parquet", TABLE),
    "glob": many_files,
    "dask": lambda _: dd.from_pandas(TABLE, npartitions=5),
    "accumulator": lambda _: lineal.accumulate(FORMULA, pieces(TABLE, 90)),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_one_answer(source, tmp_path, small_blocks):
    q, dummies = TABLE.h == "q", pd.get_dummies(TABLE[["g", "k"]].astype(str), drop_first=True)
    X = np.column_stack(
        [np.ones(len(q)), np.log(TABLE.x), TABLE.z, q, dummies, TABLE.z * q]
    ).astype(float)
    coefficients, rss, *_ = np.linalg.lstsq(X, TABLE.y)
    fit = lineal.ols(FORMULA, SOURCES[source](tmp_path))
    assert fit.names[3:] == [
        "h[T.q]",
        "g[T.c]",
        "g[T.d]",
        "g[T.late]",
        "C(k)[T.2]",
        "C(k)[T.3]",
        "z:h[T.q]",
    ]
    close([*fit.coef, fit.rss], [*coefficients, *rss], 1e-10)
    if source != "accumulator":
        close(fit.predict(SOURCES[source](tmp_path)), X @ coefficients, atol=1e-11)


def test_dates_count_as_days_in_every_source(tmp_path):
    dates = [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in TABLE.x * 50]
    table = pd.DataFrame({"y": TABLE.y, "t": pd.to_datetime(dates)})
    table.to_csv(tmp_path / "a.csv", index=False)
    expected = np.polyfit([(d - datetime.date(1970, 1, 1)).days for d in dates], TABLE.y, 1)[::-1]
    zoned = table.assign(t=table.t.dt.tz_localize("UTC").dt.tz_convert("Etc/GMT-3"))
    for data in (
        table,
        zoned,
        table.astype({"t": str}),
        {"y": TABLE.y, "t": dates},
        pl.DataFrame({"y": TABLE.y, "t": dates}),
        tmp_path / "a.csv",
    ):
        fit = lineal.ols("y ~ t", data)
        close(fit.coef, expected, 1e-9)
        close(
            [fit.predict_one({"t": t}) for t in ("1970-01-03", datetime.date(1970, 1, 3))],
            [expected @ [1, 2]] * 2,
            1e-9,
        )


def test_nulls_of_every_kind_are_missing():
    table = TABLE.assign(
        k=TABLE.k.where(TABLE.x > 2).astype("Int64"),
        h=TABLE.h.where(TABLE.z < 1),
        b=(TABLE.z > 0).astype("boolean").where(TABLE.x < 8),
    )
    expected = lineal.ols("y ~ k + h + b", table.dropna())
    for data in (
        table,
        table.astype(object),
        pl.from_pandas(table),
        pa.table(table),
        table.to_dict("list"),
    ):
        fit = lineal.ols("y ~ k + h + b", data, missing="drop")
        close(fit.coef, expected.coef)
        assert fit.dropped == table[["k", "h", "b"]].isna().sum().to_dict()
        assert (np.isnan(fit.predict(data)) == table.isna().any(axis=1)).all()


def test_level_order():
    declared = TABLE.assign(h=pd.Categorical(TABLE.h, ["unused", "q", "p"]), k=TABLE.k * 5)
    assert lineal.ols("y ~ h + C(k)", declared).names == [
        "Intercept",
        "h[T.p]",
        "C(k)[T.10]",
        "C(k)[T.15]",
    ]
    gaps = TABLE.assign(y=TABLE.y.where(TABLE.g != "b"))
    assert lineal.ols("y ~ g", gaps, missing="drop").names == ["Intercept", "g[T.d]", "g[T.late]"]


def test_a_column_may_not_change_kind():
    with pytest.raises(lineal.DataError, match="'k' holds numbers in one part"):
        lineal.ols("y ~ k", [TABLE, TABLE.assign(k=TABLE.g)])
    with pytest.raises(lineal.DataError, match="'x' looks like numbers.*row 1"):
        lineal.ols("y ~ x", {"y": [1, 2, 3], "x": [1.5, "n.d.", 2]})


def test_a_stream_says_when_it_cannot_be_read_again():
    with pytest.raises(lineal.DataError, match="only once"):
        lineal.ols("y ~ x", iter([TABLE])).check()
    with pytest.raises(lineal.DataError, match="only once"):
        lineal.ols("y ~ x", io.BytesIO(CSV), cov="HC1")


def test_side_arrays_follow_the_batches():
    expected = lineal.ols("y ~ x", TABLE, weights="k", cluster="g").se
    close(lineal.ols("y ~ x", pieces(TABLE, 33), weights=TABLE.k, cluster=TABLE.g).se, expected)
    with pytest.raises(lineal.DataError, match="400 rows but weights has 401"):
        lineal.ols("y ~ x", pieces(TABLE, 33), weights=np.ones(401))


def test_shuffled_pandas_rows_are_not_paired_silently():
    with pytest.raises(lineal.DataError, match="different orders"):
        lineal.ols(TABLE[["x"]], TABLE.y[::-1])


def test_progress_goes_to_standard_error(tmp_path, capsys):
    lineal.ols("y ~ x", written(tmp_path / "a.csv", CSV), progress=True)
    captured = capsys.readouterr()
    assert ("400 rows" in captured.err, captured.out) == (True, "")


def test_an_unstable_polars_call_that_changes_is_named(tmp_path, monkeypatch):
    table = pl.DataFrame({"x": [1, 2, 3], "y": [1, 2, 4]})
    fit = lineal.ols("y ~ x", table)

    def register_first_only(source, schema):
        return next(source()).lazy()

    monkeypatch.setattr("polars.io.plugins.register_io_source", register_first_only)
    with pytest.raises(ImportError, match="register_io_source has changed in Polars"):
        fit.predict_to([table, table], tmp_path / "a.parquet")
    assert not list(tmp_path.iterdir())
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(ImportError, match="collect_batches has changed in Polars"):
        lineal.ols("y ~ x", table.lazy())
