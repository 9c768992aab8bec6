"""What a search restores from each format version."""

from pathlib import Path

import numpy as np
import pytest
from stable_baselines3.common.save_util import load_from_zip_file

from glassrl.agents import InstantScrum
from glassrl.agents.common.persistence.storage import unpack_state
from support.selection import SignEnv, create_model


@pytest.mark.parametrize("language", ["formula", "rules", "bfpp"])
def test_format_1_restores_returns_parents_step_counts_and_generators(language):
    path = Path(__file__).with_name("saved") / f"format1_{language}.zip"
    stored = unpack_state(load_from_zip_file(path)[1]["search"])
    model, stored_selection = InstantScrum.load(path), stored["selection"]
    search, selection = model.search, model.search.selection
    assert selection.best_candidate.number == stored_selection["champion"]
    assert selection.best_candidate.program == model.program
    for number, developer_index, returns, score in stored_selection["contenders"]:
        candidate = selection.get_candidate(number)
        assert candidate.developer_index == developer_index
        assert candidate.returns.get_state() == candidate.adjusted.get_state() == returns
        assert candidate is not selection.best_candidate or model.score.get_state() == score
    if search.settings.racing:
        assert [each.number for each in selection.pool] == stored_selection["pool"]
    assert selection.draw_parent(np.random.default_rng(0)).number < len(model.codebase)
    assert [selection.steps, selection.episode_length] == stored_selection["steps"]
    assert search.sprint_count == stored["sprints"] > 0
    np.testing.assert_array_equal(search.team.scheduler.steps, stored["turns"]["steps"])
    generators = [search.rng, *(developer.rng for developer in search.team)]
    assert [rng.bit_generator.state for rng in generators] == stored["generators"]


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_format_2_restores_a_search_that_continues_as_the_original_does(preset, tmp_path):
    team = ["genetic", "neural", "editor", "dummy"]
    model = create_model(SignEnv(noise_std=0.5), team, preset=preset).learn(3_000)
    model.save(tmp_path / "model")
    loaded = InstantScrum.load(tmp_path / "model")
    assert (loaded.program, loaded.author) == (model.program, model.author)
    assert loaded.pareto_front() == model.pareto_front()
    assert loaded.search.state_dict()["json"] == model.search.state_dict()["json"]
    for each in (model, loaded):
        env = SignEnv(noise_std=0.5)
        env.reset(seed=1)
        each.set_env(env)
        each.learn(1_500)
    assert loaded.codebase.equals(model.codebase) and loaded.score == model.score
