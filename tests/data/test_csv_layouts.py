"""Where the table starts and ends in a file, and how its bytes arrive."""

import gzip
import io
import os
import re
import subprocess
import sys
import tempfile
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lineal
from lineal.sources import Request
from support import close

X = np.arange(1, 121) / 4
TABLE = pd.DataFrame({"g": [f"r{row}" for row in range(120)], "x": X, "y": (X**1.5).round(3)})
TEXT = TABLE.to_csv(index=False)
BODY = TEXT.partition("\n")[2]
LINE = np.polyfit(TABLE.x, TABLE.y, 1)[::-1]


def assert_whole(source, formula="y ~ x"):
    fit = lineal.ols(formula, source)
    assert fit.n == len(TABLE)
    close(fit.coef, LINE, 1e-10)


def test_a_file_with_no_header(save):
    for text in BODY, TEXT, "Some measurements\n\n" + BODY:
        assert_whole(save(text, names=["g", "x", "y"]))
    assert_whole(save(BODY, header=False), "x2 ~ x1")
    assert lineal.ols("y ~ x", save(BODY, names=["g", "x", "y"], header=True)).n == 119
    for call in lambda data: lineal.ols("y ~ x", data), lineal.describe, lineal.correlation:
        with pytest.raises(lineal.DataError, match="looks like data.*names=.*header=False"):
            call(save(BODY))
    with pytest.raises(lineal.DataError, match="line 1 .*header=True or header=False"):
        lineal.ols("y ~ x", save("g,x,2\n" + BODY, names=["g", "x", "y"]))
    with pytest.raises(ValueError, match="header must be True or False"):
        save(TEXT, header=0)


def test_numbers_may_name_columns(save):
    assert_whole(save("g,400.5,401.5\n" + BODY), "`401.5` ~ `400.5`")
    titles = '"Data Source","Indicators",\n\n"Last Updated","2017-11-15",\n\n'
    years = "name,1960,1961,\n" + BODY.replace("\n", ",\n")
    assert_whole(save(titles + years), "`1961` ~ `1960`")
    assert_whole(save("name,1960,1961\n" + BODY, names=["g", "x", "y"]))


