"""The interface of all valuation wrappers, and the wrappers for Taxi and thresholds."""

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN, PPO

from glassrl.agents import GALOIS, InstantScrum
from glassrl.wrappers import (
    CustomValuation,
    TaxiDecoder,
    TaxiValuation,
    ThresholdValuation,
    Vocabulary,
    wrap_raw_env,
)
from support.grids import collect_observations, grid

POLE = Vocabulary("pole", ["left", "right"], ["falling"])
ENV_FACTORIES = {
    "minigrid": lambda: grid("MiniGrid-Empty-Random-5x5-v0", "partial"),
    "taxi": lambda: TaxiValuation(gym.make("Taxi-v4")),
    "thresholds": lambda: ThresholdValuation(gym.make("CartPole-v1"), [[], [], [0], [0]]),
    "custom": lambda: CustomValuation(
        gym.make("CartPole-v1"), POLE, lambda state: ["falling"] * int(state[3] > 0)
    ),
}


@pytest.mark.parametrize("name", ENV_FACTORIES)
def test_features_are_named_and_decoded(name):
    env = ENV_FACTORIES[name]()
    observations = collect_observations(env, 100)
    assert all(env.observation_space.contains(observation) for observation in observations)
    assert len(set(env.feature_names)) == len(observations[0])
    decoded_atoms = {
        atom.partition("(")[0] for observation in observations for atom in env.decode(observation)
    }
    assert decoded_atoms and decoded_atoms <= set(env.vocabulary.atoms)


@pytest.mark.parametrize("name", ENV_FACTORIES)
@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        (PPO, {"n_steps": 64, "n_epochs": 1}),
        (DQN, {"buffer_size": 200, "learning_starts": 48}),
    ],
)
def test_sb3_algorithm_updates_its_network(name, algorithm, options):
    model = algorithm("MlpPolicy", ENV_FACTORIES[name](), seed=0, device="cpu", **options)
    initial_parameters = model.policy.parameters_to_vector()
    parameters = model.learn(64).policy.parameters_to_vector()
    assert np.isfinite(parameters).all() and (parameters != initial_parameters).any()


@pytest.mark.parametrize("name", ENV_FACTORIES)
@pytest.mark.parametrize("algorithm", [InstantScrum, GALOIS])
def test_agent_learns_a_program_that_reads_the_atoms(name, algorithm):
    env = ENV_FACTORIES[name]()
    observations = np.array(collect_observations(env, 200))
    model = algorithm("MlpPolicy", env, seed=0)
    actions = set()
    while len(actions) < 2 and model.num_timesteps < 30_000:
        model.learn(500, reset_num_timesteps=False)
        actions = set(model.predict(observations)[0].tolist())
    assert len(actions) > 1 and all(map(env.action_space.contains, actions))


def test_raw_env_is_wrapped_once_and_others_are_unchanged():
    taxi, pole = wrap_raw_env(gym.make("Taxi-v4")), gym.make("CartPole-v1")
    assert isinstance(taxi, TaxiValuation) and wrap_raw_env(taxi) is taxi
    assert isinstance(wrap_raw_env(gym.make("Taxi-v4"), "features"), TaxiDecoder)
    assert wrap_raw_env(pole) is pole


def test_taxi_decoder_matches_the_envs_decode():
    env = TaxiDecoder(gym.make("Taxi-v4"))
    for state in range(500):
        assert env.observation(state).tolist() == list(env.unwrapped.decode(state))


def test_taxi_path_atoms_decrease_the_distance():
    env = TaxiValuation(gym.make("Taxi-v4"))
    taxi, closeness = env.unwrapped, env.feature_names.index("destination1_closeness")
    for state in range(500):
        row, column, passenger, destination = taxi.decode(state)
        atoms = env.decode(env.observation(state))
        assert ("carrying" in atoms) == (passenger == 4) != ("passenger(passenger1)" in atoms)
        assert ("at(destination1)" in atoms) == ((row, column) == taxi.locs[destination])
        distances = [
            round(1 / env.observation(next_state)[closeness] - 1)
            for next_state in (state, *(taxi.P[state][move][0][1] for move in range(4)))
        ]
        assert min(distances) == max(distances[0] - 1, 0)
        for move, name in enumerate(env.action_names[:4]):
            if f"path_{name}(destination1)" in atoms:
                assert distances[1 + move] == distances[0] - 1


def test_an_atom_holds_when_its_feature_is_above_its_threshold():
    env = ThresholdValuation(gym.make("CartPole-v1"), [[1, -0.5], [], [], [0]], list("xvaw"))
    assert env.feature_names == ["x_above_minus_0_5", "x_above_1", "w_above_0"]
    assert env.decode(env.observation([1, 9, 9, 0.1])) == ["x_above_minus_0_5", "w_above_0"]
    with pytest.raises(ValueError, match="not finite"):
        env.observation([0, np.nan, 0, 0])


@pytest.mark.parametrize(
    ("wrapper", "env_id", "arguments", "message"),
    [
        (TaxiValuation, "FrozenLake-v1", (), "needs Gymnasium's Taxi"),
        (ThresholdValuation, "Taxi-v4", ([[0]],), "needs Box observations"),
        (ThresholdValuation, "MountainCar-v0", ([[0]],), "2 features, but there are 1"),
        (ThresholdValuation, "MountainCar-v0", ([[], []],), "at least one threshold"),
        (ThresholdValuation, "MountainCar-v0", ([[np.inf], []],), "only finite ones"),
        (CustomValuation, "MountainCar-v0", (POLE, list), "names 2 actions"),
    ],
)
def test_invalid_argument_raises_with_the_cause(wrapper, env_id, arguments, message):
    with pytest.raises(ValueError, match=message):
        wrapper(gym.make(env_id), *arguments)
