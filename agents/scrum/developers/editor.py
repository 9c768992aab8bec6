"""A neural developer that edits existing programs: the open idea in the paper's conclusion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from glassrl.agents.scrum.developers import networks
from glassrl.agents.scrum.developers.base import Project, Proposal

MASKED_LOGIT = -1e9


@dataclass(eq=False)
class EditingDeveloper(networks.NetworkDeveloper):
    """Replaces, inserts or deletes one token of a sampled parent.

    A recurrent network reads the parent backwards and scores every edit at every position. It is
    trained by REINFORCE on the ranks, within a batch, of the children's gains over their parents.

    :param deletion_prior: The initial weight of deletion. Replacement and insertion each have 1.
    """

    hidden_size: int = 50
    batch_size: int = 16
    learning_rate: float = 1e-2
    ent_coef: float = 0.02
    priority: float = 1.0
    deletion_prior: float = 0.5
    needs_parents = True

    @property
    def name(self) -> str:
        return f"editor({self.hidden_size})"

    def join(self, project: Project, rng: np.random.Generator) -> None:
        super().join(project, rng)
        # At each position: a replacement by each token, an insertion of each, and a deletion.
        prior = np.append(np.tile(project.language.token_weights, 2), self.deletion_prior)
        self._create_network([self.hidden_size], "gru", prior)
        # By parent, since the best parents are sampled repeatedly between gradient steps.
        self._logit_cache: dict[tuple[int, ...], torch.Tensor] = {}

    def propose(self) -> Proposal | None:
        language, selection = self.project.language, self.project.selection
        if (parent := selection.draw_parent(self.rng)) is None:
            return None
        tokens = language.encode(parent.program)
        indices = [next(iter(language.places([token])), self._end_index) for token in tokens]
        if (key := tuple(indices)) not in self._logit_cache:
            with torch.no_grad():
                self._logit_cache[key] = self._compute_logits([indices])
        output_index = int(networks.sample_softmax(self._logit_cache[key], self.rng)[0])
        offset_from_end, edit_index = divmod(output_index, 2 * self._end_index + 1)
        operator_index, token_index = divmod(edit_index, self._end_index)
        operator = ("replace", "insert", "delete")[operator_index]
        position = len(tokens) - offset_from_end
        new_tokens = [] if operator == "delete" else [language.alphabet[token_index]]
        child = tokens[:position] + new_tokens + tokens[position + (operator != "insert") :]
        program = language.decode(child[: max(language.max_tokens, len(tokens))])
        note = indices, output_index, selection.codebase.reward(parent.number)
        return Proposal(program, operator, (parent.number,), note)

    def update(self, proposal: Proposal, total_reward: float) -> None:
        indices, output_index, parent_return = proposal.note
        gain = self.project.selection.make_finite(total_reward) - parent_return
        # Clipped at 0, so that a neutral edit ranks no higher than a harmful one.
        self._results.append((indices, output_index, max(gain, 0.0)))
        if len(self._results) < self.batch_size:
            return
        parents, output_indices, gains = zip(*self._results, strict=True)
        self._results, self._logit_cache = [], {}
        log_probs = self._compute_logits(parents).log_softmax(-1)
        log_likelihoods = log_probs[np.arange(len(parents)), list(output_indices)]
        entropies = -(log_probs.exp() * log_probs).sum(-1)
        advantages = entropies.new_tensor(networks.compute_centered_ranks(np.array(gains)))
        objective = (advantages * log_likelihoods + self.ent_coef * entropies).mean()
        self._minimize_loss(-objective, self.learning_rate)

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._logit_cache = {}

    def _compute_logits(self, parents: Sequence[list[int]]) -> torch.Tensor:
        """``(batch, positions * edits)``, with positions counted from the end."""
        tokens, mask = self._pad_sequences([indices[::-1] for indices in parents])
        logits = self.network(tokens[:, :-1])[0]
        return logits.masked_fill(~mask[..., None], MASKED_LOGIT).flatten(1)
