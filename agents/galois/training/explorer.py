"""Runs the sketch for one episode, sampling each hole's choices from the soft policy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from glassrl.agents.galois.program.domain import HOW, WHAT, WHERE
from glassrl.agents.galois.training.soft_hole import Decision, SoftHole
from glassrl.wrappers.vocabulary import CLOSENESS

#: A kind of object, and the head of WHAT that acts on it.
ObjectAction = tuple[str, int]


@dataclass(slots=True)
class Option:
    """The steps from ``start`` that follow from one choice of WHERE, or from one held action."""

    start: int
    #: The critic's key for its first state.
    state: bytes
    #: Each decision in it, with its hole and its step.
    decisions: list[tuple[str, int, Decision]] = field(default_factory=list)
    #: The slot of its object at its latest step.
    target: int = 0
    #: Its action, if that only removed facts or objects. Recorded only if WHAT has given rules.
    destructive_action: ObjectAction | None = None


class Explorer:
    """Acts in one sub-env from step ``start`` to the episode's end, and records its options.

    :param draw_uniform: Returns a random number from 0 to 1.
    :param masked_action: An action that is never drawn.
    """

    def __init__(
        self,
        holes: Mapping[str, SoftHole],
        draw_uniform: Callable[[], float],
        start: int = 0,
        masked_action: ObjectAction | None = None,
    ) -> None:
        self.options: list[Option] = []
        self._holes, self._draw_uniform, self._masked_action = holes, draw_uniform, masked_action
        domain = self._domain = holes[WHAT].domain
        self._training = holes[WHAT].training
        self._mask: np.ndarray | None = None
        self._pending: tuple[str, Decision] | None = None
        self._step, self._deadline, self._held_action = start, 0, 0
        self._previous_row = self._scene = self._identity = b""
        self._target, self._closeness = -1, 0.0
        if WHERE in holes and domain.vocabulary:
            vocabulary, kinds = domain.vocabulary, holes[WHERE].heads
            self._heads = [kinds.index(k) if k in kinds else -1 for k in domain.slot_kinds]
            self._is_receding = [kind in vocabulary.receding for kind in domain.slot_kinds]
            self._starts = domain.slot_starts.tolist()
            self._scene_columns = np.append(domain.scene_facts, domain.slot_starts)

    def act(self, row: np.ndarray, action_mask: np.ndarray | None = None) -> int:
        """The index of the action to take on this row of features."""
        previous, self._previous_row, self._mask = self._previous_row, row.tobytes(), action_mask
        if WHERE in self._holes:
            self._evaluate_last_decision(row, previous)
            action = self._pursue_target(row)
        else:
            action = self._hold_action(row, previous != self._previous_row)
        self._step += 1
        return action

    def encode_state(self, row: np.ndarray) -> bytes:
        """The critic's key for a row of features."""
        if WHERE in self._holes:
            return (row.take(self._domain.scene_facts) > 0).tobytes()
        return self._holes[WHAT].encode_situation(row, 0)

    def _hold_action(self, row: np.ndarray, has_changed: bool) -> int:
        state = self.encode_state(row)
        if self._pending and not has_changed and self._step == self.options[-1].start + 1:
            self._pending[1].has_effect = False
        scene = state if self._mask is None else state + self._mask.tobytes()
        if scene != self._scene or not has_changed or self._step >= self._deadline:
            self.options.append(Option(self._step, state))
            self._scene = scene
            self._deadline = self._step + self._training.exploration.max_hold_steps
            self._held_action = self._choose_action(WHAT, row, 0)
        return self._held_action

    def _pursue_target(self, row: np.ndarray) -> int:
        if self._target < 0:
            self._choose_target(row)
        if self._target < 0:
            return self._domain.idle
        arrived = self._domain.arrived
        is_travelling = arrived >= 0 and not row[self._domain.columns[self._target, arrived]]
        self.options[-1].target = self._target
        self._closeness = row[self._starts[self._target] + CLOSENESS]
        return self._choose_action(HOW if is_travelling else WHAT, row, self._target)

    def _evaluate_last_decision(self, row: np.ndarray, previous_row: bytes) -> None:
        """Record the last action's effect, and clear the target if its option has ended."""
        if self._pending is None:
            return
        (hole, decision), self._pending, domain = self._pending, None, self._domain
        decision.has_effect = has_changed = previous_row != self._previous_row
        if hole == WHAT:
            option, get_scene = self.options[-1], domain.get_scene
            option.decisions[0][2].has_effect = has_changed
            is_checked = has_changed and self._holes[WHAT].given
            if is_checked and get_scene(row) < get_scene(np.frombuffer(previous_row)):
                option.destructive_action = domain.slot_kinds[self._target], decision.head
            self._target = -1
            return
        is_receding, reward = (
            self._is_receding[self._target],
            self._training.advantages.progress_reward,
        )
        self._target = self._find_target(row)
        if self._target < 0:
            return
        is_nearer = row[self._starts[self._target] + CLOSENESS] > self._closeness
        # A receding target may be no nearer after an optimal step.
        decision.advantage = (
            reward if is_nearer else 0.0 if is_receding and has_changed else -reward
        )
        if is_receding:
            has_ended = row.take(self._scene_columns).tobytes() != self._scene
        else:
            has_ended = self._step >= self._deadline
        if has_ended:
            self._target = -1

    def _choose_target(self, row: np.ndarray) -> None:
        hole, heads, config = self._holes[WHERE], self._heads, self._training.exploration
        filled = row.take(self._domain.slot_starts).nonzero()[0].tolist()
        if not (slots := [slot for slot in filled if heads[slot] >= 0]):
            return
        choices = tuple((hole.encode_situation(row, slot), heads[slot]) for slot in slots)
        decision, step = hole.draw_decision(choices, self._draw_uniform()), self._step
        self.options.append(Option(step, self.encode_state(row), [(WHERE, step, decision)]))
        self._target = slots[decision.chosen]
        self._identity = self._domain.get_properties(row, self._target)
        self._scene = row.take(self._scene_columns).tobytes()
        distance = 1 / max(row[self._starts[self._target] + CLOSENESS], 1e-6) - 1
        self._deadline = step + config.timeout_per_distance * round(distance) + config.timeout_slack

    def _find_target(self, row: np.ndarray) -> int:
        """The target's current slot, or -1 if it has disappeared."""
        for slot in self._domain.same_kind_slots[self._target]:
            if row[self._starts[slot]] and self._domain.get_properties(row, slot) == self._identity:
                return slot
        return -1

    def _choose_action(self, name: str, row: np.ndarray, slot: int) -> int:
        hole, mask, masked = self._holes[name], self._mask, self._masked_action
        heads = [head for head, action in enumerate(hole.actions) if mask is None or mask[action]]
        if not heads:
            self._pending, self._target = None, -1
            return self._domain.idle  # If it is masked too, the rollout replaces it.
        situation, masked_index = hole.encode_situation(row, slot, mask), None
        if name == WHAT and masked and masked[0] == self._domain.slot_kinds[slot]:
            masked_index = heads.index(masked[1]) if masked[1] in heads else None
        choices = tuple([(situation, head) for head in heads])
        decision = hole.draw_decision(choices, self._draw_uniform(), masked_index)
        self.options[-1].decisions.append((name, self._step, decision))
        self._pending = name, decision
        return hole.actions[decision.head]
