"""GALOIS's hyperparameters, and the presets."""

from dataclasses import replace

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from glassrl.agents.common.config import Fraction, Probability, config_dataclass
from glassrl.agents.common.rules import CoveringConfig, ThresholdConfig
from glassrl.agents.common.selection.config import SelectionConfig


@config_dataclass
class ExplorationConfig:
    """
    :param timeout_per_distance: The steps that HOW gets for each unit of distance to its target.
    :param timeout_slack: The steps that it gets besides.
    :param max_hold_steps: Without objects, an action is held this long unless an atom changes.
    :param mask_destructive_actions: After a warm start, whether to avoid the action that last
        destroyed something in an episode that timed out.
    :param given_weights: The fraction of a head's weight that given rules start with, in WHERE,
        HOW and WHAT.
    :param auxiliary_std: The standard deviation of auxiliary predicates' initial weights.
    """

    timeout_per_distance: NonNegativeInt = 2
    timeout_slack: PositiveInt = 6
    max_hold_steps: PositiveInt = 20
    mask_destructive_actions: bool = True
    given_weights: tuple[Probability, Probability, Probability] = (0.2, 0.95, 0.4)
    auxiliary_std: PositiveFloat = 1.0


@config_dataclass
class AdvantageConfig:
    """
    :param option_discount: The discount per option, so that a redundant one always costs.
    :param gae_lambda: As in generalised advantage estimation, over options.
    :param no_op_penalty: WHAT's cost for an action without effect, over the largest reward seen.
    :param progress_reward: HOW's advantage for a step towards its target, and cost for any other.
    :param mean_reward_steps: The steps in the moving average that centres rewards.
    :param max_horizon: The most steps of that average that a terminal state forgoes.
    :param min_step_size: The critic's lowest learning rate.
    """

    option_discount: Fraction = 0.95
    gae_lambda: Fraction = 0.8
    no_op_penalty: NonNegativeFloat = 0.1
    progress_reward: NonNegativeFloat = 0.5
    mean_reward_steps: PositiveInt = 2_000
    max_horizon: PositiveInt = 1_000
    min_step_size: Fraction = 0.05


@config_dataclass
class GeneratorConfig:
    """
    :param rounds: The rounds of challengers in as many steps as the best program has lasted.
    :param idle_rounds: The same, while the best program has failures and no challenger waits.
    :param extraction_decisions: A hole's latest decisions from which rules are extracted.
    :param strictness: A choice is covered if it has over 1 - 1 / strictness of the best's weight.
    :param effect_prior: The pseudo-count of effective tries of each choice.
    :param imitation_failure_rate: Explored successes are imitated while the best program's failure
        rate is above this. 1 turns imitation off.
    :param repair_count: The repairs drawn in a round. 0 turns repair off.
    :param repair_failure_rate: Repairs go first with probability 1 - failure rate / this.
    :param repair_decisions: The first choices of a target in each episode that repair considers.
    :param mutation_count: The most mutants in a round. 0 turns mutation off.
    :param mutation_draws: The mutants drawn to find those.
    :param mutation_failures: A mutant has to act differently in one of this many latest failures.
    :param simplification_interval: The episodes of a best program before its second simplification.
    :param simplification_growth: The factor on its episode count before each further one.
    """

    rounds: PositiveInt = 6
    idle_rounds: PositiveInt = 100
    extraction_decisions: PositiveInt = 600
    strictness: PositiveFloat = 8.0
    effect_prior: PositiveFloat = 0.1
    imitation_failure_rate: Fraction = 0.5
    repair_count: NonNegativeInt = 8
    repair_failure_rate: PositiveFloat = 0.25
    repair_decisions: PositiveInt = 16
    mutation_count: NonNegativeInt = 8
    mutation_draws: PositiveInt = 24
    mutation_failures: PositiveInt = 8
    simplification_interval: PositiveInt = 20
    simplification_growth: PositiveInt = 4
    extraction: CoveringConfig = CoveringConfig(max_rules=24, literal_cost=0.3, beam_width=12)
    simplification: CoveringConfig = CoveringConfig(max_rules=40, literal_cost=0.01, beam_width=12)
    repair: CoveringConfig = CoveringConfig(max_rules=1, max_literals=2, rule_cost=-1, beam_width=4)


@config_dataclass
class SchedulingConfig:
    """
    :param threshold_steps: The random steps on which thresholds are fitted, without a vocabulary.
    :param expected_steps: The assumed length of an unfinished test episode.
    :param challenger_credit: The steps that a challenger may borrow from each other sub-env.
    :param stall_timeout: A program stalls after this many steps without a new observation or a
        positive reward, and exploration takes over its episode.
    :param playout_fraction: The fraction of steps in which stalled programs go on, to be scored.
    """

    threshold_steps: PositiveInt = 500
    expected_steps: NonNegativeInt = 50
    challenger_credit: NonNegativeInt = 200
    stall_timeout: PositiveInt = 24
    playout_fraction: Fraction = 0.05


