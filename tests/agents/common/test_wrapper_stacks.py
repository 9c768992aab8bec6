"""A stack of wrappers gives the right result, or an error that names the wrapper."""

import io
import warnings
from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium import wrappers as gym_wrappers
from minigrid.wrappers import ImgObsWrapper
from stable_baselines3.common import vec_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

from glassrl.agents import GALOIS, InstantScrum
from glassrl.wrappers import MiniGridValuation, TaxiDecoder, TaxiValuation
from support.collection import collect_episodes
from support.envs import RandomObservationEnv, create_box
from support.exports import run_c_export, run_python_export


class VecScale(vec_env.VecEnvWrapper):
    def __init__(self, env, observation_factor=1, reward_factor=1):
        super().__init__(env)
        self.observation_factor, self.reward_factor = observation_factor, reward_factor

    def scale_observation(self, observation):
        if isinstance(observation, dict):
            return {key: self.scale_observation(part) for key, part in observation.items()}
        return self.observation_factor * observation

    def reset(self):
        return self.scale_observation(self.venv.reset())

    def step_wait(self):
        observation, rewards, dones, infos = self.venv.step_wait()
        return self.scale_observation(observation), self.reward_factor * rewards, dones, infos


def create_grid_env(is_dict=False):
    """Observes a multiple of 0.25, on which thresholds tie, and a rare flag. Each step pays 3."""

    def observe(sample):
        level, flag = np.round(4 * sample[:1]) / 4, np.float32(sample[1:] > 0.9)
        return {"level": level, "flag": flag} if is_dict else np.concatenate([level, flag])

    space = (
        spaces.Dict([("level", create_box(1)), ("flag", create_box(1))])
        if is_dict
        else create_box(2)
    )
    env = RandomObservationEnv(create_box(2), spaces.Discrete(2), lambda *_: 3.0, length=12)
    return gym_wrappers.TransformObservation(env, observe, space)


GYM_WRAPPERS = [
    gym_wrappers.FlattenObservation,
    gym_wrappers.RecordEpisodeStatistics,
    lambda env: gym_wrappers.DelayObservation(env, 1),
    lambda env: gym_wrappers.FrameStackObservation(gym_wrappers.FlattenObservation(env), 2),
    lambda env: gym_wrappers.TimeLimit(env, 9),
    lambda env: gym_wrappers.TransformAction(env, lambda action: 1 - action, env.action_space),
    lambda env: gym_wrappers.TransformReward(env, lambda reward: reward + 1),
]
VEC_WRAPPERS = [
    VecScale,
    vec_env.VecCheckNan,
    lambda env: VecScale(env, observation_factor=-2),
    lambda env: VecScale(env, reward_factor=-2),
    lambda env: VecFrameStack(env, 2),
    lambda env: VecFrameStack(env, 3, "first"),
    lambda env: VecNormalize(env, norm_obs=False, clip_reward=0.1),
    *[lambda env: VecNormalize(env, clip_obs=3)] * 3,
]


def create_random_stack(seed, normalizes):
    """The stack of ``seed``, or its twin without ``VecNormalize``."""
    rng = np.random.default_rng(seed)
    is_dict = rng.random() < 0.4
    gym_layers = rng.permutation(GYM_WRAPPERS)[: rng.integers(3)]

    def create_env():
        env = create_grid_env(is_dict)
        for wrap in gym_layers:
            env = wrap(env)
        return env

    env = DummyVecEnv([create_env] * int(rng.integers(1, 4)))
    for wrap in rng.permutation(VEC_WRAPPERS)[: rng.integers(1, 5)]:
        wrapped = wrap(env)
        env = wrapped if normalizes or not isinstance(wrapped, VecNormalize) else env
    return env


def get_first_row(observation):
    if isinstance(observation, dict):
        return {key: part[0].copy() for key, part in observation.items()}
    return observation[0].copy()


@pytest.mark.parametrize("seed", range(60))
def test_the_scored_action_is_that_of_predict_and_of_the_exports(seed, tmp_path):
    env, twin = create_random_stack(seed, True), create_random_stack(seed, False)
    agent = GALOIS if seed % 3 == 0 else InstantScrum
    options = {} if agent is GALOIS else {"language": "rules"}
    try:
        model = agent("MlpPolicy", env, seed=seed, **options)
    except ValueError as error:
        assert "VecNormalize wrappers" in str(error) or "VecFrameStack changes" in str(error)
        return
    first, second = np.random.default_rng(seed).choice(model.policy.inputs.frame_names, 2, False)
    rules = f"action_1 :- {first} > 0.\naction_1 :- {second} > 0.5.\naction_0."
    model.program = f"what: {rules}" if agent is GALOIS else rules
    observations, actions, predictions = [], [], []

    def record_step(local_values, _):
        actions.append(local_values["actions"].copy())
        predictions.append(model.predict(local_values["new_obs"])[0])
        observations.append(get_first_row(local_values["new_obs"]))
        return True

    with warnings.catch_warnings(record=True, action="always") as caught:
        episodes = collect_episodes(model, 60 * env.num_envs, record_step).episodes
    np.testing.assert_array_equal(predictions[:-1], actions[1:])

    twin.seed(seed)
    twin.reset()
    raw_steps = [deepcopy(twin.step(action)) for action in actions]
    rewards = np.concatenate([episode.rewards for episode in episodes])
    np.testing.assert_allclose(rewards, raw_steps[0][1][0], rtol=1e-5)
    if not any("VecScale changes the observations" in str(each.message) for each in caught):
        observations = [get_first_row(step[0]) for step in raw_steps]
    if agent is GALOIS:  # Its exports take the newest frame.
        observations = [read_newest_frame(model, observation) for observation in observations]
    expected = [prediction[0] for prediction in predictions]
    assert run_python_export(model, tmp_path, observations).ravel().tolist() == expected
    if seed % 10 == 0 and not isinstance(observations[0], dict):
        rows = [np.ravel(observation) for observation in observations]
        assert run_c_export(model, tmp_path, rows).ravel().tolist() == expected


