import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import special, stats

from glassrl.agents import InstantScrum
from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.developers.batch import Batch
from glassrl.agents.scrum.developers.gradient.critic import Critic, generalized_advantages
from glassrl.agents.scrum.developers.gradient.matching import matching_offsets
from glassrl.agents.scrum.developers.gradient.natural import pruned
from glassrl.agents.scrum.developers.gradient.soft_formula import gaussian_scores, softmax_scores
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return


def episode(states, rewards, terminated=False):
    states = np.reshape(states, (-1, 1)).astype(float)
    return Episode(states, np.zeros((len(rewards), 1)), np.array(rewards, float), terminated)


def test_advantages_value_the_future_after_a_cut_but_not_after_a_terminal_state():
    batch = Batch.of([episode([0, 0, 0], [1, 2], terminated=True), episode([0, 0], [3])])
    values = np.array([4, 8, 100, 2, 6], np.float32)
    steps = batch.rows, batch.last, batch.terminal
    advantages = generalized_advantages(values, batch.rewards, *steps, 0.5, 0.5)
    assert advantages.tolist() == [(1 + 4 - 4) + 0.25 * (2 - 8), 2 - 8, 3 + 3 - 2]


def test_the_critic_sees_through_shaping_to_the_worth_of_each_action():
    rng, parts, bonuses = np.random.default_rng(0), [], []
    for _ in range(20):
        states = rng.normal(size=101)
        bonuses.append(rng.normal(size=100))
        potential = 20 * abs(states)
        parts.append(episode(states, 0.9 * potential[1:] - potential[:-1] + bonuses[-1]))
    batch, bonus = Batch.of(parts), np.concatenate(bonuses)
    assert np.corrcoef(batch.rewards, bonus)[0, 1] < 0.15
    assert np.corrcoef(Critic(1, rng).advantages(batch, 0.9), bonus)[0, 1] > 0.65


def test_softmax_scores_are_the_action_less_its_probability():
    scores = softmax_scores(np.log([[1.0, 3.0]]), np.array([[5.0]]), np.array([[0.0, 2, 5, 6]]))
    np.testing.assert_allclose(scores, [[0.75, -0.75]])


def test_a_clipped_action_is_scored_by_the_whole_tail():
    scores = gaussian_scores(np.array([[0.5, 0.5, -0.5]]), np.array([[0.0, 1.0, -1.0]]))
    hazard = stats.norm.pdf(0.5) / stats.norm.sf(0.5)
    np.testing.assert_allclose(scores, [[0.5, hazard, -hazard]])


def test_offsets_make_the_largest_output_win_as_often_as_the_softmax_picks_it():
    logits = np.random.default_rng(0).normal([0.5, 0, 0, 0], [1, 0.2, 0.2, 0.2], (2000, 4))
    chances = special.softmax(logits, axis=1).mean(axis=0)
    offsets = np.zeros(4)
    for _ in range(10):
        offsets = matching_offsets(logits, offsets, np.array([[0.0, 4, 0, 3]]))
    assert (logits.argmax(axis=1) == 0).mean() > chances[0] + 0.2
    shares = np.bincount((logits + offsets).argmax(axis=1)) / len(logits)
    np.testing.assert_allclose(shares, chances, atol=0.01)


def test_offsets_leave_two_choices_alone_and_wake_no_idle_action():
    logits = np.random.default_rng(0).normal([1, 0, 0, 0, -20], 1, (500, 5))
    offsets = matching_offsets(logits, np.zeros(5), np.array([[0.0, 2, 0, 1], [2, 3, 0, 2]]))
    assert not offsets[:2].any()
    assert set((logits + offsets)[:, 2:].argmax(axis=1)) == {0, 1}


def test_pruning_moves_a_redundant_weight_to_its_twin():
    fisher = np.array([[1, 0.999, 0], [0.999, 1, 0], [0, 0, 1]])
    np.testing.assert_allclose(
        pruned(np.array([2.0, 1, 0.5]), fisher, 0.01), [3, 0, 0.5], atol=0.01
    )


def test_finds_the_few_features_that_matter_in_any_units():
    def make():
        space = spaces.Box(
            np.float32([-1] * 18 + [990, -0.01]), np.float32([1] * 18 + [1010, 0.01])
        )
        return RandomObservationEnv(
            space, create_box(1), lambda x, a: -abs(a[0] - (x[18] - 1000) / 25 + 40 * x[19])
        )

    model = InstantScrum("MlpPolicy", make(), team=["gradient"], seed=0).learn(60_000)
    used = {factor.feature for term in model.program.terms for factor in term.factors}
    assert {18, 19} <= used and model.program.size <= 6
    assert evaluate_mean_return(model, make) > -1.5


def test_tunes_another_authors_program():
    def make():
        return RandomObservationEnv(
            create_box(2), create_box(1), lambda x, a: -abs(a[0] - 0.8 * x[0] * x[1])
        )

    names = {"feature_names": ["x", "y"], "action_names": ["push"]}
    model = InstantScrum.from_program("push = 0.2*x*y", make(), team=["gradient"], seed=0, **names)
    before = evaluate_mean_return(model, make)
    table = model.learn(10_000).codebase
    assert (table.parent1[table.author == "gradient"] == 0).any()
    assert before < -2.5 and evaluate_mean_return(model, make) > -1


def test_swings_a_pendulum_up_with_a_short_formula():
    model = InstantScrum("MlpPolicy", "Pendulum-v1", seed=0).learn(80_000)
    score = evaluate_mean_return(model, "Pendulum-v1", 50)
    assert score > -220 and model.program.size <= 8
    assert model.score.mean == pytest.approx(score, abs=3 * model.score.standard_error + 30)


def test_refuses_another_language():
    with pytest.raises(ValueError, match="only in the language 'formula'"):
        InstantScrum("MlpPolicy", gym.make("CartPole-v1"), language="bf++", team=["gradient"])
