import contextlib
import random
import warnings

import formulaic
import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, mixed_table, pieces

TABLE = mixed_table().iloc[:-1]


def quiet_fit(formula, data):
    with warnings.catch_warnings(action="ignore", category=lineal.CollinearityWarning):
        return lineal.ols(formula, data)


@pytest.mark.parametrize("seed", range(60))
def test_generated_formulas_span_what_formulaic_does(seed):
    rng = random.Random(seed)
    factors = rng.sample(
        ["z", "g", "h", "C(k)", rng.choice(["np.log(x)", "poly(x, 2)", "center(x)"])], 4
    )
    shape = rng.choice(
        ["{} * {} + {}", "{}:{} + {}", "({} + {} + {})**2", "{} / {} + {}", "{} * {} * {}"]
    )
    formula = (
        "y ~ "
        + rng.choice(["", "", "0 + "])
        + shape.format(*factors)
        + rng.choice(["", " + " + factors[3]])
    )
    y, X = (np.asarray(part) for part in formulaic.model_matrix(formula, TABLE))
    coefficients, _, rank, _ = np.linalg.lstsq(X, y[:, 0])
    fit = quiet_fit(formula, TABLE)
    assert fit.rank == rank
    close(fit.predict(TABLE), X @ coefficients, atol=1e-9)
    close(
        [fit.predict_one(row) for row in TABLE[:9].to_dict("records")],
        X[:9] @ coefficients,
        atol=1e-9,
    )


@pytest.mark.parametrize(
    ("term", "values"),
    [
        *[
            (f"{name}(x)", getattr(np, name)(TABLE.x))
            for name in "log log1p log2 log10 exp sqrt".split()
        ],
        ("abs(z)", TABLE.z.abs()),
        ("I(x^2 - 3 * z / x)", TABLE.x**2 - 3 * TABLE.z / TABLE.x),
        ("I(x > 4)", 1.0 * (TABLE.x > 4)),
        ("boxcox(x, -0.5)", (TABLE.x**-0.5 - 1) / -0.5),
        ("scale(log(x))", (np.log(TABLE.x) - np.log(TABLE.x).mean()) / np.log(TABLE.x).std()),
        ("minmax(center(x))", (TABLE.x - TABLE.x.min()) / np.ptp(TABLE.x)),
    ],
)
def test_transforms(term, values):
    expected = np.polyfit(values, TABLE.y, 1)[::-1]
    for data in (TABLE, pieces(TABLE, 31)):
        fit = lineal.ols(f"y ~ {term}", data)
        close(fit.coef, expected, 1e-10)
        close(fit.predict(TABLE[:3]), expected[0] + expected[1] * values[:3], 1e-10)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ z:h + x + z", ["Intercept", "x", "z", "z:h[T.q]"]),
        ("y ~ C(g, base='c') - 1 + 1", ["Intercept", "C(g, base='c')[T.b]", "C(g, base='c')[T.d]"]),
        ("y ~ 0 + h", ["h[p]", "h[q]"]),
        ("log(x) ~ . - g - k", ["Intercept", "z", "h[T.q]", "y"]),
        ("y ~ (. - g - h - k)^2", ["Intercept", "x", "z", "x:z"]),
        ("y ~ I(x**2) + poly(z,2)", ["Intercept", "I(x ** 2)", "poly(z, 2)[1]", "poly(z, 2)[2]"]),
        ("y ~ 1", ["Intercept"]),
    ],
)
def test_names(formula, names):
    assert lineal.ols(formula, TABLE).names == names


def test_several_raw_powers_and_degree_agree():
    by_formula = lineal.ols("y ~ poly(x, z, degree=2, raw=True)", TABLE)
    by_degree = lineal.ols(TABLE[["x", "z"]], TABLE.y, degree=2)
    assert by_degree.names == ["Intercept", "x", "z", "I(x ** 2)", "x:z", "I(z ** 2)"]
    close(by_formula.coef, by_degree.coef[[0, 1, 3, 2, 4, 5]], 1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ poly(x, 3) * z",
        "y ~ scale(x):center(z) + I(minmax(x)**2)",
        "y ~ poly(x, z, degree=2, raw=True)",
        "y ~ log(x) + I(x / z)",
    ],
)
def test_the_equation_can_be_used_by_hand(formula):
    fit = lineal.ols(formula, TABLE)
    values = eval(fit.equation().split(" = ")[1], {"log": np.log, "x": TABLE.x, "z": TABLE.z})
    close(values, fit.predict(TABLE), atol=1e-3)
    assert "poly" not in fit.equation()


