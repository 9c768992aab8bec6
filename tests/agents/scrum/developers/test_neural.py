import numpy as np
import pytest

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.developers import EditingDeveloper, NeuralDeveloper
from glassrl.agents.scrum.developers.networks import compute_centered_ranks


def create_developer(developer, best_program=None):
    """The model's own copy of ``developer``, with ``best_program`` alone in the codebase."""
    model = InstantScrum("MlpPolicy", "CartPole-v1", preset="paper", team=[developer], seed=0)
    if best_program:
        model.program = best_program
        model.search.selection.record(
            model.search.selection.best_candidate, (100.0, 0), baseline=0.0
        )
    return model.search.team[0]


def compute_learning_curve(developer, compute_reward, proposal_count):
    rewards = []
    for _ in range(proposal_count):
        proposal = developer.propose()
        rewards.append(compute_reward(proposal.program.tokens))
        developer.update(proposal, rewards[-1])
    return np.reshape(rewards, (5, -1)).mean(axis=1)


@pytest.mark.parametrize(
    ("cell", "sizes", "ranked"), [("lstm", (16,), True), ("gru", (16, 8, 8), False)]
)
def test_reinforce_increases_the_reward(cell, sizes, ranked):
    developer = create_developer(NeuralDeveloper(sizes, cell, 16, 2e-2, ranked=ranked))
    first, *_, last = compute_learning_curve(developer, lambda text: 100.0 * (text[:1] == "!"), 800)
    assert first < 50 and last > 80


def test_the_network_imitates_the_priority_queue():
    developer = create_developer(NeuralDeveloper((32,), learning_rate=1e-2), best_program="b~!a")
    first, *_, last = compute_learning_curve(developer, lambda text: 1e-9 * (text == "b~!a"), 300)
    assert first < 0.2e-9 and last > 0.6e-9


def test_tied_values_share_their_centered_rank():
    ranks = compute_centered_ranks(np.array([7.0, -np.inf, 3.0, 3.0, 5.0]))
    assert ranks.tolist() == [0.5, -0.5, -0.125, -0.125, 0.25]


def test_returns_of_any_size_leave_the_network_finite():
    developer = create_developer(NeuralDeveloper())
    for total_reward in [1e300, -1e300, -np.inf, 0.0] * 2 + [-np.inf] * 4:
        developer.update(developer.propose(), total_reward)
    assert all(weights.isfinite().all() for weights in developer.network.parameters())


def test_the_editor_learns_the_rewarded_edit():
    developer = create_developer(EditingDeveloper(), best_program="b~!a")

    def compute_reward(text):
        return 200.0 * (text == "b!a")

    assert compute_learning_curve(developer, compute_reward, 15).mean() < 50  # Before any update.
    assert compute_learning_curve(developer, compute_reward, 785)[-1] > 150
