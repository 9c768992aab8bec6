"""Which program the default selection chooses."""

import numpy as np
import pytest
from gymnasium import spaces

from glassrl.agents import InstantScrum
from support.selection import ScriptedDeveloper, SignEnv, compute_accuracy, create_model

OPTIMAL_PROGRAM = "yes if x > 0 else no"


class NoiseEnv(SignEnv):
    """The observation is independent of the reward, whose mean is highest for action 1."""

    def __init__(self, distribution, is_discrete):
        super().__init__()
        self.distribution, self.is_discrete = distribution, is_discrete
        self.action_space = spaces.Discrete(3)
        if is_discrete:
            self.observation_space = spaces.MultiDiscrete([5] * 3)

    def sample_observation(self):
        return (
            self.np_random.integers(5, size=3) if self.is_discrete else super().sample_observation()
        )

    def compute_reward(self, action):
        mean, rng = (0.4, 0.6, 0.5)[action], self.np_random
        return rng.random() < mean if self.distribution == "bernoulli" else rng.normal(mean, 0.5)


class MaskedEnv(SignEnv):
    """Rewards the action's index. Action 2 is valid only while the first feature is positive."""

    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(3)

    def action_masks(self):
        return np.array([True, True, self.observation[0] > 0])

    def compute_reward(self, action):
        assert self.action_masks()[action]
        return action


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("argument", ["program", "initial_programs"])
def test_a_users_optimal_program_is_kept_despite_noisy_returns(argument, seed):
    """The rivals are as short, and worse by 0.25 to 0.75 standard deviations of a return."""
    team = [ScriptedDeveloper([f"yes if x > {t:.2f} else no" for t in np.linspace(0.2, 0.5, 31)])]
    initial_programs = [OPTIMAL_PROGRAM] * (argument == "initial_programs")
    model = create_model(SignEnv(noise_std=1), team, seed, initial_programs=initial_programs)
    if argument == "program":
        model.program = OPTIMAL_PROGRAM
    for _ in range(6):
        model.learn(1_000, reset_num_timesteps=False)
        assert argument == "initial_programs" or model.author == "user"
    assert (model.author, compute_accuracy(model)) == ("user", 1)


@pytest.mark.parametrize(("is_users", "step_count"), [(False, 4_000), (True, 16_000)])
def test_the_shorter_of_two_programs_with_equal_returns_is_chosen(is_users, step_count):
    long_program = "yes if x + 0.0001*y + 0.0001*z > 0 else no"
    team = [ScriptedDeveloper([long_program]), ScriptedDeveloper([OPTIMAL_PROGRAM], 2_100)]
    model = create_model(SignEnv(length=20), team)
    if is_users:
        model.program = long_program
    assert model.learn(2_000).program.size == 3
    assert model.learn(step_count).program.size == 1 and compute_accuracy(model) == 1


def test_steps_that_no_developer_uses_go_to_the_race():
    model = create_model(SignEnv(length=20), [ScriptedDeveloper([OPTIMAL_PROGRAM], 2_000)])
    model.program = "yes if y > 0 else no"
    assert compute_accuracy(model.learn(3_000)) == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distribution", ["bernoulli", "gaussian"])
@pytest.mark.parametrize("language", ["formula", "rules"])
def test_uninformative_observations_give_the_best_constant_program(language, distribution, seed):
    env = NoiseEnv(distribution, is_discrete=language == "rules")
    model = InstantScrum("MlpPolicy", env, language=language, team=["genetic"], seed=seed)
    model.learn(8_000)
    observations = np.array([env.sample_observation() for _ in range(1_000)])
    assert set(model.predict(observations)[0]) == {1}, str(model.program)
    assert model.score.mean == pytest.approx(6, abs=3.5 * model.score.standard_error)


@pytest.mark.parametrize("language", ["formula", "rules", "bf++"])
def test_training_takes_only_valid_actions(language):
    model = InstantScrum("MlpPolicy", MaskedEnv(), language=language, team=["genetic"], seed=0)
    assert model.learn(3_000).codebase.tests.sum() > 100


def test_a_program_is_scored_on_its_best_valid_action():
    env = MaskedEnv()
    model = InstantScrum("MlpPolicy", env, team=["genetic"], seed=0).learn(8_000)
    observations = np.array([env.sample_observation() for _ in range(1_000)])
    masks = np.c_[np.ones((1_000, 2), bool), observations[:, 0] > 0]
    assert np.mean(model.predict(observations, action_masks=masks)[0] == 1 + masks[:, 2]) > 0.95
    assert model.score.mean == pytest.approx(15, abs=1)