def test_unusual_names(tmp_path):
    names = {"x": "unit price", "z": "2nd.dose", "k": "1", "y": "class", "h": "unit"}
    table = TABLE.rename(columns=names)
    fit = lineal.ols("class ~ log(`unit price`) * unit + `2nd.dose` + `1`", table)
    assert fit.names[1:5] == ["log(`unit price`)", "unit[T.q]", "2nd.dose", "1"]
    close(fit.coef, lineal.ols("y ~ log(x) * h + z + k", TABLE).coef)
    fit.save(tmp_path / "fit.json")
    assert lineal.load(tmp_path / "fit.json").names == fit.names


def test_integers_do_not_overflow():
    x = np.array([1, 2, 3]) * 1_000_000
    close(lineal.ols("y ~ 0 + I(x**3)", {"x": x, "y": [1, 8, 27]}).coef, 1e-18, 1e-15)


def test_missing_values_can_be_filled_or_made_a_level():
    table = TABLE.assign(z=TABLE.z.where(TABLE.k > 1), h=TABLE.h.where(TABLE.x > 2))
    fit = lineal.ols('y ~ fill(z, 0) + C(h, missing="level")', table)
    close(fit.coef, lineal.ols("y ~ z + h", table.fillna({"z": 0, "h": "zzz"})).coef)
    close(fit.predict_one({"z": None, "h": None}), fit.coef[0] + fit.coef[-1])


def test_constants_are_learned_before_rows_are_dropped():
    table = TABLE.assign(y=TABLE.y.where(TABLE.x < 6))
    fit = lineal.ols("y ~ center(x)", table, missing="drop", weights="k")
    close(fit.predict_one(TABLE.x.mean()), fit.intercept)
    with pytest.raises(lineal.FormulaError, match="raw=True"):
        lineal.ols("y ~ poly(x, 2)", iter([TABLE]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x**2", r"I\(x\*\*2\)"),
        ("y ~ z^2", r"I\(z\*\*2\)"),
        ("center(print(1)) ~ x", "'print' is not one of"),
        ("y ~ I(__import__('os').system('true'))", "out of place"),
        ("y ~ I([x for x in z])", "an operator is missing"),
        ("y ~ I(x.real.imag())", "not one of"),
        ("y ~ unit price", "backticks"),
        ("y ~ 2 * x", "out of place"),
        ("y ~ x +", "out of place"),
        ("y ~ (x", "out of place"),
        ("y + z ~ x", "left side"),
        ("y ~ I(x | g)", "has no & or"),
        ("y ~ ", "a formula looks like"),
        ("x", "one '~'"),
        ("y ~ y + x", "also among"),
        ("y ~ poly(x, 99)", "from 1 to 20"),
        ("y ~ C(g, base='zz')", "not among its levels"),
        ("y ~ " + "(" * 99 + "x" + ")" * 99, "nested"),
        ("y ~ " + "log(" * 99 + "x" + ")" * 99, "nested"),
        ("y ~ (" + " + ".join(f"x{j}" for j in range(30)) + ")**19", "too many terms"),
        ("y ~ 1 * x", "no terms to cross"),
        ("y ~ I(1 < x < 3)", "its own brackets"),
        ("y ~ " + "x + " * 99_999 + "z", "at most"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas(formula, message, capsys):
    with pytest.raises(lineal.FormulaError, match=message):
        lineal.ols(formula, TABLE)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(k0)", r"'log\(k0\)' is not a finite number at row \d+, where column 'k0' is 0"),
        ("y ~ zz", "no column 'zz'. Did you mean 'z'"),
        ("y ~ log(g)", "'g' must hold real numbers"),
        ("g ~ x", "'g' must hold real numbers"),
        ("y ~ poly(k, 3)", "at least 4 distinct"),
    ],
)
def test_formulas_that_do_not_fit_the_data(formula, message):
    with pytest.raises(lineal.DataError, match=message):
        lineal.ols(formula, TABLE.assign(k0=TABLE.k - 1), missing="drop")


def test_an_identifier_is_refused_by_name():
    table = pd.DataFrame({"y": np.arange(20_000.0), "id": [f"no. {i}" for i in range(20_000)]})
    for data in (table, pieces(table, 4000)):
        with pytest.raises(lineal.DataError, match="limit is 10,000.*'id'"):
            lineal.ridge("y ~ id", data)


def test_random_text_gives_a_fit_or_a_lineal_error():
    rng, fits = random.Random(0), 0
    tokens = [
        *"xxzzghk++++-*:/^()(),.01 2`'=~",
        "**",
        "log(",
        "I(",
        "C(",
        "poly(",
        "fill(",
        "scale(",
        "1e999",
        "raw=True",
    ]
    for _ in range(6000):
        with contextlib.suppress(lineal.FormulaError, lineal.DataError):
            fits += bool(
                repr(
                    quiet_fit(
                        "y ~ " + " ".join(rng.choices(tokens, k=rng.randint(1, 7))), TABLE[:40]
                    )
                )
            )
    assert fits > 100
