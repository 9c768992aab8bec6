"""Rule lists as strings of tokens, every one of which is a valid program."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import PositiveInt
from pydantic.dataclasses import dataclass

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.config import Probability
from glassrl.agents.common.program import Program
from glassrl.agents.common.rules import Literal, Notation, Rule, RuleList
from glassrl.agents.common.rules.thresholds import MAX_VALUES, compute_quantiles, create_comparisons
from glassrl.agents.common.text import ProgramError, round_significant
from glassrl.agents.scrum.languages.base import Language, Token
from glassrl.agents.scrum.languages.rules.program import RuleInterpreter, RuleProgram


@dataclass(eq=False)
class Rules(Language):
    """An action's index (an int) starts a rule, whose body is the ``Literal`` tokens after it.

    :param threshold_count: The number of quantiles with which a real feature is compared.
    :param threshold_digits: The significant digits of such a threshold.
    :param head_probability: The probability that a random token is an action.
    :param max_phrase_literals: The maximum number of literals in a random rule.
    """

    threshold_count: PositiveInt = 7
    threshold_digits: PositiveInt = 3
    head_probability: Probability = 0.4
    max_phrase_literals: PositiveInt = 2
    name = "rules"
    burn_in = 100
    max_tokens = 48

    def bind(self, features: Features, actions: Actions) -> None:
        if not actions.integer:
            raise ValueError("Rules need discrete or integer actions. Use language='formula'.")
        actions = actions.to_discrete()
        super().bind(features, actions)
        heads = {
            f"action{component}": [actions.names[output] for output in actions.outputs(component)]
            for component in range(len(actions))
        }
        atoms = [features.names[index] for index in np.flatnonzero(features.binary)]
        self.notation = Notation(features.names, heads, atoms, labelled=len(heads) > 1)
        self.set_state({"thresholds": np.zeros((self.threshold_count, len(features)))})

    def calibrate(self, samples: np.ndarray) -> None:
        thresholds = compute_quantiles(samples, self.threshold_count, method="nearest")
        self.set_state({"thresholds": thresholds})

    @property
    def alphabet(self) -> Sequence[Token]:
        return self._alphabet

    @cached_property
    def token_weights(self) -> np.ndarray:
        counts = np.array([len(self.actions.names), len(self._literals)])
        probabilities = [self.head_probability, 1 - self.head_probability]
        weights = np.repeat(probabilities / np.maximum(counts, 1), counts)
        return weights / weights.sum()

    def program(self, lists: Sequence[RuleList]) -> RuleProgram:
        return RuleProgram(lists, self.notation, self.actions)

    def decode(self, tokens: Sequence[Token]) -> RuleProgram:
        bodies: list[tuple[int, set[Literal]]] = []
        for token in tokens:
            if isinstance(token, int):
                bodies.append((token, set()))
            elif bodies and isinstance(token, Literal):
                bodies[-1][1].add(token)
        lists: list[list[Rule]] = [[] for _ in range(len(self.actions))]
        for output, body in bodies:
            component = self.actions.component_of(output)
            rules, head = lists[component], output - int(self.actions.offsets[component])
            is_unreachable = any(
                body.issuperset(earlier.body)
                and (earlier.head == head or not self.has_action_masks)
                for earlier in rules
            )
            if not is_unreachable:
                rules.append(Rule(head, tuple(sorted(body))))
        return self.program(list(map(RuleList, lists)))

    def encode(self, program: RuleProgram) -> list[Token]:
        return [
            token
            for first, rules in zip(self.actions.offsets, program.lists, strict=False)
            for rule in rules
            for token in (int(first + rule.head), *rule.body)
        ]

    def parse(self, text: str) -> RuleProgram:
        lists = list(self.notation.parse(text).values())
        if any(rule.frozen for rules in lists for rule in rules):
            raise ProgramError("Instant Scrum has no frozen rules: remove the word 'frozen'")
        return self.program(lists)

    def prune(self, tokens: Sequence[Token]) -> list[Token]:
        return self.encode(self.decode(tokens))

    def create_constant_programs(self) -> list[Program]:
        rows = (self.actions.list_constant_actions() - self.actions.low).astype(int).tolist()
        return [self.program([RuleList([Rule(head)]) for head in heads]) for heads in rows]

    def interpreter(self, n_envs: int) -> RuleInterpreter:
        return RuleInterpreter(n_envs, self.actions)

    def draw_phrase(self, rng: np.random.Generator) -> list[Token]:
        count = rng.integers(1, self.max_phrase_literals + 1) if self._literals else 0
        body = [self._literals[rng.integers(len(self._literals))] for _ in range(count)]
        return [int(rng.integers(len(self.actions.names))), *body]

    def nudge(self, token: Token, rng: np.random.Generator) -> Token:
        if not isinstance(token, Literal):
            return int(rng.integers(len(self.actions.names)))
        similar_literals = [
            literal for literal in self._literals if literal.feature == token.feature
        ] or [token]
        return similar_literals[rng.integers(len(similar_literals))]

    def get_state(self) -> dict[str, Any]:
        return {"thresholds": self._thresholds}

    def set_state(self, state: dict[str, Any]) -> None:
        self._thresholds, features = state["thresholds"], self.features
        self._literals: list[Literal] = []
        for feature, (low, high) in enumerate(zip(features.low, features.high, strict=True)):
            if features.integer[feature] and high - low < MAX_VALUES:
                self._literals += create_comparisons(feature, np.arange(low, high + 1).tolist())
                continue
            for value in self._thresholds[:, feature]:
                rounded = round_significant(value, self.threshold_digits)
                threshold = float(value) if features.integer[feature] else rounded
                self._literals += [Literal(feature, sign, threshold) for sign in ("<=", ">")]
        self._alphabet: list[Token] = [*range(len(self.actions.names)), *self._literals]
        self._token_indices = {token: index for index, token in enumerate(self._alphabet)}
