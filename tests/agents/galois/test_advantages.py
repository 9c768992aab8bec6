import numpy as np
import pytest

from glassrl.agents.galois.config import AdvantageConfig
from glassrl.agents.galois.training.advantages import Critic, compute_discounted_returns
from glassrl.agents.galois.training.explorer import Option
from glassrl.agents.galois.training.soft_hole import Decision


def test_monte_carlo_advantage_is_the_discounted_return_minus_its_baseline():
    rewards, critic = np.array([1.0, 0, 4]), Critic(0.5, AdvantageConfig())
    assert compute_discounted_returns(rewards, 0.5) == [2, 2, 4, 0]
    decisions = [Decision((), 0, 1.0) for _ in rewards]
    options = [Option(0, b"", [("what", step, each) for step, each in enumerate(decisions)])]
    for baseline, expected in [(False, [2, 2, 4]), (True, [0, 0, 2])]:
        critic.assign_monte_carlo_advantages(options, rewards, baseline)
        assert [decision.advantage for decision in decisions] == expected


def test_option_advantages_discount_steps_and_options_and_penalise_no_ops():
    critic = Critic(0.5, AdvantageConfig(option_discount=0.5, gae_lambda=0.5, no_op_penalty=0.25))
    where, how, no_op, last = (Decision((), 0, 1.0, advantage=7.0) for _ in range(4))
    no_op.has_effect = False
    first_decisions = [("where", 0, where), ("how", 0, how), ("what", 1, no_op)]
    options = [Option(0, b"a", first_decisions), Option(2, b"b", [("what", 3, last)])]
    critic.assign_option_advantages(options, np.array([0.0, 0, 0, 8]), None)
    # The last option has 0.5 * 8. The first has 0.5 * 0.5**2 * (0 + 0.5 * 4), and a no-op costs 2.
    assert [each.advantage for each in (where, how, no_op, last)] == [0.25, 7, -1.75, 4]
    assert [critic.get_value(b"a"), critic.get_value(b"b")] == [0.25, 4]


@pytest.mark.parametrize(("final_state", "expected"), [(b"a", 0), (None, -0.5)])
def test_constant_reward_is_no_advantage_and_termination_forgoes_it(final_state, expected):
    # The terminal step loses 0.5 + 0.25 + ... = 1, which is discounted by one step.
    decision, critic = Decision((), 0, 1.0), Critic(0.5, AdvantageConfig())
    critic.assign_option_advantages(
        [Option(0, b"a", [("what", 0, decision)])], np.ones(2), final_state
    )
    assert decision.advantage == expected
