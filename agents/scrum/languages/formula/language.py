"""Formulas as sequences of tokens, every one of which is a valid program."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from pydantic.dataclasses import dataclass

from glassrl.agents.common.collection.actions import Actions
from glassrl.agents.common.collection.features import Features
from glassrl.agents.common.config import Fraction
from glassrl.agents.common.program import Program
from glassrl.agents.common.text import round_significant
from glassrl.agents.scrum.languages.base import Language, Token
from glassrl.agents.scrum.languages.formula.expressions import (
    ORDERINGS,
    Expression,
    Factor,
    Node,
    Operator,
    Term,
    create_condition,
    create_hinge,
    is_condition,
    iterate_features,
    split_switches,
)
from glassrl.agents.scrum.languages.formula.parser import parse_formula
from glassrl.agents.scrum.languages.formula.program import (
    Formula,
    FormulaInterpreter,
    TieOrder,
    canonicalize_terms,
    get_default_tie_order,
    get_zero_outputs,
)

MAGNITUDES = (0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 7.0, 10.0)
#: The constants in the alphabet.
CONSTANTS = (*(-value for value in reversed(MAGNITUDES)), *MAGNITUDES)
#: The number of factor tokens, other than switches, that one term takes.
MAX_DEGREE = 2
DIGITS = 2


@dataclass(eq=False)
class Formulas(Language):
    """Sums of terms, each a constant times factors.

    A constant (a float) starts a term, factors (any expression nodes) multiply it, and an output
    (a string) receives the terms that follow. A ``TieOrder`` applies to the whole program.
    Constants in tokens are relative to the scales of the features and the action; a program holds
    them in raw units.

    :param significant_digits: The significant digits of a decoded constant.
    :param token_kind_weights: The sampling weights of constants, factors and outputs.
    :param degree_weights: The sampling weights of random terms with no factor, one and two.
    :param nudge_scale: ``nudge`` multiplies a constant by ``exp(nudge_scale * laplace())``, and
        shifts a threshold by ``nudge_scale * laplace()`` times its feature's scale.
    :param drop_probability: The probability that ``nudge`` sets a constant to 0 instead.
    :param centering_distance: A feature whose mean is more standard deviations than this from 0
        is written as an offset from its mean.
    :param max_categories: An integer feature with 3 to this many values gets an equality factor
        for each value.
    :param scale_rate: How far each episode of the best program moves the features' log scales.
    """

    significant_digits: PositiveInt = DIGITS
    token_kind_weights: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.44, 0.44, 0.12)
    degree_weights: tuple[NonNegativeFloat, PositiveFloat, NonNegativeFloat] = (0.15, 0.7, 0.15)
    nudge_scale: PositiveFloat = 0.45
    drop_probability: Fraction = 0.2
    centering_distance: PositiveFloat = 5.0
    max_categories: PositiveInt = 12
    scale_rate: Fraction = 0.3
    name = "formula"
    burn_in = 300

    def bind(self, features: Features, actions: Actions) -> None:
        super().bind(features, actions)
        self._offsets, self._scales = np.zeros(len(features)), np.ones(len(features))
        output_count, discrete = len(actions.names), actions.discrete
        #: The outputs that can have canonical terms.
        self.outputs = sorted(set(range(output_count)) - get_zero_outputs(actions))
        self._build_alphabet()
        #: The half range and the midpoint of each output.
        self.reach = np.ones(output_count) if discrete else (actions.high - actions.low) / 2
        self.reach[self.reach == 0] = 1.0
        self.middle = np.zeros(output_count) if discrete else (actions.high + actions.low) / 2

    def calibrate(self, samples: np.ndarray) -> None:
        mean, std = samples.mean(axis=0), samples.std(axis=0)
        for feature in np.flatnonzero((abs(mean) > self.centering_distance * std) & (std > 0)):
            digits = -math.floor(math.log10(std[feature]))
            self._offsets[feature] = round(mean[feature], digits - 1)
            if abs(mean[feature] - self._offsets[feature]) > 2 * std[feature]:
                self._offsets[feature] = round(mean[feature], digits)
        scales = np.sqrt(((samples - self._offsets) ** 2).mean(axis=0))
        self._scales = np.where(scales > 0, scales, 1.0)
        self._build_alphabet()

    def update_scales(self, samples: np.ndarray) -> None:
        scales = np.sqrt(((samples - self._offsets) ** 2).mean(axis=0))
        ratios = np.where(np.ptp(samples, axis=0) > 0, scales / self._scales, 1.0)
        self._scales = self._scales * ratios**self.scale_rate

    @property
    def alphabet(self) -> Sequence[Token]:
        return self._alphabet

    @cached_property
    def token_weights(self) -> np.ndarray:
        counts = [len(CONSTANTS), len(self.factors), len(self.outputs)]
        weights = np.multiply(self.token_kind_weights, [1, 1, counts[2] > 1])
        return np.repeat(weights / weights.sum() / counts, counts)

    @property
    def n_linear_terms(self) -> int:
        """The number of terms in the longest formula that has no product."""
        return len(self.outputs) * (len(self.factors) + 1)

    def program(self, terms: Sequence[Term], tie_order: TieOrder | None = None) -> Formula:
        """The formula with the canonical form of ``terms``."""
        canonical = canonicalize_terms(terms, self.actions)
        return Formula(canonical, self.features.names, self.actions, tie_order)

    def scale(self, output: int, factors: Sequence[Node]) -> float:
        """The raw constant that makes a term about as large as its output's half range."""
        product = math.prod(map(self._estimate_scale, factors))
        return float(self.reach[output]) / (product if 1e-100 < product < 1e100 else 1.0)

    def decode(self, tokens: Sequence[Token]) -> Formula:
        terms: list[Term] = []
        output, is_in_term, tie_order = self.outputs[0], False, None
        for token in tokens:
            if isinstance(token, TieOrder):
                tie_order = token
                continue
            if isinstance(token, float):
                terms.append(Term(output, (), token))
            elif isinstance(token, Factor | Expression):
                is_full = is_in_term and len(split_switches(terms[-1].factors)[1]) == MAX_DEGREE
                if not is_in_term or (is_full and not is_condition(token)):
                    terms.append(Term(output, (), 1.0))
                terms[-1] = Term(output, (*terms[-1].factors, token), terms[-1].constant)
            else:
                output = int(str(token))
            is_in_term = not isinstance(token, str)
        raw_terms = [Term(*term[:2], term.constant * self.scale(*term[:2])) for term in terms]
        rounded_terms = [
            Term(output, factors, round_significant(constant, self.significant_digits))
            for output, factors, constant in canonicalize_terms(raw_terms, self.actions)
        ]
        return Formula(rounded_terms, self.features.names, self.actions, tie_order)

    def encode(self, program: Formula) -> list[Token]:
        tokens: list[Token] = []
        current_output = self.outputs[0]
        for output, factors, constant in program.terms:
            switches, others = split_switches(factors)
            if len(others) > MAX_DEGREE:
                factors = (Expression(Operator.PRODUCT, others, 1.0), *switches)
            tokens += [str(output)] * (output != current_output)
            tokens += [constant / self.scale(output, factors), *factors]
            current_output = output
        if program.tie_order != get_default_tie_order(self.actions):
            tokens.append(program.tie_order)
        return tokens

    def parse(self, text: str) -> Formula:
        return parse_formula(text, self.features.names, self.actions)

    def prune(self, tokens: Sequence[Token]) -> list[Token]:
        return min(list(tokens), self.encode(self.decode(tokens)), key=len)

    def create_constant_programs(self) -> list[Program]:
        actions, programs = self.actions, list[Program]()
        for values in actions.list_constant_actions():
            outputs = actions.offsets[:-1] + (values - actions.low) * actions.discrete
            constants = np.ones(len(actions)) if actions.discrete else values
            pairs = zip(outputs.astype(int).tolist(), constants.tolist(), strict=True)
            programs.append(self.program([Term(output, (), value) for output, value in pairs]))
        return programs

    def interpreter(self, n_envs: int) -> FormulaInterpreter:
        return FormulaInterpreter(n_envs, self.actions)

    def draw_phrase(self, rng: np.random.Generator) -> list[Token]:
        cumulative_weights = np.cumsum(self.degree_weights)
        degree = int(cumulative_weights.searchsorted(rng.random() * cumulative_weights[-1]))
        output = [str(self.outputs[rng.integers(len(self.outputs))])] * (len(self.outputs) > 1)
        factors = [self.factors[index] for index in rng.integers(len(self.factors), size=degree)]
        return [*output, CONSTANTS[rng.integers(len(CONSTANTS))], *factors]

    def nudge(self, token: Token, rng: np.random.Generator) -> Token:
        match token:
            case float():
                is_kept = rng.random() >= self.drop_probability
                return is_kept * token * float(np.exp(self.nudge_scale * rng.laplace()))
            case str():
                return str(self.outputs[rng.integers(len(self.outputs))])
            case TieOrder():
                return token
            case Expression(operator, [Factor(feature, offset, False), Expression(_, [], value)]):
                if operator in ORDERINGS:
                    threshold = self._shift_threshold(feature, offset + value, rng)
                    return create_condition(feature, threshold, operator)
                if operator in (Operator.MAX, Operator.MIN) and not value:
                    threshold = self._shift_threshold(feature, offset, rng)
                    return create_hinge(feature, threshold, operator)
        return self.factors[rng.integers(len(self.factors))]

    def places(self, tokens: Sequence[Token]) -> list[int]:
        return [self._find_index(token) for token in tokens if not isinstance(token, TieOrder)]

    def get_state(self) -> dict[str, Any]:
        return {"centres": self._offsets, "spreads": self._scales}

    def set_state(self, state: dict[str, Any]) -> None:
        self._offsets, self._scales = state["centres"], state["spreads"]
        self._build_alphabet()

    def _estimate_scale(self, node: Node) -> float:
        """The typical magnitude of a feature, a hinge or their product. Otherwise 1."""
        match node:
            case Factor(feature, _, False):
                return float(self._scales[feature])
            case Expression(Operator.MAX | Operator.MIN | Operator.ABS, [operand, *_]):
                return self._estimate_scale(operand)
            case Expression(Operator.PRODUCT, operands):
                return math.prod(map(self._estimate_scale, operands))
        return 1.0

    def _shift_threshold(self, feature: int, threshold: float, rng: np.random.Generator) -> float:
        scale = float(self._scales[feature])
        digits = self.significant_digits - 1 - math.floor(math.log10(scale))
        return round(threshold + self.nudge_scale * scale * rng.laplace(), digits)

    def _find_index(self, token: Token) -> int:
        """The alphabet index of ``token``, of the nearest constant, or of its first feature."""
        if isinstance(token, float):
            return int(np.abs(np.subtract(CONSTANTS, token)).argmin())
        if isinstance(token, Factor | Expression) and token not in self._token_indices:
            return len(CONSTANTS) + next(iterate_features(token), 0)
        return self._token_indices[token]

    def _build_alphabet(self) -> None:
        features = self.features
        #: Each feature, then each equality factor.
        self.factors = [Factor(index, float(offset)) for index, offset in enumerate(self._offsets)]
        counts = features.high - features.low + 1
        is_categorical = features.integer & (counts > 2) & (counts <= self.max_categories)
        for index in np.flatnonzero(is_categorical).tolist():
            values = np.arange(features.low[index], features.high[index] + 1).tolist()
            self.factors += [Factor(index, value, equal=True) for value in values]
        self._alphabet: list[Token] = [*CONSTANTS, *self.factors, *map(str, self.outputs)]
        self._token_indices = {token: index for index, token in enumerate(self._alphabet)}
