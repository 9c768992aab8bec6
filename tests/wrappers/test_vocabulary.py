import json
from dataclasses import replace

import pytest

from glassrl.wrappers import Entity, Hole, Sketch, Vocabulary

SHOP = Vocabulary(
    "shop",
    actions=["walk", "take"],
    facts=["hungry"],
    kinds={"pear": 2, "apple": 1},
    properties=["ripe"],
    bearings=["ahead"],
    moves=["walk"],
)


def test_a_scene_is_encoded_nearest_first_and_decoded():
    far, near = Entity("pear", 3, ["ahead"]), Entity("pear", 0, ["ripe"])
    vector = SHOP.encode([Entity("pear", 9), far, "hungry", near])
    assert vector.tolist() == [1, *(1, 1, 1, 1, 0), *(1, 0.25, 0, 0, 1), *(0, 0, 0, 0, 0)]
    assert SHOP.decode(vector) == [
        *("hungry", "pear(pear1)", "ripe(pear1)", "at(pear1)", "pear(pear2)", "ahead(pear2)")
    ]


def test_json_round_trip_ignores_key_order():
    restored = Vocabulary.from_data(json.loads(json.dumps(SHOP.to_data(), sort_keys=True)))
    assert restored == SHOP and restored.feature_names == SHOP.feature_names


def test_extra_slots_extend_the_vector_and_are_saved_with_the_version():
    extended = replace(SHOP, version=2, extra_slots=["pear"])
    assert extended.slot_names == ("pear1", "pear2", "apple1", "pear3")
    scene = [Entity("pear", distance) for distance in (0, 1, 3)]
    assert extended.encode(scene).tolist() == [*SHOP.encode(scene), 1, 0.25, 0, 0, 0]
    assert Vocabulary.from_data(extended.to_data()) == extended
    assert "version" not in SHOP.to_data() and Vocabulary.from_data(SHOP.to_data()).version == 1


def test_default_sketch_is_derived_from_kinds_and_moves():
    sketch = SHOP.sketches["default"]
    assert [hole.heads for hole in sketch.holes.values()] == [
        ("pear", "apple"),
        ("walk",),
        ("take",),
    ]
    assert str(sketch).splitlines()[1:] == [
        "    X := ??where",
        "    while not at(X): ??how(X)",
        "    ??what(X)",
    ]
    assert list(replace(SHOP, moves=(), sketches={}).sketches["default"].holes) == ["where", "what"]
    assert list(Vocabulary("lamp", ["on"], ["dark"]).sketches["default"].holes) == ["what"]


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: replace(SHOP, facts="hungry"), "list of names, not the string"),
        (lambda: replace(SHOP, facts=["very hungry"]), "can't be written in a rule"),
        (lambda: replace(SHOP, facts=["not"]), "can't be written in a rule"),
        (lambda: replace(SHOP, facts=["ripe"]), "'ripe' is used 2 times"),
        (lambda: replace(SHOP, moves=["run"]), "Unknown action 'run'"),
        (lambda: replace(SHOP, kinds={"pear": 0}), "at least one slot"),
        (lambda: SHOP.encode(["thirsty"]), "Unknown fact 'thirsty'"),
        (lambda: SHOP.encode([Entity("plum")]), "Unknown kind 'plum'"),
        (lambda: SHOP.encode([Entity("pear", -1)]), "must be 0 or more"),
        (lambda: SHOP.encode([Entity("pear", 1, ["red"])]), "Unknown property or bearing 'red'"),
        (lambda: SHOP.decode([1, 0]), "Expected 16 features"),
        (lambda: Hole(["take"], [], auxiliaries=1), "two if it has auxiliary"),
        (lambda: Sketch(how=Hole(["walk"], []), what=Hole(["take"], [])), "needs a WHERE hole"),
    ],
)
def test_invalid_argument_raises_with_the_cause(invalid_call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        invalid_call()
