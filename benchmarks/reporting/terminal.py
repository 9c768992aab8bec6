"""Prints the summary at the end of ``glassrl bench``."""

import dataclasses
from pathlib import Path

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from glassrl.benchmarks.reporting import tables
from glassrl.benchmarks.reporting.result_set import ResultSet

MAX_PROGRAMS = 6
# On a narrow terminal these are dropped, in this order, until the table fits.
OPTIONAL_COLUMNS = (
    "Slowest seed",
    "Success",
    "Paper",
    "Target",
    "Seeds",
    "Optimum",
    "Solved",
    "Steps to solve",
    "CPU s",
)
UNLIMITED_WIDTH = 500


def print_results(directory: Path, selected: pd.DataFrame) -> None:
    """Print the tables and programs of the runs in ``selected``."""
    result_set = ResultSet.load([directory])
    if "run_key" in selected:
        result_set = result_set.filter_rows("run_key", list(selected.run_key.unique()))
    else:
        result_set = dataclasses.replace(result_set, speed=selected)
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNLIMITED_WIDTH
    programs = list(tables.select_median_programs(result_set))
    for title, row, _ in programs if len(programs) <= MAX_PROGRAMS else ():
        console.print(f"\n{title} ({tables.format_caption(row)})", style="bold")
        console.print(row.program, soft_wrap=True)
    for name in ("summary", "speed", "problems"):
        if not (frame := tables.TABLES[name][1](result_set)).empty:
            console.print(_fit_table(frame, console))


def _fit_table(frame: pd.DataFrame, console: Console) -> Table:
    wide_options = console.options.update_width(UNLIMITED_WIDTH)
    for column in (None, *OPTIONAL_COLUMNS):
        frame = frame.drop(columns=[column], errors="ignore") if "Median" in frame else frame
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        for heading in frame.columns:
            table.add_column(heading.replace(" to ", "\nto "), overflow="fold")
        for row in frame.itertuples(index=False):
            table.add_row(*row)
        if console.measure(table, options=wide_options).maximum <= console.width:
            break
    return table
