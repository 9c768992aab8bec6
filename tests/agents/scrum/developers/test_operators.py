"""Each operator's sampled children against its equation. Cuts count from 1, as in the paper."""

import random
from collections import Counter
from itertools import combinations, permutations, product
from math import prod

import numpy as np
import pytest
from scipy.stats import chisquare

from glassrl.agents import InstantScrum
from glassrl.agents.scrum.developers.genetic import compute_operator_probabilities
from glassrl.agents.scrum.developers.operators import ALL_OPERATORS, Operators

C1, C2, P_IND, SAMPLE_COUNT = "abcd", "01234", 0.3, 6_000
CUTS = range(2, min(len(C1), len(C2)) + 1)


def create_uniform_distribution(children):
    return {child: count / len(children) for child, count in Counter(children).items()}


EQUATIONS = {
    "shuffle": create_uniform_distribution(list(map("".join, permutations(C1)))),
    "one_point_crossover": create_uniform_distribution([C1[: k - 1] + C2[k - 1 :] for k in CUTS]),
    "two_point_crossover": create_uniform_distribution(
        [C1[: j - 1] + C2[j - 1 : k - 1] + C1[k - 1 :] for j, k in combinations(CUTS, 2)]
    ),
    "uniform_crossover": {
        "".join(child): prod(P_IND if token in C2 else 1 - P_IND for token in child)
        for child in product(*zip(C1, C2, strict=False))
    },
    "messy_crossover": create_uniform_distribution(
        [C1[: j - 1] + C2[k - 1 :] for j, k in product(CUTS, CUTS)]
    ),
}


@pytest.fixture
def operators():
    language = InstantScrum("MlpPolicy", "CartPole-v1", preset="paper").policy.language
    return Operators(language, P_IND, 0.8, np.random.default_rng(0))


def assert_distribution(probabilities, operator, c1, sample_count=SAMPLE_COUNT):
    counts = Counter("".join(operator(list(c1), list(C2))) for _ in range(sample_count))
    assert set(counts) <= set(probabilities)
    expected = [probability * sample_count for probability in probabilities.values()]
    assert chisquare([counts[child] for child in probabilities], expected).pvalue > 0.001


@pytest.mark.parametrize("name", EQUATIONS)
def test_follows_its_equation(operators, name):
    assert_distribution(EQUATIONS[name], getattr(operators, name), C1)


def test_uniform_mutation_follows_equation_11(operators):
    alphabet = operators.language.alphabet
    probabilities = {
        "".join(child): prod(
            P_IND / len(alphabet) + (1 - P_IND) * (new == old)
            for new, old in zip(child, "ab", strict=True)
        )
        for child in product(alphabet, repeat=2)
    }
    assert_distribution(probabilities, operators.uniform_mutation, "ab", 30_000)


def test_pruning_follows_equation_18(operators):
    assert operators.prune(list("+-b!"), list(C2)) == list("b!")


@pytest.mark.parametrize("name", ALL_OPERATORS)
def test_accepts_short_parents_and_mutates_neither_them_nor_the_global_generator(operators, name):
    before = random.getstate()
    for lengths in product(range(4), repeat=2):
        parents = [list(C1[:length]) for length in lengths]
        getattr(operators, name)(*parents)
        assert parents == [list(C1[:length]) for length in lengths]
    assert random.getstate() == before


def test_a_crossover_does_not_depend_on_the_global_generator(operators):
    children = []
    for global_seed in (1, 2):
        random.seed(global_seed)
        operators.rng = np.random.default_rng(0)
        children.append(operators.uniform_crossover(["a"] * 50, ["b"] * 50))
    assert children[0] == children[1] and set(children[0]) == {"a", "b"}


def test_the_bandit_follows_equation_21():
    probabilities = compute_operator_probabilities(np.array([1.0, 5.0, -2.0, 0.0]), epsilon=0.2)
    np.testing.assert_allclose(probabilities, [0.05, 0.85, 0.05, 0.05])
