"""Executes jobs in child processes, so that a crash or a hang affects only one job.

Local and Dask pools both use these workers. Each is single-threaded, and has its own global random
generators and CPU clock.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import cloudpickle

ProgressCallback = Callable[[int], None]
Job = Callable[[ProgressCallback], Any]

# A new worker imports PyTorch before it sends its first heartbeat.
STARTUP_TIMEOUT_SECONDS = 300
HEARTBEAT_SECONDS = 0.5
SINGLE_THREAD_VARIABLES = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
# The pipes are moved off the standard streams before an import can print to them.
_WORKER_SCRIPT = f"""
import os
jobs, replies = os.dup(0), os.dup(1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
from {__name__} import serve_jobs
serve_jobs(open(jobs, "rb"), open(replies, "wb"))
"""


class JobError(RuntimeError):
    """A job raised, or its worker died or timed out. ``args`` are a reason and any traceback."""

    @classmethod
    def from_exception(cls, error: BaseException) -> JobError:
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


class Worker:
    """A child process that executes jobs sequentially."""

    def __init__(self) -> None:
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER_SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | SINGLE_THREAD_VARIABLES | variables,
            # Only the parent receives Ctrl-C, and it then kills its workers.
            start_new_session=True,
        )
        self._replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read_replies, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: bytes, stall_seconds: float, progress: ProgressCallback) -> Any:
        # A dead worker is reported by its exit reply.
        with suppress(OSError, ValueError):
            _send_message(self._process.stdin, job)
        timeout = max(stall_seconds, STARTUP_TIMEOUT_SECONDS)
        while True:
            try:
                kind, content = self._replies.get(timeout=timeout)
            except queue.Empty:
                self.kill()
                raise JobError(f"timed out: no progress for {timeout:g} seconds") from None
            if kind == "result":
                return content
            if kind == "error":
                raise JobError(*content)
            if kind == "exit":
                self.kill()
                raise JobError(f"the worker crashed with exit status {self._process.wait()}")
            progress(content)
            timeout = stall_seconds

    def kill(self) -> None:
        if self._process.returncode is None:
            _kill_process_group(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def _read_replies(self) -> None:
        with self._process.stdout as replies:
            _receive_messages(replies, self._replies)
        self._replies.put(("exit", None))


class WorkerPool:
    """Assigns each calling thread an idle worker, and starts a new one if none is idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._is_shut_down = False

    def run(self, job: bytes, stall_seconds: float, progress: ProgressCallback) -> Any:
        """The result of a pickled :data:`Job`. Raises :class:`JobError` if there is none."""
        with self._lock:
            if self._is_shut_down:
                raise JobError("the worker pool is shut down")
            self._idle = [worker for worker in self._idle if worker.is_alive]
            worker = self._idle.pop() if self._idle else Worker()
            self._busy.add(worker)
        try:
            return worker.run(job, stall_seconds, progress)
        finally:
            with self._lock:
                self._busy.remove(worker)
                self._idle.append(worker)

    def stop_idle_workers(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().kill()

    def shutdown(self) -> None:
        with self._lock:
            self._is_shut_down = True
            for worker in (*self._idle, *self._busy):
                worker.kill()


def serve_jobs(jobs: IO[bytes], replies: IO[bytes]) -> None:
    """The main loop of a worker process."""
    job_queue: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    last_heartbeat = 0.0

    def read_jobs() -> None:
        _receive_messages(jobs, job_queue)
        # The pipe closes when the parent exits for any reason.
        _kill_process_group(os.getpid())

    def send_heartbeat(steps: int) -> None:
        nonlocal last_heartbeat
        if (now := time.monotonic()) - last_heartbeat > HEARTBEAT_SECONDS:
            last_heartbeat = now
            _send_message(replies, ("progress", steps))

    threading.Thread(target=read_jobs, daemon=True).start()
    while True:
        job = job_queue.get()
        try:
            reply = "result", cloudpickle.loads(job)(send_heartbeat)
        except Exception as error:
            reply = "error", JobError.from_exception(error).args
        _send_message(replies, reply)


def _kill_process_group(pid: int) -> None:
    """Kill a worker and the processes that it started, such as an env's simulator."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _send_message(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _receive_messages(pipe: IO[bytes], messages: queue.SimpleQueue) -> None:
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))
