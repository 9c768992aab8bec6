"""Warm starts, and rules that a person has added, deleted or frozen."""

import pytest

from glassrl.agents import GALOIS
from support.grids import BOX_KEY_RULES, DOOR_KEY_RULES, grid, returns

BOX_KEY, UNLOCK_PICKUP = "GlassRL/BoxKey-8x8-v0", "GlassRL/UnlockPickup-6x6-v0"


def fresh(env_id, seed=0):
    return GALOIS("MlpPolicy", env_id, seed=seed)


def test_a_model_its_program_and_its_text_are_the_same_start(box_key):
    for source in (box_key, box_key.program, BOX_KEY_RULES):
        assert str(fresh(UNLOCK_PICKUP).warm_start(source).program) == BOX_KEY_RULES


@pytest.mark.parametrize("hole", ["where", "how", "what"])
def test_one_hole_can_be_taken_alone(box_key, hole):
    program = fresh(BOX_KEY).warm_start(box_key, holes=[hole]).program
    assert program.rules == [pair for pair in box_key.program.rules if pair[0] == hole]


def test_a_hole_that_is_left_behind_may_name_actions_that_the_new_env_lacks(box_key):
    model = fresh("MiniGrid-Dynamic-Obstacles-5x5-v0")
    assert model.warm_start(box_key, holes=["how"]).program.size == 3
    with pytest.raises(ValueError, match="unknown head 'toggle'"):
        model.warm_start(box_key)


def test_an_unknown_hole_is_refused(box_key):
    with pytest.raises(ValueError, match="did you mean 'where'"):
        fresh(BOX_KEY).warm_start(box_key, holes=["were"])


@pytest.mark.parametrize("env_id", [BOX_KEY, UNLOCK_PICKUP])
def test_door_keys_rules_halve_the_steps_to_solve(env_id):
    def steps_to_solve(model):
        env = grid(env_id)
        while not returns(model, env, [0]).all():
            known = model.program
            while model.program == known:
                assert model.learn(100, reset_num_timesteps=False).num_timesteps < 30_000
        return model.num_timesteps

    cold = sum(steps_to_solve(fresh(env_id, seed)) for seed in range(5))
    warm = sum(steps_to_solve(fresh(env_id, seed).warm_start(DOOR_KEY_RULES)) for seed in range(5))
    assert warm <= cold / 2


def test_training_drops_a_rule_that_harms_the_new_task():
    model = fresh(UNLOCK_PICKUP).warm_start(BOX_KEY_RULES).learn(8_000)
    assert returns(model, grid(UNLOCK_PICKUP)).mean() > 0.93
    assert "toggle :- box(X)." not in str(model.program)


def test_a_deleted_rule_is_learned_again():
    text = DOOR_KEY_RULES.replace("toggle :- door(X).", "")
    env = grid("MiniGrid-DoorKey-6x6-v0")
    model = GALOIS.from_program(text, env, seed=0)
    assert not returns(model, env, [0]).any()
    assert returns(model.learn(5_000), env).mean() > 0.95


def test_frozen_rules_outlast_training_and_saving_even_if_they_harm(tmp_path):
    frozen = ["frozen goto(X) :- ball(X).", "frozen toggle :- box(X)."]
    model = fresh(UNLOCK_PICKUP).warm_start("where: {}\nwhat: {}".format(*frozen))
    model.learn(3_000).save(tmp_path / "model")
    model = GALOIS.load(tmp_path / "model", env=UNLOCK_PICKUP).learn(5_000)
    assert f"where:  {frozen[0]}" in str(model.program)
    assert f"what:   {frozen[1]}" in str(model.program)


def test_rules_are_learned_beneath_a_frozen_one_that_never_fires():
    env = grid("MiniGrid-DoorKey-6x6-v0")
    model = GALOIS.from_program("where: frozen goto(X) :- ball(X).", env, seed=0).learn(8_000)
    assert str(model.program).startswith("where:  frozen goto(X) :- ball(X).")
    assert returns(model, env).mean() > 0.95
