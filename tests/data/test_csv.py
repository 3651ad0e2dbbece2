import contextlib
import csv
import gzip
import random
import re
import warnings

import numpy as np
import pytest

import lineal
from support import AUTO, close, dataset

FORMULA = "mpg ~ displacement + horsepower + weight + acceleration + C(origin)"
TABLE = dataset("auto")
TEXT = AUTO.read_text()
EXPECTED = lineal.ols(FORMULA, TABLE).coef
ACCENTED = TEXT.replace("chevy s-10", "citroën “é”")
EUROPEAN = TABLE.to_csv(index=False, sep=";", decimal=",")


def with_cell(line, column, value, text=TEXT):
    rows = [row.split(",") for row in text.splitlines()]
    rows[line - 1][column] = value
    return "\n".join(map(",".join, rows)) + "\n"


SPELLINGS = {
    "semicolons": TEXT.replace(",", ";"),
    "pipes": TEXT.replace(",", "|"),
    "decimal_commas": EUROPEAN,
    "quoted_decimal_commas": TABLE.to_csv(index=False, decimal=","),
    "excel_hint": "sep=;\n" + EUROPEAN,
    "byte_order_mark": TEXT.encode("utf-8-sig"),
    "utf_16": ACCENTED.replace(",", "\t").encode("utf-16"),
    "utf_16_big_endian": ("\ufeff" + ACCENTED).encode("utf-16-be"),
    "windows_1252": ACCENTED.encode("cp1252"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no_last_line_end": TEXT.rstrip(),
    "titles": "Fuel report\nExported 2020-04-03, by sales\n\n" + TEXT,
    "padded_titles": "Fuel report,,,,,,,,\nYear,2020,,,,,,,\n,,,,,,,,\n" + TEXT,
    "empty_rows": TEXT.replace("chevy s-10\n", "chevy s-10\n\n,,,,,,,,\n  \n") + "\n\n",
    "spaces": TEXT.replace(",", " , "),
    "upper_case_header": TEXT[:70].upper() + TEXT[70:],
    "all_quoted": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaced_quotes": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "quoted_line_breaks": TABLE.assign(name=TABLE.name.str.replace(" ", ',\n"')).to_csv(
        index=False
    ),
    "inch_marks": with_cell(300, 8, 'van 15" wheels'),
    "row_labels": TABLE.to_csv(),
    "trailing_separators": TEXT.replace("\n", ",\n"),
    "grouped_thousands": TABLE.assign(weight=TABLE.weight.map("{:,.1f}".format)).to_csv(
        index=False
    ),
    "spaced_thousands": re.sub(r";(\d)(\d{3});", ";\\1\u00a0\\2;", EUROPEAN),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them(spelling, save):
    fit = lineal.ols(FORMULA, save(SPELLINGS[spelling]))
    assert fit.n == 392
    close(fit.coef, EXPECTED, 1e-10)


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "?", "NULL", "nan", "#N/A", " - ", '""'])
@pytest.mark.parametrize("column", [3, 7])
def test_spellings_of_missing(gap, column, save):
    text = with_cell(350, column, gap, with_cell(34, column, gap))
    close(
        lineal.ols(FORMULA, save(text), missing="drop").coef,
        lineal.ols(FORMULA, TABLE.drop([32, 348])).coef,
    )
    with pytest.raises(lineal.DataError, match="missing value at line 34 "):
        lineal.ols(FORMULA, save(text))


GROWN = "\n".join(line + ",9" * (number >= 51) for number, line in enumerate(TEXT.splitlines()))
THOUSANDS = TABLE.assign(weight=TABLE.weight.map("{:,}".format)).to_csv(index=False)
GERMAN_THOUSANDS = re.sub(r";(\d)(\d{3});", r";\1.\2;", EUROPEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GROWN, "line 52 .* has 10 fields, but the header has 9"),
        (TEXT.replace(",chevy s-10", ""), "line 393 .* has 8 fields"),
        ("title\n\n" + with_cell(200, 3, "12O"), "'horsepower' has '12O' at line 202 .*na='12O'"),
        (with_cell(2, 3, "unknown"), "'unknown' at line 2 "),
        (with_cell(300, 4, "$3504"), "'\\$3504' at line 300"),
        (with_cell(300, 4, "inf"), "infinite at line 300"),
        (with_cell(300, 5, '"12,5"'), "'12,5' at line 300 .*decimal="),
        (THOUSANDS, "'weight' has '3,504' at line 2 .*decimal="),
        (GERMAN_THOUSANDS, "'weight' has '3.504' at line 2 .*decimal="),
        (
            TEXT.replace("year", "weight", 1),
            "columns 5 and 7 are both called 'weight' at line 1 .*names=",
        ),
        (with_cell(100, 8, '"open'), "line 100 .* never closed"),
        (with_cell(100, 8, '"open', with_cell(103, 8, '"shut"')), "line 100 .* misplaced quote"),
        (TEXT + TEXT, "'mpg' at line 394|'displacement' at line 394"),
        ("", "empty"),
        (TEXT.splitlines()[0], "no rows"),
        (gzip.compress(TEXT.encode())[:-99], "truncated gzip"),
        (b"PK\x03\x04" + bytes(range(256)), "not (a )?text"),
    ],
    ids=range(17),
)
def test_problems_are_named(content, message, save):
    with pytest.raises(lineal.DataError, match=message):
        lineal.ols(FORMULA, save(content))


