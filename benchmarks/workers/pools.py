"""Job pools for the local machine and for a Dask cluster."""

import threading
import uuid
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import cloudpickle
lazy from distributed import Client, get_worker

from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.workers.process import Job, JobError, ProgressCallback, WorkerPool

# A client that is killed cannot stop its idle child processes, so they expire.
IDLE_TIMEOUT_SECONDS = 60

# On a Dask worker: the worker pool of each client, by client id.
_WORKER_POOLS: dict[str, WorkerPool] = {}


class LocalPool(WorkerPool):
    """Executes up to ``worker_count`` jobs at once on this machine."""

    def __init__(self, worker_count: int, stall_seconds: float) -> None:
        super().__init__()
        self._worker_count, self._stall_seconds = worker_count, stall_seconds
        self._threads = ThreadPoolExecutor(worker_count)

    def get_capacity(self) -> int:
        return self._worker_count

    def submit(self, job: Job, progress: ProgressCallback) -> Future:
        return self._threads.submit(self.run, cloudpickle.dumps(job), self._stall_seconds, progress)

    def close(self) -> None:
        self.shutdown()
        self._threads.shutdown(cancel_futures=True)


class DaskPool:
    """Sends jobs and results through the scheduler, so no shared file system is needed."""

    def __init__(self, address: str, stall_seconds: float) -> None:
        try:
            self._client = Client(address, set_as_default=False)
        except ImportError as error:
            raise UsageError("a scheduler needs Dask: install glassrl's `dask` extra.") from error
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot connect to a Dask scheduler at {address}: {error}") from error
        self._executor = self._client.get_executor(pure=False)
        self._stall_seconds = stall_seconds
        self._client_id = uuid.uuid4().hex

    def get_capacity(self) -> int:
        # One queued job lets an adaptive cluster scale up.
        return sum(self._client.nthreads().values()) + 1

    def submit(self, job: Job, progress: ProgressCallback) -> Future:
        pickled = cloudpickle.dumps(job)
        return self._executor.submit(_run_job, self._client_id, pickled, self._stall_seconds)

    def close(self) -> None:
        with closing(self._client):
            if self._client.status == "running":
                self._executor.shutdown(wait=False)
                self._client.run(_shutdown_worker_pool, self._client_id, on_error="ignore")


def _run_job(client_id: str, job: bytes, stall_seconds: float) -> object:
    worker_pool, dask_worker = _WORKER_POOLS.setdefault(client_id, WorkerPool()), get_worker()
    task = dask_worker.state.tasks[dask_worker.get_current_task()]

    def check_cancellation(steps: int) -> None:
        if task.state == "cancelled":
            worker_pool.shutdown()
            raise JobError("the client has disconnected")

    try:
        return worker_pool.run(job, stall_seconds, check_cancellation)
    finally:
        timer = threading.Timer(IDLE_TIMEOUT_SECONDS, worker_pool.stop_idle_workers)
        timer.daemon = True
        timer.start()


def _shutdown_worker_pool(client_id: str) -> None:
    # The entry stays, so that a job that was already queued cannot start a new process.
    _WORKER_POOLS.setdefault(client_id, WorkerPool()).shutdown()
