"""Prints the progress of runs to standard error."""

from typing import Any

from rich import progress
from rich.console import Console
from rich.progress import Progress, TaskID, TextColumn

from glassrl.benchmarks.config.runs import FAILED, Outcome, Row
from glassrl.benchmarks.workers.process import ProgressCallback

# Updating a bar is slower than an env step, so the updates per run are limited.
MAX_BAR_UPDATES = 200


class ProgressDisplay(Progress):
    """A progress bar for the suite and each active job, and a line for each finished job."""

    def __init__(self, total: int, completed: int, quiet: bool) -> None:
        console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        label = TextColumn("{task.description}", markup=False)
        columns = (
            label,
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
        )
        is_hidden = quiet or not console.is_terminal
        super().__init__(*columns, console=console, transient=True, disable=is_hidden)
        self.live.refresh_per_second = 2
        self._suite_bar = self.add_task("runs", total=total, completed=completed, visible=total > 1)
        self._job_bars: dict[str, TaskID] = {}
        if completed:
            console.print(f"{completed} of {total} runs are already done.")

    def start_job(self, job: Any) -> ProgressCallback:
        bar = self._job_bars[job.key] = self.add_task(str(job), total=job.steps)
        next_update, spacing = 0, job.steps / MAX_BAR_UPDATES

        def update_bar(steps: int) -> None:
            nonlocal next_update
            if steps >= next_update:
                next_update = int(steps + spacing) + 1
                self.update(bar, completed=steps)

        return update_bar

    def finish_job(self, job: Any, outcome: Outcome) -> None:
        if job.key in self._job_bars:
            self.remove_task(self._job_bars.pop(job.key))
        self.advance(self._suite_bar)
        failures = [row for row in outcome.results if row["status"] == FAILED]
        # A run is summarized by its first env, and a speed measurement by all its comparisons.
        rows = failures[:1] or outcome.results[: None if "figure" in outcome.results[0] else 1]
        suite, summary = self.tasks[0], "; ".join(map(_format_result, rows))
        line = f"[{suite.completed}/{suite.total}] {job}: {summary}"
        self.console.print(line, style="red" if failures else None, soft_wrap=True)


def _format_result(row: Row) -> str:
    if "error" in row:
        return f"{row['status']}: {row['error']}"
    if "figure" in row:
        return f"{row['figure']:.3g} against {row['versus']} ({row['status']})"
    text = "return {mean_reward:.4g}, {n_timesteps:,} steps, {train_seconds:.1f} CPU s"
    if row["program_size"] is not None:
        text += ", size {program_size}"
    if "solved_timesteps" in row:
        text += ", solved at {solved_timesteps:,} ({solved_seconds:.1f} s)"
    return text.format_map(row)
