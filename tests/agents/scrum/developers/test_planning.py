import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.envs import IdentityEnvMultiBinary

from glassrl.agents import InstantScrum
from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.developers.planning.config import PlanningConfig
from glassrl.agents.scrum.developers.planning.table import TableActor, TransitionTable
from glassrl.agents.scrum.developers.planning.writer import RuleWriter
from support.envs import RandomObservationEnv, evaluate_mean_return

GAMMA = 0.98


def create_episode(states, actions, rewards, masks=None):
    steps = np.c_[states] * 1.0, np.c_[actions] * 1.0, np.array(rewards, float)
    return Episode(*steps, terminated=True, action_masks=masks)


def create_table(episodes, action_count=2):
    table = TransitionTable(np.array([0]), np.c_[:action_count] * 1.0)
    table.add_episodes(episodes)
    return table


def create_model(episodes):
    table = create_table(episodes)
    return table.create_model(table.rewards, -1.0, GAMMA)


def test_value_iteration_weights_outcomes_by_their_frequency():
    episodes = [create_episode([0, 1, 2], [0, 1], [0, 8])] + 3 * [create_episode([0, 2], [0], [0])]
    np.testing.assert_allclose(
        create_model(episodes).action_values[:2], [[GAMMA * 8 / 4, -1], [-1, 8]]
    )


def test_policy_evaluation_stops_below_the_minimum_value():
    model = create_model([create_episode([0, 0, 1], [0, 1], [-1, 8])])
    loops, leaves = np.array([[[True, False]] * 2, [[False, True]] * 2])
    assert model.evaluate_policy(leaves, 0) == pytest.approx(8)
    assert model.evaluate_policy(loops, -np.inf) == pytest.approx(-1 / (1 - GAMMA), rel=1e-3)
    assert -2 < model.evaluate_policy(loops, 0) < 0


def test_model_writer_and_actor_respect_action_masks():
    """The reward is the action's index. State 0 allows actions 0 and 1, and state 1 all three."""
    masks = np.array([[True, True, False], [True, True, True]])
    pairs = [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)]
    table = create_table([create_episode([s, s], [a], [a], masks[[s, s]]) for s, a in pairs], 3)
    values = table.create_model(table.rewards, 9.0, GAMMA).action_values
    assert values.tolist() == [[0, 1, -np.inf], [0, 1, 2]]

    env = RandomObservationEnv(gym.spaces.MultiBinary(1), gym.spaces.Discrete(3))
    language = InstantScrum("MlpPolicy", env, language="rules").policy.language
    program = RuleWriter(table, language, PlanningConfig()).write_program(np.random.default_rng(0))
    assert str(program) == "action_2.\naction_1."

    actor, actions = TableActor(table, 0.02, np.random.default_rng(0)), np.zeros((2, 1))
    actor.load(values, 10)
    live_masks = np.array([[True, True, False], [False, False, True]])
    actor.act_masked(np.array([[1.0], [7.0]]), np.arange(2), actions, live_masks)
    assert actions.tolist() == [[1], [2]]


@pytest.mark.parametrize("seed", range(2))
def test_untried_actions_are_explored_when_rewards_recur(seed):
    model = InstantScrum("MlpPolicy", IdentityEnvMultiBinary(4), seed=seed).learn(5_000)
    assert evaluate_mean_return(model, lambda: IdentityEnvMultiBinary(4), 2) == 100


def test_writes_rules_that_drive_a_taxi():
    model = InstantScrum("MlpPolicy", "Taxi-v4", seed=0).learn(50_000)
    assert evaluate_mean_return(model, "Taxi-v4", 100) >= 7
    assert model.program.size <= 45 and "passenger" in str(model.program)


def test_crosses_a_slippery_lake():
    model = InstantScrum("MlpPolicy", gym.make("FrozenLake-v1"), seed=0).learn(40_000)
    assert evaluate_mean_return(model, "FrozenLake-v1", 200) > 0.6