LAYOUTS = {
    "runs of spaces": TABLE.to_string(index=False),
    "spaces and a tab": TABLE.to_csv(index=False, sep=" ")
    .replace(" ", "   ", 99)
    .replace("5 ", "5\t"),
    "spaces and decimal commas": TABLE.to_csv(index=False, sep=" ", decimal=","),
    "write.table": '"x" "y"\n' + "".join(f'"{g} a" {x} {y}\n' for g, x, y in TABLE.values),
    "short header": "x\ty\n" + BODY.replace(",", "\t"),
    "savetxt": "# x y\n" + "".join(f"{x:.18e} {y:.18e}\n" for _, x, y in TABLE.values),
    "a comment as wide as the table": "# by tool, v2, today\n" + TEXT,
    "titles as wide as the table": "Instrument,UV-1800,A\nOperator,Bob,B\nDate,2020-01-01,C\n\n"
    + TEXT,
    "rows end with a separator": "g,x,y\n" + BODY.replace("\n", ",\n"),
    "the header does": "g,x,y,\n" + BODY,
    "CR and a last CRLF": TEXT.replace("\n", "\r") + "\n",
    "a long preamble": "# a comment\n" * 150 + TEXT,
    "notes": TEXT + '\nSource: the bureau, 2020\n"Revised" figures\n' + "All rights reserved\n" * 9,
    "a note as wide as the table": TEXT + "Source: the bureau, Leeds, 2020\n",
    "notes at once": TEXT + '"---"\n"Dataset: deaths, 1999-2020"\n"Query Parameters:"\n',
    "padded notes": TEXT + ",,\nFigures are provisional,,\nSee the appendix,,\n,,\n",
    "a first cell like zlib": "x^2" + TEXT[1:],
    "an inch mark and a long field": TEXT.replace("r5,", '5" pipe,').replace(
        "r6,", "z" * 200_000 + ","
    ),
    "gzip in two members": gzip.compress(TEXT[:99].encode()) + gzip.compress(TEXT[99:].encode()),
    "zstd": pa.compress(TEXT.encode(), "zstd", asbytes=True),
    "UTF-16 in gzip": gzip.compress(TEXT.encode("utf-16")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, save):
    assert_whole(save(LAYOUTS[layout]))


def test_a_stray_separator_in_every_row_is_not_taken_for_row_names(save):
    with pytest.raises(lineal.DataError, match="line 2 .*3 fields, but the header has 2"):
        lineal.ols("y ~ x", save("x,y\n" + "".join(f"{k % 5},5,{k}\n" for k in range(30))))


@pytest.mark.parametrize("notes", ["", "\nSource: the bureau\n"])
def test_a_total_is_refused_with_both_ways_out(notes, save):
    text = TEXT + "Total,1815,9000\n" + notes
    with pytest.raises(lineal.DataError, match="'Total', at line 122 .*rows=120.*rows=121"):
        lineal.ols("y ~ x", save(text))
    assert_whole(save(text, rows=120))
    assert lineal.ols("y ~ x", save(text, rows=121)).n == 121
    assert (
        lineal.ols(
            "y ~ x", save(re.sub(r"r\d*9,", "Total,", text).replace("Total,30.0", "z,30.0"))
        ).n
        == 121
    )  # it is a level


@pytest.mark.parametrize("subtotal", ["New York Total", "Total New York"])
def test_subtotals_get_no_advice_that_would_keep_them(subtotal, save):
    text = f"g,x,y\na,1,2\na Total,1,2\nNew York,2,4\n,3,6\n{subtotal},5,10\nGrand Total,6,12\n"
    with pytest.raises(lineal.DataError, match=f"subtotals, such as '{subtotal}'; to keep it"):
        lineal.ols("y ~ x", save(text))


@pytest.mark.parametrize("between", ["\nAnnual figures\n", "\n", "", ",,\nAnnual,,\n"])
def test_a_second_table_is_refused_with_the_rows_to_read(between, save):
    text = TEXT + between + TEXT
    with pytest.raises(lineal.DataError, match="rows=12[01]"):
        lineal.ols("y ~ x", save(text), missing="drop")
    assert_whole(save(text, rows=120))


@pytest.mark.parametrize("ending", ["r120,3", "r120", "\nr120,3", 'r120,3,"4'])
def test_a_row_that_is_cut_short_is_no_note(ending, save):
    with pytest.raises(lineal.DataError, match="line 12[23] .*rows=120"):
        lineal.ols("y ~ x", save(TEXT + ending))


def test_a_last_label_with_no_numbers_is_a_row(save):
    assert lineal.ols("y ~ x", save(TEXT + "Western Sahara,,\n"), missing="drop").n_dropped == 1


@pytest.mark.parametrize("rows", [2, 57, 120, 500])
def test_only_so_many_rows(rows, save):
    source = save(TEXT.replace("r3,", ",,\n\nr3,"), rows=rows)
    close(lineal.describe(source)["max"][1], X[:rows].max())


def test_an_empty_record_is_predicted_as_missing(save, tmp_path):
    fit = lineal.ols("y ~ x + g", {"x": [0, 1, 2, 3], "g": list("abab"), "y": [0, 3, 4, 7]})
    text = "x,g\n" + ",\n1,a\n\n,\n,\n2,b\n" * 150 + ",\n"
    expected = [None, 2, None, None, 5] * 150 + [None]
    close(fit.predict(save(text)), expected)
    assert fit.predict_to(save(text), tmp_path / "out.csv", keep="g") == len(expected)
    written = pd.read_csv(tmp_path / "out.csv")
    close(written.prediction, expected)
    assert written.g.fillna("").tolist()[:5] == ["", "a", "", "", "b"]


@pytest.mark.parametrize("size", [0, 1500])
def test_a_file_that_shrinks_is_refused(size, tmp_path, small_blocks):
    (path := tmp_path / "a.csv").write_text(TEXT + BODY * 200)
    batches = lineal.csv(path).batches([Request("x", "number")])
    next(batches)
    os.truncate(path, size)
    with pytest.raises(lineal.DataError, match="shrank"):
        list(batches)


@pytest.mark.parametrize("packed", [LAYOUTS["zstd"], gzip.compress(TEXT.encode())])
def test_damaged_compression_is_refused(packed, save):
    with pytest.raises(lineal.DataError, match="damaged or truncated"):
        lineal.ols("y ~ x", save(packed[:-9]))


@pytest.mark.parametrize("content", [TEXT.encode(), gzip.compress(TEXT.encode())])
def test_a_pipe_that_gives_a_few_bytes_at_a_time(content, small_blocks):
    reader, writer = os.pipe()

    def feed():
        for start in range(0, len(content), 3):
            os.write(writer, content[start : start + 3])
        os.close(writer)

    (thread := threading.Thread(target=feed)).start()
    with open(reader, "rb", buffering=0) as pipe:
        assert_whole(pipe)
    thread.join()


def test_files_of_one_source_may_differ_in_layout(tmp_path):
    parts = (
        TABLE[:30].to_csv(),
        TABLE[30:60].to_csv(),
        "Title\n" + TABLE[60:90][["y", "x"]].to_csv(),
    )
    for number, part in enumerate([*parts, TABLE[90:].to_csv(sep=";", decimal=",")]):
        (tmp_path / f"{number}.csv").write_text(part)
    assert_whole(tmp_path / "*.csv")


@pytest.mark.parametrize("num_rows", [1, 9])
def test_quotes_behind_backslashes_are_named(num_rows, save):
    text = "g,x,y\n" + '"3\\" pipe",1,2\n' * num_rows + "a,1,2\n"
    with pytest.raises(lineal.DataError, match='line 2 .*misplaced quote.* written as ""'):
        lineal.ols("y ~ x", save(text))


def test_a_zero_byte_is_named_with_a_way_on(save):
    text = "g,x,y\n" + "a,1,2\nb,2,4\n" * 20 + "c\0,3,6\n"
    with pytest.raises(lineal.DataError, match="line 42 has a zero byte.*encoding=") as caught:
        lineal.ols("y ~ x", save(text))
    assert lineal.ols("y ~ x", save(text, encoding=str(caught.value).split('"')[-2])).n == 41


def test_an_endless_first_line_is_refused():
    with pytest.raises(lineal.DataError, match="first line .*limit of 8 MB"):
        lineal.ols("y ~ x", io.BytesIO(b"y,x" * 3_000_000))


def run(script, *arguments, **environment):
    command = [sys.executable, *script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=60, env=os.environ | environment)


def test_a_fit_loads_no_polars(tmp_path):
    (path := tmp_path / "a.csv").write_text(TEXT.replace("r1", "é").replace("r", "s"))
    script = """
import sys, lineal
fit = lineal.ols("y ~ x + C(I(x > 9))", sys.argv[1], cluster="g")
str(fit), fit.predict(sys.argv[1])
lineal.ols("y ~ x", {"x": ["1", "2", "?"], "y": [1, 2, 4]}, missing="drop")
print("polars" in sys.modules)
"""
    assert run(["-c", script], path).stdout == b"False\n"


def test_a_forked_child_reads_csv_and_does_not_hang_on_polars(tmp_path):
    (path := tmp_path / "a.csv").write_text(TEXT)
    script = """
import os, sys, polars
polars.read_csv(sys.argv[1]).write_parquet(sys.argv[1] + ".parquet")
if os.fork() == 0:
    import lineal
    print(lineal.ols("y ~ x", sys.argv[1]).n, len(lineal.describe(sys.argv[1])), flush=True)
    try:
        print(lineal.ols("y ~ x", sys.argv[1] + ".parquet").n, flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
    lines = run(["-c", script], path).stdout.decode().splitlines()
    assert lines[0] == "120 3"
    assert "forked" in lines[1]


def test_the_command_line_in_an_ascii_locale(tmp_path):
    (path := tmp_path / "a.txt").write_text("1 café\n2 thé\n3 café\n5 thé\nstop\n9 9 9\n", "utf-8")
    flags = "--names", "y,g", "--no-header", "--rows", 4, "--separator", " "
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = run(["-m", "lineal", "fit"], path, "y ~ g", *flags, **ascii_only)
    assert result.returncode == 0
    assert rb"g[T.th\xe9]" in result.stdout


@pytest.mark.parametrize("ending", ["Gesamtergebnis,1,2\n", "Total,1,2\nAverage,3,4\n"])
def test_other_totals(ending, save):
    with pytest.raises(lineal.DataError, match="at line 122 .*rows=120"):
        lineal.ols("y ~ x", save(TEXT.replace("r9,", "Total,") + ending))


def test_advice_on_rows_does_not_cut_the_other_files(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(TEXT + "Total,1,2\n")
    with pytest.raises(lineal.DataError, match="rows=120 to this file's own lineal.csv"):
        lineal.ols("y ~ x", tmp_path / "*.csv")


@pytest.mark.parametrize(
    "text",
    [
        "k,g,y\n#1,u,1\n#2,,\n#3,v,3\n#4,u,4\n",
        "k,y\nA: low,1\nB: high,2\nA: low,\nC: top,\n",
        "k,y\na,1\nb,2\nType A: big,\n",
        "k,y\na,1\nb,2\n\na,\nb,\n",
        "k,y\n101,1\n102,2\n103,3\n103A,\n",
        "k\n1\n2\n3\n#DIV/0!\n",
        "k\nGroup 1\nGroup 2\nGroup 1\nGroup 3\n",
        "k\n18 to 24\n25 to 34\n18 to 24\n35 to 44\n",
        "age group\nUnder 18\nOver 65\nUnder 18\nOver 65\n",
        "order date\n" + "2020-01-04 10:00\n" * 4,
        "k\n1,5\n2,5\n3\n3,25\n",
    ],
)
def test_odd_rows_are_still_rows(text, save):
    source = save(text)
    request = Request(source.names()[0], "raw")
    cells = [cell for batch in source.batches([request]) for cell in batch.columns[request]]
    lines = text.split("\n", 1)[1].replace("\n\n", "\n").splitlines()
    assert cells == [line.split(",")[0] if "," in text[:3] else line for line in lines]


@pytest.mark.parametrize("first", ["7,,", "2019,1850,1900", "NA,NA,NA"])
def test_an_odd_first_row_is_kept_with_names(first, save):
    source = save(f"{first}\n2020,2310,1\n2021,2475,2\n2022,2600,3\n", names=["k", "x", "y"])
    assert sum(batch.count for batch in source.batches([Request("x", "number")])) == 4


def test_columns_that_pandas_numbered(save):
    assert_whole(save(",0,1\n" + BODY, names=["g", "x", "y"]))
    with pytest.raises(lineal.DataError, match="header=True or header=False"):
        lineal.ols("y ~ x", save("0,1,2\n" + BODY.replace("r", ""), names=["g", "x", "y"]))


@pytest.mark.parametrize("text", ["x,y\n" + BODY, "id\tx\n" + BODY.replace(",", "\t")])
def test_a_header_that_may_lack_any_name_needs_names(text, save):
    with pytest.raises(lineal.DataError, match="line 2 .*3 fields.*names="):
        lineal.ols("x ~ 1", save(text))
    assert_whole(save(text, names=["g", "x", "y"]))


def test_any_open_text_file():
    with tempfile.SpooledTemporaryFile(mode="w+") as file:
        file.write(TEXT)
        file.seek(0)
        assert_whole(file)
