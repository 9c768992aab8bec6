"""The ``glassrl`` command. Each subcommand is a function of ``glassrl.benchmarks``."""

import os
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from glassrl import benchmarks
lazy from glassrl.benchmarks.reporting.terminal import print_results

EXIT_FAILED, EXIT_USAGE, EXIT_INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Train, run and compare agents whose policy is a short program.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Env = Annotated[str, typer.Argument(metavar="ENV", help="An env id, or module:id.")]
Source = Annotated[
    Path,
    typer.Argument(
        metavar="PROGRAM_OR_MODEL", help="A program's text file, a saved model or its directory."
    ),
]
FirstSeed = Annotated[int | None, typer.Option(help="The first episode's seed.")]
Algorithm = Annotated[str | None, typer.Option(help="The class, if the file names none.")]
Language = Annotated[str | None, typer.Option(help="formula, rules or bf++.")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any setting of a suite, such as n_envs=8 or kwargs.language=bf++. May be repeated.",
    ),
]


@app.callback()
def _prepare_process() -> None:
    # No command opens a window, and SDL prints errors if it finds no display.
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    # Appended, so that a local directory cannot shadow an installed package.
    if (working_directory := str(Path.cwd())) not in sys.path:
        sys.path.append(working_directory)


@app.command()
def train(
    algo: Annotated[
        str, typer.Argument(metavar="ALGO", help="InstantScrum, GALOIS, PPO... or an import path.")
    ],
    env: Env,
    steps: Annotated[float, typer.Option(metavar="N", help="The budget, in env steps.")],
    out: Annotated[Path, typer.Option(help="A new or empty directory.")],
    seed: int = 0,
    settings: Settings = None,
) -> None:
    """Train one model, score it on fresh episodes, and save it. Ctrl-C ends training early."""
    with _handle_errors():
        row = benchmarks.train(
            algo, env, steps, out, seed=seed, **_parse_assignments(settings)
        ).iloc[0]
    if row.program:
        typer.echo(f"{row.program}\n")
    typer.echo(f"{_format_score(row)}\nSaved to {out}")
    if row.status == "interrupted":
        raise typer.Exit(EXIT_INTERRUPTED)


