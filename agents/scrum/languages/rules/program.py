"""A program that is a list of rules for each component of the action."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.rules import Notation, RuleList
from glassrl.agents.common.rules.rule import NO_RULE, decide_each
from glassrl.agents.scrum.actors import CodeBuffer, Interpreter


class RuleProgram(Program):
    """Where no rule of its list holds, a component takes its default: 0, or the nearest to it."""

    def __init__(self, lists: Sequence[RuleList], notation: Notation, actions: Actions) -> None:
        self.lists, self.notation, self.actions = tuple(lists), notation, actions

    @property
    def size(self) -> int:
        return sum(map(len, self.lists))

    @cached_property
    def heads(self) -> list[np.ndarray]:
        """For each component, the head of each rule, and last the default head."""
        parts = zip(self.lists, self.actions.default - self.actions.low, strict=True)
        return [np.append(rules.heads, int(default)) for rules, default in parts]

    def act(self, features: np.ndarray, state: State | None) -> np.ndarray:
        return self._run(features, None)

    def act_masked(
        self, features: np.ndarray, state: State | None, actions: Actions, action_masks: np.ndarray
    ) -> np.ndarray:
        """Skip each rule whose action is masked."""
        return actions.replace_invalid(self._run(features, action_masks), action_masks)

    def _run(self, features: np.ndarray, action_masks: np.ndarray | None) -> np.ndarray:
        values = np.empty((len(features), len(self.lists)))
        for component, rules in enumerate(self.lists):
            fired = rules.first_match(features, _slice_masks(self.actions, action_masks, component))
            values[:, component] = self.actions.low[component] + self.heads[component][fired]
        return values

    def __str__(self) -> str:
        return self._text

    def explain(self, features: np.ndarray, state: State | None) -> str:
        lines = []
        for label, rules in zip(self.notation.heads, self.lists, strict=True):
            if (fired := rules.first_match(features[None])[0]) == NO_RULE:
                lines.append("no rule holds")
            else:
                text = self.notation.format_rule(label, rules.rules[fired])
                lines.append(f"rule {fired + 1}: {text}")
        return "\n".join(
            [*lines, f"-> {self.actions.format_values(self.act(features[None], None)[0])}"]
        )

    def write_code(self, code: CodeWriter) -> None:
        for component, rules in enumerate(self.lists):
            target, low = f"action[{component}]", int(self.actions.low[component])

            def conclude(head: int, target: str = target, low: int = low) -> None:
                code.assign(target, low + head)

            code.assign(target, int(self.actions.default[component]))
            rules.write_code(code, conclude, first_output=self.actions.offsets[component])

    def generate_ablations(self) -> Iterator[tuple[str, Program]]:
        for component, label in enumerate(self.notation.heads):
            rules = self.lists[component].rules
            for index, rule in enumerate(rules):
                lists = list(self.lists)
                lists[component] = RuleList(rules[:index] + rules[index + 1 :])
                program = RuleProgram(lists, self.notation, self.actions)
                yield self.notation.format_rule(label, rule), program

    def find_fired_rules(self, features: np.ndarray, action_masks: np.ndarray | None) -> np.ndarray:
        columns = []
        for component, rules in enumerate(self.lists):
            fired = rules.first_match(features, _slice_masks(self.actions, action_masks, component))
            columns.append(fired[:, None] == np.arange(len(rules)))
        return np.hstack(columns)

    @cached_property
    def _text(self) -> str:
        return self.notation.format(dict(zip(self.notation.heads, self.lists, strict=True)))


class RuleInterpreter(Interpreter):
    """Runs a rule program in each sub-env."""

    def __init__(self, n_envs: int, actions: Actions) -> None:
        super().__init__(n_envs)
        self._actions, self._lows = actions, actions.low.tolist()
        shapes = [((), np.int64), ((), np.int64), ((3,), float), ((), np.int64)]
        self._tables = [[CodeBuffer(n_envs, *shape) for shape in shapes] for _ in self._lows]

    def load(self, env_index: int, program: Program) -> None:
        assert isinstance(program, RuleProgram)
        for tables, rules, heads in zip(self._tables, program.lists, program.heads, strict=True):
            for table, array in zip(tables, (*rules.arrays, heads), strict=True):
                table.load(env_index, array)

    def act(self, features: np.ndarray, env_indices: np.ndarray, values: np.ndarray) -> None:
        self.act_masked(features, env_indices, values, None)

    def act_masked(
        self,
        features: np.ndarray,
        env_indices: np.ndarray,
        values: np.ndarray,
        action_masks: np.ndarray | None,
    ) -> None:
        for component, (starts, tested, intervals, heads) in enumerate(self._tables):
            lists = starts.lengths, starts.rows, tested.rows, intervals.rows, heads.rows
            masks, low = _slice_masks(self._actions, action_masks, component), self._lows[component]
            decide_each(features, env_indices, *lists, masks, low, values, component)


def _slice_masks(
    actions: Actions, action_masks: np.ndarray | None, component: int
) -> np.ndarray | None:
    if action_masks is None:
        return None
    return action_masks[:, actions.offsets[component] : actions.offsets[component + 1]]
