"""One run of natural policy gradient on the constants of a formula."""

from typing import Any

import numpy as np

from glassrl.agents.common.text import round_significant
from glassrl.agents.scrum.developers.batch import Batch
from glassrl.agents.scrum.developers.gradient.attempt import Attempt
from glassrl.agents.scrum.developers.gradient.critic import Critic
from glassrl.agents.scrum.developers.gradient.matching import matching_offsets
from glassrl.agents.scrum.developers.gradient.natural import damped, natural_step, pruned
from glassrl.agents.scrum.developers.gradient.soft_formula import (
    Candidates,
    gaussian_scores,
    softmax_scores,
)
from glassrl.agents.scrum.languages.formula.language import DIGITS
from glassrl.agents.scrum.languages.formula.program import Formula, layout

# A run starts with every candidate term if there are this few, and otherwise with no product.
FEW_TERMS = 12
# With more terms than this, it starts with none but the constants.
MOST_TERMS = 128
# Weights are pulled to rest by this many standard errors of their gradient, or useless ones would
# wander. The pull fades for those that move the outputs by less than this share of the noise.
SHRINKAGE, SHRINKAGE_FADE = 0.12, 0.1
MOMENTUM, FISHER_MEMORY, GROWTH_MEMORY = 0.25, 0.4, 0.8
# Programs are made from a running average of the weights, whose memory grows up to this.
AVERAGE_MEMORY, AVERAGE_WARM_UP = 0.8, 10
# Where the policy is sure of its action, a step counts this share of its effect on the outputs.
OUTPUT_DAMPING = 0.05
# A term joins when its gradient is this many standard errors beyond what chance would give.
GROWTH_MARGIN, PRODUCT_MARGIN, GROWTH_PER_STEP = 1.0, 3.0, 2
# Constants get more digits if rounding would lose this share of their effect.
ROUNDING_SHARE = 0.005
# Programs get this share of the offsets that match them to the noisy policy, measured on this many
# steps of each batch. In full, they would also copy its needless actions.
MATCHING, MATCHED_STEPS = 0.75, 500


