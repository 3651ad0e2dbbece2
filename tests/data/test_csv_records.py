"""Rows, cells and lines are those of Python's `csv`, wherever blocks and threads cut the file."""

import csv
import io
import random

import numpy as np
import pytest

import lineal
from lineal.sources import Reading, Request
from lineal.sources.csv import blocks
from support import close

PIECES = ["a", "bc", "é", "x" * 70, '"', '""', "\n", "\r\n", ",", ";", "\t", " ", "1,2,3\n"]


def generated(rng):
    separator, ending = rng.choice(",;\t|"), rng.choice(["\n", "\r\n"])
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writerow(["a", "x", "b", "y"])
    for row in range(rng.randint(1, 120)):
        a, b = (f"<{''.join(rng.choices(PIECES, k=rng.randint(0, 4)))}>" for _ in range(2))
        if rng.random() < 0.05:  # as typed by hand
            out.write(separator.join(['5" pipe', "1", ' "so, so"', str(row)]) + ending)
        else:
            writer.writerow([a, round(rng.gauss(0, 99), rng.randint(0, 12)), b, row])
        out.write(ending * (rng.random() < 0.05))
    return out.getvalue()[: rng.choice([None, -len(ending)])], separator


def by_python(text, separator):
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for row in reader:
        if row and line > 1:
            rows.append((row[0], float(row[1]), row[2], float(row[3]), f"line {line} of the input"))
        line = reader.line_num + 1
    return rows


def by_lineal(text, separator, threads):
    requests = [Request(*pair) for pair in zip("axby", ["label", "number"] * 2)]
    source, rows = lineal.csv(io.BytesIO(text.encode()), separator, "."), []
    for batch in source.batches(requests, Reading(threads)):
        a, x, b, y = batch.columns.values()
        a, b = (np.array(own.names)[own.codes].tolist() for own in (a, b))
        rows += zip(a, x.tolist(), b, y.tolist(), map(batch.locate, range(batch.count)))
    return rows


def cut(monkeypatch, block, task):
    sizes = {"ONE_BLOCK_BYTES": block, "BLOCK_BYTES": block, "TASK_BYTES": task, "TAIL_BYTES": 3}
    for name, size in sizes.items():
        monkeypatch.setattr(blocks, name, size)


@pytest.mark.parametrize("seed", range(40))
def test_records_agree_with_the_csv_module(seed, monkeypatch):
    rng = random.Random(seed)
    text, separator = generated(rng)
    expected = by_python(text, separator)
    assert by_lineal(text, separator, 0) == expected
    for threads in 1, 2, 5:
        cut(monkeypatch, rng.randint(20, 3000), rng.randint(1, 300))
        assert by_lineal(text, separator, threads) == expected


@pytest.mark.parametrize("is_task", [False, True])
def test_quoted_breaks_and_crlf_fall_on_every_boundary(is_task, monkeypatch):
    row = '"one\r\n1,2,3,4\r\n""two""",1.5,"\nz,\n!",{}\r\n'
    for size in range(1, 140):
        text = "a,x,b,y\r\n" + "p" * size + ",0,q,0\r\n" + "".join(map(row.format, range(9)))
        cut(monkeypatch, *((9999, size) if is_task else (size, 0)))
        assert by_lineal(text, ",", 2) == by_python(text, ",")


def test_threads_change_no_bit_of_a_long_file(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    values, labels = rng.standard_normal((90_000, 2)), rng.choice(["a", "b\nc", 'd,"'], 90_000)
    with open(path := tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([["x", "y", "g"], *zip(*values.T.tolist(), labels)])
    cut(monkeypatch, 2_000_000, 0)
    fits = [lineal.ols("y ~ x + g", path, threads=threads) for threads in (1, 2, 3, 8)]
    assert len({fit.coef.tobytes() + fit.se.tobytes() for fit in fits}) == 1
    table = {"x": values[:, 0], "y": values[:, 1], "g": labels}
    close(fits[0].coef, lineal.ols("y ~ x + g", table).coef, 1e-10)


def test_runs_of_blanks_agree_with_split(monkeypatch):
    rng = random.Random(0)

    def blanks(fewest):
        return "".join(rng.choices(" \t", [5, 1], k=rng.randint(fewest, 4)))

    rows = [("a", "x", "b", "y")]
    rows += [(f"k{row}", rng.random(), rng.choice(["p", '"q  r"']), row) for row in range(300)]
    lines = [blanks(0) + "".join(f"{cell}{blanks(1)}" for cell in row[:3]) for row in rows]
    text = "".join(f"{line}{row[3]}{blanks(0)}\r\n" for line, row in zip(lines, rows))
    expected = [(a, x, b.strip('"'), y, f"line {y + 2} of the input") for a, x, b, y in rows[1:]]
    for block in 50, 777, 99_999:
        cut(monkeypatch, block, 200)
        assert by_lineal(text, " ", 2) == expected
