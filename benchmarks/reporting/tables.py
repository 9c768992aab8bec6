"""The tables of a report. Each is a DataFrame of text."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from glassrl.baselines.settings import SOURCES
from glassrl.benchmarks.config.runs import FAILED, OK, UNSUPPORTED
from glassrl.benchmarks.reporting import statistics
from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.reporting.statistics import SolveCost, compute_aggregates

MAX_LISTED_TASKS = 3
#: For each pattern of a developer's recorded name, its name in tables.
AUTHOR_NAMES = {
    r"gen\(nudge,rescale\)": "Constant tuning",
    r"gen\(([\d.]+),([\d.]+)\)": r"Genetic programming (mutation rate \1, exploration \2)",
    r"gen\((.*)\)": r"Genetic programming (\1)",
    r"lstm\((\d+),(\d+)\)": r"LSTM (\1 and \2 units)",
    r"lstm\((.*)\)": r"LSTM (\1 units)",
    r"gru\((.*)\)": r"GRU (\1 units)",
    r"editor\((.*)\)": r"Neural editor (\1 units)",
    "gradient": "Policy gradient",
    "evolution": "Evolution strategy",
    "planning": "Model-based planning",
    "dummy": "Re-evaluation",
    "constant": "Constant action",
    "user": "Initial program",
}


def format_return(value: Any) -> str:
    """Format a return with a precision that depends on its magnitude."""
    if pd.isna(value):
        return ""
    return f"{value:.{3 if abs(value) < 2 else 2 if abs(value) < 20 else 1}f}"


def format_quantity(value: float) -> str:
    """Format steps, seconds or a ratio with at most three significant digits."""
    for unit, size in (("M", 1e6), ("k", 1e3), ("", 1)):
        if (rounded := float(f"{value:.3g}")) >= size:
            return f"{rounded / size:g}{unit}"
    return f"{value:.2g}"


def shorten_env_id(env_id: str) -> str:
    return env_id.removeprefix("GlassRL/").removeprefix("MiniGrid-")


def group_by_task(result_set: ResultSet) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Yield each task's name and its rows by algorithm, separately for each env of the task."""
    for task, task_rows in result_set.main.groupby("task", sort=False):
        for env_id, rows in task_rows.groupby("env_id", sort=False):
            name = task if task_rows.env_id.nunique() == 1 else f"{task}: {shorten_env_id(env_id)}"
            yield name, result_set.group_by_algorithm(rows)


def create_summary_table(result_set: ResultSet) -> pd.DataFrame:
    """Medians over seeds, a row for each task and algorithm.

    The geometric mean counts a task only if both algorithms solved it, and a comparator that is
    the reference had rl-zoo's settings.
    """
    records, speedups = [], dict[str, list[float | None]]()
    versus = f"vs {result_set.reference}"
    for name, by_algo in group_by_task(result_set):
        has_threshold = any(rows.has_threshold.any() for rows in by_algo.values())
        reference = by_algo.get(result_set.reference or "")
        is_tuned = reference is None or reference.hyperparameters.isin(("", SOURCES["zoo"])).all()
        for algo, rows in by_algo.items():
            record = {"Task": name, "Algorithm": algo, **_format_scores(rows)}
            if has_threshold:
                record |= _format_solve_costs(rows)
            if algo == result_set.reference:
                record[versus] = "" if is_tuned else "not rl-zoo's settings"
            elif has_threshold and reference is not None:
                cost, reference_cost = map(_compute_solve_seconds, (rows, reference))
                ratio = reference_cost.value / cost.value
                is_counted = is_tuned and cost.solved and reference_cost.solved
                speedups.setdefault(algo, []).append(ratio if is_counted else None)
                bound = ("< ", "", "> ")[1 + cost.solved - reference_cost.solved]
                text = f"{bound}{format_quantity(ratio)}x" if cost.solved or bound else ""
                record[versus] = text if is_counted else f"{text} (excluded)".strip()
            records.append(record)
    for algo, ratios in speedups.items():
        if len(counted := [ratio for ratio in ratios if ratio is not None]) > 1:
            mean = format_quantity(stats.gmean(counted))
            text = f"{mean}x ({len(counted)} of {len(ratios)} tasks)"
            records.append({"Task": "Geometric mean", "Algorithm": algo, versus: text})
    return _create_table(records)


def _format_scores(rows: pd.DataFrame) -> dict[str, str]:
    sizes, successes = rows.program_size.dropna(), rows.success_rate.dropna()
    return {
        "Seeds": str(len(rows)),
        "Steps": format_quantity(rows.n_timesteps.median()),
        "Median": format_return(rows.mean_reward.median()),
        "Worst": format_return(rows.mean_reward.min()),
        "Target": f"{rows.target.max():g}" if rows.target.notna().any() else "",
        "Paper": format_return(rows.paper.max()),
        "Optimum": format_return(rows.optimal_reward.max()),
        "Success": f"{successes.median():.0%}" if len(successes) else "",
        "Size": f"{sizes.median():g}" if len(sizes) else "",
        "CPU s": format_quantity(rows.train_seconds.median()),
    }


