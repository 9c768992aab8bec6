"""Regenerates the tables and plots of a Markdown page from results directories."""

import os
import re
import shlex
from pathlib import Path

from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.benchmarks.config.runs import create_slug
from glassrl.benchmarks.errors import UsageError, check_names, prefix_errors
from glassrl.benchmarks.reporting import tables
from glassrl.benchmarks.reporting.plots import PLOTS
from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.reporting.tables import TABLES

_OPENING_MARKER = re.compile(r"^<!-- results: (?P<request>.*?) *--> *\n", re.MULTILINE)
_CLOSING_MARKER = "<!-- end -->"
VIEWS = (*TABLES, *PLOTS, "programs")
FILTERS = {"algo": "algo", "task": "task", "env": "env_id"}
OPTIONS = (*FILTERS, "columns", "rows", "cell", "name")


def publish(
    page: str | Path, results: str | Path, *, images: str | Path | None = None, check: bool = False
) -> bool:
    """Fill in each ``<!-- results: VIEW SUITE... OPTION=VALUE... -->`` up to ``<!-- end -->``.

    :param results: The parent of the results directory of each suite.
    :param images: The directory for plots. By default ``images`` beside the page.
    :param check: Write nothing.
    :return: Whether the page's text was already up to date.
    """
    page = Path(page)
    images = Path(images or page.parent / "images")
    old_text = page.read_text(encoding="utf-8-sig")
    parts, plots, position = [], {}, 0
    for marker in _OPENING_MARKER.finditer(old_text):
        with prefix_errors(f"{page}, line {old_text.count('\n', 0, marker.start()) + 1}"):
            end = old_text.find(_CLOSING_MARKER, marker.end())
            if end < 0 or _OPENING_MARKER.search(old_text, marker.end(), end):
                raise UsageError(f"this marker has no {_CLOSING_MARKER}.")
            view, suites, options = _parse_marker(marker["request"])
            result_set = ResultSet.load([Path(results, suite) for suite in suites])
            for name in filter(options.get, FILTERS):
                result_set = result_set.filter_rows(FILTERS[name], options[name])
            if view in PLOTS:
                filters = [token for name in FILTERS for token in options.get(name, ())]
                default_name = [*suites, view, *filters]
                image = images / f"{create_slug(*options.get('name', default_name))}.png"
                plots[image] = PLOTS[view], result_set
                link = Path(os.path.relpath(image, page.parent)).as_posix()
                body = f"![{result_set.title}: {view}]({link.replace(' ', '%20')})"
            else:
                body = _render_view(view, result_set, options)
        parts += [old_text[position : marker.end()], f"\n{body}\n\n"]
        position = end
    new_text = "".join([*parts, old_text[position:]])
    if not check:
        for image, (draw, result_set) in plots.items():
            if (content := draw(result_set)) is None:
                raise UsageError(f"{result_set.title} has nothing to draw in {image.name}.")
            write_file_atomically(image, content)
        write_file_atomically(page, new_text.encode())
    return new_text == old_text


def _parse_marker(request: str) -> tuple[str, list[str], dict[str, list[str]]]:
    try:
        view, *tokens = shlex.split(request)
    except ValueError:
        raise UsageError("expected a view, suites and options, with quotes closed.") from None
    assignments = (token.partition("=") for token in tokens if "=" in token)
    options = {name: value.split(",") for name, _, value in assignments}
    check_names("view", [view], VIEWS)
    check_names("option", options, OPTIONS)
    return view, [token for token in tokens if "=" not in token], options


def _render_view(view: str, result_set: ResultSet, options: dict[str, list[str]]) -> str:
    if view == "programs":
        return tables.format_programs(result_set)
    if view == "matrix" and "cell" in options:
        check_names("cell", options["cell"], tables.CELLS)
        table = tables.create_matrix_table(result_set, options["cell"][0])
    else:
        table = TABLES[view][1](result_set)
    table = table.rename(columns=str.strip)
    if "rows" in options:
        table = table[table.isin(options["rows"]).any(axis="columns")]
    check_names("column", options.get("columns", ()), table.columns)
    table = table[options.get("columns", table.columns)]
    # Drop rows, such as the geometric mean, that are empty in the selected columns.
    values = table.drop(columns=["Task", "Algorithm"], errors="ignore")
    has_values = values.columns.empty | (values != "").any(axis="columns")
    return tables.format_markdown_table(table[has_values])
