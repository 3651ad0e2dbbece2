"""Threads, forks, interrupts and very long arrays."""

import os
import signal
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lineal
from support import close, linear_data


def test_many_threads_share_one_fit():
    X, y = linear_data(n=30_000)
    fit, expected = lineal.ols(X, y), lineal.ols(X, y).predict(X)

    def use(row):
        return fit.predict(X)[row], fit.predict_one(X[row]), fit.residuals()[row]

    with ThreadPoolExecutor(8) as pool:
        many, one, residuals = zip(*pool.map(use, range(64)))
    for values in (many, one, y[:64] - residuals):
        close(values, expected[:64], atol=1e-12)


def test_many_threads_add_to_one_accumulator():
    X, y = linear_data(n=48_000)
    accumulator = lineal.Accumulator()

    def add(rows):
        for row in rows[:300]:
            accumulator.add(X[row], y[row])
        accumulator.add(X[rows[300:]], y[rows[300:]]).fit()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, np.split(np.arange(len(y)), 8)))
    assert accumulator.n == len(y)
    close(accumulator.fit().coef, lineal.ols(X, y).coef, 1e-12)


def threaded_calls():
    X, y = linear_data(n=60_000, p=8)
    wide, short = linear_data(n=200, p=9000)
    table = pd.DataFrame(X).assign(y=y, g=pd.Categorical(np.arange(len(y)) % 300))
    return {
        "levels": lambda threads: lineal.ols("y ~ .", table, cov="HC3", threads=threads).se,
        "groups": lambda threads: lineal.ols_by("y ~ .", table, "g", threads=threads).se,
        "rolling": lambda threads: lineal.ols_rolling(X, y, 900, threads=threads).se,
        "folds": lambda threads: lineal.lasso(X, y, threads=threads).path.cv_mse,
        "ridge": lambda threads: lineal.ridge(X, y, threads=threads).path.cv_mse,
        "wide": lambda threads: lineal.lasso(wide, short, alphas=4, folds=3, threads=threads).coef,
        "sgd": lambda threads: (
            lineal.sgd(*linear_data(n=110_000), epochs=3, threads=threads).loss_history
        ),
        "quantile": lambda threads: lineal.quantile(X, y, threads=threads).se,
    }


@pytest.mark.parametrize("name", threaded_calls())
def test_no_solver_depends_on_the_thread_count(name):
    call = threaded_calls()[name]
    assert np.asarray(call(1)).tobytes() == np.asarray(call(4)).tobytes()


def test_a_forked_child_fits_with_threads():
    X, y = linear_data(n=300_000)
    expected = lineal.ols(X, y, threads=2).coef
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        signal.alarm(60)
        os._exit(int((lineal.ols(X, y, threads=2).coef != expected).any()))
    assert os.waitpid(child, 0)[1] == 0


def repeated(values, n):
    """A long array that takes no memory: row i starts at values[0]."""
    return np.broadcast_to(values, (n, *np.shape(values)))


def long_calls():
    X, y = linear_data(n=3000, p=50)
    noise = np.random.default_rng(0).standard_normal(len(y))
    endless = repeated(X[0], 10**11), repeated(1.0, 10**11)
    wide = np.repeat(X, 4, axis=1)[:400]
    return {
        "ols": lambda: lineal.ols(*endless),
        "householder": lambda: lineal.ols(*endless, method="householder"),
        "add": lambda: lineal.Accumulator().add(*endless),
        "metrics": lambda: lineal.metrics.mae(endless[1], endless[1]),
        "sgd": lambda: lineal.sgd(X, y, epochs=10**9),
        "lasso": lambda: [lineal.lasso_path(X, y, alphas=5000) for _ in range(10**6)],
        "subsets": lambda: [lineal.best_subsets(pd.DataFrame(X), noise) for _ in range(10**6)],
        "rolling": lambda: [lineal.ols_rolling(wide, y[:400], 300) for _ in range(10**6)],
        "quantile": lambda: [lineal.quantile(X, y) for _ in range(10**6)],
    }


@pytest.mark.parametrize("name", long_calls())
def test_ctrl_c_stops_a_long_call(name):
    call = long_calls()[name]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()
    signal.signal(signal.SIGINT, previous)
    close(lineal.ols([1, 2, 3], [3, 5, 7]).coef, [1, 2], 1e-14)
