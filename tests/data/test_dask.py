"""On a real cluster of worker processes, on loopback."""

import os
import signal

import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster

import lineal
from support import close, mixed_table

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
TABLE = mixed_table(n=2000)
FORMULA = "y ~ poly(x, 2) + z * h + g"


@pytest.fixture(scope="module", autouse=True)
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_every_pass_runs_on_the_workers(monkeypatch):
    monkeypatch.setattr("lineal.sources.distributed.DaskSource.batches", None)
    frame = dd.from_pandas(TABLE, npartitions=7)
    for keywords in ({"cov": "HC1"}, {"cov": "HAC"}, {"cluster": "g", "weights": "k"}):
        remote, local = (lineal.ols(FORMULA, data, **keywords) for data in (frame, TABLE))
        close(remote.se, local.se)
    close(*([check.statistic for check in fit.check().values()] for fit in (remote, local)))
    close(remote.influence(), local.influence(), atol=1e-13)  # one residual is exactly zero
    close(remote.evaluate(frame), local.evaluate(TABLE))
    close(*(lineal.cross_validate(FORMULA, data, folds="k").mae for data in (frame, TABLE)))
    close(*(lineal.lasso(FORMULA, data, folds="k").coef for data in (frame, TABLE)))
    close(*(lineal.ols_by("y ~ x", data, "h")["se"] for data in (frame, TABLE)))
    close(*(lineal.describe(data)["median"] for data in (frame, TABLE)))


def test_an_error_on_a_worker_names_its_partition():
    frame = dd.from_pandas(TABLE.assign(x=TABLE.x.where(TABLE.index != 1003)), npartitions=2)
    with pytest.raises(lineal.DataError, match="row 3 of partition 1"):
        lineal.ols("y ~ x", frame)


def test_a_worker_killed_during_the_fit(tmp_path):
    marker = tmp_path / "killed"

    def die_once(part):
        if 1500 in part.index and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = dd.from_pandas(TABLE, npartitions=8)
    fit = lineal.ols("y ~ x + g", frame.map_partitions(die_once, meta=frame))
    assert marker.exists()
    assert fit.n == len(TABLE)
    close(fit.coef, lineal.ols("y ~ x + g", TABLE).coef)
