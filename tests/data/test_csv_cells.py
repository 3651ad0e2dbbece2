"""What cells mean. It is settled once for a source, or by the fit, and alike for tables."""

import io
import shlex
import unicodedata

import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.errors import Message, for_command_line
from support import close

IDENTITY = lineal.ols("y ~ 0 + x", {"x": [1, 2], "y": [1, 2]})


def as_text(cells, separator="\t"):
    return "".join(f"{y}{separator}{x}\n" for y, x in [("y", "x"), *enumerate(cells)])


def days(*dates):
    return np.array(dates, "M8[D]").astype(float)


VALUES = [
    (["US$1,230.00", "US$2.00", "(US$4.50)", "-US$1", " US$\t-  "], [1230, 2, -4.5, -1, 0]),
    (["$1,230", "$12", "$(3)", "0"], [1230, 12, -3, 0]),
    (["1.230,50 €", "2,00 €", "1.200 €"], [1230.5, 2, 1200]),
    (["3.5%", "-12 %", "0", "n/a"], [0.035, -0.12, 0, None]),
    (["1,234"] * 300 + ["1,234.5"], [1234] * 300 + [1234.5]),
    (["7"] * 300 + ["1,234", "3,5"], [7] * 300 + [1.234, 3.5]),
    (["5", "none", "−2", "1 234"], [5, None, -2, 1234]),
    (["2020-01", "2020-02"], days("2020-01", "2020-02")),
    (["2024/01/05", "2024/1/6"], days("2024-01-05", "2024-01-06")),
    (["5 Jan 2024", "6-Sept-24"], days("2024-01-05", "2024-09-06")),
    (["02.01.2024"] * 300 + ["19.01.2024"], days(*["2024-01-02"] * 300, "2024-01-19")),
    (["1/2/99", "1/19/99"], days("1999-01-02", "1999-01-19")),
    ([" $ -  "] * 300 + ["$1.50"], [0] * 300 + [1.5]),
    (["1", "-nan", "2"], [1, None, 2]),
    (["TRUE", "false", "NA"], [1, 0, None]),
]


@pytest.mark.parametrize(("cells", "expected"), VALUES, ids=range(len(VALUES)))
def test_values_in_a_file_and_in_a_table(cells, expected, save):
    for data in save(as_text(cells, "|")), {"x": cells}:
        close(IDENTITY.predict(data), expected, 1e-14)
        assert np.isnan(lineal.describe(data)["levels"][-1])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$1", "$2", "€3"], r"'€3' at line 4 .*symbol '\$'"),
        (["1%", "2%", "3"], "'3' at line 4 .*symbol '%'"),
        (["01/01/2024", "02/01/2024"], "'02/01/2024' at line 3 .*%d/%m/%Y.*%m/%d/%Y"),
        (["13/01/2024", "01/13/2024"], "'01/13/2024' at line 3 .*not a date like"),
        (["19/03/04", "19/03/05", "19/03/06"], "'19/03/04' at line 2 .*%y/%m/%d"),
        (["19-03-01", "20-03-01"], "line 2 .*%y-%m-%d"),
        (["$ 15.000", "$ 900"], "line 2 .*decimal="),
        (["5/19/55", "5/20/56"], "'5/19/55' at line 2 .*date_format="),
        (["1/2/2020 1:00 PM", "1/3/2020 1:00 PM"], "line 2 .*%m/%d/%Y %I:%M %p"),
        (["1.200 €", "1.500 €", "900 €"], "'1.200 €' at line 2 .*decimal="),
        (['"North Asia"', "EU", "NA"], "'NA' at line 4 .*category or a missing"),
        (["n.d."] * 300 + [f"{k}.5" for k in range(9)], "'n.d.' .*not a number"),
    ],
)
def test_doubts_are_refused(cells, message, save):
    with pytest.raises(lineal.DataError, match=message):
        lineal.ols("y ~ x", save(as_text(cells)))


