"""``model.score`` and ``pareto_front()`` against expected returns that are known exactly."""

import re

import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from glassrl.agents import InstantScrum
from support.selection import ScriptedDeveloper, SignEnv, compute_accuracy, create_model


class DiagonalEnv(SignEnv):
    """Short, noisy episodes. Only a program with two terms can be optimal."""

    def __init__(self):
        super().__init__(length=5)

    def compute_reward(self, action):
        x, y, z = self.observation
        return (action == (x + 0.5 * y > 0)) + 3 * z


class VariableLengthEnv(SignEnv):
    """An episode has 1 or 19 steps with equal probability, and its length is its return."""

    def reset(self, **options):
        result = super().reset(**options)
        self.length = self.np_random.choice([1, 19])
        return result

    def compute_reward(self, action):
        return 1


@pytest.fixture(scope="module")
def model():
    return create_model(DiagonalEnv()).learn(30_000)


def test_the_score_is_not_biased_by_selection(model):
    observations = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    expected = 5 * np.mean(model.predict(observations)[0] == (observations @ [1, 0.5, 0] > 0))
    assert expected > 4
    assert model.codebase.reward.max() > expected + 1.5
    assert model.score.mean == pytest.approx(expected, abs=3 * model.score.standard_error)


def test_the_score_is_printed_with_a_labelled_standard_error():
    model = create_model(SignEnv(noise_std=1), [ScriptedDeveloper([], start_step=np.inf)])
    model.program = "yes if x > 0 else no"
    model.learn(2_000)
    match = re.fullmatch(r"(\S+) \(standard error (\S+), (\d+) episodes\)", str(model.score))
    mean, standard_error, episode_count = map(float, match.groups())
    assert (mean, episode_count) == pytest.approx((model.score.mean, model.score.episodes), 1e-3)
    assert standard_error == pytest.approx(np.sqrt(10 / episode_count), rel=0.3)


def test_the_pareto_front_rises_with_size_and_contains_the_best_program(model):
    front = model.pareto_front()
    sizes, means = [each.program.size for each in front], [each.score.mean for each in front]
    assert len(front) > 1 and sizes == sorted(set(sizes)) and means == sorted(set(means))
    assert (model.program, model.score) in front


def test_the_pareto_front_omits_a_larger_program_with_a_lower_return():
    texts = ["yes if x > 0 else no", "yes if x + y + z > 0 else no"]
    model = create_model(SignEnv(), [ScriptedDeveloper(texts)]).learn(3_000)
    *constants, best = model.pareto_front()
    assert (best.program.size, best.score.mean, compute_accuracy(model)) == (1, 10, 1)
    assert [each.program.size for each in constants] == [0]


def test_the_score_is_not_biased_towards_episodes_that_finish_first():
    """Counting all finished episodes would give a mean of about 6."""
    total_return = episode_count = 0
    for seed in range(8):
        env = make_vec_env(VariableLengthEnv, 64, seed=100 * seed)
        model = create_model(env, [ScriptedDeveloper([], start_step=np.inf)], 100 * seed)
        score = model.learn(64 * 60).score
        total_return += score.mean * score.episodes if score.episodes else 0
        episode_count += score.episodes
    assert episode_count > 400
    assert total_return / episode_count == pytest.approx(10, abs=3 * 9 / np.sqrt(episode_count))


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_score_is_unmeasured_after_set_env_or_load_with_an_env(preset, tmp_path):
    team = [ScriptedDeveloper(["yes if x > 0 else no"])]
    model = create_model(SignEnv(), team, preset=preset).learn(2_000)
    model.save(tmp_path / "model")
    assert model.score.mean == 10 and InstantScrum.load(tmp_path / "model").score == model.score
    model.set_env(SignEnv(offset=-3))
    for each in (model, InstantScrum.load(tmp_path / "model", SignEnv(offset=-3))):
        assert str(each.score) == "not measured yet"
        assert each.learn(500, reset_num_timesteps=False).score.mean == -20
