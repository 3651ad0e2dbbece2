import os

import pytest

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a short CSV file span many blocks."""
    sizes = {"ONE_BLOCK_BYTES": 1000, "BLOCK_BYTES": 1000, "TASK_BYTES": 300, "TAIL_BYTES": 500}
    for name, size in sizes.items():
        monkeypatch.setattr(f"lineal.sources.csv.blocks.{name}", size)
    monkeypatch.setattr("lineal.sources.csv.streams.CHUNK_BYTES", 333)
