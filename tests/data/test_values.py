"""A value means the same, whatever its dtype, its batch or its library."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import io, sparse

import lineal
from support import close, linear_data

CODES = np.arange(60) % 3
Y = CODES + np.sin(np.arange(60))
MEANS = [Y[:-1][CODES[:-1] == code].mean() for code in range(3)]
DAY, HOUR = datetime.datetime(2020, 1, 1), datetime.timedelta(hours=1)
LEVELS = {
    "float32": ([0.1, 1000.3, 65432.1], pa.float32(), ["0.1", "1000.3", "65432.1"]),
    "long": ([2**60 + 1, 2**60 + 2, 2**60 + 3], pa.int64(), [str(2**60 + k) for k in (1, 2, 3)]),
    "decimal": (
        list(map(decimal.Decimal, ["1.50", "2.00", "10.25"])),
        pa.decimal128(9, 2),
        ["1.5", "2", "10.25"],
    ),
    "time": (
        [DAY + k * HOUR for k in range(3)],
        pa.timestamp("ns"),
        ["2020-01-01", "2020-01-01 01:00:00", "2020-01-01 02:00:00"],
    ),
    "zoned": (
        [DAY + k * HOUR for k in range(3)],
        pa.timestamp("us", "Asia/Tokyo"),
        [f"2020-01-01 {hour}:00:00+09:00" for hour in ("09", "10", "11")],
    ),
    "duration": ([HOUR, 2 * HOUR, 3 * HOUR], pa.duration("ns"), ["1:00:00", "2:00:00", "3:00:00"]),
}
LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(integer_object_nulls=True),
    "arrow_backed": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "lists": pa.Table.to_pydict,
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("kind", LEVELS)
def test_a_value_has_one_label(kind, library):
    values, dtype, labels = LEVELS[kind]
    table = pa.table({"y": Y, "g": pa.array([*(values[code] for code in CODES[:-1]), None], dtype)})
    batches = [LIBRARIES[library](part) for part in (table[:30], table[30:])]
    fit = lineal.ols("y ~ 0 + C(g)", batches, missing="drop")
    assert fit.names == [f"C(g)[{label}]" for label in labels]
    close(fit.coef, MEANS)
    for convert in LIBRARIES.values():
        close(fit.predict(convert(table[57:])), [*MEANS[:2], None])
    close([fit.predict_one(row) for row in table[:3].to_pylist()], MEANS)
    groups = lineal.ols_by("y ~ 1", batches, "g", missing="drop")
    close(groups["coef"], MEANS)


@pytest.mark.parametrize("writer", ["pandas", "polars"])
def test_times_have_the_same_labels_in_a_file(writer, tmp_path):
    table = pd.DataFrame({"y": Y, "g": DAY + CODES * HOUR})
    write = table.to_csv if writer == "pandas" else pl.from_pandas(table).write_csv
    write(tmp_path / "a.csv")
    assert lineal.ols("y ~ C(g)", tmp_path / "a.csv").names == lineal.ols("y ~ C(g)", table).names


@pytest.mark.parametrize("is_ordered", [True, False])
@pytest.mark.parametrize("levels", [[30, 4, 10], ["low", "mid", "high"]])
def test_an_arrow_dictionary_is_as_the_pandas_categorical(levels, is_ordered):
    frame = pd.DataFrame({"y": Y, "g": pd.Categorical.from_codes(CODES, levels, is_ordered)})[:-1]
    table = pa.Table.from_pandas(frame)
    forms = [table, pa.concat_tables([table[:7], table[7:]]), table.to_reader(9)]
    if is_ordered:
        forms += [{"y": table["y"], "g": table["g"]}, table.to_pandas(types_mapper=pd.ArrowDtype)]
        forms += [[frame[:2].assign(g=frame.g[:2].cat.remove_unused_categories()), frame[2:]]]
    for data in forms:
        fit = lineal.ols("y ~ 0 + g", data)
        assert fit.names == [f"g[{level}]" for level in levels]
        close(fit.coef, MEANS)


def test_masks_survive_every_way_in():
    X, y = linear_data(p=2)
    masked = np.ma.array(X[:3], mask=[[0, 0], [0, 1], [0, 0]])
    named = lineal.ols("y ~ a + b", {"a": X[:, 0], "b": X[:, 1], "y": y})
    for fit in named, lineal.ols(X, y):
        expected = np.where([1, 0, 1], X[:3] @ fit.slopes + fit.intercept, np.nan)
        for new in masked, list(masked):
            close(fit.predict(new), expected)
        close([fit.predict_one(row) for row in masked], expected)
        close([fit.predict_one(list(row)) for row in masked], expected)
    close(named.predict({"a": masked[:, 0], "b": list(masked[:, 1])}), expected)
    assert lineal.Accumulator(missing="drop").add(masked[0], 1).add(masked[1], 2).n == 1
    truths = np.ma.array([True, False, True, False], mask=[0, 0, 0, 1])
    assert (
        lineal.ols("y ~ C(t)", {"y": y[:4], "t": truths}, missing="drop").names[1] == "C(t)[T.True]"
    )
    with pytest.raises(ValueError, match="NaN"):
        lineal.sklearn.LinearRegression().fit(X, y).predict(masked)


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_time_units_survive_every_way_in(unit):
    days = np.arange(18_000, 18_060)
    times = days.astype("M8[D]").astype(f"M8[{unit}]")
    line = np.polyval(np.polyfit(days, Y, 1), days)
    masked = np.ma.array(times, mask=days == days[1])
    for fit in lineal.ols("y ~ t", {"y": Y, "t": times}), lineal.ols(times, Y):
        for new in times, times[:, None], list(times), list(times[:, None]), pd.Series(times):
            close(fit.predict(new), line)
        close(fit.predict(masked), np.where(masked.mask, np.nan, line))
        close([fit.predict_one(row) for row in (times[0], times[:1], [times[0]])], [line[0]] * 3)


def test_text_in_a_table_follows_the_rules_of_a_file(tmp_path):
    x = np.arange(91) * 12.5 + 1000
    for texts in [f"{v}" for v in x], [f" {v:,.1f}" for v in x]:
        table = pd.DataFrame({"y": np.sqrt(x), "x": [*texts[:-1], "?"]})
        table.to_csv(tmp_path / "a.csv", index=False, sep=";")
        mixed = {"y": table.y, "x": [*x[:40], *table.x[40:]]}
        for data in table, pl.from_pandas(table), pa.table(table), mixed, tmp_path / "a.csv":
            fit = lineal.ols("y ~ x", data, missing="drop")
            close(fit.coef, np.polyfit(x[:-1], np.sqrt(x[:-1]), 1)[::-1])
            assert np.isnan(fit.predict(data)).sum() == fit.n_dropped == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["1", "2", "3", "n.d."],
        ["2020-01-01", "2020-01-02", "2020-01-03", "soon"],
        ["1", "2", "3", "1,234"],
        ["1", "2.5", "3.5", "3,5"],
        ["5%", "10%", "20%", "4"],
    ],
)
def test_doubtful_text_is_refused_and_c_is_the_way_out(texts):
    table = pd.DataFrame({"y": Y, "x": texts * 15})
    with pytest.raises(lineal.DataError, match=rf"'x'.*'{texts[3]}' at row 3.*C\(\)"):
        lineal.ols("y ~ x", table)
    assert (
        len(lineal.ols("y ~ C(x)", table).names)
        == len(lineal.ols("y ~ x", table.astype({"x": "category"})).names)
        == 4
    )
    with pytest.warns(UserWarning, match="described as text"):
        assert lineal.describe(table)["levels"][1] == 4
    with pytest.warns(UserWarning, match="'x' is left out"):
        close(lineal.correlation(table.assign(z=CODES))["z"], [np.corrcoef(Y, CODES)[0, 1], 1])


def test_codes_with_leading_zeros_are_labels():
    table = pd.DataFrame({"y": Y, "zip": np.take(["02134", "10001", "94110"], CODES)})[:-1]
    close(lineal.ols("y ~ 0 + zip", table).coef, MEANS)


def test_a_period_is_the_date_of_its_start(tmp_path):
    table = pd.DataFrame({"y": Y, "t": pd.period_range("2020-01", periods=60, freq="M")})
    days = (table.t.dt.start_time - pd.Timestamp(0)).dt.days
    table.to_parquet(path := tmp_path / "a.parquet")
    queries = [pl.scan_parquet(path)] * (pl.__version__ >= "2")  # earlier ones drop the type
    for data in table, pa.table(table), table.astype(object), path, *queries:
        assert lineal.ols("y ~ 0 + C(t)", data).names[0] == "C(t)[2020-01]"
        close(lineal.ols("y ~ t", data).coef, np.polyfit(days, Y, 1)[::-1])


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order_in_any_role(order):
    def marked(values):
        return values.astype(values.dtype.newbyteorder(order))

    X, y = linear_data(n=60)
    sides = {"weights": 1 + y**2, "counts": CODES + 1, "cluster": np.arange(60) * 1000 // 7000}
    expected = lineal.ols(X, y, **sides)
    fit = lineal.ols(marked(X), marked(y), **{role: marked(own) for role, own in sides.items()})
    close([*fit.se, *fit.predict(marked(X))], [*expected.se, *expected.predict(X)])
    close(fit.predict_one(marked(X[0])), expected.predict_one(X[0]))
    close(lineal.metrics.mae(marked(y), marked(X[:, 0])), np.abs(y - X[:, 0]).mean())
    close(
        lineal.ols(
            "y ~ 0 + C(g)", pd.DataFrame({"y": marked(Y), "g": marked(CODES)}, copy=False)[:-1]
        ).coef,
        MEANS,
    )
    model = lineal.sklearn.LinearRegression().fit(marked(X), marked(y))
    close(model.predict(marked(X)), lineal.ols(X, y).predict(X))


def test_arrays_from_matlab(tmp_path):
    X, y = linear_data()
    io.savemat(tmp_path / "a.mat", {"X": X, "y": y[:, None], "S": sparse.csc_array(X)})
    saved = io.loadmat(tmp_path / "a.mat", spmatrix=False)
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
    close(lineal.ols(saved["X"], saved["y"]).coef, expected)
    close(lineal.ridge(saved["S"], saved["y"], alpha=0).coef, expected)


@pytest.mark.parametrize("kind", ["dok", "lil", "coo", "dia"])
def test_every_sparse_format(kind):
    X, y = linear_data(n=40)
    stored, fit = sparse.csr_array(X).asformat(kind), lineal.ols(X, y)
    close(lineal.ols(stored, y).coef, fit.coef)
    close(lineal.ols_many(stored, y).coef, fit.coef)
    close(fit.predict(stored), fit.predict(X))
    close(lineal.correlation(stored), np.corrcoef(X.T))
    close(lineal.describe(stored)["mean"], X.mean(axis=0))
    close(lineal.train_test_split(stored, y)[1].toarray(), lineal.train_test_split(X, y)[1])


def test_a_column_may_have_an_empty_name():
    X, y = linear_data(p=2)
    table = {"": X[:, 0], "b": X[:, 1], "y": y}
    for fit in lineal.ols("y ~ .", table), lineal.ols(pd.DataFrame(table).drop(columns="y"), y):
        close(fit.coef, lineal.ols(X, y).coef)
        close(fit.predict_one({"": 0, "b": 0}), fit.intercept)
        assert fit.check()["sample_size"].ok
    close(lineal.ols("y ~ 0 + ``", {"": list("abc" * 20)[:-1], "y": Y[:-1]}).coef, MEANS)
    close(
        lineal.ols("y ~ b", table | {"": y**2}, weights="").coef,
        lineal.ols("y ~ b", table, weights=y**2).coef,
    )
