"""Genetic operators: the paper's seven (equations 9 to 18), and four of our own."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import tools

from glassrl.agents.scrum.languages.base import Language, Token

Tokens = list[Token]
PAPER_OPERATORS = (
    "shuffle",
    "uniform_mutation",
    "one_point_crossover",
    "two_point_crossover",
    "uniform_crossover",
    "messy_crossover",
    "prune",
)
ALL_OPERATORS = (*PAPER_OPERATORS, "insert", "delete", "nudge", "rescale")
_GLOBAL_GENERATOR_LOCK = threading.Lock()


@dataclass
class Operators:
    """Each public method returns a child of the parents ``c1`` and ``c2``, and mutates neither.

    A crossover returns a copy of ``c1`` if a parent is too short for its cut points.
    """

    language: Language
    p_ind: float
    rescale_std: float
    rng: np.random.Generator

    def shuffle(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 9. DEAP's ``mutShuffleIndexes`` is not uniform over permutations."""
        return [c1[index] for index in self.rng.permutation(len(c1))]

    def uniform_mutation(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 11: a uniform crossover with random tokens."""
        return self.uniform_crossover(c1, self.language.draw_tokens(len(c1), self.rng))

    def one_point_crossover(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 14."""
        return self._apply_deap(tools.cxOnePoint, c1, c2) if min(len(c1), len(c2)) > 1 else list(c1)

    def two_point_crossover(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 15. The last shared index is withheld, since DEAP could swap it too."""
        end = min(len(c1), len(c2)) - 1
        if end < 2:
            return list(c1)
        return self._apply_deap(tools.cxTwoPoint, c1[:end], c2[:end]) + c1[end:]

    def uniform_crossover(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 16."""
        return self._apply_deap(tools.cxUniform, c1, c2, self.p_ind)

    def messy_crossover(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 17, as ``c1[:k1 - 1] + c2[k2 - 1:]``. DEAP gets the valid cut range."""
        end = min(len(c1), len(c2)) - 1
        if end < 1:
            return list(c1)
        return c1[:1] + self._apply_deap(tools.cxMessyOnePoint, c1[1:end], c2[1:end]) + c2[end:]

    def prune(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Equation 18."""
        return self.language.prune(c1)

    def insert(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Insert a random phrase at a random index."""
        index = self.rng.integers(len(c1) + 1)
        return c1[:index] + self.language.draw_phrase(self.rng) + c1[index:]

    def delete(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Delete one token or two adjacent tokens."""
        index = self.rng.integers(max(len(c1), 1))
        return c1[:index] + c1[index + self.rng.integers(1, 3) :]

    def nudge(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Replace one token by a similar one."""
        index = self.rng.integers(max(len(c1), 1))
        similar = [self.language.nudge(token, self.rng) for token in c1[index : index + 1]]
        return c1[:index] + similar + c1[index + 1 :]

    def rescale(self, c1: Tokens, c2: Tokens) -> Tokens:
        """Multiply all constants by one log-normal factor, which scales continuous actions."""
        factor = float(np.exp(self.rescale_std * self.rng.standard_normal()))
        return [token * factor if isinstance(token, float) else token for token in c1]

    def _apply_deap(self, mate: Callable[..., Any], c1: Tokens, c2: Tokens, *args: float) -> Tokens:
        """DEAP samples from the global ``random``: seed it from ``rng``, then restore it."""
        with _GLOBAL_GENERATOR_LOCK:
            global_state = random.getstate()
            try:
                random.seed(int(self.rng.integers(2**63)))
                return mate(list(c1), list(c2), *args)[0]
            finally:
                random.setstate(global_state)
