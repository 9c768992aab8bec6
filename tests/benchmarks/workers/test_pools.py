import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import distributed
import pytest

from glassrl.benchmarks.workers.pools import DaskPool, LocalPool

CLUSTER_OPTIONS = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}


def create_job(pipe_path):
    """A job whose subprocess holds the pipe open for as long as it lives."""

    def run_job(progress):
        with pipe_path.open("w") as pipe:
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], stdout=pipe)
        for _ in range(6000):
            progress(0)
            time.sleep(0.1)

    return run_job


@pytest.fixture
def pipe_path(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **CLUSTER_OPTIONS) as cluster:
        yield cluster


def test_closing_a_local_pool_kills_the_subprocesses_of_a_job(pipe_path):
    with closing(LocalPool(1, 60)) as pool:
        pool.submit(create_job(pipe_path), print)
        pipe = pipe_path.open()
    with pipe:
        assert pipe.read() == ""


@pytest.mark.parametrize("is_clean_exit", [True, False])
def test_a_dask_client_that_exits_leaves_no_job_running(is_clean_exit, cluster, pipe_path):
    pool, marker = DaskPool(cluster.scheduler_address, 60), pipe_path.with_name("started")
    pool.submit(create_job(pipe_path), print)
    with pipe_path.open() as pipe:
        pool.submit(partial(lambda path, progress: path.touch(), marker), print)
        pool.close() if is_clean_exit else pool._client.close()
        assert pipe.read() == ""
    # The worker has one thread, so this task runs after any job that was still queued.
    with distributed.Client(cluster, set_as_default=False) as client:
        assert not client.submit(marker.exists, priority=-1).result()