@config_dataclass
class ComparisonConfig:
    """How many episodes a challenger plays. A *disagreement* is an episode in which it and the
    best program take different actions.

    :param min_disagreements: A test is complete when the challenger has as many disagreements as
        the best program, but at least this many.
    :param max_disagreements: It is also complete at this many.
    :param max_episodes: It is also complete after this many episodes of the challenger.
    :param max_steps: A complete test goes on up to this many steps if the challenger is no shorter,
        and still passes ``futility_z``.
    :param rejection_z: A challenger is rejected at once when its lead falls below this z-score.
    :param futility_disagreements: From this many on, ``futility_z`` applies.
    :param futility_z: The z-score that a challenger needs to go on. A shorter one needs minus this.
    :param best_step_fraction: No test starts until the best program has played this fraction of
        the steps since its promotion, or ``max_steps``.
    :param monitor_interval: The most challenger episodes between two of the best program.
    :param failure_fraction: With subgoals, returns in this lowest fraction of their range are
        failures.
    :param retry_steps: The steps before a program that lost a test may be tested again.
    :param retry_growth: Adds this multiple of the steps since the last promotion.
    :param replay_retry_steps: The same wait for a program that stored trajectories ruled out.
    :param max_trajectories: The best program's episodes that are stored.
    :param max_counterexamples: The stalled episodes of other programs that are stored.
    """

    min_disagreements: PositiveInt = 6
    max_disagreements: PositiveInt = 100
    max_episodes: PositiveInt = 150
    max_steps: PositiveInt = 6_000
    rejection_z: float = -1.5
    futility_disagreements: PositiveInt = 15
    futility_z: NonNegativeFloat = 1.0
    best_step_fraction: Fraction = 1 / 6
    monitor_interval: PositiveInt = 20
    failure_fraction: Fraction = 0.25
    retry_steps: NonNegativeInt = 8_000
    retry_growth: NonNegativeFloat = 2.0
    replay_retry_steps: NonNegativeInt = 2_000
    max_trajectories: PositiveInt = 300
    max_counterexamples: NonNegativeInt = 40


@config_dataclass
class Training:
    """The settings of the policy gradient, and a section for each other component.

    :param learning_rate: Adam's step size.
    :param ent_coef: The weight of the entropy bonus at the start.
    :param ent_decay: The factor on that weight for every ``ent_decay_episodes`` explored episodes.
    :param batch_size: An update follows whole episodes of at least this many steps.
    :param n_epochs: Gradient steps on each batch. Those after the first are clipped.
    :param gamma: The discount for each step.
    :param monte_carlo: Whether to use discounted returns in place of advantages over options.
    :param baseline: Whether to subtract the state's mean from a Monte-Carlo return, and to scale
        a batch to a root mean square of 1.
    :param revise: Whether imitations, repairs, mutants and deletions are challengers too.
    :param clip_range: As in PPO.
    :param batch_growth_steps: While the best program lasts and never stalls, batches grow by
        ``batch_size`` in this many steps, up to ``max_batch_scale`` times.
    :param selection: The sequential test and change detection. Its gain is the range of returns.
    """

    learning_rate: PositiveFloat = 0.1
    ent_coef: NonNegativeFloat = 0.02
    ent_decay: Fraction = 1.0
    batch_size: PositiveInt = 256
    n_epochs: PositiveInt = 4
    gamma: Fraction = 0.995
    monte_carlo: bool = False
    baseline: bool = True
    revise: bool = True
    clip_range: PositiveFloat = 0.2
    ent_decay_episodes: PositiveInt = 50
    batch_growth_steps: PositiveInt = 10_000
    max_batch_scale: PositiveInt = 4
    exploration: ExplorationConfig = ExplorationConfig()
    advantages: AdvantageConfig = AdvantageConfig()
    generators: GeneratorConfig = GeneratorConfig()
    scheduling: SchedulingConfig = SchedulingConfig()
    thresholds: ThresholdConfig = ThresholdConfig()
    selection: SelectionConfig = SelectionConfig(
        confidence=0.9,
        strict_significance=0.1,
        size_cost=0.002,
        max_size_cost_std=0.025,
        failure_episodes=0.0,
        prior_std=0.05,
        prior_episodes=1.0,
    )
    comparison: ComparisonConfig = ComparisonConfig()


_APPENDIX_B = Training(
    learning_rate=1e-3,
    ent_coef=5.0,
    ent_decay=0.1,
    n_epochs=1,
    gamma=0.99,
    monte_carlo=True,
    baseline=False,
    revise=False,
)
PRESETS = {
    "default": Training(),
    "paper": replace(_APPENDIX_B, learning_rate=0.1, baseline=True),
    "paper-literal": _APPENDIX_B,
}