def _format_solve_costs(rows: pd.DataFrame) -> dict[str, str]:
    worst_cost = statistics.compute_worst_cost(rows.solved_seconds, rows.train_seconds)
    return {
        "Solved": f"{rows.solved_timesteps.notna().sum()}/{len(rows)}",
        "Steps to solve": _format_solve_steps(rows),
        "CPU s to solve": _format_cost(_compute_solve_seconds(rows)),
        "Slowest seed": _format_cost(worst_cost),
    }


def _format_solve_steps(rows: pd.DataFrame) -> str:
    return _format_cost(statistics.compute_median_cost(rows.solved_timesteps, rows.n_timesteps))


def _compute_solve_seconds(rows: pd.DataFrame) -> SolveCost:
    return statistics.compute_median_cost(rows.solved_seconds, rows.train_seconds)


def _format_cost(cost: SolveCost) -> str:
    return format_quantity(cost.value) if cost.solved else f"> {format_quantity(cost.value)}"


def _format_mean(rows: pd.DataFrame) -> str:
    spread = f" ± {format_return(rows.mean_reward.std(ddof=0))}" if len(rows) > 1 else ""
    return format_return(rows.mean_reward.mean()) + spread


def _format_success(rows: pd.DataFrame) -> str:
    rates = rows.success_rate.dropna()
    if rates.empty:
        return ""
    return f"{rates.median():.0%}" + (f" (worst {rates.min():.0%})" if np.ptp(rates) else "")


RETURN_CELLS: dict[str, Callable[[pd.DataFrame], str]] = {
    "mean±sd": _format_mean,
    "mean": lambda rows: format_return(rows.mean_reward.mean()),
    "median": lambda rows: format_return(rows.mean_reward.median()),
    "worst": lambda rows: format_return(rows.mean_reward.min()),
}
CELLS = RETURN_CELLS | {"success": _format_success, "steps": _format_solve_steps}


def create_matrix_table(result_set: ResultSet, cell: str = "mean±sd") -> pd.DataFrame:
    """The papers' layout: a row for each evaluation env, and a column for each algorithm.

    A return has the paper's figure after it, in brackets.
    """
    results, records = result_set.results, []
    # Tasks with different labels but the same training env share their rows.
    task_counts = results.groupby(["train_env_id", "algo"]).task.nunique().groupby(level=0).max()
    labels = results.task.where(results.train_env_id.map(task_counts) > 1, "")
    for _, trained in results.groupby([results.train_env_id, labels], sort=False):
        for env_id, rows in trained.groupby("env_id", sort=False):
            record = {"Task": trained.task.iloc[0], "Evaluated on": shorten_env_id(env_id)}
            for algo, algo_rows in result_set.group_by_algorithm(rows).items():
                record[f"{algo} "] = _format_cell(algo_rows, cell)
            # If eval_episodes differs between algorithms, use the optimum of the largest.
            optimum = rows.sort_values("eval_episodes", ascending=False).optimal_reward.iloc[0]
            optimum = format_return(optimum) if cell in RETURN_CELLS else ""
            records.append(record | {"Optimum": optimum})
    # The trailing space distinguishes an algorithm's label from the fixed headings.
    columns = ["Task", "Evaluated on", *(f"{algo} " for algo in result_set.algorithms), "Optimum"]
    if (results.env_id == results.train_env_id).all():
        columns.remove("Evaluated on")
    return _create_table(records, columns)


def _format_cell(rows: pd.DataFrame, cell: str) -> str:
    finished = rows[~rows.status.isin((FAILED, UNSUPPORTED))]
    failures = (rows.status == FAILED).sum()
    parts = [CELLS[cell](finished) if len(finished) else "" if failures else "n/a"]
    if failures:
        parts.append(f"{failures} failed")
    if cell in RETURN_CELLS and not math.isnan(paper := rows.paper.max()):
        parts.append(f"({format_return(paper)})")
    return " ".join(filter(None, parts))


def format_task_list(tasks: list[str]) -> str:
    more = f" and {len(tasks) - MAX_LISTED_TASKS} more" if len(tasks) > MAX_LISTED_TASKS else ""
    return ", ".join(tasks[:MAX_LISTED_TASKS]) + more


