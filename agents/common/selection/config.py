"""The hyperparameters of selection."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from glassrl.agents.common.config import Fraction, Probability, config_dataclass


@config_dataclass
class SelectionConfig:
    """When a challenger replaces the best program, and when earlier returns stop counting.

    *Gain* is how far the best program's mean return lies from that of uninformed play.

    :param confidence: The one-sided confidence that a challenger is not worse than the best
        program by more than ``tolerance``.
    :param strict_significance: The significance of the strict test, for the first challenger.
        For challenger k it is divided by k squared.
    :param tolerance: The non-inferiority margin, as a fraction of the gain.
    :param size_cost: The fraction of the gain that a program may lose if ``size_offset`` plus its
        size is e times smaller.
    :param size_cost_per_std: A further such cost, in standard deviations of the returns.
    :param size_offset: See ``size_cost``.
    :param max_size_cost_std: The largest such standard deviation, as a fraction of the gain.
    :param failure_episodes: Each program is assumed to have this many more episodes, in which it
        loses the whole gain.
    :param selected_episodes: The episodes of a challenger that are no evidence against such
        failures, since it was selected for them.
    :param prior_std: The standard deviation of returns that is assumed before any challenger has
        been retested, as a fraction of the gain.
    :param prior_episodes: The weight of the pooled variance in each program's own variance.
    :param prior_decay: The factor on earlier retests in the pooled variance, for each new one.
    :param change_significance: The p-value, before correction for repeated tests, below which a
        shift in the best program's returns counts as a change of the env.
    :param min_change: The smallest such shift, as a fraction of the gain.
    :param suspicious_p_value: A shift in the last k returns whose p-value is below this over k
        squared gets the best program another episode at once.
    :param validation_episodes: The episodes that the best program plays first on a replaced env.
    :param validation_significance: The p-value below which those differ from its earlier ones.
    """

    confidence: Probability = 0.85
    strict_significance: Probability = 0.05
    tolerance: Fraction = 0.015
    size_cost: NonNegativeFloat = 0.03
    size_cost_per_std: NonNegativeFloat = 0.7
    size_offset: PositiveFloat = 20.0
    max_size_cost_std: NonNegativeFloat = 0.15
    failure_episodes: NonNegativeFloat = 3.0
    selected_episodes: NonNegativeFloat = 1.5
    prior_std: NonNegativeFloat = 0.05
    prior_episodes: PositiveFloat = 2.0
    prior_decay: Fraction = 0.95
    change_significance: Probability = 1e-4
    min_change: NonNegativeFloat = 0.05
    suspicious_p_value: Probability = 0.1
    validation_episodes: PositiveInt = 5
    validation_significance: Probability = 0.02