def test_options_settle_what_is_ambiguous(save):
    close(lineal.ols(FORMULA, save(THOUSANDS, decimal=".")).coef, EXPECTED, 1e-10)
    close(lineal.ols(FORMULA, save(GERMAN_THOUSANDS, decimal=",")).coef, EXPECTED, 1e-10)
    assert lineal.ols(FORMULA, save(with_cell(9, 3, "-999"), na=-999), missing="drop").n == 391
    assert (
        lineal.ols("a ~ b", save("1,2\n3,4\nx,x\n1,2\n2,5\n3,6", skip=2, names=["a", "b"])).n == 3
    )
    dated = "y,t\n1,03/04/2020\n2,04/04/2020\n4,06/04/2020\n"
    with pytest.raises(lineal.DataError, match="'03/04/2020' at line 2 .*date_format="):
        lineal.ols("y ~ t", save(dated))
    close(lineal.ols("y ~ t", save(dated, date_format="%d/%m/%Y")).slopes, 1)


def test_a_last_line_without_an_end_gives_the_same_summary(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT.rstrip())
    assert lineal.ols(FORMULA, tmp_path / "a.csv").summary() == lineal.ols(FORMULA, AUTO).summary()


def test_na_in_a_text_column(save):
    with pytest.raises(lineal.DataError, match="'NA' at line 3 .*category or a missing"):
        lineal.ols("y ~ g", save("y,g\n1,EU\n2,NA\n3,EU\n4,NA"))
    text = "y,g\n1,red\n2,NA\n3,blue\n4,red\n6,None"
    with pytest.raises(lineal.DataError, match="'NA' at line 3 .*category or a missing"):
        lineal.ols("y ~ g", save(text))
    assert lineal.ols("y ~ g", save(text, na="NA"), missing="drop").n == 4
    assert lineal.ols("y ~ g", save(text, na="")).n == 5


def test_late_evidence_does_not_change_a_type(save):
    text = "y,x,e\n" + "".join(f"{i % 7},1,\n" for i in range(30_000)) + "1,1.4,1\n2,1,2\n4,1,3\n"
    close(lineal.describe(save(text))["max"], [6, 1.4, 3])
    close(lineal.ols("y ~ e", save(text), missing="drop").slopes, 1.5)


def test_labels_keep_what_numbers_would_lose(save):
    text = "y,k\n" + "".join(
        f"{i},{k}\n" for i, k in enumerate(["007", "7", "7.0", 2**60, 2**60 + 1])
    )
    assert lineal.ols("y ~ 0 + C(k)", save(text)).names == [
        f"C(k)[{k}]" for k in ("007", 7, 2**60, 2**60 + 1)
    ]


def test_a_file_that_changes_between_passes(save):
    fit = lineal.ols(FORMULA, save(TEXT))
    save(with_cell(100, 3, "101"))
    with pytest.raises(lineal.DataError, match="no longer"):
        fit.check()


def test_an_endless_record_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text('y,x\n1,2\n2,"' + "9" * 25_000_000)
    with pytest.raises(lineal.DataError, match="line 3 .*limit of 16 MB"):
        lineal.ols("y ~ x", tmp_path / "a.csv")


def test_damaged_text_gives_a_fit_or_a_lineal_error(save):
    rng, counts = random.Random(0), []
    for _ in range(400):
        content = bytearray(TEXT[:2500].rpartition("\n")[0].encode())
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(content))
            content[place : place + rng.randint(0, 1)] = [rng.choice(b'",;\n\r\t \0\xff\xe9.-e9')]
        with contextlib.suppress(lineal.DataError), warnings.catch_warnings(action="ignore"):
            counts.append(lineal.ols(FORMULA, save(bytes(content))).n)
    assert np.unique(counts).tolist() == [TEXT[:2500].count("\n") - 1]


def test_an_empty_line_in_a_one_column_file_is_a_missing_value(save):
    fit = lineal.ols("y ~ x", {"x": [0, 1, 2], "y": [0, 2, 4]})
    close(fit.predict(save("x\n" + "1\n\n2\n" * 400 + "\n")), [2, None, 4] * 400)
