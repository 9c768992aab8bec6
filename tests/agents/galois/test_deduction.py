import itertools

import numpy as np
import pytest
import torch

from glassrl.agents.galois.training.deduction import (
    MAX_PAIR_CLAUSES,
    Deduction,
    apply_deduction_step,
    compute_probabilistic_sum,
    enumerate_bodies,
)
from glassrl.agents.galois.training.soft_hole import compute_clipped_objective


def deduce(deduction, atoms):
    return deduction(deduction.ground_clauses(atoms, torch.zeros(len(atoms), deduction.n_heads)))


def test_the_probabilistic_sum_is_a_soft_or():
    x, y = torch.tensor([[0, 0, 1, 1, 0.5], [0, 1, 0, 1, 0.4]])
    assert compute_probabilistic_sum(x, y).tolist() == pytest.approx([0, 1, 1, 1, 0.7])


def test_a_step_weighs_clauses_by_their_softmax_and_adds_to_what_is_known():
    theta = torch.tensor([[1.0, 2, 5], [1, 1, 2]]).log()
    valuation = apply_deduction_step(torch.tensor([[0.2, 0]]), torch.tensor([[1, 0.5, 0]]), theta)
    # (1 + 2 * 0.5) / 8 = 0.25, and 0.2 + 0.25 - 0.05 = 0.4. Then (1 + 0.5) / 4.
    assert valuation.tolist() == [pytest.approx([0.4, 0.375])]


@pytest.mark.parametrize(("steps", "truth"), [(1, 0.25), (2, 0.4375), (3, 0.578125)])
def test_forward_chaining_accumulates(steps, truth):
    """Of the clauses given, true, a and not a, all the weight is shared by the last two."""
    deduction = Deduction(1, 1, np.random.default_rng(0), steps=steps)
    deduction.theta.data = torch.tensor([[0.0, 0, 1, 3]]).log()
    assert deduce(deduction, torch.ones(1, 1)).item() == pytest.approx(truth)


def test_candidates_are_the_consistent_conjunctions_of_up_to_two_literals():
    true, a, b, not_a, not_b = range(5)
    pairs = [[a, b], [a, not_b], [b, not_a], [not_a, not_b]]
    bodies = enumerate_bodies(2, 0, np.random.default_rng(0)).tolist()
    assert bodies == [[true, literal] for literal in range(5)] + pairs


def test_candidates_grow_linearly_with_many_atoms():
    assert len(enumerate_bodies(2_000, 0, np.random.default_rng(0))) <= 4_001 + MAX_PAIR_CLAUSES


@pytest.mark.parametrize(("auxiliaries", "steps", "learnable"), [(0, 2, 0), (2, 1, 0), (2, 2, 1)])
def test_a_concept_of_three_atoms_needs_an_auxiliary_and_two_steps(auxiliaries, steps, learnable):
    """No clause of two literals says ``a, b, c``, but ``p :- a, b`` and ``head :- p, c`` do."""
    atoms = torch.tensor(list(itertools.product([0.0, 1.0], repeat=3)))
    concept = atoms.prod(dim=1, keepdim=True)
    deduction = Deduction(3, 1, np.random.default_rng(0), auxiliaries, steps)
    optimizer = torch.optim.Adam(deduction.parameters(), 0.1)
    for _ in range(300):
        optimizer.zero_grad()
        ((deduce(deduction, atoms) - concept) ** 2 * (1 + 6 * concept)).sum().backward()
        optimizer.step()
    error = (deduce(deduction, atoms) - concept).abs().max().item()
    assert error < 0.05 if learnable else error > 0.2


def test_the_clipped_objective_gives_no_credit_beyond_the_clip():
    gain = compute_clipped_objective(
        torch.tensor([1.5, 1.5, 0.5, 1.1]), torch.tensor([1.0, -1, -1, 2]), 0.2
    )
    assert gain.item() == pytest.approx((1.2 - 1.5 - 0.8 + 2.2) / 4)
