"""Outside answers and small data sets that many tests share."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
AUTO = ROOT / "examples" / "auto.csv"
ANSWERS = json.loads((REFERENCE / "answers.json").read_text())


def dataset(name):
    return pd.read_csv(REFERENCE / "data" / f"{name}.csv")


def r_cases(kind):
    cases = {path.stem: json.loads(path.read_text()) for path in sorted(REFERENCE.glob("r/*.json"))}
    return {name: case for name, case in cases.items() if case["kind"] == kind}


def close(actual, expected, rtol=1e-8, atol=0):
    """None, as R's NA is stored, must be NaN."""
    actual, expected = np.array(actual, float), np.array(expected, float)
    assert actual.size == expected.size > 0
    np.testing.assert_allclose(actual, expected.reshape(actual.shape), rtol, atol)


def digits(actual, expected):
    """The fewest correct digits, as NIST counts them."""
    errors = [
        abs(Fraction(float(a)) - Fraction(e)) / (abs(Fraction(e)) or 1)
        for a, e in zip(np.ravel(actual), np.ravel(expected), strict=True)
    ]
    return -np.log10(max(float(max(errors)), 1e-15))


def exact_fit(X, y, weights=None, intercept=True):
    """The coefficients and the residual sum of squares, in exact arithmetic."""
    columns = np.column_stack([np.ones(len(y))] * intercept + [X, y]).astype(float)
    scale = 2 ** int(53 - np.frexp(columns[columns != 0])[1].min())
    whole = np.array([[int(Fraction(v) * scale) for v in row] for row in columns.tolist()], object)
    weighted = whole if weights is None else whole * np.array([[Fraction(w)] for w in weights])
    gram = (weighted.T @ whole) * Fraction(1, scale**2)
    for k in range(len(gram) - 1):
        gram[k] = gram[k] / gram[k, k]
        for i in range(len(gram)):
            if i != k:
                gram[i] = gram[i] - gram[i, k] * gram[k]
    return list(gram[:-1, -1]), gram[-1, -1]


def linear_data(seed=0, n=200, p=3, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 1 + X @ np.linspace(1, 2, p) + noise * rng.standard_normal(n)


def mixed_table(seed=0, n=400):
    """Numbers and categories. The level "late" occurs only in the last row."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.uniform(1, 9, n).round(3),
            "z": rng.standard_normal(n).round(3),
            "g": [*rng.choice(["b", "c", "d"], n - 1).tolist(), "late"],
            "h": rng.choice(["p", "q"], n).tolist(),
            "k": rng.integers(1, 4, n),
        }
    )
    noise = rng.standard_normal(n)
    return table.assign(y=(2 * np.log(table.x) + table.z * (table.h == "q") + noise).round(3))


def pieces(table, size):
    return [table.iloc[start : start + size] for start in range(0, len(table), size)]
