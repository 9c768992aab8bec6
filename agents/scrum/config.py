"""The hyperparameters of the search, by default and in the paper."""

from collections.abc import Mapping
from dataclasses import field
from typing import Any, NamedTuple

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from glassrl.agents.common.config import Fraction, config_dataclass
from glassrl.agents.common.selection.baseline import BaselineConfig
from glassrl.agents.common.selection.config import SelectionConfig


@config_dataclass
class RaceConfig:
    """Which programs the default selection retests. Fractions are of all env steps so far.

    :param retest_fraction: The most that retests take while no challenger clearly leads.
    :param urgent_fraction: The most that they take for a challenger with ``urgent_z``.
    :param urgent_z: That challenger's lead, in standard errors.
    :param score_fraction: What the best program gets even without a challenger.
    :param score_episodes: From this many episodes on, it gets ``monitor_fraction`` instead.
    :param monitor_fraction: See ``score_episodes``.
    :param constant_fraction: The most that first tests of constant programs take.
    :param max_race_fraction: The most that one challenger takes.
    :param optimism: A challenger is retested while it trails by fewer standard errors than this.
    :param constant_z: A constant replaces a best program that leads by fewer standard errors.
    :param constant_race_episodes: Constants are retested against a program with this many episodes.
    :param min_user_episodes: The episodes that a user's program and its successor each need.
    :param pool_size: How many of the best programs are parents and challengers.
    :param restart_test_count: The pool is emptied after this many tests without a better leader.
    :param carried_over_count: How many of the best programs are retested on a changed env.
    :param probe_count: The states on which two programs have to agree to count as duplicates.
    """

    retest_fraction: Fraction = 0.22
    score_fraction: Fraction = 0.08
    score_episodes: PositiveInt = 50
    monitor_fraction: Fraction = 0.03
    constant_fraction: Fraction = 0.03
    max_race_fraction: Fraction = 0.1
    optimism: NonNegativeFloat = 0.5
    constant_z: NonNegativeFloat = 1.5
    constant_race_episodes: PositiveInt = 8
    urgent_fraction: Fraction = 0.45
    urgent_z: NonNegativeFloat = 0.4
    min_user_episodes: PositiveInt = 8
    pool_size: PositiveInt = 32
    restart_test_count: PositiveInt = 1_500
    carried_over_count: NonNegativeInt = 4
    probe_count: PositiveInt = 400


@config_dataclass
class SchedulingConfig:
    """How env steps are shared among the developers.

    :param min_progress: A new best program is progress if it leads the old one by this fraction
        of its gain over random actions.
    :param max_proposals_per_turn: The faulty or duplicate proposals that end a developer's turn.
    :param initial_episode_length: The steps that a test is assumed to take until one has ended.
    :param episode_length_rate: The step size of the moving average of a test's length.
    :param min_burn_in_horizon: The fewest steps after which a random episode is cut.
    """

    min_progress: Fraction = 0.02
    max_proposals_per_turn: PositiveInt = 8
    initial_episode_length: PositiveFloat = 50.0
    episode_length_rate: Fraction = 0.25
    min_burn_in_horizon: PositiveInt = 100


@config_dataclass
class EvolutionConfig:
    """
    :param max_constants: The developer passes while a formula would have more constants.
    :param step_size: The first deviation of the outputs, in half ranges.
    :param warm_start_step_size: The same when it starts from a program, relative to that program.
    :param initial_horizon: The steps of an episode on which members are compared at first.
    :param horizon_growth: The factor on that horizon for each generation.
    :param test_fraction: The steps on tests of the mean, for each step on members.
    :param stall_tests: A run ends after this many tests of its mean without a record, plus
        a quarter of those before.
    :param level_window: The tests over which a run's return is averaged.
    :param progress_timeout: The developer's ``patience``, in env steps.
    """

    max_constants: PositiveInt = 24
    step_size: PositiveFloat = 1.0
    warm_start_step_size: PositiveFloat = 0.3
    initial_horizon: PositiveInt = 200
    horizon_growth: PositiveFloat = 1.03
    test_fraction: Fraction = 0.2
    stall_tests: PositiveInt = 25
    level_window: PositiveInt = 3
    progress_timeout: PositiveInt = 40_000


@config_dataclass
class Settings:
    """
    :param racing: Race programs against the best one, draw parents by rank, and skip programs
        that act like tested ones. Otherwise parents are drawn by Q, and the best R wins.
    :param turns_by_progress: Share env steps by progress. Otherwise developers take turns.
    :param temperature: Returns are divided by this in the quality Q. The paper's authors use 50.
    :param retest_programs: How many of the best programs the closing retest plays, after each
        ``learn`` and beyond its budget.
    :param retest_episodes: The episodes that each of those plays.

    The other fields are sections, which a nested dict changes.
    """

    racing: bool = True
    turns_by_progress: bool = True
    temperature: PositiveFloat = 50.0
    retest_programs: NonNegativeInt = 0
    retest_episodes: PositiveInt = 100
    selection: SelectionConfig = field(default_factory=SelectionConfig)
    baseline: BaselineConfig = field(default_factory=BaselineConfig)
    race: RaceConfig = field(default_factory=RaceConfig)
    scheduling: SchedulingConfig = field(default_factory=SchedulingConfig)
    evolution: EvolutionConfig = field(default_factory=EvolutionConfig)


class Preset(NamedTuple):
    """Defaults for the arguments of ``InstantScrum``."""

    settings: Settings
    team: str
    language: str | None
    language_options: Mapping[str, Mapping[str, Any]]


PRESETS = {
    "default": Preset(Settings(), "default", None, {}),
    "paper": Preset(
        Settings(racing=False, turns_by_progress=False, retest_programs=100),
        "small",
        "bf++",
        {"bf++": {"paper_bins": True}},
    ),
}
