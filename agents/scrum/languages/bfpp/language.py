"""BF++ as a language that developers write in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic.dataclasses import dataclass

from glassrl.agents.common.collection.actions import MAX_CONSTANT_ACTIONS, Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.config import Fraction
from glassrl.agents.common.program import Program
from glassrl.agents.common.text import StoredText
from glassrl.agents.scrum.languages.base import Language, Token
from glassrl.agents.scrum.languages.bfpp import bins as binning
from glassrl.agents.scrum.languages.bfpp.bins import Bins
from glassrl.agents.scrum.languages.bfpp.machine import TOKENS
from glassrl.agents.scrum.languages.bfpp.parser import parse_bfpp
from glassrl.agents.scrum.languages.bfpp.program import BFInterpreter, BFProgram, get_decoding
from glassrl.agents.scrum.languages.bfpp.pruning import prune

# Idioms, in which C stands for a cell, N for a number, P for a push and A for some arithmetic.
PHRASES = ("CP", "CAP", "CAAP", "NP", "C[NP0]", "CA[NP0]", "C[CP0]", "C[-CAC]", "T", "T", "T")
PLACEHOLDERS = {"C": "abcde", "N": "01234", "P": "!!.", "A": "+-~", "T": TOKENS}


@dataclass(eq=False)
class BFPlusPlus(Language):
    """The paper's language. Each token is a character, or else a ``Bins`` for the whole program.

    :param paper_bins: Whether all programs get five equal bins for a bounded feature and
        quintiles for any other. Otherwise each has halves or quintiles, as its tokens specify.
    :param bins_probability: The probability that a random phrase also selects quintiles.
    """

    paper_bins: bool = False
    bins_probability: Fraction = 0.2
    name = "bf++"
    burn_in = 1_024
    max_tokens = 32

    def bind(self, features: Features, actions: Actions) -> None:
        super().bind(features, actions)
        edges = binning.compute_equal_edges(features, binning.UNBOUNDED_EDGES)
        self._bin_options = [Bins.from_edges(features, edges)] * (1 if self.paper_bins else 2)
        self._calibrated = False

    def calibrate(self, samples: np.ndarray) -> None:
        quintiles = np.quantile(samples, binning.QUINTILES, axis=0).T
        options = [binning.compute_binary_edges(samples), quintiles]
        if self.paper_bins:
            options = [binning.compute_equal_edges(self.features, quintiles)]
        self._bin_options = [Bins.from_edges(self.features, edges) for edges in options]
        self._calibrated = True

    @property
    def alphabet(self) -> Sequence[Token]:
        return [*TOKENS, *self._bin_options[1:]]

    def decode(self, tokens: Sequence[Token]) -> BFProgram:
        code = "".join(token for token in tokens if isinstance(token, str))
        bins = next((token for token in tokens if isinstance(token, Bins)), self._bin_options[0])
        return BFProgram(code, bins, self.features.names, self.actions)

    def encode(self, program: BFProgram) -> list[Token]:
        return [*program.tokens, *[program.bins] * (program.bins != self._bin_options[0])]

    def parse(self, text: str) -> BFProgram:
        return parse_bfpp(text, self._bin_options[-1], self.features.names, self.actions)

    def prune(self, tokens: Sequence[Token]) -> list[Token]:
        program = self.decode(tokens)
        return [*prune(program.tokens), *self.encode(program)[program.size :]]

    def blank(self) -> BFProgram:
        return self.decode("a")

    def create_constant_programs(self) -> list[Program]:
        """Push each level for every component. An integer level is an offset from ``low``."""
        level_count = min(int(get_decoding(self.actions)[:, 3].max()), MAX_CONSTANT_ACTIONS)
        writes = [str(min(level, 4)) + "+" * (level - 4) for level in range(level_count)]
        return [self.decode(write + "!" * len(self.actions)) for write in writes]

    def is_valid(self, program: BFProgram) -> bool:
        return program.is_valid

    def interpreter(self, n_envs: int) -> BFInterpreter:
        return BFInterpreter(n_envs, len(self.features), self.actions)

    def draw_phrase(self, rng: np.random.Generator) -> list[Token]:
        groups = [PLACEHOLDERS.get(part, part) for part in PHRASES[rng.integers(len(PHRASES))]]
        bins = self._bin_options[1:] if rng.random() < self.bins_probability else []
        return [*(group[rng.integers(len(group))] for group in groups), *bins]

    def nudge(self, token: Token, rng: np.random.Generator) -> Token:
        group = next((group for group in PLACEHOLDERS.values() if token in [*group]), TOKENS)
        return group[rng.integers(len(group))]

    def places(self, tokens: Sequence[Token]) -> list[int]:
        alphabet = self.alphabet
        return [alphabet.index(token) for token in tokens if token in alphabet]

    def behaviour(self, program: BFProgram, probes: np.ndarray) -> bytes:
        return program.run(probes, program.initial_state(1)[0]).tobytes()

    def source(self, program: BFProgram) -> str:
        has_default_bins = self._calibrated and program.bins == self._bin_options[0]
        return program.tokens if has_default_bins else str(program)

    def restore(self, source: str) -> BFProgram:
        tokens, _, bins = source.partition("\n")
        return self.decode([*tokens, self.parse(StoredText(f"a\n{bins}")).bins] if bins else tokens)

    def get_state(self) -> dict[str, Any]:
        return {"bins": [bins.edges for bins in self._bin_options], "calibrated": self._calibrated}

    def set_state(self, state: dict[str, Any]) -> None:
        self._bin_options = [
            Bins(tuple(row and tuple(row) for row in edges)) for edges in state["bins"]
        ]
        self._calibrated = state["calibrated"]
