"""The controller shared by HDQN and MPPS: Q-learning for each subgoal."""

from typing import Any, Self

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch.nn import functional as F

# DQN's defaults are for Atari. The first two values and NET_ARCH are from the GALOIS paper.
DQN_DEFAULTS = {
    "learning_rate": 1e-3,
    "batch_size": 256,
    "buffer_size": 100_000,
    "learning_starts": 1000,
    "gamma": 0.85,
    "target_update_interval": 40,
    "exploration_fraction": 0.3,
    "exploration_final_eps": 0.15,
}
NET_ARCH = (128, 128)


class ControllerPolicy(DQNPolicy):
    """A Q-network with one head for each subgoal. The observation ends with the subgoals' flags."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        lr_schedule: Schedule,
        n_subgoals: int,
        **kwargs: Any,
    ) -> None:
        self.n_subgoals = n_subgoals
        kwargs.setdefault("net_arch", list(NET_ARCH))
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

    def create_network(self, n_outputs: int) -> QNetwork:
        arguments = self._update_features_extractor(self.net_args)
        return QNetwork(**{**arguments, "action_space": spaces.Discrete(n_outputs)})

    def make_q_net(self) -> QNetwork:
        return self.create_network(self.n_subgoals * spaces.flatdim(self.action_space))

    def get_reached_flags(self, observations: Any) -> Any:
        """The flags, as booleans. Comparing with 0 also reads them under ``VecNormalize``."""
        return observations[:, -self.n_subgoals :] > 0

    def compute_action_values(self, observations: th.Tensor, target: bool = False) -> th.Tensor:
        """Shape (batch, subgoals, actions). The offset of 1 is an optimistic initialization."""
        network = self.q_net_target if target else self.q_net
        return 1 + network(observations).unflatten(1, (self.n_subgoals, -1))

    def select_actions(self, observations: th.Tensor, subgoals: th.Tensor) -> th.Tensor:
        values = self.compute_action_values(observations)
        return values[th.arange(len(subgoals)), subgoals].argmax(dim=1)

    def get_trained_heads(self, observations: th.Tensor) -> th.Tensor:
        """A mask of the subgoals that can be active in each state."""
        return ~self.get_reached_flags(observations)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "n_subgoals": self.n_subgoals}


class SubgoalDQN(DQN):
    """DQN whose reward is 1 for reaching a subgoal, at which that subgoal's episode ends."""

    policy: ControllerPolicy

    def __init__(self, policy: str | type[ControllerPolicy], env: GymEnv | str, **kwargs: Any):
        self.subgoals: list[str] = []
        super().__init__(policy, env, **{**DQN_DEFAULTS, **kwargs})

    def _setup_model(self) -> None:
        if not self.subgoals:  # A loaded model already has them.
            self.subgoals = self._get_env_subgoals()
        self.policy_kwargs = {**self.policy_kwargs, "n_subgoals": len(self.subgoals)}
        super()._setup_model()

    def _get_env_subgoals(self) -> list[str]:
        if self.env is None or not self.env.has_attr("subgoals"):
            raise ValueError(
                f"{type(self).__name__} needs a MiniGrid env with subgoals, as in "
                "SubgoalFlags(MiniGridObjects(env))."
            )
        return list(self.env.get_attr("subgoals", 0)[0])

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self.env is not None and (env_subgoals := self._get_env_subgoals()) != self.subgoals:
            raise ValueError(f"The model's subgoals are {self.subgoals}, the env's {env_subgoals}.")
        return super()._setup_learn(*args, **kwargs)

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        if len(args) < 4 and not kwargs.get("tb_log_name"):  # DQN's default is "DQN".
            kwargs["tb_log_name"] = type(self).__name__
        return super().learn(*args, **kwargs)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        losses = [self._optimize(self._compute_loss(batch_size)) for _ in range(gradient_steps)]
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", np.mean(losses))

    def _compute_loss(self, batch_size: int) -> th.Tensor:
        """Q-learning is off-policy, so each transition updates all heads."""
        assert self.replay_buffer is not None
        batch = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
        discounts = self.gamma if batch.discounts is None else batch.discounts
        with th.no_grad():
            next_values = self.policy.compute_action_values(batch.next_observations, target=True)
            targets = discounts * (1 - batch.dones) * next_values.amax(dim=2).clamp(0, 1)
            targets = th.where(self.policy.get_reached_flags(batch.next_observations), 1.0, targets)
        rows, actions = th.arange(batch_size), batch.actions.long().flatten()
        values = self.policy.compute_action_values(batch.observations)[rows, :, actions]
        errors = F.smooth_l1_loss(values, targets, reduction="none")
        return (errors * self.policy.get_trained_heads(batch.observations)).sum(dim=1).mean()

    def _optimize(self, loss: th.Tensor) -> float:
        self.policy.optimizer.zero_grad()
        loss.backward()
        th.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        return loss.item()
