"""Writes rules that repeat the actions of one successful episode, without its detours."""

from collections.abc import Mapping, Sequence

import numpy as np

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.common.rules import RuleList
from glassrl.agents.galois.generators.extraction import extract_rules
from glassrl.agents.galois.generators.simplification import cover_choices
from glassrl.agents.galois.program import LogicProgram
from glassrl.agents.galois.program.domain import HOW, WHAT, WHERE
from glassrl.agents.galois.program.interpreter import ACTING_RULE, TARGET
from glassrl.agents.galois.program.trajectories import States
from glassrl.agents.galois.training.explorer import Option
from glassrl.agents.galois.training.soft_hole import SoftHole


def imitate_episode(
    best: LogicProgram,
    holes: Mapping[str, SoftHole],
    episode: Episode,
    program: LogicProgram | None,
    options: Sequence[Option],
) -> list[LogicProgram]:
    """``best`` under rules for an episode that ``program`` began, if any, and ``options`` ended."""
    states = States(episode.features, episode.action_masks)
    # The step and the target's slot of each action of WHAT.
    events = [(step, o.target) for o in options for hole, step, _ in o.decisions if hole == WHAT]
    if program and options:
        traces = states[: options[0].start].trace(program)
        steps = np.flatnonzero(traces[:, ACTING_RULE] >= program.size - len(program.holes[WHAT]))
        events[:0] = zip(steps.tolist(), traces[steps, TARGET].tolist(), strict=True)
    if not events:
        return []
    scenes = [best.domain.get_scene(episode.features[step]) for step, _ in events]
    steps, targets = np.array(events)[remove_cycles(scenes)[::-1]].T
    for name in (WHERE, WHAT):
        rules = cover_choices(holes[name], states[steps], targets, episode.actions[steps, 0])
        old = best.holes[name]
        best = best.with_hole(name, RuleList(dict.fromkeys([*old.frozen_prefix, *rules, *old])))
    if HOW not in holes:
        return [best]
    moves = RuleList([*best.holes[HOW].frozen_prefix, *extract_rules(holes[HOW])])
    return [
        best.with_hole(HOW, rules) for rules in dict.fromkeys([moves, best.holes[HOW]]) if rules
    ]


def remove_cycles(scenes: Sequence[object]) -> list[int]:
    """The indices that remain when all between two visits of the same scene is skipped."""
    last_visits = {scene: index for index, scene in enumerate(scenes)}
    indices = [last_visits[scenes[0]]]
    while indices[-1] + 1 < len(scenes):
        indices.append(last_visits[scenes[indices[-1] + 1]])
    return indices