def read_newest_frame(model, observation):
    stack = vec_env.unwrap_vec_wrapper(model.get_env(), VecFrameStack)
    if stack is None:
        return observation

    def slice_frames(frames, stacked):
        return np.split(frames, stacked.n_stack, stacked.repeat_axis)[-1]

    if isinstance(observation, dict):
        parts = stack.stacked_obs.sub_stacked_observations
        return {key: slice_frames(frames, parts[key]) for key, frames in observation.items()}
    return slice_frames(observation, stack.stacked_obs)


@pytest.mark.parametrize("normalizes", [False, True])
def test_frames_of_an_unsorted_dict_keep_their_names(normalizes):
    space = spaces.Dict([("speed", create_box(1, bound=9)), ("angle", create_box(1, bound=9))])
    constant = {"speed": np.float32([5]), "angle": np.float32([-2])}
    env = make_vec_env(
        lambda: gym_wrappers.TransformObservation(
            RandomObservationEnv(create_box(1), create_box(1, bound=99)), lambda _: constant, space
        )
    )
    env = VecFrameStack(VecNormalize(env) if normalizes else env, 2)
    model = InstantScrum.from_program("action = 10*speed + angle + speed_lag1", env)
    assert model.predict(env.reset())[0].item() == 48


def test_exact_values_survive_normalization_and_a_clipped_one_is_the_known_extreme():
    values = iter(np.float32([[0.1, 0], [0.3, 0], [0, 0], [-7, 0]] * 50 + [[0.1, 40]] * 2))
    env = RandomObservationEnv(create_box(2, bound=np.inf), spaces.Discrete(2), length=None)
    env = gym_wrappers.TransformObservation(env, lambda _: next(values), env.observation_space)
    env = VecNormalize(make_vec_env(lambda: env), clip_obs=5)
    model = InstantScrum("MlpPolicy", env)
    search = model.search
    collect_episodes(model, 200)
    model.search, archive = search, io.BytesIO()
    model.save(archive)
    raw = np.float32([[0.1, 0], [0.3, 40], [0, 35], [-7, 2]])
    for inputs in (model.policy.inputs, InstantScrum.load(archive).policy.inputs):
        features, _ = inputs.read_and_validate(env.normalize_obs(raw))
        assert features.T.tolist() == [raw[:, 0].tolist(), [0, 40, 40, 2]]


def create_grid():
    return MiniGridValuation(gym.make("MiniGrid-DoorKey-5x5-v0"))


@pytest.mark.parametrize("agent", [InstantScrum, GALOIS])
@pytest.mark.parametrize(
    ("create_env", "message"),
    [
        (lambda: gym_wrappers.FrameStackObservation(create_grid(), 2), "FrameStackObservation"),
        (lambda: gym_wrappers.NormalizeObservation(create_grid()), "NormalizeObservation"),
        (lambda: VecFrameStack(VecFrameStack(make_vec_env(create_grid), 2), 2), "VecFrameStack"),
        (lambda: VecScale(VecNormalize(make_vec_env(create_grid)), -1), "VecScale"),
        (
            lambda: vec_env.VecExtractDictObs(
                VecNormalize(make_vec_env(lambda: create_grid_env(is_dict=True))), "flag"
            ),
            "VecExtractDictObs",
        ),
        (lambda: ImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0")), "MiniGridValuation"),
    ],
)
def test_a_stack_that_cannot_be_read_is_refused_by_name(agent, create_env, message):
    with pytest.raises(ValueError, match=message):
        agent("MlpPolicy", create_env()).learn(10)


@pytest.mark.parametrize("agent", [InstantScrum, GALOIS])
def test_a_raw_minigrid_observation_is_refused_with_the_wrappers_name(agent):
    observation, _ = gym.make("MiniGrid-DoorKey-5x5-v0").reset(seed=0)
    with pytest.raises(ValueError, match="MiniGridValuation"):
        agent("MlpPolicy", create_grid()).predict(observation)


@pytest.mark.parametrize(
    ("agent", "wrapper", "text"),
    [
        (InstantScrum, TaxiDecoder, "north :- row >= 3.\nwest."),
        (
            GALOIS,
            TaxiValuation,
            "where: goto(X) :- passenger(X).\nhow: north :- path_north.\nwest.",
        ),
    ],
)
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: VecNormalize(env, norm_obs=False)])
def test_a_model_of_wrapped_taxi_takes_raw_observations(agent, wrapper, text, wrap):
    model = agent.from_program(text, wrap(make_vec_env("Taxi-v4", wrapper_class=wrapper)))
    assert model.predict(328)[0] == model.predict(wrapper.get_table()[328])[0] == 1
    states = np.array([328, 21, 499, 1])
    assert (
        model.predict(states)[0].tolist() == model.predict(wrapper.get_table()[states])[0].tolist()
    )


def test_a_vec_env_without_env_method_trains():
    class MinimalVecEnv(DummyVecEnv):
        def env_method(self, *args, **kwargs):
            raise NotImplementedError

    env = MinimalVecEnv([create_grid_env])
    assert InstantScrum("MlpPolicy", env).learn(50).num_timesteps == 50
