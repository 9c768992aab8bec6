import gymnasium as gym
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.core.actions import Actions

from glassrl.benchmarks.tasks import optimal_plan, optimal_return
from glassrl.wrappers import SubtaskReward


def make_reset_env(name, seed=0, **kwargs):
    env = SubtaskReward(gym.make(f"GlassRL/{name}-v0", **kwargs))
    env.reset(seed=seed)
    return env


def collect_rewards(env, actions):
    return [round(env.step(action)[1], 6) for action in actions]


def run_plan_until(env, last_action):
    plan = optimal_plan(env)
    return collect_rewards(env, plan[: plan.index(last_action) + 1])


@pytest.mark.parametrize(
    ("name", "subtask_count"),
    [("DoorKey-8x8", 2), ("BoxKey-8x8", 3), ("UnlockPickup-6x6", 3), ("MultiRoom-8x8", 3)],
)
def test_episode_has_the_papers_rewards_and_reports_env_reward(name, subtask_count):
    env = make_reset_env(name)
    for seed in range(5):
        env.reset(seed=seed)
        expected_return = optimal_return(env)
        steps = [env.step(action) for action in optimal_plan(env)]
        expected = [-0.01] * (len(steps) - subtask_count - 1) + [0.19] * subtask_count + [0.99]
        assert sorted(step[1] for step in steps) == pytest.approx(expected)
        assert sum(step[4]["env_reward"] for step in steps) == expected_return
        assert steps[-1][4]["is_success"]


@pytest.mark.parametrize(
    ("name", "subtask", "undo"),
    [
        ("DoorKey-8x8", Actions.pickup, Actions.drop),
        ("UnlockPickup-6x6", Actions.pickup, Actions.drop),
        ("UnlockPickup-6x6", Actions.drop, Actions.pickup),
        ("DoorKey-8x8", Actions.toggle, Actions.toggle),
        ("MultiRoom-8x8", Actions.toggle, Actions.toggle),
    ],
)
def test_repeated_subtask_is_not_rewarded(name, subtask, undo):
    env = make_reset_env(name)
    assert run_plan_until(env, subtask)[-1] == 0.19
    assert collect_rewards(env, [undo, subtask] * 3) == [-0.01] * 6


def test_initially_open_door_is_not_rewarded():
    env = make_reset_env("UnlockPickupSemMod-6x6")
    world = env.unwrapped
    x, y = world.get_room(0, 0).door_pos[0]
    world.agent_pos, world.agent_dir = (x - 1, y), 0
    assert collect_rewards(env, [Actions.toggle] * 4) == [-0.01] * 4


def test_drop_is_not_rewarded_without_a_pickup_mission():
    env = make_reset_env("DoorKey-8x8")
    run_plan_until(env, Actions.toggle)
    assert collect_rewards(env, [Actions.left, Actions.drop] * 4) == [-0.01] * 8
    assert env.unwrapped.carrying is None


def test_truncation_is_not_a_success():
    _, reward, _, truncated, info = make_reset_env("DoorKey-8x8", max_steps=1).step(Actions.left)
    assert (reward, truncated, info["is_success"]) == (-0.01, True, False)


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_passes_the_checker_and_is_rebuilt_from_its_spec():
    env = SubtaskReward(gym.make("GlassRL/BoxKey-8x8-v0"), step_reward=-0.5)
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).step_reward == -0.5


def test_refuses_other_domains():
    with pytest.raises(ValueError, match="needs a MiniGrid env, not CartPoleEnv"):
        SubtaskReward(gym.make("CartPole-v1"))
