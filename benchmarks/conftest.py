"""Races lineal against its peers, and ends the run with one table."""

import os

for _name in (
    "LINEAL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "POLARS_MAX_THREADS",
):
    os.environ.setdefault(_name, "2")

import statistics  # noqa: E402
import time  # noqa: E402
import warnings  # noqa: E402
from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402
import pytest  # noqa: E402

ROUNDS = 7
PEER_BUDGET = 2.0  # seconds; a slow peer runs fewer rounds
HEADER = ["Work", "lineal", "Peer", "Peer's time", "Faster by", "Target", "Answers differ by"]
ROWS = []


def _repeated(call, count):
    for _ in range(count):
        call()


def _warm_up(call):
    """The answer, how many calls make a round long enough to time, and the time of one."""
    start = time.perf_counter()
    answer = call()
    if (once := time.perf_counter() - start) < PEER_BUDGET / 3:
        start = time.perf_counter()
        call()
        once = time.perf_counter() - start
    return answer, max(1, int(0.03 / once)), once


def _duration(seconds):
    unit, scale = next(pair for pair in [("s", 1), ("ms", 1e-3), ("µs", 0)] if seconds >= pair[1])
    return f"{seconds / (scale or 1e-6):.3g} {unit}"


def _difference(ours, theirs):
    ours, theirs = (np.asarray(values, float).ravel() for values in (ours, theirs))
    return np.nanmax(np.abs(ours - theirs)) / np.nanmax(np.abs(theirs))


def _add_row(work, own, name, peer, target, difference=None):
    verdict = f"{target:.3g}×{' **missed**' * (peer / own < target)}" if target else ""
    shown = "" if difference is None else f"{difference:.0e}"
    ROWS.append([work, _duration(own), name, _duration(peer), f"{peer / own:.3g}×", verdict, shown])


@pytest.fixture
def add_row():
    return _add_row


@pytest.fixture
def race(benchmark):
    """`peers` maps a name to (call, target ratio). Calls return the answers to compare, or None."""

    def run(work, ours, peers, tolerance=1e-8):
        with warnings.catch_warnings(action="ignore"):
            answer, count, _ = _warm_up(ours)
            rivals = {name: _warm_up(call) for name, (call, _) in peers.items()}
            times = {
                name: [once] * (once > PEER_BUDGET / 3) for name, (_, _, once) in rivals.items()
            }

            def run_peers():
                for name, (_, repeats, _) in rivals.items():
                    if sum(times[name]) < PEER_BUDGET:
                        start = time.perf_counter()
                        _repeated(peers[name][0], repeats)
                        times[name].append((time.perf_counter() - start) / repeats)
                time.sleep(0.12)  # a peer's idle threads spin for a while, and would take our cores

            benchmark.pedantic(lambda: _repeated(ours, count), setup=run_peers, rounds=ROUNDS)
        own = benchmark.stats.stats.median / count
        for name, (theirs, _, _) in rivals.items():
            difference = None if theirs is None else _difference(answer, theirs)
            _add_row(work, own, name, statistics.median(times[name]), peers[name][1], difference)
            assert difference is None or difference <= tolerance

    return run


@pytest.fixture
def record():
    """Adds a row that is a measurement and not a race."""
    return lambda work, value, target, is_met: ROWS.append(
        [work, value, "", "", "", target + " **missed**" * (not is_met), ""]
    )


def pytest_configure(config):
    config.option.benchmark_quiet = True


def _table():
    return "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, ["---"] * len(HEADER), *ROWS])


def pytest_runtest_teardown():
    """The table is kept up to date, so that a stopped run still leaves its rows."""
    (folder := Path(__file__).parent.parent / "build").mkdir(exist_ok=True)
    (folder / "benchmarks.md").write_text(_table())


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line("\n" + _table())
