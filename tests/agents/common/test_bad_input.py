import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import PendulumEnv

from glassrl.agents import GALOIS, InstantScrum
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return


class FaultyStep(gym.Wrapper):
    """Makes one step fail."""

    def __init__(self, env, step_number, fault):
        super().__init__(env)
        self.steps_left, self.fault = step_number, fault

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps_left -= 1
        if self.steps_left == 0 and self.fault == "crash":
            raise OSError("the simulator has exited")
        if self.steps_left == 0 and self.fault == "observation":
            observation = observation * np.nan
        return (
            observation,
            np.inf if (self.steps_left, self.fault) == (0, "reward") else reward,
            *rest,
        )


@pytest.mark.parametrize("fault", ["observation", "reward", "crash"])
def test_a_broken_step_is_reported_and_nothing_is_lost(case, fault):
    model = case.create_model(FaultyStep(case.create_env(), case.steps, fault))
    message = f"Env 0 .*FaultyStep.* NaN or infinite {fault} at timestep {case.steps}"
    with pytest.raises((ValueError, OSError), match="has exited" if fault == "crash" else message):
        model.learn(2 * case.steps)
    assert evaluate_mean_return(model, case.create_env) >= case.solved_return
    assert np.isfinite(model.learn(1_000, reset_num_timesteps=False).score.mean)


def test_an_env_that_never_ends_trains_on_windows():
    with pytest.warns(UserWarning, match="first 2,000 steps"):
        InstantScrum("MlpPolicy", PendulumEnv(), seed=0).learn(8_000)
    endless = RandomObservationEnv(
        create_box(1), spaces.Discrete(2), lambda x, a: a == (x[0] > 0), length=None
    )
    model = InstantScrum("MlpPolicy", endless, episode_window=50, seed=0).learn(5_000)
    assert 45 <= model.score.mean <= 50


@pytest.mark.parametrize("agent", [InstantScrum, GALOIS])
@pytest.mark.parametrize(
    ("space", "advice"),
    [
        (spaces.Box(0, 255, (36, 36, 3), np.uint8), "is an image.*Wrap the env"),
        (create_box(10_001), "10,001 numbers.*Wrap the env"),
        (spaces.Text(5), "Can't read"),
    ],
)
def test_observations_that_no_program_can_read_are_refused(agent, space, advice):
    with pytest.raises(ValueError, match=advice):
        agent("MlpPolicy", RandomObservationEnv(space, spaces.Discrete(2)))


def test_predict_names_what_is_wrong_with_an_observation():
    model = InstantScrum("MlpPolicy", "CartPole-v1")
    for observation, cause in [
        (np.zeros(5), r"found the shape \(5,\)"),
        (gym.make("CartPole-v1").reset(), "pair from reset"),
        (np.full(4, np.nan), "NaN"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(observation)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "bfpp"}, "did you mean 'bf\\+\\+'"),
        ({"team": "smal"}, "did you mean 'small'"),
        ({"team": []}, "list of developers"),
        ({"preset": "papers"}, "did you mean 'paper'"),
        ({"settings": {"raceing": False}}, "did you mean 'racing'"),
        ({"feature_names": ["x"]}, "1 names, and the env needs 4"),
        ({"action_names": ["go", "go"]}, "'go' more than once"),
        ({"initial_programs": ["right if x > 0 else left"]}, "unknown feature 'x'"),
    ],
)
def test_a_wrong_option_is_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        InstantScrum("MlpPolicy", "CartPole-v1", **options)