@app.command()
def bench(
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A built-in suite or a TOML file.")],
    out: Annotated[Path | None, typer.Option(help="By default runs/SUITE.")] = None,
    algo: Annotated[list[str] | None, typer.Option(help="Only this label or glob.")] = None,
    task: Annotated[list[str] | None, typer.Option(help="Only this label or glob.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Replaces the suite's seeds.")] = None,
    settings: Settings = None,
    workers: Annotated[int | None, typer.Option(help="By default one for each core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    stall_seconds: Annotated[
        int | None, typer.Option(help="Timeout for a run that takes no step. By default 900.")
    ] = None,
    redo: Annotated[bool, typer.Option("--redo", help="Repeat the selected runs.")] = False,
    report: Annotated[bool, typer.Option(help="Write report.html at the end.")] = True,
) -> None:
    """Run a suite. The same command resumes it."""
    out = out or Path("runs", Path(suite).stem)
    with _handle_errors(
        on_interrupt=f"Finished runs are in {out}. The same command resumes the suite."
    ):
        results = benchmarks.bench(
            suite,
            out,
            algorithms=algo or (),
            tasks=task or (),
            seeds=seed or (),
            overrides=_parse_assignments(settings),
            workers=workers,
            scheduler=scheduler,
            stall_seconds=stall_seconds,
            redo=redo,
        )
        print_results(out, results)
        typer.echo(f"Report: {benchmarks.report(out)}" if report else f"Results: {out}")
    if (results.status == "failed").any():
        typer.echo("Some runs failed. The same command retries them.", err=True)
        raise typer.Exit(EXIT_FAILED)


@app.command()
def run(
    source: Source,
    env: Env,
    episodes: int = 100,
    seed: FirstSeed = None,
    trace: Annotated[
        bool, typer.Option("--trace", help="Explain each step of the first episode.")
    ] = False,
    gif: Annotated[Path | None, typer.Option(help="Draw the first episode to this file.")] = None,
    algo: Algorithm = None,
    language: Language = None,
    settings: Settings = None,
) -> None:
    """Score a program or a saved model, trace its steps, or draw an episode."""
    with _handle_errors():
        scores = benchmarks.run(
            source,
            env,
            episodes=episodes,
            seed=seed,
            trace=typer.echo if trace else None,
            gif=gif,
            **_parse_source_options(algo, language, settings),
        )
    typer.echo(_format_score(scores.iloc[0]))


@app.command()
def audit(
    source: Source,
    env: Env,
    out: Annotated[Path, typer.Option(help="The page's file.")] = Path("audit.html"),
    episodes: int = 100,
    variant_episodes: Annotated[int, typer.Option(help="For each ablation and noise level.")] = 30,
    seed: FirstSeed = None,
    algo: Algorithm = None,
    language: Language = None,
    settings: Settings = None,
) -> None:
    """Write an HTML page with a program's worst episodes, ablations and response to noise."""
    options = [("algo", algo), ("language", language), *(("set", each) for each in settings or ())]
    with _handle_errors():
        path = benchmarks.audit(
            source,
            env,
            out=out,
            episodes=episodes,
            variant_episodes=variant_episodes,
            seed=seed,
            replay_options=[f"--{name}={value}" for name, value in options if value],
            **_parse_source_options(algo, language, settings),
        )
    typer.echo(path)


@app.command()
def verify(
    source: Source,
    env: Env,
    claim: Annotated[str, typer.Argument(metavar="CLAIM", help="Such as 'torque <= 0'.")],
    assumptions: Annotated[
        list[str] | None,
        typer.Option("--assumptions", "--assume", help="Such as 'speed >= 0'. May be repeated."),
    ] = None,
    masked: Annotated[
        bool | None, typer.Option(help="Cover every action mask. By default, if the env has masks.")
    ] = None,
    timeout: Annotated[float, typer.Option(help="In seconds.")] = 10.0,
    algo: Algorithm = None,
    language: Language = None,
    settings: Settings = None,
) -> None:
    """Prove a claim about a program's actions. The exit status is 0 only if it is proved."""
    with _handle_errors():
        result = benchmarks.verify(
            source,
            env,
            claim,
            assumptions=assumptions or (),
            masked=masked,
            timeout=timeout,
            **_parse_source_options(algo, language, settings),
        )
    typer.echo(result)
    if not result:
        raise typer.Exit(EXIT_FAILED)


@app.command()
def report(
    directories: Annotated[
        list[Path], typer.Argument(metavar="DIR...", help="Results directories.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="By default the first results directory.")
    ] = None,
) -> None:
    """Write report.html, with Markdown tables and images beside it."""
    with _handle_errors():
        typer.echo(benchmarks.report(*directories, out=out))


@app.command()
def publish(
    page: Annotated[Path, typer.Argument(help="A Markdown file with results markers.")],
    results: Annotated[Path, typer.Option(help="Holds a results directory for each suite.")] = Path(
        "benchmarks/results"
    ),
    images: Annotated[Path | None, typer.Option(help="By default images/ beside the page.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a table is out of date.")
    ] = False,
) -> None:
    """Regenerate the tables and plots between a Markdown page's markers."""
    with _handle_errors():
        was_current = benchmarks.publish(page, results, images=images, check=check)
    if check and not was_current:
        typer.echo(f"{page} is out of date.", err=True)
        raise typer.Exit(EXIT_FAILED)


@contextmanager
def _handle_errors(on_interrupt: str = "") -> Iterator[None]:
    """Print usage errors and interrupts without a traceback, and set the exit status."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo(f"Interrupted. {on_interrupt}", err=True)
        raise typer.Exit(EXIT_INTERRUPTED) from None
    except (benchmarks.UsageError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(EXIT_USAGE) from None


def _parse_source_options(
    algo: str | None, language: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    """The keyword arguments with which a command opens its source."""
    settings = _parse_assignments(assignments)
    if language:
        settings.setdefault("kwargs", {})["language"] = language
    return settings | {"algorithm": algo or ("InstantScrum" if language else None)}


def _parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Parse ``a.b=value`` options. A value that is not valid TOML is a string."""
    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        path, equals, text = map(str.strip, assignment.partition("="))
        *tables, key = path.split(".")
        table = settings
        for name in tables:
            table = table.setdefault(name, {}) if isinstance(table, dict) else None
        if not equals or not isinstance(table, dict):
            raise benchmarks.UsageError(f"--set takes KEY=VALUE, not {assignment!r}.")
        try:
            # Python's True and False would otherwise be strings, which are both truthy.
            literal = text.lower() if text in ("True", "False") else text
            table[key] = tomllib.loads(f"value = {literal}")["value"]
        except tomllib.TOMLDecodeError:
            table[key] = text
    return settings


def _format_score(row: Any) -> str:
    parts = [
        f"Return {row.mean_reward:.4g} ± {row.std_reward:.3g} over {row.eval_episodes} episodes"
    ]
    values = row.dropna()
    if "success_rate" in values:
        parts.append(f"success {row.success_rate:.0%}")
    if "optimal_reward" in values:
        parts.append(f"optimum {row.optimal_reward:.4g}")
    return ", ".join(parts)