def create_aggregate_table(result_set: ResultSet) -> pd.DataFrame:
    """Interquartile means of normalized scores."""
    records = []
    for tasks, intervals in compute_aggregates(result_set):
        for algo, interval in intervals.items():
            estimate, low, high = map(format_return, interval)
            records.append((format_task_list(tasks), algo, estimate, low and f"{low} to {high}"))
    return _create_table(records, ["Tasks", "Algorithm", "IQM", "95% interval"])


def format_author(name: str) -> str:
    """The readable form of a name in the ``program_author`` column."""
    for pattern, template in AUTHOR_NAMES.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(template)
    return name


def create_authors_table(result_set: ResultSet) -> pd.DataFrame:
    """Which developer wrote the best program, counted over the seeds."""
    records = []
    for algo, rows in result_set.main.query("program_author != ''").groupby("algo", sort=False):
        records.append(record := {"Algorithm": algo})
        for task, names in rows.groupby("task", sort=False).program_author:
            counts = names.map(format_author).value_counts().items()
            record[f"{task} "] = "; ".join(f"{name}: {count}" for name, count in counts)
    return _create_table(records)


def create_problems_table(result_set: ResultSet) -> pd.DataFrame:
    """The runs that have no score, with the reasons."""
    rows, records = result_set.results.drop(result_set.finished.index), []
    for key, seeds in rows.groupby(["task", "algo", "status", "error"], sort=False).seed:
        records.append((*key[:2], ", ".join(map(str, sorted(set(seeds)))), *key[2:]))
    return _create_table(records, ["Task", "Algorithm", "Seeds", "Status", "Reason"])


def create_speed_table(result_set: ResultSet) -> pd.DataFrame:
    """The speed suite's measurements and their targets."""
    records = []
    for row in result_set.speed.itertuples():
        ours = "" if pd.isna(row.ours) else f"{format_quantity(row.ours)} {row.unit}"
        other = "" if pd.isna(row.other) else f"{row.versus}: {format_quantity(row.other)}"
        figure = row.error or f"{row.figure:.3g}"
        is_met = "NO" if row.status != OK else "yes" if row.target else ""
        records.append((row.what, row.case, ours, other, figure, row.target, is_met))
    return _create_table(records, ["What", "Case", "Ours", "Beside", "Figure", "Target", "Met"])


# The name of each table in a marker: its title in a report, and its function.
TABLES: dict[str, tuple[str, Callable[[ResultSet], pd.DataFrame]]] = {
    "summary": ("Summary", create_summary_table),
    "matrix": ("Returns by env", create_matrix_table),
    "aggregate": ("Across tasks", create_aggregate_table),
    "authors": ("Who wrote the best program", create_authors_table),
    "speed": ("Speed", create_speed_table),
    "problems": ("Runs without a score", create_problems_table),
}


def select_median_programs(result_set: ResultSet) -> Iterator[tuple[str, pd.Series, pd.DataFrame]]:
    """For each task and algorithm with programs: a title, the median seed's row, and all rows."""
    for task, task_rows in result_set.main.query("program != ''").groupby("task", sort=False):
        for algo, rows in result_set.group_by_algorithm(task_rows).items():
            # A task with several envs is ranked by its mean return over them.
            rows = rows.assign(mean_reward=rows.groupby("seed").mean_reward.transform("mean"))
            rows = rows.drop_duplicates("seed").sort_values("seed")
            lower_median = rows.sort_values(["mean_reward", "seed"]).iloc[(len(rows) - 1) // 2]
            yield f"{algo} on {task}", lower_median, rows


def format_caption(row: Any) -> str:
    size = "" if pd.isna(row.program_size) else f", size {row.program_size}"
    return f"seed {row.seed}, return {format_return(row.mean_reward)}{size}"


def _create_table(records: list, columns: list[str] | None = None) -> pd.DataFrame:
    """Build a table, and drop its empty columns."""
    table = pd.DataFrame(records, columns=columns, dtype=object).fillna("")
    return table.loc[:, (table != "").any()]


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|&~$]|<(?! ))", r"\\\1", " ".join(text.split()))


def format_markdown_table(table: pd.DataFrame) -> str:
    """Format ``table`` as Markdown, omitting repeated values in the first column."""
    if table.empty:
        return "Nothing to show."
    first = table.iloc[:, 0]
    table = table.assign(**{table.columns[0]: first.where(first != first.shift(), "")})
    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(map(escape_markdown, row))} |" for row in rows)


def format_programs(result_set: ResultSet) -> str:
    blocks = []
    for title, row, _ in select_median_programs(result_set):
        fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", row.program))])
        heading = f"**{escape_markdown(title)}** ({format_caption(row)})"
        blocks.append(f"{heading}\n\n{fence}text\n{row.program.rstrip()}\n{fence}")
    return "\n\n".join(blocks)
