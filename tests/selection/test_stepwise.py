"""The updated basis makes the moves that fresh fits of every candidate would."""

import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.selection.basis import UpdatedBasis
from support import close

pytestmark = pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")
TERMS = "a b c d twin total g h by_g a:b a:g g:h b:h poly(c,3) I(a*d) c:d:g".split()


def messy_table(rng):
    n = int(rng.choice([30, 200]))
    a, b, c, d = np.cumsum(rng.standard_normal((4, n)), axis=0)
    g, h = rng.choice(list("pqr"), n), rng.choice(list("stuv"), n, p=[0.5, 0.3, 0.15, 0.05])
    y = a - b / 3 + (g == "q") * a / 2 + (h == "t") + rng.standard_normal(n)
    columns = {"a": a * 1e6, "b": b, "c": c + 1e6, "d": d * 1e-6, "twin": b * 3, "total": b + a}
    return pd.DataFrame(columns | {"g": g, "h": h, "by_g": (g == "p") * 2.5, "y": y})


@pytest.mark.parametrize("seed", range(120))
def test_updates_equal_fresh_fits(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    terms = rng.choice(TERMS, rng.integers(3, 8), replace=False)
    formula, table = f"y ~ {rng.choice([0, 1, 1])} + {' + '.join(terms)}", messy_table(rng)
    keywords = {
        "criterion": rng.choice(["aic", "bic", "p"]),
        "direction": rng.choice(["both", "forward", "backward"]),
    }
    updated = lineal.stepwise(formula, table, **keywords)
    close(updated.steps.rss.iloc[-1], updated.rss)
    for method in "without", "including":
        monkeypatch.setattr(UpdatedBasis, method, lambda *_: None)
    fresh = lineal.stepwise(formula, table, **keywords)
    # Twins tie, so the names may differ.
    close(updated.steps[["rank", "rss"]], fresh.steps[["rank", "rss"]], 1e-7)


@pytest.mark.parametrize("direction", ["forward", "both"])
def test_a_long_search_keeps_its_digits(direction):
    rng = np.random.default_rng(0)
    X = np.cumsum(rng.standard_normal((400, 150)), axis=1)
    y = X[:, ::5].sum(axis=1) + rng.standard_normal(400)
    fit = lineal.stepwise(X, y, direction=direction)
    chosen = np.column_stack([np.ones(400), X[:, [int(name[1:]) for name in fit.terms]]])
    assert len(fit.steps) > 40
    close(fit.steps["rss"][-1], np.linalg.lstsq(chosen, y)[1], 1e-9)
