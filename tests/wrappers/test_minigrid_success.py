"""``info["is_success"]`` doesn't depend on reward wrappers."""

from functools import partial

import gymnasium as gym
import pytest
from gymnasium.wrappers import TimeLimit, TransformReward
from minigrid.core.actions import Actions
from minigrid.wrappers import PositionBonus

from glassrl.wrappers import MiniGridValuation, SubtaskReward
from support.grids import TextGridEnv


class FetchKeyEnv(TextGridEnv):
    """Any pickup terminates, and only that of a key is rewarded."""

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if self.carrying:
            reward, terminated = 1 if self.carrying.type == "key" else -1, True
        return observation, reward, terminated, truncated, info


REWARD_WRAPPERS = {
    "none": lambda env: env,
    "bonus": PositionBonus,
    "negated": partial(TransformReward, func=lambda reward: -reward),
    "shaped": lambda env: SubtaskReward(PositionBonus(env), step_reward=-5),
}


@pytest.mark.parametrize("reward_wrapper", REWARD_WRAPPERS)
@pytest.mark.parametrize(
    ("row", "action", "expected"),
    [
        (">.G", "forward", True),
        (">.~", "forward", False),
        (">.k", "pickup", True),
        (">.o", "pickup", False),
        (">.G", "left", False),
    ],
)
def test_only_the_tasks_own_success_counts(reward_wrapper, row, action, expected):
    for wrapper in MiniGridValuation, partial(MiniGridValuation, view="partial"), SubtaskReward:
        env = wrapper(REWARD_WRAPPERS[reward_wrapper](TimeLimit(FetchKeyEnv([row]), 2)))
        env.reset(seed=0)
        assert "is_success" not in env.step(Actions.forward)[4]
        _, reward, _, _, info = env.step(Actions[action])
        assert info["is_success"] is expected
        assert "step" not in vars(env.unwrapped)
        if wrapper is SubtaskReward:
            assert reward == pytest.approx(expected - 0.01)


@pytest.mark.parametrize("wrapper", [MiniGridValuation, SubtaskReward])
def test_is_success_of_an_inner_wrapper_is_kept(wrapper):
    class SucceedAtOnce(gym.Wrapper):
        def step(self, action):
            return self.env.step(action)[0], 0.0, True, False, {"is_success": True}

    env = wrapper(SucceedAtOnce(TextGridEnv([">."])))
    env.reset(seed=0)
    assert env.step(Actions.left)[4]["is_success"]
