"""One self-contained HTML page on where a program fails and what each of its parts does."""

import shlex
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import DependencyNotInstalled

from glassrl.agents.common.model import ProgramModel
from glassrl.agents.common.persistence.storage import write_file_atomically
from glassrl.benchmarks.auditing import measurements, plots
from glassrl.benchmarks.auditing.measurements import Episode, VariantComparison
from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.errors import UsageError
from glassrl.benchmarks.reporting.page import TEMPLATES
from glassrl.benchmarks.runner.animation import Step, list_steps, render_gif
from glassrl.benchmarks.runner.environments import create_evaluation_env, limit_env_instances
from glassrl.benchmarks.runner.evaluation import Evaluator
from glassrl.benchmarks.runner.playback import get_first_seed, open_program

WORST_EPISODE_COUNT = 3
#: A worst episode's table lists this many of its last steps.
MAX_TABLE_STEPS = 40


class EpisodeSection(NamedTuple):
    """``steps`` has the number, action, reward and explanation of each of the last steps."""

    episode: Episode
    plot: bytes
    animation: bytes | None
    steps: list[tuple[int, str, float, str]]


def audit(
    source: Any,
    env: str,
    *,
    out: str | Path = "audit.html",
    episodes: int = 100,
    variant_episodes: int = 30,
    seed: int | None = None,
    algorithm: Any = None,
    replay_options: Sequence[str] = (),
    **settings: Any,
) -> Path:
    """Write the audit page of a program, and return its path.

    :param source: As for ``run``, like ``seed``, ``algorithm`` and ``settings``.
    :param episodes: The episodes that the program plays.
    :param variant_episodes: The episodes for each ablation and noise level, at most ``episodes``.
    :param replay_options: Further arguments for the ``glassrl run`` commands on the page.
    """
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"out must end in .html, not {str(out)!r}.")
    if min(episodes, variant_episodes) < 2:
        raise UsageError("a confidence interval needs episodes and variant_episodes of 2 or more.")
    seed = get_first_seed(seed)
    model, run = open_program(source, algorithm, env, settings)
    run, variant_episodes = limit_env_instances(run), min(variant_episodes, episodes)

    played = list(measurements.play_episodes(model, run, range(seed, seed + episodes)))
    visits = measurements.concatenate_visits(played)
    returns = np.array([episode.total_reward for episode in played])
    with closing(Evaluator(run, run.scored_envs[0], seed, variant_episodes)) as evaluator:
        comparison = VariantComparison(model, evaluator, visits)
        ablations = sorted(comparison.measure_ablations(), key=lambda each: -each.loss.estimate)
        noise_response = comparison.measure_noise_response()

    mean = measurements.compute_mean_interval(returns)
    ranking = plots.rank_features(model.policy, visits)
    worst = [played[index] for index in returns.argsort(stable=True)[:WORST_EPISODE_COUNT]]
    source_name = str(source) if isinstance(source, str | Path) else "MODEL"
    page = TEMPLATES.get_template("audit.html").render(
        env=env,
        model=model,
        agent=type(model).__name__,
        command=shlex.join(["glassrl", "run", source_name, env, *replay_options]),
        first_seed=seed,
        returns=returns,
        mean=mean,
        percentiles={p: np.percentile(returns, p) for p in (0, 5, 50, 95, 100)},
        step_count=len(visits.features),
        variant_episodes=variant_episodes,
        ablations=ablations,
        noise_response=noise_response,
        faulted_levels=[
            level for level in measurements.NOISE_LEVELS if level not in noise_response
        ],
        worst=[_create_episode_section(model, run, episode, ranking) for episode in worst],
        returns_plot=plots.plot_returns(returns, mean),
        action_plot=plots.plot_action_map(model.policy, visits, ranking),
        noise_plot=plots.plot_noise_response(noise_response),
    )
    write_file_atomically(out, page.encode(errors="backslashreplace"))
    return out


def _create_episode_section(
    model: ProgramModel, run: Run, episode: Episode, ranking: list[int]
) -> EpisodeSection:
    with closing(create_evaluation_env(run, run.scored_envs[0])) as env:
        steps = list_steps(model, env, episode.seed)
    rows, animation = [], None
    for number, step in list(enumerate(steps, 1))[-MAX_TABLE_STEPS:]:
        action = model.policy.actions.format_values(np.ravel(step.action).astype(float))
        rows.append((number, action, step.reward, _explain_step(model, step)))
    with suppress(ValueError, DependencyNotInstalled):  # The page says that there is no animation.
        animation = render_gif(model, run, episode.seed)
    return EpisodeSection(
        episode, plots.plot_trace(model.policy, episode, ranking), animation, rows
    )


def _explain_step(model: ProgramModel, step: Step) -> str:
    unmasked_action, _ = model.predict(step.observation, step.state, np.array([False]))
    if not np.array_equal(unmasked_action, step.action):
        return "The action mask changed the choice."
    try:
        return model.explain(step.observation, step.state)
    except NotImplementedError as error:
        return str(error)
