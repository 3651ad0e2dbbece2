import pytest

import lineal


@pytest.fixture(params=["one block", "many blocks"])
def save(request, tmp_path):
    if request.param == "many blocks":
        request.getfixturevalue("small_blocks")

    def write(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return lineal.csv(tmp_path / "a.csv", **options)

    return write
