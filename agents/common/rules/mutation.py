"""Random edits of a rule list."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glassrl.agents.common.rules.rule import Literal, Rule, RuleList


@dataclass(frozen=True)
class Mutator:
    """Draws edits that leave the frozen prefix of a list unchanged.

    :param literals: The literals that an edit may add to a body, or remove from it.
    :param prefixes: A new rule's body starts with one of these.
    :param donors: Rules that an edit may insert.
    """

    heads: Sequence[int]
    literals: Sequence[Literal]
    prefixes: Sequence[tuple[Literal, ...]]
    donors: Sequence[Rule]
    rng: np.random.Generator

    def mutate(self, rule_list: RuleList) -> RuleList:
        """Insert a random rule or a donor, move a rule, or add or replace one of its literals."""
        frozen, rng = rule_list.frozen_prefix, self.rng
        rules = list(rule_list.rules[len(frozen) :])
        edit = self._draw(["create", "copy", "move", "add", "replace"][: 5 if rules else 2])
        index = int(rng.integers(max(len(rules), 1)))
        if edit in ("add", "replace"):
            head, body, _ = rules[index]
            kinds = {literal.feature for prefix in self.prefixes for literal in prefix}
            removable = [literal for literal in body if literal.feature not in kinds]
            old = self._draw(removable) if edit == "replace" and removable else None
            rules[index] = Rule(
                head, (*(each for each in body if each != old), *self._draw_literal())
            )
        else:
            if edit == "move":
                rule = rules.pop(index)
            elif edit == "copy" and self.donors:
                rule = self._draw(self.donors)
            else:
                rule = Rule(
                    self._draw(self.heads), (*self._draw(self.prefixes), *self._draw_literal())
                )
            rules.insert(rng.integers(len(rules) + 1), rule)
        return RuleList([*frozen, *rules])

    def _draw_literal(self) -> list[Literal]:
        return [self._draw(self.literals)] if self.literals else []

    def _draw[Item](self, items: Sequence[Item]) -> Item:
        return items[int(self.rng.integers(len(items)))]
