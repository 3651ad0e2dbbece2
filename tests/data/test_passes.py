"""No row is lost or mistaken for another, in one pass or between two."""

import itertools
import os

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from polars.io.plugins import register_io_source

import lineal
from support import close, mixed_table, pieces

TABLE = mixed_table().assign(id=range(400))
LINE = np.polyfit(TABLE.x, TABLE.y, 1)[::-1]


def restless_query():
    """As a join may, it gives its rows in a new order each time."""
    frame, seeds = pl.from_pandas(TABLE), iter(range(1000))

    def read(columns, *_):
        yield frame.sample(fraction=1, shuffle=True, seed=next(seeds)).select(columns or pl.all())

    return register_io_source(read, schema=frame.schema)


def test_work_that_needs_no_order_takes_any():
    query = restless_query()
    for keywords in {"cov": "HC3"}, {"cluster": "g", "weights": "x"}:
        close(*(lineal.ols("y ~ poly(x, 2) + h", data, **keywords).se for data in (query, TABLE)))
    for keywords in {"folds": "k"}, {"folds": "loo"}, {"folds": "k", "model": lineal.huber}:
        close(*(lineal.cross_validate("y ~ x", data, **keywords).mae for data in (query, TABLE)))
    checks, expected = (lineal.ols("y ~ x", data).check() for data in (query, TABLE))
    close(checks["white"].p, expected["white"].p)
    assert checks["durbin_watson"].ok is None and "another order" in checks["durbin_watson"].advice
    small, large = (lineal.ols(formula, query) for formula in ("y ~ x", "y ~ x + z"))
    close(lineal.compare(small, large)["p_change"][1], large.p[2])


@pytest.mark.parametrize(
    "work",
    [
        lambda query: lineal.ols("y ~ x", query, cov="HAC"),
        lambda query: lineal.ols("y ~ x", query).residuals(),
        lambda query: lineal.ols("y ~ x", query).influence(),
        lambda query: lineal.ols("y ~ x", query, weights=TABLE.x.to_numpy()),
        lambda query: lineal.cross_validate("y ~ x", query),
        lambda query: lineal.cross_validate("y ~ x", query, model=lineal.huber),
        lambda query: (lambda train, test: lineal.ols("y ~ x", train).evaluate(test))(
            *lineal.train_test_split(query)
        ),
    ],
)
def test_work_that_goes_by_order_refuses_another(work):
    with pytest.raises(lineal.DataError, match="another order.*Sort the query"):
        work(restless_query())
    assert work(restless_query().sort("id")) is not None


def test_the_parts_of_a_real_join_are_disjoint_or_refused():
    ids = np.arange(300_000)
    left = pl.LazyFrame({"id": ids, "x": np.sin(ids)})
    joined = left.join(pl.LazyFrame({"id": ids[::-1], "y": np.cos(ids)}), on="id")
    close(*(lineal.ols("y ~ x", data, cov="HC3").se for data in (joined, joined.collect())))
    identity = lineal.ols("y ~ id", {"y": [0, 1], "id": [0, 1]})
    try:
        seen = [identity.predict(part) for part in lineal.train_test_split(joined)]
    except lineal.DataError as error:
        assert "another order" in str(error)
    else:
        assert np.array_equal(np.sort(np.concatenate(seen)).round(), ids)


@pytest.mark.parametrize("change", ["swap", "label"])
def test_a_change_anywhere_in_a_file_is_seen(change, tmp_path, small_blocks):
    TABLE.to_csv(tmp_path / "a.csv")
    fit = lineal.ols("y ~ x", tmp_path / "a.csv", cluster="g")
    swapped = TABLE.iloc[[*range(398), 399, 398]]
    (swapped if change == "swap" else TABLE.replace("late", "b")).to_csv(tmp_path / "a.csv")
    for work in fit.residuals, fit.check:
        with pytest.raises(lineal.DataError, match="order differs" if change == "swap" else "'g'"):
            work()


def test_arrays_that_were_reordered_in_place():
    x, y = TABLE[["x", "y"]].to_numpy().T.copy()
    fit = lineal.ols(x, y)
    x[100:], y[100:] = x[100:][::-1], y[100:][::-1]
    with pytest.raises(lineal.DataError, match="no longer"):
        fit.residuals()


@pytest.mark.parametrize("index", [None, "id"])
def test_a_stored_index_is_no_predictor(index, tmp_path):
    frame = TABLE.set_index(index or TABLE.index).query("z > 0")[["y", "x"]]
    frame.to_parquet(path := tmp_path / "a.parquet")
    sources = [path, pa.table(frame), pa.table(frame).to_reader(), pyarrow.dataset.dataset(path)]
    for data in sources + [pl.scan_parquet(path), pl.read_parquet(path)] * (index is None):
        close(lineal.ols("y ~ .", data).coef, np.polyfit(frame.x, frame.y, 1)[::-1])
    assert lineal.ols(f"y ~ . + `{index or '__index_level_0__'}`", path).rank == 3


def write_long(path, count):
    values = np.random.default_rng(0).standard_normal((count, 2))
    pl.DataFrame(values, schema=["x", "y"]).write_parquet(path, row_group_size=50_000)


