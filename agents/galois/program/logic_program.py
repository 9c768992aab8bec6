"""A sketch with its holes filled by rules: the policy that is printed and run."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial

import numpy as np

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.export.writers import CodeWriter
from glassrl.agents.common.program import Program, State
from glassrl.agents.common.rules import Rule, RuleList
from glassrl.agents.galois.program.domain import HOW, NO_COLUMN, WHAT, WHERE, Domain
from glassrl.agents.galois.program.interpreter import ACTING_RULE, ACTION, WHERE_RULE, run_program
from glassrl.wrappers.vocabulary import CLOSENESS, PRESENT


class LogicProgram(Program):
    """Ordered rules for each hole.

    At each step, the first WHERE rule that holds of any object picks the nearest such object, X.
    The first HOW rule that holds gives the action, or the first WHAT rule once the agent is at X.
    Where no rule holds, the agent takes the vocabulary's idle action.
    """

    def __init__(self, domain: Domain, holes: Mapping[str, RuleList] | None = None) -> None:
        self.domain = domain
        self.holes = {name: (holes or {}).get(name, RuleList()) for name in domain.sketch.holes}
        #: Every rule with its hole, in the order in which traces index them.
        self.rules = [(name, rule) for name, rules in self.holes.items() for rule in rules]

    @classmethod
    def parse(cls, domain: Domain, text: str) -> LogicProgram:
        return cls(domain, domain.notation.parse(text))

    @classmethod
    def from_rules(cls, domain: Domain, rules: list[tuple[str, Rule]]) -> LogicProgram:
        """The program that has these rules, each given with its hole."""
        holes = domain.sketch.holes
        return cls(domain, {h: RuleList(rule for name, rule in rules if name == h) for h in holes})

    def with_hole(self, name: str, rules: RuleList) -> LogicProgram:
        """This program with other rules in one hole."""
        return LogicProgram(self.domain, self.holes | {name: rules})

    @property
    def size(self) -> int:
        """The number of rules."""
        return len(self.rules)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return self.domain.notation.format(self.holes)

    @cached_property
    def _arguments(self) -> tuple:
        domain, rules = self.domain, RuleList(rule for _, rule in self.rules)
        return (
            domain.first_action,
            domain.columns,
            domain.slot_starts,
            domain.arrived,
            domain.idle,
            len(self.holes.get(WHERE, ())),
            len(rules) - len(self.holes[WHAT]),
            (*rules.arrays, rules.heads),
        )

    def trace(self, features: np.ndarray, action_masks: np.ndarray | None = None) -> np.ndarray:
        """For each row of features: the action, X's slot, and the two rules that fired.

        :param action_masks: ``(n_rows, n_actions)``. A rule whose action is False is skipped.
        """
        return run_program(features, action_masks, *self._arguments)

    def act(self, features: np.ndarray, state: State | None = None) -> np.ndarray:
        return run_program(features, None, *self._arguments)[:, ACTION : ACTION + 1]

    def act_masked(
        self, features: np.ndarray, state: State | None, actions: Actions, action_masks: np.ndarray
    ) -> np.ndarray:
        return self.trace(features, action_masks)[:, ACTION : ACTION + 1]

    def explain(self, features: np.ndarray, state: State | None = None) -> str:
        domain = self.domain
        action, target, where_rule, acting_rule = self.trace(features[None])[0].astype(int)
        name = domain.actions[action - domain.first_action]
        if target < 0:
            return f"{WHERE}: no rule holds, so {name} by default"
        lines, hole = [], WHAT
        if domain.vocabulary and where_rule >= 0:
            distance = 1 / features[domain.slot_starts[target] + CLOSENESS] - 1
            found = f"{domain.vocabulary.slot_names[target]}, {distance:.3g} away"
            lines.append(f"{WHERE}: X is {found}, by {self._format_rule(where_rule)}")
            if domain.arrived != NO_COLUMN and not features[domain.columns[target, domain.arrived]]:
                hole = HOW
        if acting_rule < 0:
            return "\n".join([*lines, f"{hole}: no rule holds, so {name} by default"])
        return "\n".join([*lines, f"{hole}: {name}, by {self._format_rule(acting_rule)}"])

    def generate_ablations(self) -> Iterator[tuple[str, Program]]:
        for index, (hole, _) in enumerate(self.rules):
            others = self.rules[:index] + self.rules[index + 1 :]
            yield f"{hole}: {self._format_rule(index)}", self.from_rules(self.domain, others)

    def find_fired_rules(self, features: np.ndarray, action_masks: np.ndarray | None) -> np.ndarray:
        fired = self.trace(features, action_masks)[:, [WHERE_RULE, ACTING_RULE], None]
        return (fired == np.arange(len(self.rules))).any(axis=1)

    def _format_rule(self, index: int) -> str:
        return self.domain.notation.format_rule(*self.rules[index])

    def write_code(self, code: CodeWriter) -> None:
        domain = self.domain

        def write_action(head: int) -> None:
            code.comment(domain.actions[head])
            code.assign("action[0]", domain.first_action + head)

        write_action(domain.idle)
        if WHERE not in self.holes:
            self.holes[WHAT].write_code(code, write_action, first_output=0)
            return
        self._write_where(code)
        with code.when("target < 0"):
            code.finish()
        atom = partial(_format_atom, domain, slot="target")
        if HOW in self.holes:
            with code.when(f"{atom(domain.arrived)} == 0"):
                self.holes[HOW].write_code(code, write_action, atom, first_output=0)
                code.finish()
        self.holes[WHAT].write_code(code, write_action, atom, first_output=0)

    def _write_where(self, code: CodeWriter) -> None:
        domain = self.domain
        code.declare("target", -1, integer=True)
        if not self.holes[WHERE]:
            return
        code.declare("closest", -1.0)
        for rule in self.holes[WHERE]:
            code.comment(domain.notation.format_rule(WHERE, rule))
            with code.when("target < 0"), code.count("slot", len(domain.slot_starts)):
                start = _format_slot_start(domain, "slot")
                closeness = f"x[{start} + {CLOSENESS}]"
                tests = [f"x[{start} + {PRESENT}] != 0", f"{closeness} > closest"]
                tests += [
                    literal.as_code(_format_atom(domain, literal.feature, "slot"))
                    for literal in rule.body
                ]
                with code.when(code.all_of(tests)):
                    code.assign("target", "slot")
                    code.assign("closest", closeness)


def _format_slot_start(domain: Domain, slot: str) -> str:
    """Code for the first feature of the slot in the variable ``slot``. Slots have equal widths."""
    starts = domain.slot_starts
    return f"{starts[0]} + {np.diff(starts).max(initial=0)} * {slot}"


def _format_atom(domain: Domain, index: int, slot: str) -> str:
    """Code for entry ``index`` of that slot's context."""
    if index in domain.kinds:
        slots = np.flatnonzero(domain.columns[:, index] != NO_COLUMN)
        ranges = np.split(slots, np.flatnonzero(np.diff(slots) > 1) + 1)
        terms = [f"({slot} >= {indices[0]}) * ({slot} <= {indices[-1]})" for indices in ranges]
        return f"({' + '.join(terms)})"
    offset = domain.columns[0, index] - domain.slot_starts[0]
    return f"x[{index}]" if offset < 0 else f"x[{_format_slot_start(domain, slot)} + {offset}]"
