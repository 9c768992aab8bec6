"""Soft actor-critic for discrete actions, which SB3's SAC does not support."""

import math
from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs, Schedule
from stable_baselines3.common.utils import polyak_update
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn
from torch.nn import functional as F

from glassrl.baselines.controller import NET_ARCH


class DiscreteSACPolicy(DQNPolicy):
    """An actor and two critics, each shaped like DQN's network: one output for each action.

    :param initial_ent_coef: The weight of the entropy at the start. It is then tuned.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        *args: Any,
        initial_ent_coef: float = 0.01,
        **kwargs: Any,
    ) -> None:
        self.initial_ent_coef = initial_ent_coef
        kwargs.setdefault("net_arch", list(NET_ARCH))
        if isinstance(observation_space, spaces.Dict):
            kwargs.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, *args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.actor = self.make_q_net()
        self.critics = nn.ModuleList(self.make_q_net() for _ in range(2))
        self.critic_targets = nn.ModuleList(self.make_q_net() for _ in range(2))
        self.critic_targets.load_state_dict(self.critics.state_dict())
        self.critic_targets.requires_grad_(False)
        self.log_ent_coef = nn.Parameter(th.tensor(math.log(self.initial_ent_coef)))
        # The three losses share no parameter, so one optimizer is equivalent to three.
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        settings = {"lr": lr_schedule(1), **self.optimizer_kwargs}
        self.optimizer = self.optimizer_class(trained, **settings)

    def _predict(self, obs: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        logits = self.actor(obs)
        if deterministic:
            return logits.argmax(dim=1)
        return th.multinomial(logits.softmax(dim=1), 1).flatten()

    def set_training_mode(self, mode: bool) -> None:
        if mode != self.training:
            self.train(mode)


def compute_soft_value(log_probs: th.Tensor, q_values: th.Tensor, ent_coef: th.Tensor) -> th.Tensor:
    """The exact expectation of Q - alpha log pi over actions: (batch, actions) to (batch, 1)."""
    return (log_probs.exp() * (q_values - ent_coef * log_probs)).sum(dim=1, keepdim=True)


class DiscreteSAC(OffPolicyAlgorithm):
    """Soft actor-critic for discrete action settings (Christodoulou, 2019).

    The network, the learning rate and the batch size default to the GALOIS paper's.

    :param target_entropy_ratio: The target entropy, as a fraction of a uniform policy's.
    :param kwargs: Further parameters of SB3's ``OffPolicyAlgorithm``.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": DiscreteSACPolicy,
        "MultiInputPolicy": DiscreteSACPolicy,
    }
    policy: DiscreteSACPolicy

    def __init__(
        self,
        policy: str | type[DiscreteSACPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 100_000,
        learning_starts: int = 1000,
        tau: float = 0.02,
        train_freq: int | tuple[int, str] = 4,
        target_entropy_ratio: float = 0.5,
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        if not 0 < target_entropy_ratio < 1:
            raise ValueError(f"target_entropy_ratio must be in (0, 1), not {target_entropy_ratio}.")
        super().__init__(
            policy,
            env,
            learning_rate,
            buffer_size=buffer_size,
            learning_starts=learning_starts,
            tau=tau,
            train_freq=train_freq,
            sde_support=False,
            support_multi_env=True,
            supported_action_spaces=(spaces.Discrete,),
            **kwargs,
        )
        self.target_entropy_ratio = target_entropy_ratio
        if _init_setup_model:
            self._setup_model()

    def train(self, gradient_steps: int, batch_size: int) -> None:
        policy = self.policy
        policy.set_training_mode(True)
        self._update_learning_rate(policy.optimizer)
        history = []
        for _ in range(gradient_steps):
            losses = self._compute_losses(batch_size)
            policy.optimizer.zero_grad()
            losses.sum().backward()
            policy.optimizer.step()
            polyak_update(policy.critics.parameters(), policy.critic_targets.parameters(), self.tau)
            history.append(losses.tolist())
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/ent_coef", policy.log_ent_coef.exp().item())
        for name, mean in zip(("critic", "actor", "ent_coef"), np.mean(history, 0), strict=True):
            self.logger.record(f"train/{name}_loss", mean)

    def _compute_losses(self, batch_size: int) -> th.Tensor:
        """The critic, actor and entropy-coefficient losses on one batch."""
        assert self.replay_buffer is not None
        policy = self.policy
        batch = self.replay_buffer.sample(batch_size, env=self._vec_normalize_env)
        discounts = self.gamma if batch.discounts is None else batch.discounts
        with th.no_grad():
            ent_coef = policy.log_ent_coef.exp()
            next_q = th.minimum(*(net(batch.next_observations) for net in policy.critic_targets))
            next_log_probs = policy.actor(batch.next_observations).log_softmax(dim=1)
            next_values = compute_soft_value(next_log_probs, next_q, ent_coef)
            targets = batch.rewards + discounts * (1 - batch.dones) * next_values

        q_values = [critic(batch.observations) for critic in policy.critics]
        errors = [F.mse_loss(q.gather(1, batch.actions.long()), targets) for q in q_values]
        log_probs = policy.actor(batch.observations).log_softmax(dim=1)
        actor_loss = -compute_soft_value(log_probs, th.minimum(*q_values).detach(), ent_coef).mean()

        entropy = -(log_probs.exp() * log_probs).sum(dim=1).mean().detach()
        target_entropy = self.target_entropy_ratio * math.log(log_probs.shape[1])
        ent_coef_loss = policy.log_ent_coef * (entropy - target_entropy)
        return th.stack([errors[0] + errors[1], actor_loss, ent_coef_loss])

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []
