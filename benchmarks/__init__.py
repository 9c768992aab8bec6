"""Tasks, suites and the benchmark runner. Importing this registers the ``GlassRL/`` tasks."""

from glassrl.benchmarks import tasks

# Lazy, so that registering the tasks or printing --help does not import PyTorch.
lazy from glassrl.benchmarks.auditing.page import audit
lazy from glassrl.benchmarks.auditing.verification import verify
lazy from glassrl.benchmarks.errors import UsageError
lazy from glassrl.benchmarks.maintenance.publishing import publish
lazy from glassrl.benchmarks.reporting.page import report
lazy from glassrl.benchmarks.runner.playback import run
lazy from glassrl.benchmarks.runner.training import bench, train
lazy from glassrl.benchmarks.store.directory import read_curves, read_results
lazy from glassrl.benchmarks.zoo import register_with_zoo

__all__ = [
    "UsageError",
    "audit",
    "bench",
    "publish",
    "read_curves",
    "read_results",
    "register_with_zoo",
    "report",
    "run",
    "tasks",
    "train",
    "verify",
]
