"""One hole of the soft policy: samples heads by their deduced truth, and updates its weights."""

from bisect import bisect
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from glassrl.agents.common.rules import Literal, RuleList
from glassrl.agents.galois.config import Training
from glassrl.agents.galois.program.domain import HOLES, NO_COLUMN, WHERE, Domain
from glassrl.agents.galois.training.deduction import Deduction

#: Keeps every choice possible, and its logarithm finite.
MIN_TRUTH = 1e-7
MAX_CACHED_SITUATIONS = 10_000

#: A hole's input: a byte for each of its tests, then one for each head that given rules conclude.
Situation = bytes
Choice = tuple[Situation, int]


@dataclass(slots=True)
class Decision:
    """One draw among ``choices``, and its outcome."""

    choices: tuple[Choice, ...]
    chosen: int
    probability: float
    advantage: float = 0.0
    has_effect: bool = True

    @property
    def head(self) -> int:
        return self.choices[self.chosen][1]


class SoftHole:
    """Chooses in proportion to deduced truth, and learns by policy gradient.

    :param tests: The hole's atoms, as literals on the context. WHERE's start with the kinds.
    """

    def __init__(
        self,
        domain: Domain,
        name: str,
        tests: Sequence[Literal],
        training: Training,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        hole = domain.sketch.holes[name]
        self.domain, self.name, self.tests, self.training = domain, name, list(tests), training
        self.heads = hole.heads
        #: For each head, its index in the program's rules.
        self.actions = [0 if name == WHERE else domain.actions.index(head) for head in self.heads]
        self._kind_count = len(hole.heads) if name == WHERE else 0
        self.deduction = Deduction(
            len(tests) - self._kind_count,
            len(hole.heads),
            rng,
            hole.auxiliaries,
            hole.steps,
            training.exploration.auxiliary_std,
        ).to(device)
        self.optimizer = self._create_optimizer()
        self.given = RuleList()
        self.batch: list[Decision] = []
        self.recent: deque[Decision] = deque(maxlen=training.generators.extraction_decisions)
        self._truths: dict[Situation, list[float]] = {}
        columns = domain.columns[:, [test.feature for test in tests]]
        self._columns = list(columns)
        self._thresholds = list(
            np.where(columns == NO_COLUMN, np.inf, [test.value for test in tests])
        )
        self._no_given_head = bytes(len(self.heads))

    def _create_optimizer(self) -> torch.optim.Adam:
        return torch.optim.Adam(
            self.deduction.parameters(), self.training.learning_rate, fused=True
        )

    def set_given_rules(self, rules: RuleList) -> None:
        """Start again, with these rules among the candidate clauses at a high weight."""
        self.given = rules
        self.deduction.reset_to_given_rules(
            self.training.exploration.given_weights[HOLES.index(self.name)]
        )
        self.optimizer = self._create_optimizer()
        self.batch, self._truths = [], {}
        self.recent.clear()

    def encode_situation(
        self, row: np.ndarray, slot: int, mask: np.ndarray | None = None
    ) -> Situation:
        """The hole's input for a row of features, with the object in ``slot`` as X."""
        tests = (row.take(self._columns[slot]) > self._thresholds[slot]).tobytes()
        if not self.given.rules:
            return tests + self._no_given_head
        columns = self.domain.columns[slot]
        context = row.take(columns) * (columns != NO_COLUMN)
        fired = self.given.first_match(context[None], None if mask is None else mask[None])[0]
        if fired < 0:
            return tests + self._no_given_head
        return tests + bytes(action == self.given.rules[fired].head for action in self.actions)

    def draw_decision(
        self, choices: tuple[Choice, ...], uniform: float, masked_index: int | None = None
    ) -> Decision:
        """Draw one of ``choices`` except ``masked_index``, given a random number from 0 to 1."""
        truths = self.get_truths(choices)
        total = sum(truths)
        if masked_index is not None and len(choices) > 1:
            truths[masked_index] = 0.0
        totals = list(accumulate(truths))
        chosen = min(bisect(totals, uniform * totals[-1]), len(totals) - 1)
        return Decision(choices, chosen, truths[chosen] / total)

    def get_truths(self, choices: Sequence[Choice]) -> list[float]:
        """Each choice's deduced truth. It is cached until the next update."""
        try:
            return [self._truths[situation][head] for situation, head in choices]
        except KeyError:
            if len(self._truths) > MAX_CACHED_SITUATIONS:
                self._truths = {}
            new = list(
                dict.fromkeys(
                    situation for situation, _ in choices if situation not in self._truths
                )
            )
            self._cache_truths(new, self._ground_clauses(new))
            return self.get_truths(choices)

    def decode_situations(self, situations: Sequence[Situation]) -> np.ndarray:
        """A row of booleans for each situation, whose first columns are the tests."""
        return np.frombuffer(b"".join(situations), bool).reshape(len(situations), -1)

    def _ground_clauses(self, situations: Sequence[Situation]) -> torch.Tensor:
        rows = torch.from_numpy(self.decode_situations(situations).astype(np.float32))
        rows, test_count = rows.to(self.deduction.theta.device), len(self.tests)
        return self.deduction.ground_clauses(
            rows[:, self._kind_count : test_count], rows[:, test_count:]
        )

    def _cache_truths(self, situations: Sequence[Situation], grounded: torch.Tensor) -> None:
        with torch.no_grad():
            truths = self.deduction(grounded) + MIN_TRUTH
        self._truths.update(zip(situations, truths.tolist(), strict=True))

    def update_weights(self, ent_coef: float) -> None:
        """Take clipped policy-gradient steps on the batch."""
        batch, self.batch = [decision for decision in self.batch if decision.choices[1:]], []
        if not batch:
            return
        choice_sets = {
            choice_set: index
            for index, choice_set in enumerate(dict.fromkeys(d.choices for d in batch))
        }
        situations = list(
            dict.fromkeys(situation for choice_set in choice_sets for situation, _ in choice_set)
        )
        rows = {situation: row * len(self.heads) for row, situation in enumerate(situations)}
        truth_indices = np.full((len(choice_sets), max(map(len, choice_sets))), -1)
        for choice_set, index in choice_sets.items():
            truth_indices[index, : len(choice_set)] = [
                rows[situation] + head for situation, head in choice_set
            ]
        set_indices = np.array([choice_sets[decision.choices] for decision in batch])
        chosen = set_indices * truth_indices.shape[1] + [decision.chosen for decision in batch]
        advantages = np.array([decision.advantage for decision in batch])
        if self.training.baseline:
            advantages /= np.sqrt(np.mean(advantages**2)) + 1e-8

        theta = self.deduction.theta
        indices = [
            torch.as_tensor(part, device=theta.device) for part in (truth_indices.clip(0), chosen)
        ]
        offered, frequencies, old, advantage = (
            torch.as_tensor(np.asarray(part, np.float32), device=theta.device)
            for part in (
                truth_indices >= 0,
                np.bincount(set_indices)[:, None] / len(batch),
                [decision.probability for decision in batch],
                advantages,
            )
        )
        grounded = self._ground_clauses(situations)
        with torch.enable_grad():
            for _ in range(self.training.n_epochs):
                truths = (self.deduction(grounded).take(indices[0]) + MIN_TRUTH) * offered
                policy = truths / truths.sum(dim=1, keepdim=True)
                objective = compute_clipped_objective(
                    policy.take(indices[1]) / old, advantage, self.training.clip_range
                )
                entropy = (frequencies * torch.special.entr(policy + MIN_TRUTH**2)).sum()
                theta.grad = None
                (-objective - ent_coef * entropy).backward()
                self.optimizer.step()
        self._truths = {}
        self._cache_truths(situations, grounded)

    def get_state(self) -> dict[str, Any]:
        return {
            "weights": dict(self.deduction.state_dict()),
            "adam": self.optimizer.state_dict()["state"].get(0),
            "batch": _pack_decisions(self.batch),
            "recent": _pack_decisions(self.recent),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.deduction.load_state_dict(state["weights"])
        moments = {0: state["adam"]} if state["adam"] else {}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.batch, self._truths = _unpack_decisions(state["batch"]), {}
        self.recent = deque(_unpack_decisions(state["recent"]), self.recent.maxlen)


def compute_clipped_objective(
    ratios: torch.Tensor, advantages: torch.Tensor, clip_range: float
) -> torch.Tensor:
    """At ratios of 1 its gradient is the paper's, the mean of ``advantage * grad log pi``."""
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return torch.minimum(ratios * advantages, clipped * advantages).mean()


def _pack_decisions(decisions: Sequence[Decision]) -> dict[str, Any]:
    choice_sets = {
        choice_set: index
        for index, choice_set in enumerate(dict.fromkeys(d.choices for d in decisions))
    }
    return {
        "menus": [
            [(situation.hex(), head) for situation, head in choice_set]
            for choice_set in choice_sets
        ],
        "decisions": [
            (choice_sets[d.choices], d.chosen, d.probability, d.advantage, d.has_effect)
            for d in decisions
        ],
    }


def _unpack_decisions(data: dict[str, Any]) -> list[Decision]:
    choice_sets = [
        tuple((bytes.fromhex(situation), head) for situation, head in choice_set)
        for choice_set in data["menus"]
    ]
    return [
        Decision(choice_sets[choice_set], *outcome) for choice_set, *outcome in data["decisions"]
    ]