class Learner:
    """Weights for all candidate terms, of which the ``active`` ones are trained."""

    def __init__(
        self, candidates: Candidates, rng: np.random.Generator, weights: np.ndarray | None = None
    ) -> None:
        self.candidates = candidates
        self.critic = Critic(len(candidates.language.features), rng)
        self.weights = candidates.rest.copy() if weights is None else weights
        degree = 2 if candidates.allowed.sum() <= FEW_TERMS else 1
        self.active = candidates.allowed & (candidates.degree <= degree)
        if self.active.sum() > MOST_TERMS:
            self.active &= candidates.degree == 0
        self.active |= self.weights != 0
        self._average, self._updates = self.weights.copy(), np.zeros(())
        # The Fisher matrix, and the outputs' own second moments, over the terms in `_measured`.
        self._measured = np.flatnonzero(self.active)
        self._fisher, self._moments = np.zeros((2, self.active.sum(), self.active.sum()))
        self._gradient, self._pull, self._pull_variance = np.zeros((3, len(candidates)))
        self._offsets = np.zeros(candidates.n_outputs)

    def improve(self, batch: Batch, noise: float, attempt: Attempt) -> None:
        """Take one step on a batch that was played with these weights and this noise."""
        candidates = self.candidates
        advantages = self.critic.advantages(batch, attempt.discount)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-300)
        monomials = candidates.evaluate(batch.states[batch.rows])
        output_scores = self._output_scores(monomials, batch, noise)
        grow = not attempt.pruning and self.active.sum() <= MOST_TERMS - GROWTH_PER_STEP
        if grow:
            self._grow(products=attempt.is_mature)
        terms = np.flatnonzero(self.active)
        outputs, columns = candidates.output[terms], monomials[:, candidates.monomial[terms]]
        scores = output_scores[:, outputs] * columns
        fisher, gradient = scores.T @ scores / len(scores), advantages @ scores / len(scores)
        moments = columns.T @ columns / len(scores) * (outputs[:, None] == outputs) / noise**2
        if grow:
            unexplained = advantages - scores @ np.linalg.solve(damped(fisher), gradient)
            self._measure_pull(output_scores * unexplained[:, None], monomials)
        if np.array_equal(terms, self._measured) and self._fisher.any():
            fisher = FISHER_MEMORY * self._fisher + (1 - FISHER_MEMORY) * fisher
            moments = FISHER_MEMORY * self._moments + (1 - FISHER_MEMORY) * moments
        self._measured, self._fisher, self._moments = terms, fisher, moments
        size = (self.weights - candidates.rest)[terms] * np.sqrt(moments.diagonal())
        error = np.sqrt(fisher.diagonal() / len(scores))
        gradient -= SHRINKAGE * error * np.tanh(size / SHRINKAGE_FADE)
        self._gradient[terms] = MOMENTUM * self._gradient[terms] + gradient
        metric = fisher + OUTPUT_DAMPING * moments
        kl = attempt.kl(candidates.language.n_linear_terms)
        self.weights[terms] += natural_step(self._gradient[terms], metric, kl)
        memory = AVERAGE_MEMORY * self._updates / (self._updates + AVERAGE_WARM_UP)
        self._average += (1 - memory) * (self.weights - self._average)
        self._updates += 1
        if (actions := candidates.language.actions).discrete:
            sample = monomials[:: 1 + len(scores) // MATCHED_STEPS]
            logits = candidates.outputs(self._average, sample)
            matched = matching_offsets(logits, self._offsets, layout(actions))
            self._offsets += (1 - memory) * (matched - self._offsets)

    def prune(self, share: float) -> None:
        """Stop training the terms that :meth:`program` would leave out, and at least one."""
        left = self._pruned(self._average, share, at_least=1)
        self.weights[self._measured], kept = left, left != 0
        self.active, self._average = self.weights != 0, self.weights.copy()
        self._measured = self._measured[kept]
        self._fisher, self._moments = (m[np.ix_(kept, kept)] for m in (self._fisher, self._moments))
        self._gradient[:] = 0

    def exact_formula(self) -> Formula:
        return self.candidates.formula(self.weights * self.candidates.unit)

    def program(self, share: float, scale: float = 1.0) -> Formula:
        """The fewest terms that lose at most this share of the formula's effect on the actions.

        :param scale: The factor on the outputs' distance from the middle of their ranges.
        """
        terms, constants = self._measured, np.zeros(len(self.weights))
        unit = self.candidates.unit[terms]
        offsets = MATCHING * self._offsets[self.candidates.output] * (self.candidates.degree == 0)
        weights = self._average + (scale - 1) * (self._average - self.candidates.rest) + offsets
        exact = self._pruned(weights, share) * unit
        for digits in range(DIGITS, DIGITS + 3):
            constants[terms] = [round_significant(constant, digits) for constant in exact]
            error = (constants[terms] - exact) / unit
            if error @ self._fisher @ error / 2 < ROUNDING_SHARE * self._effect():
                break
        return self.candidates.formula(constants)

    def get_state(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "active": self.active,
            "average": self._average,
            "updates": self._updates,
            "measured": self._measured,
            "fisher": self._fisher,
            "moments": self._moments,
            "gradient": self._gradient,
            "pull": self._pull,
            "pull_variance": self._pull_variance,
            "offsets": self._offsets,
            "factor_scales": self.candidates.factor_scales,
            "critic": self.critic.get_state(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        self.weights, self.active = state["weights"], state["active"]
        self._average, self._updates = state["average"], state["updates"]
        self._measured, self._fisher = state["measured"], state["fisher"]
        self._moments, self._gradient = state["moments"], state["gradient"]
        self._pull, self._pull_variance = state["pull"], state["pull_variance"]
        self._offsets[:] = state["offsets"]
        self.critic.set_state(state["critic"])

    def _effect(self) -> float:
        """About the KL divergence of the policy from one that ignores the features."""
        moved = (self._average - self.candidates.rest)[self._measured]
        return float(moved @ self._fisher @ moved / 2)

    def _pruned(self, weights: np.ndarray, share: float, at_least: int = 0) -> np.ndarray:
        return pruned(weights[self._measured], self._fisher, share * self._effect(), at_least)

    def _output_scores(self, monomials: np.ndarray, batch: Batch, noise: float) -> np.ndarray:
        language = self.candidates.language
        actions, taken = language.actions, batch.actions
        outputs = self.candidates.outputs(self.weights, monomials)
        if batch.action_masks is not None:
            outputs[~batch.action_masks[batch.rows]] = -np.inf
        if actions.discrete:
            return softmax_scores(outputs, taken, layout(actions))
        sides = (taken >= actions.high).astype(float) - (taken <= actions.low)
        return gaussian_scores((taken / language.reach - outputs) / noise, sides) / noise

    def _measure_pull(self, output_gradients: np.ndarray, monomials: np.ndarray) -> None:
        self._pull = GROWTH_MEMORY * self._pull + (output_gradients.T @ monomials).ravel()
        self._pull_variance *= GROWTH_MEMORY**2
        self._pull_variance += (output_gradients.T**2 @ monomials**2).ravel()

    def _grow(self, products: bool) -> None:
        """Take in the terms whose gradient has been too steady to be chance.

        Early on, products would mostly stand in for linear terms that have yet to be learned.
        """
        is_product = self.candidates.degree == 2
        idle = self.candidates.allowed & ~self.active & (products | ~is_product)
        strength = idle * abs(self._pull) / np.sqrt(self._pull_variance + 1e-300)
        strength -= np.where(is_product, PRODUCT_MARGIN, GROWTH_MARGIN)
        chance = np.sqrt(2 * np.log(max(idle.sum(), 20)))
        strongest = np.argsort(-strength, kind="stable")[:GROWTH_PER_STEP]
        joining = strongest[strength[strongest] > chance]
        if len(joining):
            self.active[joining] = True
            self._pull[:] = self._pull_variance[:] = 0
