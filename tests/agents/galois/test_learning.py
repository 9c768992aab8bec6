"""Real runs, from reward alone."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv

from glassrl.agents import GALOIS
from glassrl.agents.galois.program.trajectories import States
from glassrl.agents.galois.program.usage import count_firings
from glassrl.benchmarks.tasks import optimal_returns
from glassrl.wrappers import Hole, Sketch, ThresholdValuation
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return
from support.exports import assert_exports_agree
from support.grids import collect_observations, grid, returns

SEEDS = range(9_000, 9_020)


def gap(model, env_id):
    return np.mean(optimal_returns(env_id, SEEDS) - returns(model, grid(env_id), SEEDS))


def test_door_key_is_solved_at_sizes_that_training_never_saw(door_key):
    assert returns(door_key, grid("MiniGrid-DoorKey-8x8-v0")).mean() >= 0.97
    assert gap(door_key, "GlassRL/DoorKey-16x16-v0") <= 0.002


def test_the_program_is_short_and_each_of_its_rules_fires(door_key):
    seen = np.array(collect_observations(grid("MiniGrid-DoorKey-8x8-v0"), 500, door_key), float)
    assert door_key.program.size <= 10 and count_firings(door_key.program, States(seen)).all()


def test_box_key_leaves_the_box_alone_when_the_key_lies_outside():
    model = GALOIS("MlpPolicy", "GlassRL/BoxKey-8x8-v0", seed=0).learn(15_000)
    assert gap(model, "GlassRL/BoxKey-8x8-v0") <= 0.002
    assert gap(model, "GlassRL/BoxKeySemMod-8x8-v0") <= 0.002
    env = grid("GlassRL/BoxKeySemMod-8x8-v0")
    starts = [env.reset(seed=seed)[0] for seed in SEEDS]
    choices = [model.explain(start) for start in starts if "key(key1)" in env.decode(start)]
    assert len(choices) > 10 and all("X is key1" in choice for choice in choices)


def test_unlock_pickup_skips_the_key_when_the_door_stands_open():
    model = GALOIS("MlpPolicy", "GlassRL/UnlockPickup-6x6-v0", seed=0).learn(15_000)
    assert gap(model, "GlassRL/UnlockPickup-6x6-v0") <= 0.01
    assert gap(model, "GlassRL/UnlockPickupSemMod-6x6-v0") <= 0.005


@pytest.mark.parametrize("name", ["MultiRoom-N4-S5", "RedBlueDoors-6x6"])
def test_sparse_rewards_are_found_from_the_agents_own_view(name):
    env = grid(f"MiniGrid-{name}-v0", "partial")
    assert returns(GALOIS("MlpPolicy", env, seed=0).learn(12_000), env).min() > 0


def test_one_program_learns_several_tasks_at_once():
    names = ["DoorKey-6x6", "Fetch-6x6-N2", "LavaGapS6"]
    makers = [lambda name=name: grid(f"MiniGrid-{name}-v0") for name in names]
    model = GALOIS("MlpPolicy", DummyVecEnv(makers), seed=0).learn(25_000)
    assert all(returns(model, make()).min() > 0.8 for make in makers)


def test_taxi_is_optimal_from_every_start_on_raw_observations(tmp_path):
    model = GALOIS("MlpPolicy", "Taxi-v4", seed=0).learn(20_000)
    taxi, totals = gym.make("Taxi-v4").unwrapped, []
    actions = assert_exports_agree(model, tmp_path, list(range(500))).ravel()
    for state in np.flatnonzero(taxi.initial_state_distrib):
        rewards, over = [], False
        while not over and len(rewards) < 200:
            [(_, state, reward, over)] = taxi.P[state][actions[state]]
            rewards.append(reward)
        totals.append(sum(rewards))
    assert np.mean(totals) == pytest.approx(7.93)


def test_cart_pole_is_balanced_by_rules_over_fitted_thresholds():
    model = GALOIS("MlpPolicy", "CartPole-v1", seed=0).learn(60_000)
    assert evaluate_mean_return(model, "CartPole-v1", 10) >= 475
    assert "angular_velocity" in str(model.program)


@pytest.mark.parametrize("hole", [{}, {"auxiliaries": 2, "steps": 2}])
def test_given_thresholds_and_a_users_sketch(hole):
    def make():
        task = RandomObservationEnv(
            create_box(2), gym.spaces.Discrete(2), lambda x, a: a == (x[0] > 0.5)
        )
        return ThresholdValuation(task, [[0, 0.5], [0]], ["heat", "noise"], ["wait", "cool"])

    sketch = Sketch(what=Hole(["wait", "cool"], make().feature_names, **hole))
    model = GALOIS("MlpPolicy", make(), sketch=sketch, seed=0).learn(5_000)
    assert evaluate_mean_return(model, make) == 20 and "heat_above_0_5" in str(model.program)


def test_the_papers_preset_learns_and_logs_the_tasks_own_reward():
    model = GALOIS("MlpPolicy", "GlassRL/MultiRoom-8x8-v0", preset="paper", seed=0).learn(30_000)
    assert "target_" in str(model.program) and "path_" not in str(model.program)
    assert np.mean(returns(model, grid("GlassRL/MultiRoom-8x8-v0")) > 0) >= 0.9
    assert all(0 <= episode["r"] < 1 for episode in model.ep_info_buffer)


def test_the_papers_entropy_weight_falls_tenfold_every_fifty_episodes():
    env = RandomObservationEnv(create_box(1), gym.spaces.Discrete(2))
    model = GALOIS("MlpPolicy", ThresholdValuation(env, [[0]]), preset="paper-literal", seed=0)
    learner = model.search.learner
    assert learner.ent_coef == 5
    while learner.episode_count < 100:
        model.learn(20, reset_num_timesteps=False)
    assert model.search.get_log_values()["train/ent_coef"] == pytest.approx(0.05)


def test_the_papers_preset_warns_of_a_vec_env_without_shaping():
    with pytest.warns(UserWarning, match="SubtaskReward"):
        GALOIS("MlpPolicy", make_vec_env(lambda: grid("MiniGrid-DoorKey-5x5-v0")), preset="paper")


def test_a_model_saved_by_the_first_release_loads_and_goes_on():
    model = GALOIS.load(Path(__file__).with_name("door_key_v1.zip"), env="MiniGrid-DoorKey-5x5-v0")
    env, steps = grid("MiniGrid-DoorKey-5x5-v0"), model.num_timesteps
    assert returns(model, env).mean() > 0.95
    assert model.learn(1_000, reset_num_timesteps=False).num_timesteps == steps + 1_000
    assert returns(model, env).mean() > 0.95
