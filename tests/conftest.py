import os

import pytest

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a short CSV file span many blocks."""
    monkeypatch.setattr("lineal.sources.csv.decoding.CHUNK_BYTES", 1000)
