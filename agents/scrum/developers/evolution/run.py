"""One run of CMA-ES on the constants of a formula."""

from typing import Any

import numpy as np
lazy from cmaes import CMA  # It imports scipy.stats, which takes most of a second.

from glassrl.agents.scrum.developers.evolution.progress import ProgressTracker
from glassrl.agents.scrum.languages.formula import Term
from glassrl.agents.scrum.languages.formula.expressions import restore_node


class EvolutionRun:
    """CMA-ES (Hansen and Ostermeier, 2001) on the constants of ``terms``.

    Its state is its arguments and its generations' returns, from which it can be replayed.

    :param scales: The first standard deviation of each constant.
    :param parent: The codebase number of the program that ``terms`` come from, or -1.
    """

    def __init__(
        self, terms: list[Term], scales: np.ndarray, seed: int, parent: int, level_window: int
    ) -> None:
        self.terms, self.scales, self.seed, self.parent = terms, scales, seed, parent
        self.history: list[list[float]] = []
        self.progress = ProgressTracker(level_window)
        self._last_member = -1
        # The library needs two dimensions.
        self._optimizer = CMA(np.zeros(max(len(terms), 2)), 1.0, seed=seed)
        self._sample_members()

    def create_terms(self, member: int | None) -> list[Term]:
        """The terms of a member of this generation, or with None those of the mean."""
        steps = self._optimizer.mean if member is None else self._members[member]
        changes = (self.scales * steps[: len(self.terms)]).tolist()
        return [
            term._replace(constant=term.constant + change)
            for term, change in zip(self.terms, changes, strict=True)
        ]

    def record(self, member: int, value: float) -> bool:
        """Take a member's first return. Return whether that completes the generation."""
        self.returns.setdefault(member, value)
        if len(self.returns) < len(self._members):
            return False
        self.history.append([self.returns[index] for index in range(len(self._members))])
        self._optimizer.tell(list(zip(self._members, np.negative(self.history[-1]), strict=True)))
        self._sample_members()
        return True

    def choose_member(self) -> int:
        """Each member without a return in turn, since an episode may have been lost."""
        missing = [index for index in range(len(self._members)) if index not in self.returns]
        self._last_member = next(
            (index for index in missing if index > self._last_member), missing[0]
        )
        return self._last_member

    def get_state(self) -> dict[str, Any]:
        return {
            "terms": self.terms,
            "scales": self.scales,
            "seed": self.seed,
            "parent": self.parent,
            "history": self.history,
            "progress": self.progress.get_state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], level_window: int) -> EvolutionRun:
        terms = [
            Term(output, tuple(map(restore_node, nodes)), constant)
            for output, nodes, constant in state["terms"]
        ]
        run = cls(terms, state["scales"], state["seed"], state["parent"], level_window)
        run.progress.set_state(state["progress"])
        for returns in state["history"]:
            for member, value in enumerate(returns):
                run.record(member, value)
        return run

    def _sample_members(self) -> None:
        self._members = [self._optimizer.ask() for _ in range(self._optimizer.population_size)]
        self.returns: dict[int, float] = {}
        self._last_member = -1
