"""Deletes rules and literals from a list. Frozen rules stay, and none above them is widened."""

from collections.abc import Callable, Collection, Iterable, Iterator

from glassrl.agents.common.rules.rule import Rule, RuleList


def generate_deletions(rules: RuleList, kept_features: Collection[int] = ()) -> Iterator[RuleList]:
    """Each list with one rule fewer, then each with one literal fewer, ``kept_features`` aside."""
    yield from (rules.replace_rule(index) for index, rule in enumerate(rules) if not rule.frozen)
    for index in range(len(rules.frozen_prefix), len(rules)):
        head, body, _ = rules.rules[index]
        for literal in body:
            if literal.feature not in kept_features:
                wider = Rule(head, tuple(other for other in body if other != literal))
                yield rules.replace_rule(index, wider)


def simplify_greedily(
    rules: RuleList,
    generate: Callable[[RuleList], Iterable[RuleList]],
    accept: Callable[[RuleList], bool],
) -> RuleList:
    """Move to the first accepted list that ``generate`` yields, until none is accepted."""
    while (simpler := next(filter(accept, generate(rules)), None)) is not None:
        rules = simpler
    return rules
