import json

import numpy as np
import pytest

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.developers.evolution.progress import ProgressTracker
from glassrl.agents.scrum.developers.evolution.run import EvolutionRun
from glassrl.agents.scrum.languages.formula import Term, create_feature, create_hinge
from support.envs import RandomObservationEnv, create_box, evaluate_mean_return

TERMS = [Term(0, (create_feature(0),), 1.0), Term(0, (create_hinge(1, 0.5),), 0.0)]


def run_generations(run, count):
    """Maximise minus the squared distance of the constants from (300, -0.02), in scales."""
    while len(run.history) < count:
        member = run.choose_member()
        first, second = (term.constant for term in run.create_terms(member))
        run.record(member, -(((first - 300) / 100) ** 2) - ((second + 0.02) / 0.01) ** 2)
    return [term.constant for term in run.create_terms(None)]


def create_run():
    return EvolutionRun(TERMS, np.array([100, 0.01]), seed=0, parent=-1, level_window=3)


def test_a_run_finds_the_optimum_of_constants_in_different_units():
    assert run_generations(create_run(), 50) == pytest.approx([300, -0.02], rel=0.01)


def test_a_restored_run_continues_as_the_original():
    run = create_run()
    run_generations(run, 5)
    state = json.loads(json.dumps(run.get_state(), default=list))
    restored = EvolutionRun.from_state(state | {"scales": run.scales}, level_window=3)
    assert restored.terms == TERMS
    assert run_generations(restored, 8) == run_generations(run, 8)


def test_a_member_whose_episode_was_lost_is_issued_again():
    run = create_run()
    members = [run.choose_member() for _ in range(6)]
    assert members == list(range(6))
    assert not any(run.record(member, 0.0) for member in members if member != 2)
    assert run.choose_member() == 2 and run.record(2, 0.0)


def test_progress_stalls_after_the_timeout_plus_a_quarter_of_the_earlier_tests():
    tracker = ProgressTracker(window=1)
    assert [tracker.add(value, margin=0.5) for value in (1, 2, 2.4, 4)] == [True, True, False, True]
    for _ in range(3):
        tracker.add(0, margin=0.5)
    assert not tracker.has_stalled(timeout=2)
    tracker.add(0, margin=0.5)
    assert tracker.has_stalled(timeout=2)


def test_the_developer_learns_a_linear_policy_and_submits_only_its_means():
    def create_env():
        return RandomObservationEnv(
            create_box(2), create_box(1), lambda x, a: -abs(a[0] - 0.6 * x[0])
        )

    model = InstantScrum("MlpPolicy", create_env(), team=["evolution"], seed=0).learn(10_000)
    assert model.author == "evolution" and evaluate_mean_return(model, create_env) > -1
    assert len(model.codebase) < 10_000 / 20 / 4


def test_the_developer_refuses_another_language():
    with pytest.raises(ValueError, match="only in the language 'formula'"):
        InstantScrum("MlpPolicy", "CartPole-v1", language="bf++", team=["evolution"])


def test_feature_scales_follow_the_episodes_of_the_best_program():
    language = InstantScrum(
        "MlpPolicy", RandomObservationEnv(create_box(2), create_box(1))
    ).policy.language
    language.update_scales(np.array([[1e-10, 0], [-1e-10, 0]]))
    scales = [language.scale(0, [factor]) for factor in language.factors]
    assert scales == pytest.approx([1e3, 1])
