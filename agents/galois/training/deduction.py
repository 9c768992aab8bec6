"""Differentiable deduction over weighted candidate clauses (section 3.3 of the paper)."""

import numpy as np
import torch
from torch import Tensor, nn

#: Beyond this many two-literal clauses a random sample is kept, so cost is linear in the atoms.
MAX_PAIR_CLAUSES = 8_000


def compute_probabilistic_sum(x: Tensor, y: Tensor) -> Tensor:
    """The soft disjunction ``x + y - x y``."""
    return x + y - x * y


def apply_deduction_step(valuation: Tensor, clause_values: Tensor, theta: Tensor) -> Tensor:
    """One step of forward chaining.

    :param valuation: ``(n, predicates)``, the truth of each deduced predicate so far.
    :param clause_values: ``(n, clauses)``, the truth of each clause's body.
    :param theta: ``(predicates, clauses)``, the weights before their softmax.
    """
    return compute_probabilistic_sum(valuation, clause_values @ torch.softmax(theta, dim=1).T)


def enumerate_bodies(n_atoms: int, n_auxiliaries: int, rng: np.random.Generator) -> np.ndarray:
    """Every conjunction of up to two literals, as pairs of literal indices.

    Literal 0 is *true*. Then come the atoms, their negations, and the auxiliary predicates, which
    are never negated, since deduction only adds truth.
    """
    n_literals = 1 + 2 * n_atoms + n_auxiliaries
    if n_literals * (n_literals - 1) // 2 <= MAX_PAIR_CLAUSES:
        first, second = np.triu_indices(n_literals - 1, 1)
    else:
        first, second = np.sort(rng.integers(n_literals - 1, size=(2, MAX_PAIR_CLAUSES)), axis=0)
    contradiction = (first < n_atoms) & (second == first + n_atoms)
    pairs = 1 + np.stack([first, second], axis=1)[~contradiction]
    singles = np.stack([np.zeros(n_literals, np.int64), np.arange(n_literals)], axis=1)
    return np.concatenate([singles, pairs])


class Deduction(nn.Module):
    """One hole's candidate clauses, with a weight for each clause and predicate.

    Besides the bodies, each head has one clause that holds when the given rules conclude it.

    :param n_atoms: The extensional atoms.
    :param n_heads: The predicates whose truth is the result.
    :param rng: Samples the clauses, and the auxiliary predicates' initial weights.
    :param auxiliaries: Invented predicates, which clauses may both conclude and test.
    :param steps: Forward-chaining steps.
    """

    bodies: Tensor

    def __init__(
        self,
        n_atoms: int,
        n_heads: int,
        rng: np.random.Generator,
        auxiliaries: int = 0,
        steps: int = 1,
        auxiliary_std: float = 1.0,
    ) -> None:
        super().__init__()
        self.n_atoms, self.n_heads, self.steps = n_atoms, n_heads, steps
        bodies = enumerate_bodies(n_atoms, auxiliaries, rng)
        self.register_buffer("bodies", torch.as_tensor(bodies.T.copy()))
        theta = np.zeros((n_heads + auxiliaries, n_heads + len(bodies)), np.float32)
        theta[n_heads:] = rng.normal(0, auxiliary_std, theta[n_heads:].shape)
        self.theta = nn.Parameter(torch.as_tensor(theta))

    def reset_to_given_rules(self, fraction: float) -> None:
        """Reset the heads, each with ``fraction`` of its weight on the given rules."""
        odds = fraction / (1 - fraction) * (self.theta.shape[1] - 1)
        with torch.no_grad():
            self.theta[: self.n_heads] = 0
            self.theta[: self.n_heads, : self.n_heads].fill_diagonal_(float(np.log(odds)))

    def ground_clauses(self, atoms: Tensor, given: Tensor) -> Tensor:
        """The part of each clause's truth that no weight changes: ``(n, clauses)``.

        :param atoms: ``(n, n_atoms)`` truth values.
        :param given: ``(n, n_heads)``, whether the given rules conclude each head.
        """
        unknown = atoms.new_ones(len(atoms), len(self.theta) - self.n_heads)
        literals = torch.cat([atoms.new_ones(len(atoms), 1), atoms, 1 - atoms, unknown], dim=1)
        return torch.cat([given.T, self._conjoin_literals(literals)]).T

    def forward(self, grounded: Tensor) -> Tensor:
        """The truth ``(n, n_heads)`` of each head after forward chaining."""
        n = len(grounded)
        valuation = grounded.new_zeros(n, len(self.theta))
        for _ in range(self.steps):
            clause_values = grounded
            if len(self.theta) > self.n_heads:
                known = grounded.new_ones(n, 1 + 2 * self.n_atoms)
                derived = self._conjoin_literals(
                    torch.cat([known, valuation[:, self.n_heads :]], dim=1)
                )
                clause_values = (
                    grounded * torch.cat([grounded.new_ones(self.n_heads, n), derived]).T
                )
            valuation = apply_deduction_step(valuation, clause_values, self.theta)
        return valuation[:, : self.n_heads]

    def _conjoin_literals(self, literals: Tensor) -> Tensor:
        by_literal = literals.T.contiguous()
        first, second = self.bodies
        return by_literal.index_select(0, first) * by_literal.index_select(0, second)
