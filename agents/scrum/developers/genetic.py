"""The genetic developer (section 3.5 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glassrl.agents.common.text import format_unknown_name_error
from glassrl.agents.scrum.developers.base import Developer, Project, Proposal
from glassrl.agents.scrum.developers.operators import ALL_OPERATORS, PAPER_OPERATORS, Operators

MAX_OPERATORS_IN_NAME = 3


def compute_operator_probabilities(values: np.ndarray, epsilon: float) -> np.ndarray:
    """Equation 21: the epsilon-greedy choice among operators with the mean returns ``values``."""
    probabilities = np.full(len(values), epsilon / len(values))
    probabilities[np.argmax(values)] += 1 - epsilon
    return probabilities


@dataclass(eq=False)
class GeneticDeveloper(Developer):
    """Mutates and recombines sampled parents. The defaults are the paper's ``gen(0.2, 0.2)``.

    :param p_ind: The probability that uniform mutation or crossover replaces each token.
    :param epsilon: The probability of a uniformly random operator instead of the greedy one.
    :param operators: Names of the methods of ``Operators`` to choose among.
    :param from_scratch: The probability of a random program instead of a child.
    :param min_parent_count: With fewer parents, a nonzero ``from_scratch`` rises linearly to 1.
    :param max_phrase_count: The maximum number of phrases in a random program.
    :param rescale_std: The standard deviation of the logarithm of ``rescale``'s factor.
    """

    p_ind: float = 0.2
    epsilon: float = 0.2
    operators: Sequence[str] = PAPER_OPERATORS
    from_scratch: float = 0.0
    priority: float = 1.0
    min_parent_count: int = 20
    max_phrase_count: int = 4
    rescale_std: float = 0.8

    def __post_init__(self) -> None:
        for name in ("p_ind", "epsilon", "from_scratch"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be between 0 and 1, not {getattr(self, name)}.")
        if min(self.min_parent_count, self.max_phrase_count) < 1:
            raise ValueError(f"min_parent_count and max_phrase_count must be positive: {self}.")
        for operator in self.operators:
            if operator not in ALL_OPERATORS:
                raise ValueError(format_unknown_name_error("operator", operator, ALL_OPERATORS))
        self.needs_parents = not self.from_scratch

    @property
    def name(self) -> str:
        if len(self.operators) <= MAX_OPERATORS_IN_NAME:
            return f"gen({','.join(self.operators)})"
        return f"gen({self.p_ind:.2g},{self.epsilon:.2g})"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        super().join(project, rng)
        self._operators = Operators(project.language, self.p_ind, self.rescale_std, rng)
        self._totals, self._counts = np.zeros((2, len(self.operators)))

    def propose(self) -> Proposal | None:
        """Equation 19: two parents, and an operator."""
        language, selection, rng = self.project.language, self.project.selection, self.rng
        parents = [parent for _ in range(2) if (parent := selection.draw_parent(rng))]
        deficit = 1 - len(selection.get_top_programs(self.min_parent_count)) / self.min_parent_count
        if self.from_scratch and (not parents or rng.random() < max(self.from_scratch, deficit)):
            phrase_count = rng.integers(self.max_phrase_count) + 1
            tokens = [token for _ in range(phrase_count) for token in language.draw_phrase(rng)]
            return Proposal(language.decode(tokens[: language.max_tokens]), "random")
        if not parents:
            return None
        # Equation 20: each operator's mean return, which is infinite until it has been tried.
        values = np.where(self._counts, self._totals / np.maximum(self._counts, 1), np.inf)
        thresholds = compute_operator_probabilities(values, self.epsilon).cumsum()[:-1]
        operator = self.operators[index := int(thresholds.searchsorted(rng.random(), "right"))]
        c1, c2 = (language.encode(parent.program) for parent in parents)
        child = getattr(self._operators, operator)(c1, c2)[: max(language.max_tokens, len(c1))]
        numbers = tuple(parent.number for parent in parents[: 1 + operator.endswith("crossover")])
        return Proposal(language.decode(child), operator, numbers, note=index)

    def update(self, proposal: Proposal, total_reward: float) -> None:
        if proposal.note is not None:
            self._totals[proposal.note] += self.project.selection.make_finite(total_reward)
            self._counts[proposal.note] += 1

    def get_state(self) -> dict[str, Any]:
        return {"totals": self._totals, "counts": self._counts}

    def set_state(self, state: dict[str, Any]) -> None:
        self._totals, self._counts = state["totals"], state["counts"]
