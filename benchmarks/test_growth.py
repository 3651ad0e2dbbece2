"""Time and peak memory of every public function at ten times the size, along each axis."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

# The smaller size, and how many times the time and the memory may grow: as n, or as p^3 and p^2.
AXES = {
    "rows": (600_000, 10, 10),
    "columns": (40, 1000, 100),
    "levels": (100, 1000, 100),
    "groups": (3000, 10, 10),
}
NOISE = 2.5  # a short call's data is in cache, and a long one's is not
LEAST_SECONDS, LEAST_MEGABYTES = 0.005, 20  # below which a measurement means little


def measured(axis, size, folder):
    command = [sys.executable, Path(__file__).with_name("growth.py"), axis, str(size), folder]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.mark.parametrize("axis", AXES)
def test_growth(axis, record, tmp_path):
    size, time_bound, memory_bound = AXES[axis]
    small, large = (measured(axis, own, tmp_path) for own in (size, 10 * size))
    for name, (seconds, megabytes) in large.items():
        slower = seconds / max(small[name][0], LEAST_SECONDS)
        larger = megabytes / max(small[name][1], LEAST_MEGABYTES)
        value = f"{seconds:.3g} s ({slower:.0f}×), {megabytes:.0f} MB ({larger:.0f}×)"
        is_met = slower <= NOISE * time_bound and larger <= NOISE * memory_bound
        record(f"{name}, {10 * size:,} {axis}", value, f"{time_bound}×, {memory_bound}×", is_met)
