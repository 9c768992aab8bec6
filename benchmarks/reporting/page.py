"""One self-contained HTML page, with the same tables as Markdown and the images beside it."""

import base64
from pathlib import Path

import jinja2

from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.benchmarks.config.runs import create_slug
from glassrl.benchmarks.reporting import tables
from glassrl.benchmarks.reporting.plots import PLOTS
from glassrl.benchmarks.reporting.result_set import ResultSet
from glassrl.benchmarks.runner.experiment import ANIMATION_FILE

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()
TEMPLATES.filters["caption"] = tables.format_caption


def report(*directories: str | Path, out: str | Path | None = None) -> Path:
    """Write report.html, report.md and images/ for the results in ``directories``, merged.

    :param out: The output directory. By default the first of ``directories``.
    :return: The path of report.html.
    """
    result_set = ResultSet.load(directories)
    out = Path(out or directories[0])
    all_tables = {title: create_table(result_set) for title, create_table in tables.TABLES.values()}
    frames = {title: table for title, table in all_tables.items() if not table.empty}
    plots = {name: image for name, draw in PLOTS.items() if (image := draw(result_set))}
    images = {f"{name}.png": image for name, image in plots.items()}
    programs = []
    for index, (title, row, rows) in enumerate(tables.select_median_programs(result_set), 1):
        gif = row.files / ANIMATION_FILE
        animation = gif.read_bytes() if gif.is_file() else None
        if animation:
            images[f"{create_slug(index, row.algo, row.task)}.gif"] = animation
        programs.append((title, row, rows[rows.seed != row.seed].itertuples(), animation))
    for name, image in images.items():
        write_file_atomically(out / "images" / name, image)

    sections = {title: tables.format_markdown_table(table) for title, table in frames.items()}
    sections["Plots"] = "\n\n".join(f"![{name}](images/{name}.png)" for name in plots)
    sections["Programs"] = tables.format_programs(result_set)
    markdown = [f"# {tables.escape_markdown(result_set.title)}\n"]
    markdown += [f"## {title}\n\n{body}\n" for title, body in sections.items() if body]
    write_file_atomically(out / "report.md", "\n".join(markdown).encode())

    context = {"result_set": result_set, "tables": frames, "plots": plots, "programs": programs}
    page = TEMPLATES.get_template("report.html").render(context)
    write_file_atomically(out / "report.html", page.encode())
    return out / "report.html"
