import gymnasium as gym
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec
from pandas.testing import assert_frame_equal
from stable_baselines3 import A2C

from glassrl.agents import GALOIS, InstantScrum
from glassrl.benchmarks import UsageError, run, train
from glassrl.wrappers import MiniGridValuation

SETTINGS = {"eval_episodes": 2, "checkpoint_episodes": 0, "animation": False, "quiet": True}


class ExclusiveEnv(CartPoleEnv):
    """Like a device on a serial port, it can be opened once at a time."""

    is_open = False

    def __init__(self, **kwargs):
        if ExclusiveEnv.is_open:
            raise OSError("the port is in use")
        ExclusiveEnv.is_open = True
        super().__init__(**kwargs)

    def close(self):
        ExclusiveEnv.is_open = False


def get_return(results):
    return results.mean_reward[0]


def test_an_env_that_allows_one_instance_trains_and_runs(tmp_path, monkeypatch):
    monkeypatch.setitem(gym.registry, "Exclusive-v0", EnvSpec("Exclusive-v0", ExclusiveEnv))
    with pytest.warns(UserWarning, match="allows only one instance"):
        trained = train("InstantScrum", "Exclusive-v0", 100, tmp_path, eval_episodes=3, quiet=True)
        replayed = run(tmp_path, "Exclusive-v0", episodes=3)
    expected = get_return(run(tmp_path, "CartPole-v1", episodes=3))
    assert get_return(trained) == get_return(replayed) == expected


@pytest.mark.parametrize("file_name", ["model.zip", "program.txt"])
def test_run_applies_the_env_settings_of_training(file_name, tmp_path):
    wrappers = [{"class": "TimeLimit", "max_episode_steps": 20}, "TimeAwareObservation"]
    env_settings = {"env_kwargs": {"g": 2.0}, "wrappers": wrappers}
    trained = train("InstantScrum", "Pendulum-v1", 100, tmp_path, **env_settings, **SETTINGS)

    def replay(**overrides):
        return get_return(run(tmp_path / file_name, "Pendulum-v1", episodes=2, **overrides))

    assert replay() == replay(**env_settings) == get_return(trained)
    assert replay(env_kwargs={"g": 10.0}) != get_return(trained)


@pytest.mark.parametrize("version", [1, 2])
def test_a_network_gets_the_vocabulary_version_that_it_was_trained_on(version):
    env_id = "MiniGrid-DoorKey-5x5-v0"
    model = A2C("MlpPolicy", MiniGridValuation(gym.make(env_id), version=version), seed=0)
    wrappers = [{"class": "MiniGridValuation", "version": version}]
    expected = run(model, env_id, episodes=1, wrappers=wrappers)
    assert_frame_equal(run(model, env_id, episodes=1), expected)


def test_evaluation_passes_the_envs_action_masks():
    class RightOnly(gym.Wrapper):
        def action_masks(self):
            return [False, True]

    def evaluate(text, **settings):
        model = InstantScrum.from_program(text, "CartPole-v1")
        return get_return(run(model, "CartPole-v1", episodes=5, **settings))

    balancing = "right if angle + angular_velocity > 0 else left"
    expected = evaluate("right if 1 > 0 else left")
    assert evaluate(balancing, wrappers=[RightOnly]) == expected < evaluate(balancing)


def test_saved_objects_are_unpickled_for_a_model_but_not_for_text(tmp_path):
    wrappers = [{"class": "TransformAction", "func": lambda action: 1, "action_space": None}]
    trained = train("InstantScrum", "CartPole-v1", 100, tmp_path, wrappers=wrappers, **SETTINGS)
    assert get_return(run(tmp_path, "CartPole-v1", episodes=2)) == get_return(trained)
    with pytest.raises(UsageError, match="not loaded for program text"):
        run(tmp_path / "program.txt", "CartPole-v1")


@pytest.mark.parametrize("agent", [InstantScrum, GALOIS])
def test_taxi_models_work_across_python_and_the_command(agent, tmp_path):
    trained = train(agent, "Taxi-v4", 100, tmp_path, **SETTINGS)
    model, env = agent.load(tmp_path / "model.zip"), gym.make("Taxi-v4")
    observation, total_reward = env.reset(seed=5)[0], 0
    for _ in range(200):
        observation, reward, *_ = env.step(int(model.predict(observation)[0]))
        total_reward += reward
    assert total_reward == get_return(run(tmp_path, "Taxi-v4", episodes=1, seed=5))

    from_python = agent.from_program(trained.program[0], "Taxi-v4")
    from_python.save(tmp_path / "python.zip")
    for source in (from_python, tmp_path / "python.zip"):
        assert get_return(run(source, "Taxi-v4", episodes=2)) == get_return(trained)
