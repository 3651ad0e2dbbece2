"""lineal inside a process that exits or is interrupted."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import lineal

SETUP = """
import threading, time
import numpy as np
import lineal

rng = np.random.default_rng(0)
"""


@pytest.mark.parametrize(
    "call",
    ["lineal.ols(X, y)", "lineal.lasso(X, y, alpha=0.1)", "lineal.best_subsets(X[:99], y[:99])"],
)
def test_the_process_may_exit_while_a_daemon_thread_fits(call):
    script = f"""{SETUP}
X, y = rng.standard_normal((50_000, 50)), rng.standard_normal(50_000)
lineal.ols(X, y), lineal.lasso, lineal.best_subsets

def work():
    while True:
        {call}

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # so that the thread asks for the GIL during the shutdown

slow = SlowExit()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("mode", ["rb", "r"])
def test_ctrl_c_stops_a_wait_on_a_pipe_once_polars_is_loaded(mode):
    script = f"""{SETUP}
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars

idle, _ = os.pipe()
lineal.ols("y ~ x", {{"x": [1, 2, 3], "y": [1, 2, 4]}})  # imports all that it needs
try:
    threading.Timer(0.5, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    lineal.ols("y ~ x", open(idle, "{mode}"))
except KeyboardInterrupt:
    print("stopped")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert result.stdout == b"stopped\n"


@pytest.mark.parametrize("receiver", ["main_thread", "current_thread"])
@pytest.mark.parametrize("call", ["lasso(X, y, threads=2)", "ridge(X[:3100], y[:3100])"])
def test_ctrl_c_stops_a_long_fit(call, receiver):
    """Unstopped, the lasso's folds take over half a minute, and ridge's decomposition seconds.

    The system may hand the signal to any thread.
    """
    script = f"""{SETUP}
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
X = rng.standard_normal((6000, 3000))
y = X[:, :20].sum(axis=1) + 3 * rng.standard_normal(6000)

def interrupt():
    global start
    while not any(thread.name.startswith("lineal") for thread in threading.enumerate()):
        time.sleep(0.01)
    time.sleep(0.3)
    start = time.monotonic()
    signal.pthread_kill(threading.{receiver}().ident, signal.SIGINT)

threading.Thread(target=interrupt, daemon=True).start()
try:
    lineal.{call}
except KeyboardInterrupt:
    print(time.monotonic() - start, flush=True)
os._exit(0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert float(result.stdout) < 3  # a tenth of a second on an idle machine


@pytest.mark.parametrize("function", [lineal.ols, lineal.huber, lineal.stepwise, lineal.accumulate])
def test_too_many_columns_are_refused_before_any_row_is_read(function, tmp_path, monkeypatch):
    pl.DataFrame(np.ones((2, 10_002))).write_parquet(tmp_path / "a.parquet")
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(lineal.DataError, match="10,001 columns, and the limit is 10,000"):
        function("column_0 ~ .", tmp_path / "a.parquet")


@pytest.mark.parametrize("function", [lineal.stepwise, lineal.huber, lineal.lasso])
def test_too_many_levels_are_refused_as_they_come(function):
    tables = ({"y": np.ones(6000), "id": np.arange(6000) + 6000 * part} for part in range(9))
    with pytest.raises(lineal.DataError, match="'C.id.' has at least 12,000 levels"):
        function("y ~ C(id)", tables)
    assert len(list(tables)) == 7