def test_numbers_that_mean_missing_match_by_value(save):
    cells = ["-999.0", "1.5", "-999", "-9.99e2", "-999.5"] * 40
    expected = [None, 1.5, None, None, -999.5] * 40
    close(IDENTITY.predict(save(as_text(cells), na=-999)), expected)
    close(IDENTITY.predict(save(as_text(cells, ";").replace(".", ","), na="-999")), expected)
    assert lineal.ols("y ~ C(x)", save(as_text(cells), na=[-999.0]), missing="drop").n == 80


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        *[(["a", sign], "utf-8") for sign in ("€", "β", "°C", "日本")],
        *[(pair, "cp1252") for pair in (["café", "thé"], ["España", "Perú"], ["m²", "µg"])],
        (["север", "юг"], "cp1251"),
        (["a", "β"], "utf-16-le"),
    ],
)
def test_encodings(labels, encoding, save):
    for num_plain in 0, 20_000:  # the first accent may be far down
        text = as_text(["0a"] * num_plain + labels * 2)
        names = lineal.ols("y ~ 0 + x", save(text.encode(encoding))).names
        assert names[-2:] == [f"x[{label}]" for label in labels]


def test_symbols_in_a_code_page_and_a_wrong_encoding(save):
    close(IDENTITY.predict(save(as_text(["€1.5", "€2", "–"]).encode("cp1252"))), [1.5, 2, None])
    with pytest.raises(lineal.DataError, match="not valid utf-8 .*encoding="):
        lineal.ols("y ~ x", save(as_text(["é", "a"]).encode("cp1252"), encoding="utf8"))
    source = save(as_text(["表", "ソ|"]).encode("shift_jis"), encoding="shift_jis")
    assert lineal.ols("y ~ 0 + x", source).names == ["x[ソ|]", "x[表]"]


@pytest.mark.parametrize("term", ["x", "C(x)"])
def test_a_level_that_looks_like_a_gap_is_kept_wherever_it_stands_alone(term, save, tmp_path):
    cells = ["none"] * 20_000 + ["some", "all"] * 50
    fit = lineal.ols(f"y ~ 0 + {term}", save(as_text(cells)), missing="drop")
    assert (fit.n, len(fit.names)) == (len(cells), 3)
    assert lineal.ols(f"y ~ {term}", io.StringIO(as_text(cells)), missing="drop").n == len(cells)
    close(fit.predict(save(as_text(["none", "none", "NA"]))), [9999.5, 9999.5, None])
    for name, part in {"p1": cells[:9], "p2": cells[-9:]}.items():
        (tmp_path / f"{name}.csv").write_text(as_text(part))
    assert lineal.ols(f"y ~ {term}", tmp_path / "p*.csv", missing="drop").n == 18


def test_gaps_may_come_before_the_numbers(save, small_blocks):
    text = as_text(["None"] * 20_000 + ["1", "2", "4"])
    assert lineal.ols("y ~ x", save(text), missing="drop").n == 3
    with pytest.raises(lineal.DataError, match="starts with so many 'None'.*na='None'"):
        lineal.ols("y ~ x", io.StringIO(text), missing="drop")
    assert lineal.ols("y ~ x", lineal.csv(io.StringIO(text), na="None"), missing="drop").n == 3


@pytest.mark.parametrize("last", ["V45", "250.1"])
def test_codes_keep_their_spelling(last, save):
    fit = lineal.ols("y ~ 0 + C(x)", save(as_text(["250.10", "401.9"] * 9000 + ["250.1", last])))
    assert fit.names[:3] == ["C(x)[250.1]", "C(x)[250.10]", "C(x)[401.9]"]
    close(fit.predict(save(as_text(["250.10"]))), 8999)


def test_numbers_as_levels_go_by_value(save, tmp_path):
    for name, part in {"p1": ["0.50", "2.00", "none"], "p2": ["0.5", "2"]}.items():
        (tmp_path / f"{name}.csv").write_text(as_text(part))
    fit = lineal.ols("y ~ 0 + C(x)", tmp_path / "p*.csv", missing="drop")
    assert fit.names == ["C(x)[0.5]", "C(x)[2]"]
    close(fit.predict(save(as_text(["2.0", "?", "0.500"]))), [1, None, 0], atol=1e-14)


