"""Turns the best actions in a transition table into a short program."""

from collections.abc import Iterator

import numpy as np

from glassrl.agents.common.rules import Literal, Rule, RuleList, compute_truth_table, learn_rules
from glassrl.agents.common.rules.simplification import simplify_greedily
from glassrl.agents.common.rules.thresholds import MAX_VALUES, create_comparisons
from glassrl.agents.scrum.developers.planning.config import PlanningConfig
from glassrl.agents.scrum.developers.planning.table import TransitionTable
from glassrl.agents.scrum.languages.rules.language import Rules
from glassrl.agents.scrum.languages.rules.program import RuleProgram


class RuleWriter:
    """Covers the best known actions with rules, and deletes those that add little value."""

    def __init__(self, table: TransitionTable, language: Rules, config: PlanningConfig) -> None:
        self._table, self._language, self._config = table, language, config
        untried_value = table.rewards.min(initial=0) / (1 - config.gamma)
        self._model = table.create_model(table.rewards, untried_value, config.gamma)
        self._features = np.zeros((len(table), len(language.features)))
        self._features[:, table.columns] = table.states
        self._masks = self._model.is_valid @ table.uses_output
        values = self._model.action_values.max(axis=1)
        self._rule_cost = config.rule_cost * np.sqrt(self._model.starts @ values**2)

    def write_program(self, rng: np.random.Generator) -> RuleProgram:
        """Each call draws new weights for the states and errors, and may give another program."""
        table, language, config = self._table, self._language, self._config
        visits = table.visits.sum(axis=1)
        examples = np.argsort(-visits, kind="stable")[
            : min(config.max_examples, (visits > 0).sum())
        ]
        rows, values = self._features[examples], self._model.action_values[examples]
        literals, is_valid = self._choose_literals(rows), self._model.is_valid[examples]
        truth, lists = compute_truth_table(literals, rows), [RuleList()] * len(language.actions)
        weights = (visits[examples] / visits[examples].mean()) ** rng.random()
        error_cost = np.exp(rng.uniform(*np.log(config.error_costs)))
        regrets = values.max(axis=1, keepdims=True) - values
        errors = regrets[is_valid & (regrets > 1e-6 * abs(values[is_valid]).max())]
        costs = error_cost * np.minimum(regrets / (np.median(errors) if len(errors) else 1), 1)
        for component, choices in enumerate(table.choices.T):
            min_costs = [costs[:, choices == value].min(axis=1) for value in np.unique(choices)]
            gains = weights * (1 - np.minimum(min_costs, error_cost))
            masks = self._masks[examples].T[language.actions.outputs(component)]
            lists[component] = learn_rules(
                literals, truth, gains, config.covering, head_masks=masks
            )
            costs = np.where(
                choices == self._decide_actions(lists)[examples, component, None], costs, np.inf
            )
        for component in range(len(lists)):
            lists[component] = self._simplify_list(lists, component)
        program = language.program(lists)
        # Pruning removes the rules that only a masked action lets fire.
        return language.decode(language.encode(program)) if self._masks.all() else program

    def _decide_actions(self, lists: list[RuleList]) -> np.ndarray:
        program = self._language.program(lists)
        return program.act_masked(self._features, None, program.actions, self._masks)

    def _evaluate_actions(self, actions: np.ndarray, min_value: float = -np.inf) -> float:
        is_chosen = (actions[:, None] == self._table.choices).all(axis=2)
        return self._model.evaluate_policy(is_chosen, min_value)

    def _choose_literals(self, rows: np.ndarray) -> list[Literal]:
        literals = []
        for feature in self._table.columns.tolist():
            values = np.unique(rows[:, feature]).tolist()
            literals += create_comparisons(feature, values[:: 1 + len(values) // (2 * MAX_VALUES)])
        imbalance = abs(compute_truth_table(literals, rows).mean(axis=1) - 0.5)
        kept = imbalance.argsort(kind="stable")[: self._config.max_literals]
        return [literals[index] for index in np.sort(kept)]

    def _simplify_list(self, lists: list[RuleList], component: int) -> RuleList:
        """In one pass from the end, delete each rule, or the last one's body, if little is lost."""
        actions, indices = self._decide_actions(lists), reversed(range(len(lists[component])))
        value = self._evaluate_actions(actions)

        def generate(rules: RuleList) -> Iterator[RuleList]:
            for index in indices:
                yield rules.replace_rule(index)
                if index == len(rules) - 1 and rules.rules[index].body:
                    yield rules.replace_rule(index, Rule(rules.rules[index].head))

        def accept(rules: RuleList) -> bool:
            nonlocal actions, value
            new = self._decide_actions([*lists[:component], rules, *lists[component + 1 :]])
            min_value = value - self._rule_cost
            new_value = value if (new == actions).all() else self._evaluate_actions(new, min_value)
            if is_accepted := new_value >= min_value:
                actions, value = new, new_value
            return is_accepted

        return simplify_greedily(lists[component], generate, accept)