@pytest.mark.parametrize(
    ("opener", "harm"),
    [
        *itertools.product([lineal.csv, pl.scan_parquet], ["truncated", "overwritten"]),
        (lineal.csv, "rewritten"),
    ],
)
def test_parquet_gives_all_its_rows_or_an_error(opener, harm, tmp_path):
    write_long(path := tmp_path / "a.parquet", 600_000)
    source = opener(path)
    assert lineal.ols("y ~ .", source).n == 600_000
    if harm == "rewritten":
        write_long(path, 700_000)
    elif harm == "truncated":
        os.truncate(path, path.stat().st_size * 3 // 5)
    else:
        content = path.read_bytes()
        path.write_bytes(content[:5_000_000] + b"\xff" * 1_000_000 + content[6_000_000:])
    try:
        assert (harm, lineal.ols("y ~ .", source).n) == ("rewritten", 700_000)
    except lineal.DataError as error:
        assert "cannot read" in str(error)


class Drained:
    """Like a queue: it has no __next__, and yet each table comes only once."""

    def __init__(self):
        self.tables = pieces(TABLE, 50)

    def __iter__(self):
        while self.tables:
            yield self.tables.pop(0)


def test_an_iterable_that_can_be_read_once():
    fit = lineal.ols("y ~ . - z - g - h - k - id", Drained())
    close([fit.n, *fit.coef], [400, *LINE])
    close(fit.predict(Drained()), LINE[0] + LINE[1] * TABLE.x)
    for work in (
        fit.check,
        lambda: lineal.ols("y ~ scale(x)", Drained()),
        lambda: lineal.select_degree("y ~ 0 + x", Drained()),
    ):
        with pytest.raises(lineal.DataError, match="only once"):
            work()


def test_a_list_of_tables_is_split_by_rows():
    train, test = lineal.train_test_split([pd.DataFrame(), *pieces(TABLE, 150)], test_size=0.25)
    counts = [lineal.ols("y ~ x", part).n for part in (train, test)]
    assert sum(counts) == 400 and abs(counts[1] - 100) <= 4


def test_a_column_that_is_removed_must_exist():
    for formula in "y ~ . - ID", "y ~ (. - g - ID)^2", "y ~ . - C(ID)", "y ~ x - x:ID":
        for data in TABLE, lineal.accumulate("y ~ .", TABLE):
            with pytest.raises(lineal.DataError, match="no column 'ID'. Did you mean 'id'"):
                lineal.ols(formula, data)
    assert "id" not in lineal.ols("y ~ . - id", lineal.accumulate("y ~ . - id", TABLE)).terms


def test_a_batch_of_gaps_in_a_text_column_costs_no_row():
    table = pd.DataFrame(
        {"a": np.arange(9.0) ** 2, "b": np.arange(9), "g": [np.nan] * 4 + ["p"] * 5}
    )
    parts = [table[:4].astype({"g": float}), table[4:]]
    close(lineal.covariance(parts), np.cov(table.a, table.b))
    with pytest.warns(UserWarning, match="'b' holds numbers in only some parts.*as text"):
        assert lineal.describe([table, table.assign(b="p")])["levels"][1] == 10


def test_compare_sees_a_column_that_was_reassigned():
    table = TABLE.copy()
    before = lineal.ols("y ~ x", table)
    table["x"] = table.z**2
    with pytest.raises(lineal.DataError, match="no longer those that were fitted"):
        lineal.compare(before, lineal.ols("y ~ x + z", table))


def test_compare_reads_a_query_once_for_both_fits():
    relation = duckdb.connect().from_df(TABLE[["x", "y"]])
    fits = lineal.ols("y ~ x", relation), lineal.ols("y ~ poly(x, 2)", relation)
    line, curve = (np.polyfit(TABLE.x, TABLE.y, degree, full=True)[1][0] for degree in (1, 2))
    close(lineal.compare(*fits)["f_change"][1], (line - curve) / (curve / 397), 1e-8)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda rows: lineal.ols(rows.select("x"), rows.select("y")), "needs a formula"),
        (lambda rows: lineal.ols_many(TABLE.x, rows), "needs a formula"),
        (lambda rows: lineal.ols("y ~ t", rows.select("y, interval 1 month as t")), "intervals"),
    ],
)
def test_a_query_that_cannot_be_used_says_why(call, cause):
    with pytest.raises(lineal.DataError, match=cause):
        call(duckdb.connect().from_df(TABLE[["x", "y"]]))


def test_the_files_of_a_parquet_folder_may_differ_in_type(tmp_path):
    table = TABLE[["y", "x", "g"]].assign(
        x=TABLE.x.round(), k=np.repeat(["01", "02", "10"], 150)[:400]
    )
    parts = [own.drop(columns="k") for _, own in table.groupby("k")]
    parts[1] = parts[1].astype({"x": int, "g": "category"}).assign(unused=1)
    for key, part in zip(("01", "02", "10"), parts):
        (tmp_path / f"k={key}").mkdir()
        part.to_parquet(tmp_path / f"k={key}" / "0.parquet", index=False)
    fit = lineal.ols("y ~ x + g + k", tmp_path)
    assert fit.names[-2:] == ["k[T.02]", "k[T.10]"]
    columns = pd.get_dummies(table.drop(columns="y"), drop_first=True).assign(one=1).astype(float)
    close(fit.predict(table), columns @ np.linalg.lstsq(columns, table.y)[0])
    parts[2].drop(columns="x").to_parquet(tmp_path / "k=10" / "0.parquet", index=False)
    with pytest.raises(lineal.DataError, match="no column 'x' in .*k=10"):
        lineal.ols("y ~ x", tmp_path)


def test_the_index_that_dask_stores_is_no_predictor():
    query = pl.from_pandas(TABLE[["y", "x"]]).with_row_index("__null_dask_index__").lazy()
    close(lineal.ols("y ~ .", query).coef, LINE)
