"""The neural developer (section 3.6 of the paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from glassrl.agents.common.text import format_unknown_name_error
from glassrl.agents.scrum.developers import networks
from glassrl.agents.scrum.developers.base import Project, Proposal


@dataclass(eq=False)
class NeuralDeveloper(networks.NetworkDeveloper):
    """A recurrent network that generates programs token by token (equation 22).

    It is trained by REINFORCE, and to imitate a priority queue of all developers' best programs.
    The defaults are those of the paper's authors for ``lstm(50, 50)``.

    :param hidden_sizes: The size of each recurrent layer.
    :param cell: ``"lstm"`` or ``"gru"``.
    :param batch_size: The number of programs in each gradient step.
    :param queue_size: The number of programs in the priority queue.
    :param ranked: Whether advantages are ranks in the batch, instead of the quality e^R.
    :param queue_weight: The weight of the queue's log-likelihood in the objective.
    :param baseline_decay: The decay of the moving average of qualities that is the baseline.
    :param end_prior: The probability, before training, that a program ends at each token.
    """

    hidden_sizes: Sequence[int] = (50, 50)
    cell: str = "lstm"
    batch_size: int = 4
    learning_rate: float = 5e-5
    ent_coef: float = 0.01
    queue_size: int = 5
    ranked: bool = False
    priority: float = 1.0
    queue_weight: float = 0.5
    baseline_decay: float = 0.99
    end_prior: float = 0.12

    def __post_init__(self) -> None:
        if self.cell not in networks.CELLS:
            raise ValueError(format_unknown_name_error("cell", self.cell, networks.CELLS))
        if min(self.hidden_sizes, default=0) < 1 or self.batch_size < 1:
            raise ValueError(f"hidden_sizes (one or more) and batch_size must be positive: {self}.")

    @property
    def name(self) -> str:
        return f"{self.cell}({','.join(map(str, self.hidden_sizes))})"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        super().join(project, rng)
        prior = np.append(project.language.token_weights * (1 - self.end_prior), self.end_prior)
        self._create_network(self.hidden_sizes, self.cell, prior)
        self._pending: list[list[int]] = []
        self._log_baseline: float | None = None

    def propose(self) -> Proposal:
        self._pending = self._pending or self._sample_batch()
        indices, language = self._pending.pop(), self.project.language
        tokens = [language.alphabet[index] for index in indices]
        return Proposal(language.decode(tokens), "write", note=indices)

    def update(self, proposal: Proposal, total_reward: float) -> None:
        self._results.append((proposal.note, total_reward))
        if len(self._results) < self.batch_size:
            return
        programs, returns = zip(*self._results, strict=True)
        self._results, language, count = [], self.project.language, len(programs)
        queue = [
            language.places(language.encode(program)[: language.max_tokens])
            for program in self.project.selection.get_top_programs(self.queue_size)
        ]
        tokens, mask = self._pad_sequences([*programs, *queue])
        log_probs = self.network(tokens[:, :-1])[0].log_softmax(-1)
        # The logarithm of equation 22 for each program, and the sum of its tokens' entropies.
        log_likelihoods = (log_probs.gather(-1, tokens[:, 1:, None])[..., 0] * mask).sum(1)
        entropies = (-(log_probs.exp() * log_probs).sum(-1) * mask).sum(1)
        advantages = entropies.new_tensor(self._compute_advantages(np.array(returns)))
        objective = torch.mean(
            advantages * log_likelihoods[:count] + self.ent_coef * entropies[:count]
        )
        if queue:
            objective = objective + self.queue_weight * log_likelihoods[count:].mean()
        self._minimize_loss(-objective, self.learning_rate)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"drafts": self._pending, "log_baseline": self._log_baseline}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._pending, self._log_baseline = state["drafts"], state["log_baseline"]

    def _compute_advantages(self, returns: np.ndarray) -> np.ndarray:
        if self.ranked:
            return networks.compute_centered_ranks(returns)
        log_qualities = returns / self.project.selection.codebase.temperature
        log_mean = float(np.logaddexp.reduce(log_qualities) - np.log(len(returns)))
        baseline = log_mean if self._log_baseline is None else self._log_baseline
        # Qualities are divided by their maximum, since e^R itself would overflow.
        if (log_max := max(log_qualities.max(), baseline)) == -np.inf:
            return np.zeros(len(returns))
        terms = baseline + np.log(self.baseline_decay), log_mean + np.log(1 - self.baseline_decay)
        self._log_baseline = float(np.logaddexp(*terms))
        return np.exp(log_qualities - log_max) - np.exp(baseline - log_max)

    @torch.no_grad()
    def _sample_batch(self) -> list[list[int]]:
        columns, states = [np.full(self.batch_size, self._end_index)], list[Any]()
        has_ended = np.zeros(self.batch_size, bool)
        while not has_ended.all() and len(columns) <= self.project.language.max_tokens:
            inputs = torch.as_tensor(columns[-1][:, None], device=self.project.device)
            logits, states = self.network(inputs, states)
            samples = networks.sample_softmax(logits[:, 0], self.rng)
            has_ended |= samples == self._end_index
            columns.append(np.where(has_ended, self._end_index, samples))
        return [row[row != self._end_index].tolist() for row in np.transpose(columns)]
