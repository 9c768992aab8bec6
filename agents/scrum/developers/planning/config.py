"""The planning developer's hyperparameters."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from glassrl.agents.common.config import Probability, config_dataclass
from glassrl.agents.common.rules import CoveringConfig


@config_dataclass
class PlanningConfig:
    """
    :param gamma: The discount of value iteration.
    :param plan_interval: The fewest steps between plans. Each state in the table adds one.
    :param plan_growth: Adds this fraction of the steps seen.
    :param proposal_growth: Rules are proposed whenever the steps seen have grown by this factor.
    :param optimism: An untried action is worth at least this many times the highest reward.
    :param count_bonus: The bonus for an action tried once, as a fraction of the largest reward.
    :param repeat_penalty: What the explorer subtracts from an action's value each time it takes it.
    :param max_examples: The most visited states that covering uses.
    :param max_literals: The most balanced literals that covering uses.
    :param error_costs: The range from which a wrong action's cost is drawn. A right one gains 1.
    :param rule_cost: The fraction of a start state's value that each rule has to add.
    """

    gamma: Probability = 0.98
    plan_interval: PositiveInt = 200
    plan_growth: NonNegativeFloat = 0.03
    proposal_growth: PositiveFloat = 1.15
    optimism: PositiveFloat = 5.0
    count_bonus: NonNegativeFloat = 0.01
    repeat_penalty: PositiveFloat = 0.02
    max_examples: PositiveInt = 1_500
    max_literals: PositiveInt = 600
    error_costs: tuple[PositiveFloat, PositiveFloat] = (2.0, 200.0)
    rule_cost: NonNegativeFloat = 0.002
    covering: CoveringConfig = CoveringConfig(60, max_literals=4, literal_cost=0.02, beam_width=8)
