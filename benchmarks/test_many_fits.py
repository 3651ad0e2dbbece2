import numpy as np
import polars as pl
import polars_ds
import pytest

import lineal
from inputs import regression, table, with_constant


@pytest.mark.parametrize(
    ("groups", "p", "target"), [(10_000, 5, 4), (200_000, 2, None), (4, 5, None)]
)
def test_groups(race, groups, p, target):
    keys = np.random.default_rng(0).permutation(1_000_000) % groups
    frame, names = pl.from_pandas(table(1_000_000, p).assign(key=keys)), [f"x{j}" for j in range(p)]

    def theirs():
        fits = frame.group_by("key").agg(polars_ds.lin_reg(*names, target="y", add_bias=True))
        return fits.sort("key")["coeffs"].list.first()

    peers = {"polars-ds": (theirs, target)}
    race(
        f"{groups:,} groups in 1M × {p}",
        lambda: lineal.ols_by("y ~ .", frame, "key")["coef"][1 :: p + 1],
        peers,
        1e-6,
    )


def test_rolling(race):
    frame = pl.from_pandas(table(1_000_000, 5))
    fits = polars_ds.rolling_lin_reg(*frame.columns[:5], target="y", window_size=250, add_bias=True)
    peers = {"polars-ds": (lambda: frame.select(fits).to_series()[-1]["coeffs"][:5], 3)}
    race(
        "rolling window of 250 over 1M × 5",
        lambda: lineal.ols_rolling("y ~ .", frame, window=250).coef[-1, 1:],
        peers,
    )


@pytest.mark.parametrize(("groups", "window"), [(20, 250), (1000, 60), (20_000, 20)])
def test_rolling_by_group(race, groups, window):
    frame = pl.from_pandas(table(1_000_000, 5).assign(key=np.arange(1_000_000) % groups))
    names = frame.columns[:5]
    fits = polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    over = fits.over("key")
    race(
        f"rolling window of {window} in {groups:,} interleaved groups, 1M × 5",
        lambda: lineal.ols_rolling("y ~ .", frame, window, by="key").coef[-1, 1:],
        {"polars-ds `over`": (lambda: frame.select(over).to_series()[-1]["coeffs"][:5], 3)},
    )


def test_many_targets(race):
    X, Y = regression(10_000, 20)[0], regression(10_000, 1000)[0]
    design = with_constant(X)
    race(
        "1,000 targets on 10,000 × 20",
        lambda: lineal.ols_many(X, Y).coef,
        {"`lstsq`": (lambda: np.linalg.lstsq(design, Y)[0].T, 2)},
    )