def test_a_computed_category_goes_by_value_however_it_is_spelled(save):
    source = save(as_text(["0.5", "0.50", "1", "1.0"]))
    close(lineal.ols("y ~ 0 + C(x * 1)", source).coef, [0.5, 2.5])


def test_seasons_are_labels(save):
    assert len(lineal.ols("y ~ x", save(as_text(["2008-09", "2009-10", "2010-11"] * 2))).names) == 3


def test_a_bare_na_among_quoted_labels_is_missing(save):
    text = as_text(["NA"] * 500 + ['"M"', '"F"', "NA", '"NA"'] * 2, ",")
    fit = lineal.ols("y ~ 0 + x", save(text), missing="drop")
    assert (fit.names, fit.n_dropped) == (["x[F]", "x[M]", "x[NA]"], 502)
    assert np.isnan(fit.predict(save(text))).sum() == 502


def test_the_null_of_a_database_export_is_no_level(save):
    quoted, bare = (as_text([*labels, "\\N"] * 2) for labels in (['"a"', '"b"'], "ab"))
    with pytest.raises(lineal.DataError, match="a category or a missing value"):
        lineal.ols("y ~ x", save(bare), missing="drop")
    for text, na in (quoted, None), (bare, "\\N"):
        fit = lineal.ols("y ~ 0 + x", save(text, na=na), missing="drop")
        assert (fit.names, fit.n_dropped) == (["x[a]", "x[b]"], 2)


@pytest.mark.parametrize("cell", ["a\\b", "don't `know`", "k. A."])
def test_the_flag_for_a_gap_is_quoted_for_a_shell(cell, save):
    with pytest.raises(lineal.DataError) as caught:
        IDENTITY.predict(save(as_text(["1", "2", "3", cell])))
    flag = for_command_line(Message(*caught.value.args))
    assert flag.endswith(f"--na {shlex.quote(cell)}")


def test_another_spelling_of_missing_leaves_na_in_doubt(save):
    text = as_text(["EU", "NA", "?", "US", "EU"])
    with pytest.raises(
        lineal.DataError, match=r"'NA' at line 3 .*na=\['\?', 'NA'\].*na=\['\?', ''\]"
    ):
        lineal.ols("y ~ x", save(text, na="?"), missing="drop")
    fit = lineal.ols("y ~ x", save(text, na=["?", ""]), missing="drop")
    close(fit.predict(save(as_text(["NA"]))), 1)


def test_describe_counts_na_among_labels_as_missing():
    with pytest.warns(UserWarning, match="'NA' among the labels of 'x' is counted as missing"):
        row = lineal.describe(io.StringIO(as_text(["Pave", "NA", "Grvl", "NA"]))).row(1, named=True)
    assert (row["n"], row["missing"], row["levels"]) == (2, 2, 2)


def test_composed_and_decomposed_accents_are_one_level(save):
    decomposed = unicodedata.normalize("NFD", "café")
    cells = ["café", "tea", decomposed, "tea"]
    for data in save(as_text(cells)), pd.DataFrame({"y": range(4), "x": cells}):
        fit = lineal.ols("y ~ 0 + x", data)
        assert fit.names == ["x[café]", "x[tea]"]
        close([fit.predict_one({"x": decomposed}), *fit.predict(data)], [1, 1, 2, 1, 2])
    assert lineal.ols("y ~ café", save(as_text("124").replace("x", decomposed))).n == 3


def test_the_tables_of_a_source_share_what_their_text_has_shown():
    def tables(*parts):
        return [{"y": np.arange(len(part)), "x": part} for part in parts]

    assert lineal.ols("y ~ 0 + x", tables(["a", "b", "c"], ["1", "2"])).names[0] == "x[1]"
    with pytest.raises(lineal.DataError, match="numbers in one part"):
        lineal.ols("y ~ x", tables(["unknown"], ["1", "2", "3"]))
    close(IDENTITY.predict(tables(["1", "2"], ["NA"])), [1, 2, None])
    with pytest.raises(lineal.DataError, match="'1.250'"):
        lineal.ols("y ~ x", tables(["3,5", "2,5"], ["1.250"]))


