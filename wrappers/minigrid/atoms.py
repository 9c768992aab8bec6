"""The MiniGrid vocabulary. docs/wrappers.md defines each atom."""

from minigrid.core.actions import Actions

from glassrl.wrappers.sketch import Hole, Sketch
from glassrl.wrappers.vocabulary import Vocabulary

# Where several atoms would make equally good rules, the earlier one is chosen.
SCENE_FACTS = (
    "carrying",
    "carrying_key",
    "carrying_fitting_key",
    "reach_goal",
    "reach_named",
    "reach_fitting_key",
    "reach_box",
    "reach_closed_door",
    "reach_locked_door",
    "reach_unlockable_door",
    "reach_blocker",
    "reach_unexplored",
    "exists_locked_door",
)
FACTS = (*SCENE_FACTS, "front_clear")
KINDS = {"goal": 1, "door": 5, "key": 3, "ball": 3, "box": 3, "floor": 2, "unexplored": 1}
PROPERTIES = (
    "closed",
    "fits",
    "open",
    "locked",
    "named",
    "blocks",
    "mentioned",
    "named_first",
    "beside_named",
)
PATH_BEARINGS = ("path_left", "path_right", "path_ahead")
TARGET_BEARINGS = ("target_ahead", "target_right", "target_behind", "target_left")
_MOVES = ("forward", "left", "right")

# For each version, its kinds and its extra slots. Saved networks and exports index the vector, so
# each version's vector begins with that of the previous version.
_SLOTS_BY_VERSION = {1: (KINDS, ()), 2: (KINDS | {"fixture": 2}, ("goal",) * 5)}
LATEST_VERSION = max(_SLOTS_BY_VERSION)


def build_vocabulary(
    view: str, action_count: int = len(Actions), version: int = LATEST_VERSION
) -> Vocabulary:
    """Build the vocabulary for an env with the first ``action_count`` of MiniGrid's actions."""
    if version not in _SLOTS_BY_VERSION:
        raise ValueError(f"version must be one of {list(_SLOTS_BY_VERSION)}, not {version!r}")
    kinds, extra_slots = _SLOTS_BY_VERSION[version]
    actions = [action.name for action in Actions][:action_count]
    where = Hole(tuple(kinds), (*PROPERTIES, *SCENE_FACTS))
    # WHAT includes forward, which is the action on a goal.
    what = Hole(actions[Actions.forward :], (*kinds, *where.atoms))
    return Vocabulary(
        "minigrid",
        actions,
        FACTS,
        kinds,
        PROPERTIES,
        bearings=(*PATH_BEARINGS, *TARGET_BEARINGS),
        moves=_MOVES,
        idle="left",
        receding=("unexplored",),
        sketches={
            "default": Sketch(where=where, how=Hole(_MOVES, PATH_BEARINGS), what=what),
            "paper": Sketch(
                where=where, how=Hole(_MOVES, (*TARGET_BEARINGS, "front_clear")), what=what
            ),
        },
        options={"view": view},
        version=int(version),
        extra_slots=extra_slots,
    )
