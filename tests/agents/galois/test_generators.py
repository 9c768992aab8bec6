"""Each generator, on a domain with two kinds of object and no movement."""

import gymnasium as gym
import numpy as np
import pytest
import torch

from glassrl.agents import GALOIS
from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.galois.generators.extraction import extract_program, generate_constants
from glassrl.agents.galois.generators.imitation import imitate_episode, remove_cycles
from glassrl.agents.galois.generators.mutation import generate_mutations
from glassrl.agents.galois.generators.rule_repair import generate_repairs
from glassrl.agents.galois.generators.simplification import simplify_program
from glassrl.agents.galois.program.trajectories import States, Trajectory
from glassrl.agents.galois.program.usage import compute_effective_size
from glassrl.agents.galois.training.explorer import Option
from glassrl.agents.galois.training.soft_hole import Decision
from glassrl.wrappers import CustomValuation, Entity, Vocabulary
from support.envs import RandomObservationEnv, create_box

ACTIONS = WAIT, TAKE, OPEN = range(3)
KEY_SLOT, DOOR_SLOT = range(2)
VOCABULARY = Vocabulary(
    "doors", actions=["wait", "take", "open"], facts=["armed"], kinds={"key": 1, "door": 1}
)
KEY, DOOR = Entity("key", 0), Entity("door", 0)
#: The key is taken in the first state, and the door is opened in the second.
FEATURES = np.array([VOCABULARY.encode(scene) for scene in ([KEY, DOOR], ["armed", DOOR])], float)
SOLUTION = "where: goto(X) :- door(X), armed. goto(X) :- key(X). "
SOLUTION += "what: open :- door(X). take :- key(X)."


@pytest.fixture
def model():
    env = CustomValuation(
        RandomObservationEnv(create_box(1), gym.spaces.Discrete(3)), VOCABULARY, lambda _: []
    )
    return GALOIS("MlpPolicy", env, seed=0)


@pytest.fixture
def holes(model):
    return model.search.learner.holes


def create_trajectory(program, features, episode_return):
    return Trajectory(States(features), program.act(features)[:, 0], episode_return, 0)


def add_decisions(hole, row, slot, head, count, has_effect=True):
    choices = tuple((hole.encode_situation(FEATURES[row], slot), each) for each in ACTIONS)
    hole.recent += [Decision(choices, head, 1.0, has_effect=has_effect)] * count


def test_extraction_follows_the_weights_except_for_actions_without_effect(model, holes):
    hole = holes["what"]
    with torch.no_grad():  # Clause 3 has an empty body, so the truths are 0.01, 0.99 and 0.5.
        hole.deduction.theta[:] = -30
        hole.deduction.theta[:, [0, 3]] = torch.tensor([[99.0, 1], [1, 99], [1, 1]]).log()
    add_decisions(hole, 0, KEY_SLOT, TAKE, 5)
    add_decisions(hole, 1, DOOR_SLOT, TAKE, 3, has_effect=False)
    expected = model.policy.parse("what: take :- key(X). open :- door(X).")
    assert extract_program(model.program, holes) == expected


def test_constants_are_ordered_by_how_often_each_action_was_chosen(model, holes):
    add_decisions(holes["what"], 0, KEY_SLOT, OPEN, 2)
    add_decisions(holes["what"], 0, KEY_SLOT, WAIT, 1)
    expected = [model.policy.parse(f"what: {action}.") for action in ("open", "wait", "take")]
    assert generate_constants(model.program, holes["what"]) == expected


def test_simplification_puts_the_last_subgoal_first_and_drops_unused_rules(model, holes):
    program = model.policy.parse(
        "where: goto(X) :- key(X), not armed. goto(X) :- door(X), armed. goto(X) :- key(X), armed."
        "what: take :- key(X), not armed. wait :- key(X). open :- door(X), armed."
    )
    expected = model.policy.parse(SOLUTION)
    assert compute_effective_size(program, States(FEATURES)) == 4 * 3
    assert simplify_program(program, holes, [States(FEATURES)]) == expected


def test_cycles_are_removed():
    assert remove_cycles("abcbdad") == [5, 6]
    assert remove_cycles("abcbd") == [0, 3, 4]


def test_imitation_repeats_an_episode_without_its_detour(model, holes):
    actions, targets = [OPEN, TAKE, OPEN], [DOOR_SLOT, KEY_SLOT, DOOR_SLOT]
    options = [Option(step, b"", [("what", step, None)], slot) for step, slot in enumerate(targets)]
    episode = Episode(FEATURES[[0, 0, 1, 1]], np.c_[actions] * 1.0, np.array([0.0, 0, 1]))
    expected = model.policy.parse(SOLUTION)
    assert imitate_episode(model.program, holes, episode, None, options) == [expected]


def test_repair_adds_a_rule_for_the_object_that_failures_ignored(model, holes):
    program = model.policy.parse("where: goto(X) :- door(X). what: open.")
    armed = np.array([VOCABULARY.encode(["armed", KEY, DOOR])], float)
    failure, success = (
        create_trajectory(program, FEATURES[:1], None),
        create_trajectory(program, armed, 1.0),
    )
    repairs = generate_repairs(
        program, holes["where"], [failure, success], {failure}, np.random.default_rng(0)
    )
    expected = "where: goto(X) :- key(X), not armed. goto(X) :- door(X). what: open."
    assert set(repairs) == {model.policy.parse(expected)}


def test_mutants_act_differently_in_a_failure(model, holes):
    program, rng = (
        model.policy.parse("where: goto(X) :- door(X). what: open."),
        np.random.default_rng(0),
    )
    failure = create_trajectory(program, FEATURES[:1], None)
    mutants = list(generate_mutations(program, program, holes, [failure], rng))
    assert mutants and all(mutant.act(FEATURES[:1]) != OPEN for mutant in mutants)
    assert not list(generate_mutations(program, program, holes, [], rng))


def test_author_names_the_source_of_the_program(model, door_key):
    assert model.author is None
    assert door_key.author in (
        "extraction",
        "imitation",
        "repair",
        "mutation",
        "deletion",
    )
    assert model.warm_start("what: open.").author == "warm_start"
    model.program = "what: take."
    assert model.author == "user"


def test_nested_settings_reach_their_component_and_survive_saving(tmp_path):
    training = {"advantages": {"gae_lambda": 0.5}, "generators": {"extraction": {"max_rules": 2}}}
    GALOIS("MlpPolicy", "Taxi-v4", training=training).save(tmp_path / "model")
    learner = GALOIS.load(tmp_path / "model").search.learner
    covering = learner.holes["what"].training.generators.extraction
    assert (learner.critic.config.gae_lambda, covering.max_rules, covering.beam_width) == (
        0.5,
        2,
        12,
    )