def test_kept_cells_arrive_unchanged(save, tmp_path):
    cells = [" 007 ", "NA", 'a "b",\nc', "é", "a\0b", "1.50"]
    frame = pd.DataFrame({"x": 1, "id": ["filler"] * 900 + cells})
    for rows in frame[frame.id != "a\0b"], frame[frame.id != " 007 "]:
        IDENTITY.predict_to(save(rows.to_csv(index=False)), tmp_path / "out.parquet", keep="id")
        assert pd.read_parquet(tmp_path / "out.parquet").id.tolist() == rows.id.tolist()


def test_a_later_file_may_show_the_decimal_mark(tmp_path):
    for name, part in {"a": ["1.200", "900"], "b": ["1.300,5"]}.items():
        (tmp_path / f"{name}.tsv").write_text(as_text(part))
    close(IDENTITY.predict(tmp_path / "*.tsv"), [1200, 900, 1300.5])


def as_files(folder, *texts):
    for number, text in enumerate(texts):
        (folder / f"{number}.csv").write_text(text)
    return [folder / f"{number}.csv" for number in range(len(texts))]


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [
        ('x,y\n"1,000.5",1\n', "x;y\n3,125;3\n", "decimal="),
        ("x,y\n1.5,1\n", "x;y\n3.000;3\n", "decimal="),
        ("x,y\n01/13/2020,1\n", "x;y\n01.02.2020;3\n", "date_format="),
    ],
)
def test_a_file_with_another_separator_settles_no_doubt(first, second, advice, tmp_path):
    files = as_files(tmp_path, first, second)
    for order in files, files[::-1]:
        with pytest.raises(lineal.DataError, match=f"line 2 of '1.csv'.*{advice}"):
            IDENTITY.predict(order)


def test_files_with_two_separators_may_order_their_dates_in_two_ways(tmp_path):
    files = as_files(tmp_path, "x,y\n01/13/2020,1\n", "x;y\n01.02.2020;3\n13.02.2020;3\n")
    close(IDENTITY.predict(files), days("2020-01-13", "2020-02-01", "2020-02-13"))


def test_a_point_is_not_guessed_against_another_file(tmp_path):
    files = as_files(tmp_path, "x,y\n3.000,3\n", 'x,y\n"1.000,5",1\n')
    close(IDENTITY.predict(files[::-1]), [1000.5, 3000])
    with pytest.raises(lineal.DataError, match="'3.000' in a file before '1.csv'.*decimal="):
        IDENTITY.predict(files)
    close(IDENTITY.predict(lineal.csv(tmp_path / "*.csv", decimal=",")), [3000, 1000.5])


@pytest.mark.parametrize(
    "other", ["1,125;2\n", "1,125;2\n0,5;1\n", "3;3\n" * 300 + "0,5;1\n1,125;2\n"]
)
def test_a_level_with_a_decimal_comma_is_one_in_every_file(other, tmp_path):
    files = as_files(tmp_path, "x;y\n0,5;1\n1,125;2\n3;3\n3;3\n", "x;y\n" + other)
    for order in files, files[::-1]:
        fit = lineal.ols("y ~ 0 + C(x)", order)
        assert fit.names == ["C(x)[0.5]", "C(x)[1.125]", "C(x)[3]"]
        close(fit.coef, [1, 2, 3])
        assert set(fit.predict(order).round(9)) == {1, 2, 3}


def test_zero_has_one_level_and_a_dash_among_codes_is_one(save):
    assert len(lineal.ols("y ~ C(x)", save(as_text(["0.0", "-0.0", "1.0"]))).names) == 2
    assert lineal.ols("y ~ C(x)", save(as_text(["-", "-", "1", "2", "3+"]))).n == 5
