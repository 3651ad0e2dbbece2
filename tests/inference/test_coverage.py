"""By simulation, 95% intervals cover 95% of the time. Each bound is about four standard errors."""

import numpy as np
import pytest
from scipy import stats

import lineal
from support import close

RUNS = 2000


def covers(limits, truth):
    return limits[0] <= truth <= limits[1]


def coverage(one_run):
    rng = np.random.default_rng(0)
    return np.mean([one_run(rng) for _ in range(RUNS)], axis=0)


def test_with_weights():
    new_x = np.array([1.0, 10.0])

    def one_run(rng):
        x = rng.uniform(1, 10, 25)
        fit = lineal.ols(x, 1 + 2 * x + x * rng.standard_normal(25), weights=x**-2)
        limits = fit.predict_interval(new_x, weights=new_x**-2)
        new_y = 1 + 2 * new_x + new_x * rng.standard_normal(2)
        observed = map(covers, limits["pred_low", "pred_high"].to_numpy(), new_y)
        return covers(fit.conf_int()[1], 2), *observed

    close(coverage(one_run), [0.95] * 3, atol=0.02)


@pytest.mark.parametrize("gaps", ["at random", "in the newest rows"])
def test_with_a_half_life_and_dropped_rows(gaps):
    def one_run(rng):
        x, noise = rng.standard_normal((2, 400))
        is_gap = rng.random(400) < 0.5 if gaps == "at random" else np.arange(400) >= 340
        y = np.where(is_gap, np.nan, 1 + 2 * x + noise)
        line = lineal.RunningLine(half_life=40, missing="drop")
        fit = line.add(x[:250], y[:250]).add(x[250:], y[250:]).fit()
        limits = fit.predict_interval([0.5])["pred_low", "pred_high"].row(0)
        observed = covers(limits, 2 + rng.standard_normal())
        return *map(covers, fit.conf_int(), (1, 2)), observed, fit.sigma**2

    close(coverage(one_run), [0.95, 0.95, 0.95, 1], atol=0.02)


@pytest.mark.parametrize("count", [5, 40])
def test_with_clusters(count):
    cluster = np.arange(count).repeat(12)

    def one_run(rng):
        y = rng.standard_normal(count)[cluster] + rng.standard_normal(len(cluster))
        x = rng.standard_normal(len(cluster))
        fit = lineal.ols(x, y + 2 * x, cluster=cluster)
        means = y.reshape(count, 12).mean(axis=1)
        by_means = stats.t.ppf(0.975, count - 1) * means.std(ddof=1) / count**0.5
        return *map(covers, fit.conf_int(), (0, 2)), abs(means.mean()) <= by_means

    close(coverage(one_run), [0.95] * 3, atol=0.02)
