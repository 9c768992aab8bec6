"""Sequential covering: learns an ordered list of rules from examples that have gains."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from glassrl.agents.common.config import config_dataclass
from glassrl.agents.common.rules.rule import Literal, Rule, RuleList
from glassrl.wrappers.compilation import compiled

_Body = tuple[int, ...]
#: Covering stops when this many required examples in a row can't be covered.
MAX_REQUIRED_ATTEMPTS = 12


@config_dataclass
class CoveringConfig:
    """
    :param max_rules: The most rules in a list.
    :param max_literals: The most literals in a body, besides its prefix.
    :param literal_cost: The gain that each such literal must add.
    :param rule_cost: The gain that a rule must exceed.
    :param beam_width: The bodies of each length that are extended.
    """

    max_rules: PositiveInt = 30
    max_literals: NonNegativeInt = 3
    literal_cost: NonNegativeFloat = 0.1
    rule_cost: float = 0.0
    beam_width: PositiveInt = 16


def learn_rules(
    literals: Sequence[Literal],
    truth: np.ndarray,
    gains: np.ndarray,
    config: CoveringConfig,
    *,
    groups: np.ndarray | None = None,
    prefixes: Sequence[_Body] = ((),),
    required: Sequence[int] | None = None,
    head_masks: np.ndarray | None = None,
) -> RuleList:
    """Repeatedly add the rule that gains most on the examples that no earlier rule covers.

    :param literals: The candidates. Among equally good ones, the earliest is used.
    :param truth: ``(n_literals, n_examples)``, as from ``compute_truth_table``.
    :param gains: ``(n_heads, n_examples)``: the gain of each head on each example.
    :param groups: Where a decision is a choice among neighbouring examples, each one's decision.
        A rule chooses the first on which it holds, takes that one's gain, and covers them all.
    :param prefixes: Every body starts with one of these, given as indices of literals.
    :param required: Examples in order. Each rule has to hold on the first that is still uncovered.
    :param head_masks: Like ``gains``. A rule skips the examples where its head is False.
    """
    is_valid = np.ones(gains.shape, bool) if head_masks is None else head_masks
    gains = np.where(is_valid, gains, 0.0)
    groups = np.arange(truth.shape[1]) if groups is None else groups
    uncovered = np.ones(truth.shape[1], bool)
    rules: list[Rule] = []
    while len(rules) < config.max_rules and uncovered.any():
        table = np.ascontiguousarray(truth[:, uncovered].T)
        problem = table, np.ascontiguousarray(gains[:, uncovered], float), groups[uncovered]
        # For each attempt, the literals that it may use.
        attempts = [np.ones(len(truth), bool)]
        if required is not None:
            remaining = [example for example in required if uncovered[example]]
            attempts = [truth[:, example] for example in remaining[:MAX_REQUIRED_ATTEMPTS]]
        found = (_find_best_rule(*problem, usable, prefixes, config) for usable in attempts)
        if (best := next(filter(None, found), None)) is None:
            break
        head, body = best
        rules.append(Rule(head, tuple(literals[index] for index in body)))
        uncovered &= ~np.isin(groups, groups[truth[list(body)].all(axis=0) & is_valid[head]])
    return RuleList(rules)


def _find_best_rule(
    table: np.ndarray,
    gains: np.ndarray,
    groups: np.ndarray,
    usable: np.ndarray,
    prefixes: Sequence[_Body],
    config: CoveringConfig,
) -> tuple[int, _Body] | None:
    """Beam search over bodies. ``table`` is ``(n_examples, n_literals)``."""
    beam: dict[_Body, Any] = {
        prefix: table[:, list(prefix)].all(axis=1)
        for prefix in prefixes
        if usable[list(prefix)].all()
    }
    best, best_gain = None, config.rule_cost
    for length in range(max(config.max_literals, 1)):
        if not beam:
            break
        bodies = list(beam)
        body_gains, extension_gains, upper_bounds = _compute_gains(
            table, gains, groups, np.array(list(beam.values()))
        )
        if length == 0 and body_gains.max() > best_gain:
            body, head = np.unravel_index(body_gains.argmax(), body_gains.shape)
            best, best_gain = (int(head), bodies[body]), body_gains.max()
        if config.max_literals == 0 or not usable.any():
            break
        cost = (length + 1) * config.literal_cost
        scores = np.where(usable, extension_gains.max(axis=1) - cost, -np.inf)
        if scores.max() > best_gain:
            body, literal = np.unravel_index(scores.argmax(), scores.shape)
            head = extension_gains[body, :, literal].argmax()
            best, best_gain = (int(head), (*bodies[body], int(literal))), scores.max()
        promising = np.flatnonzero(usable & (upper_bounds - cost - config.literal_cost > best_gain))
        ranked = promising[np.argsort(-scores.ravel()[promising], kind="stable")]
        beam = _select_distinct_extensions(beam, ranked, table, config.beam_width)
    return best


def _select_distinct_extensions(
    beam: dict[_Body, np.ndarray], ranked: np.ndarray, table: np.ndarray, width: int
) -> dict[_Body, np.ndarray]:
    """The best extensions that hold on different examples, from each other and their parents."""
    bodies = list(beam)
    seen = {holds.tobytes() for holds in beam.values()}
    extended: dict[_Body, np.ndarray] = {}
    for index in ranked.tolist():
        body, literal = divmod(index, table.shape[1])
        holds = beam[bodies[body]] & table[:, literal]
        if (key := holds.tobytes()) not in seen:
            seen.add(key)
            extended[(*bodies[body], literal)] = holds
            if len(extended) == width:
                break
    return extended


@compiled
def _compute_gains(
    table: np.ndarray, gains: np.ndarray, groups: np.ndarray, bodies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each body's gain for each head, that gain with each literal added, and an upper bound on the
    gain of any longer body."""
    n_heads, n_literals = len(gains), table.shape[1]
    body_gains = np.zeros((len(bodies), n_heads))
    extension_gains = np.zeros((len(bodies), n_heads, n_literals))
    upper_bounds = np.zeros((len(bodies), n_literals))
    chooses = np.zeros(n_literals)
    decided = np.zeros(n_literals, np.bool_)
    for body in range(len(bodies)):
        group = -1
        for example in range(len(table)):
            if not bodies[body, example]:
                continue
            first = groups[example] != group
            group = groups[example]
            max_gain = 0.0
            for head in range(n_heads):
                max_gain = max(max_gain, gains[head, example])
            for literal in range(n_literals):
                holds = table[example, literal]
                earlier = decided[literal] & (not first)
                chooses[literal] = holds & (not earlier)
                decided[literal] = holds | earlier
                upper_bounds[body, literal] += max_gain * holds
            for head in range(n_heads):
                gain = gains[head, example]
                body_gains[body, head] += gain * first
                for literal in range(n_literals):
                    extension_gains[body, head, literal] += gain * chooses[literal]
    return body_gains, extension_gains, upper_bounds
