"""Categories with many levels as ordinary terms: R's numbers, at a cost that follows the levels."""

import pickle
import warnings

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, digits, exact_fit, pieces


def shops(n=900, num_levels=60, seed=0):
    """A few shops have one row. `size` and `town` follow the shop, and `promo` is in one week."""
    rng = np.random.default_rng(seed)
    f = np.append(rng.integers(3, num_levels, n - 3), [1, 2, num_levels])
    table = pd.DataFrame({"f": f, "h": rng.integers(0, 40, n), "week": rng.integers(0, 7, n)})
    x, z = rng.standard_normal((2, n)) + np.sin(f)
    y = x - z + np.cos(f) + table.h % 3 + rng.standard_normal(n) * (1 + x**2)
    promo = (table.week == 2) * (f % 2)
    table = table.assign(x=x, z=z, y=y, size=np.sqrt(f), town=f % 5, promo=promo, one=1.0)
    return table.assign(w=rng.uniform(0.2, 4, n), spike=(np.arange(n) == 7) * 1.0, pair=f // 2)


TABLE = shops()
FORMULAS = [
    "y ~ x + C(f, base=9) + z",
    "y ~ C(f)",
    "y ~ 0 + C(f) + x",
    "y ~ 0 + C(week) + x + C(f, base=9)",
    "y ~ x + C(h) + C(f, base=9) + promo + spike",
    "y ~ size + one + C(town) + C(f, base=9) + x + I(2 * x)",
    "y ~ C(f, base=9) + size + C(pair) + x * C(week)",
    "y ~ C(pair) + size + C(f, base=9) + C(week):C(town)",
]


@pytest.fixture
def both(monkeypatch):
    """The fit by elimination, and the one that forms every dummy."""

    def fit(formula, data=TABLE, **options):
        with warnings.catch_warnings(action="ignore"):
            dense = lineal.ols(formula, TABLE, **options)
            with monkeypatch.context() as patch:
                patch.setattr("lineal.models.least_squares.MAX_DENSE_LEVELS", 10)
                wide = lineal.ols(formula, data, **options)
        assert type(wide) is not type(dense)
        return wide, dense

    return fit


ERRORS = [{}, {"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "week"}, {"cluster": "pair"}]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("errors", ERRORS, ids=str)
@pytest.mark.parametrize("formula", FORMULAS)
def test_elimination_gives_the_fit_with_every_dummy(both, formula, errors, weights):
    wide, dense = both(formula, weights=weights, **errors)
    for fit in (wide, pickle.loads(pickle.dumps(wide))):
        assert (fit.names, fit.aliased, fit.rank) == (dense.names, dense.aliased, dense.rank)
        close(fit.coef, dense.coef, 1e-9, 1e-10)
        for name in ("se", "r2", "adj_r2", "f", "f_p", "aic", "bic", "sigma", "tss", "df_resid"):
            close(getattr(fit, name), getattr(dense, name))
        close(fit.predict(TABLE), dense.predict(TABLE), 1e-9, 1e-10)
    if dense.aliased:
        assert wide.model.dependence.involved == dense.model.dependence.involved


@pytest.mark.parametrize("errors", ERRORS[:2] + ERRORS[3:4], ids=str)
def test_streams_and_dask(both, errors):
    for source in (pieces(TABLE, 200), dd.from_pandas(TABLE, npartitions=2)):
        wide, dense = both(FORMULAS[4], source, **errors)
        close(wide.se, dense.se)


@pytest.mark.parametrize("errors", ERRORS[:2], ids=str)
def test_what_needs_covariances_forms_them(both, errors):
    wide, dense = both(FORMULAS[0], **errors)
    close(wide.cov, dense.cov, 1e-8, 1e-12)
    close(wide.predict_interval(TABLE[:5]), dense.predict_interval(TABLE[:5]))
    close(wide.influence()["cooks_d"], dense.influence()["cooks_d"])
    for hypothesis in ("x = 1, z = -1", "C(f, base=9)[T.5] = x"):
        close(wide.test(hypothesis).statistic, dense.test(hypothesis).statistic)


def test_a_saved_robust_fit_says_what_it_lacks(both):
    wide, dense = both(FORMULAS[0], cov="HC1")
    loaded = pickle.loads(pickle.dumps(wide))
    close(loaded.test("x = 1").p, dense.test("x = 1").p)
    with pytest.warns(UserWarning, match="not their covariances"):
        assert np.isnan(loaded.cov).all()


def test_new_rows_are_screened(both):
    wide, _ = both(FORMULAS[5])
    row = TABLE.iloc[0].to_dict()
    with pytest.warns(lineal.CollinearityWarning):
        wide.predict_one(row | {"size": 99.0})
    with pytest.raises(lineal.DataError, match="That combination was not"):
        wide.predict_one(row | {"town": (row["town"] + 1) % 5})


def test_past_the_limit_on_columns(tmp_path):
    table = shops(120_000, 30_000)
    fit, absorbed = lineal.ols("y ~ x + C(f) + z", table), lineal.ols("y ~ x + z | f", table)
    close(fit.coef[[1, -1]], absorbed.coef, 1e-12)
    close(fit.se[[1, -1]], absorbed.se, 1e-12)
    close(fit.test("x = 1, z = -1").p, absorbed.test("x = 1, z = -1").p)
    lines = fit.summary().splitlines()
    assert len(lines) < 30 and any(line.startswith("z ") for line in lines)
    assert f"... and {table.f.nunique() - 6:,} more of C(f)" in lines
    fit.save(tmp_path / "fit.json")
    assert (tmp_path / "fit.json").stat().st_size < 120 * len(fit.coef)
    close(lineal.load(tmp_path / "fit.json").predict(table), table.y - fit.residuals(), 0, 1e-10)
    fit.report(tmp_path / "report.html")
    plt.close("all")
    with pytest.raises(lineal.DataError, match=r"limit is 10,000. Absorb 'C\(f\)'"):
        fit.check()
    with pytest.raises(lineal.DataError, match="limit is 10,000"):
        lineal.quantile("y ~ x + C(f)", table)


@pytest.mark.parametrize("formula", ["y ~ x + C(h) + C(f)", "y ~ x * C(h)", "y ~ 0 + x + C(h):z"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_sparse_rows_lose_no_digits(formula, offset):
    """Streams are not refined, so this is the factor's own accuracy."""
    table = shops(1500, 45).assign(x=lambda own: own.x + offset)
    fit = lineal.ols(formula, pieces(table, 750), weights="w")
    expected = lineal.ols(formula, table, weights="w", method="householder")
    bound = 1e-6 if offset and "*" in formula else 1e-10  # x times a dummy cannot be centred
    close(fit.coef, expected.coef, bound, 1e-12)
    close(fit.se, expected.se, bound)


def test_sparse_rows_against_exact_arithmetic():
    table = shops(400, 30).assign(x=lambda own: own.x + 1e6, f=lambda own: own.f % 3)
    dummies = [pd.get_dummies(table[name], drop_first=True) for name in "hf"]
    exact, _ = exact_fit(np.column_stack([table.x, *dummies]).astype(float), table.y.to_numpy())
    factor = lineal.ols("y ~ x + C(h) + C(f)", [table, table[:0]])
    assert digits(factor.coef, exact) >= 12


@pytest.mark.parametrize("weights", [None, "w"])
def test_sparse_rows_alias_what_is_dependent(weights):
    table = shops(200_000, 300).assign(rank=lambda own: np.sqrt(own.h + 1.0) + own["size"])
    with pytest.warns(lineal.CollinearityWarning):
        fit = lineal.ols(
            "y ~ C(f) + C(h) + C(pair) + rank + x", pieces(table, 70_000), weights=weights
        )
    assert fit.rank == lineal.ols("y ~ x + C(f) + C(h)", table).rank and "rank" in fit.aliased


@pytest.mark.parametrize("source", ["pieces", "dask", "accumulator"])
def test_a_stream_that_starts_with_few_of_the_widest_levels(source):
    table = shops(36_000, 12_000 if source == "pieces" else 1500).sort_values("f")
    table = table.assign(x=table.x + 1e9, h=table.h % 20)
    formula = "y ~ x + C(h) + C(f) + C(week):z"
    parts = [table[:20], *pieces(table[20:], 500)]
    if source == "accumulator":
        fit = lineal.accumulate(formula, parts, weights="w", folds=2).fit()
    else:
        data = parts if source == "pieces" else dd.from_pandas(table.reset_index(), npartitions=80)
        fit = lineal.ols(formula, data, weights="w")
    expected = lineal.ols(formula, table, weights="w")
    assert type(fit) is type(expected) and fit.names == expected.names
    close((fit.coef - expected.coef) / expected.se, np.zeros(len(fit.coef)), 0, 1e-9)
    close(fit.se, expected.se, 1e-10)


def test_an_identifier_that_the_dot_brings_in_is_refused():
    table = shops(1200)[["y", "x"]].assign(id=[f"row {i % 1150}" for i in range(1200)])
    for source in (table, pieces(table, 300)):
        for function in (lineal.ols, lineal.lasso, lineal.accumulate):
            with pytest.raises(lineal.DataError, match="'id' has 1,1.* identifier.*'. - id'"):
                function("y ~ .", source)
    assert lineal.ols("y ~ . + id", table).rank == 1151
    assert lineal.ols("y ~ . | id", table).n == 100


@pytest.mark.parametrize("num_levels", [100, 600])
@pytest.mark.parametrize("options", [{"cov": "HC1"}, {"cov": "HC3"}, {"cluster": "b"}])
@pytest.mark.parametrize("terms", ["0 + C(a) + {}", "C(a) + C(h)*{}"])
def test_dummies_beside_a_date_lose_no_digits_of_robust_errors(num_levels, options, terms):
    random, n = np.random.default_rng(0), 8 * num_levels
    data = {"a": np.arange(n) % num_levels, "b": random.integers(0, 20, n)}
    data |= {"h": random.integers(0, 3, n), "lag": random.integers(0, 9, n)}
    data |= {"day": data["lag"] + 20240101, "y": random.normal(size=n) * (1 + data["lag"])}
    far, near = (lineal.ols(f"y ~ {terms.format(x)}", data, **options) for x in ("day", "lag"))
    close(far.se[-1], near.se[-1], 1e-7)
    close(np.sqrt(far.cov[-1, -1]), near.se[-1], 1e-7)
