"""The recurrent network and the optimizer that the neural and editing developers share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from glassrl.agents.scrum.developers.base import Developer

CELLS: dict[str, type[nn.LSTM] | type[nn.GRU]] = {"lstm": nn.LSTM, "gru": nn.GRU}


class TokenNetwork(nn.Module):
    """An embedding of ``sizes[0]``, recurrent layers of ``sizes[1:]``, and a linear head."""

    def __init__(self, token_count: int, sizes: Sequence[int], head_size: int, cell: str) -> None:
        super().__init__()
        # Left uninitialized, since torch would sample the values from its global generator.
        self.embedding = nn.Parameter(torch.empty(token_count, sizes[0]))
        self.layers = nn.ModuleList(
            CELLS[cell](*pair, batch_first=True, device="meta") for pair in pairwise(sizes)
        )
        self.head = nn.Linear(sizes[-1], head_size, device="meta")
        empty = {key: torch.empty(value.shape) for key, value in self.state_dict().items()}
        self.load_state_dict(empty, assign=True)

    def forward(self, tokens: Tensor, states: Sequence[Any] = ()) -> tuple[Tensor, list[Any]]:
        """Map ``(batch, length)`` to logits ``(batch, length, head_size)`` and hidden states."""
        hidden, next_states = self.embedding[tokens], list(states or [None] * len(self.layers))
        for index, layer in enumerate(self.layers):
            hidden, next_states[index] = layer(hidden, next_states[index])
        return self.head(hidden), next_states


@dataclass(eq=False, kw_only=True)
class NetworkDeveloper(Developer):
    """Trains a ``TokenNetwork`` by RMSProp, without ``torch.optim``, whose import takes a second.

    :param embedding_size: The size of a token's embedding.
    :param rms_decay: The decay of RMSProp's moving average of squared gradients.
    :param max_grad_norm: The gradient's norm is clipped to this.
    """

    embedding_size: int = 15
    rms_decay: float = 0.9
    max_grad_norm: float = 10.0

    @torch.no_grad()
    def _create_network(self, hidden_sizes: Sequence[int], cell: str, prior: np.ndarray) -> None:
        """Create ``network``, whose initial output probabilities are proportional to ``prior``."""
        # The index after the alphabet marks both ends of a sequence, and pads it.
        self._end_index = len(self.project.language.alphabet)
        sizes = self.embedding_size, *hidden_sizes
        network = TokenNetwork(self._end_index + 1, sizes, len(prior), cell)
        for weights in network.parameters():
            bound = 1.0 if weights is network.embedding else sizes[-1] ** -0.5
            weights.copy_(torch.from_numpy(self.rng.uniform(-bound, bound, weights.shape)))
        network.head.bias.copy_(torch.from_numpy(np.log(prior + 1e-9)))
        self.network = network.to(self.project.device)
        self._weights = list(self.network.parameters())
        self._mean_squares = [torch.zeros_like(weights) for weights in self._weights]
        self._results: list[Any] = []

    def _pad_sequences(self, sequences: Sequence[list[int]]) -> tuple[Tensor, Tensor]:
        """Rows that start and end with a marker, and a mask of the inputs that aren't padding."""
        lengths = np.array(list(map(len, sequences)))
        padded = np.full((len(sequences), lengths.max() + 2), self._end_index)
        for row, sequence in zip(padded, sequences, strict=True):
            row[1 : len(sequence) + 1] = sequence
        mask, device = np.arange(lengths.max() + 1) <= lengths[:, None], self.project.device
        return torch.as_tensor(padded, device=device), torch.as_tensor(mask, device=device)

    def _minimize_loss(self, loss: Tensor, learning_rate: float) -> None:
        gradients = torch.autograd.grad(loss, self._weights)
        scale = min(1.0, self.max_grad_norm / (float(nn.utils.get_total_norm(gradients)) + 1e-12))
        for weights, square, raw in zip(self._weights, self._mean_squares, gradients, strict=True):
            square.lerp_((gradient := raw * scale).square(), 1 - self.rms_decay)
            weights.detach().addcdiv_(gradient, square.sqrt() + 1e-6, value=-learning_rate)

    def get_state(self) -> dict[str, Any]:
        network = {"weights": self._weights, "squares": self._mean_squares}
        return {"network": network, "results": self._results}

    def set_state(self, state: dict[str, Any]) -> None:
        saved_tensors = state["network"]["weights"] + state["network"]["squares"]
        for tensor, saved in zip(self._weights + self._mean_squares, saved_tensors, strict=True):
            tensor.detach().copy_(saved)
        self._results = state["results"]


def sample_softmax(logits: Tensor, rng: np.random.Generator) -> np.ndarray:
    """A sample from the softmax of each row, by the Gumbel-max trick."""
    return (logits.detach().cpu().numpy() + rng.gumbel(size=logits.shape)).argmax(axis=-1)


def compute_centered_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks from -0.5 for the minimum to 0.5 for the maximum. Ties share their mean rank."""
    signed_counts = (values[:, None] > values).sum(axis=1) - (values[:, None] < values).sum(axis=1)
    return signed_counts / (2 * max(len(values) - 1, 1))
