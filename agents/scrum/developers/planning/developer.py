"""Decides when the planning developer plans, explores and proposes rules."""

import math
from itertools import product
from typing import Any

import numpy as np
from pydantic.dataclasses import dataclass

from glassrl.agents.common.collection.episodes import Episode
from glassrl.agents.scrum.developers.base import Developer, Exploration, Project, Proposal
from glassrl.agents.scrum.developers.planning.config import PlanningConfig
from glassrl.agents.scrum.developers.planning.table import TableActor, TransitionTable
from glassrl.agents.scrum.developers.planning.writer import RuleWriter
from glassrl.agents.scrum.languages import Rules

MAX_JOINT_ACTIONS = 256


@dataclass(eq=False)
class PlanningDeveloper(Developer):
    """Runs value iteration on the transitions that the team has seen, and covers the best actions
    with rules. It explores optimistically, as R-max does.

    Its states consist of the integer features. Without any, or with over 256 joint actions, it
    passes its turns.
    """

    priority: float = 1.0
    config: PlanningConfig = PlanningConfig()
    watches_everyone = True

    @property
    def name(self) -> str:
        return "planning"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        if not isinstance(project.language, Rules):
            raise ValueError("The planning developer writes only in the language 'rules'.")
        super().join(project, rng)
        self._language = project.language
        actions, columns = self._language.actions, np.flatnonzero(self._language.features.integer)
        ranges = list(map(np.arange, actions.low, actions.high + 1, strict=True))
        self._is_enabled = len(columns) > 0 and math.prod(map(len, ranges)) <= MAX_JOINT_ACTIONS
        choices = np.array(list(product(*ranges)) if self._is_enabled else [actions.low])
        self._table = TransitionTable(columns, choices)
        self._actor = TableActor(self._table, self.config.repeat_penalty, rng)
        self._new_episodes: list[Episode] = []
        self._step_count = self._proposal_step = 0
        self._update_plan()

    def propose(self) -> Proposal | None:
        if self._step_count <= self.config.proposal_growth * self._proposal_step:
            return None
        self._proposal_step = self._step_count
        writer = RuleWriter(self._table, self._language, self.config)
        return Proposal(writer.write_program(self.rng), "cover")

    def explore(self) -> Exploration | None:
        return Exploration(self._actor) if self._is_enabled else None

    def watch(self, episodes: list[Episode]) -> bool:
        self._new_episodes += episodes * self._is_enabled
        count = sum(map(len, self._new_episodes))
        if count < self._compute_plan_interval() and not self._actor.wants_data:
            return False
        tried_count = np.count_nonzero(self._table.visits)
        if count:
            self._table.add_episodes(self._new_episodes)
        self._new_episodes, self._step_count = [], self._step_count + count
        self._update_plan()
        # Finding new state-action pairs in a small table is progress, even without a program.
        return bool(0 < np.count_nonzero(self._table.visits) - tried_count < count / 2)

    def get_state(self) -> dict[str, Any]:
        return {"table": self._table.get_state(), "steps": [self._step_count, self._proposal_step]}

    def set_state(self, state: dict[str, Any]) -> None:
        self._table.set_state(state["table"])
        self._new_episodes, (self._step_count, self._proposal_step) = [], state["steps"]
        self._update_plan()

    def _compute_plan_interval(self) -> int:
        config = self.config
        return int(config.plan_interval + len(self._table) + config.plan_growth * self._step_count)

    def _update_plan(self) -> None:
        """Give the actor values in which an untried action is better than any known one."""
        table, config = self._table, self.config
        rewards = table.rewards / (abs(table.rewards).max(initial=0) or 1)
        untried_value = 1 + config.optimism * rewards.max(initial=1 - config.gamma)
        # A reward that doesn't end the episode may recur on every step.
        recurring_value = 1 + rewards.max(initial=0, where=~table.may_terminate) / (
            1 - config.gamma
        )
        rewards = rewards + config.count_bonus / np.sqrt(table.visits + 1e-9)
        rewards *= min(untried_value / recurring_value, 1)
        model = table.create_model(rewards, untried_value, config.gamma)
        self._actor.load(model.action_values, self._compute_plan_interval())
