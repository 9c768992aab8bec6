"""Hierarchical DQN, with the subgoals of the GALOIS paper's appendix B."""

from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from torch.nn import functional as F

from glassrl.baselines.controller import ControllerPolicy, SubgoalDQN

# The columns of an option, which is one env's pursuit of a subgoal.
SUBGOAL, STEPS_LEFT = 0, 1


class HierarchicalPolicy(ControllerPolicy):
    """A meta-controller picks a subgoal, and the controller pursues it.

    :param patience: The timeout of an option, in steps. Saved policies store it under this name.
    """

    def __init__(self, *args: Any, patience: int = 40, **kwargs: Any) -> None:
        self.option_timeout = patience
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        self.meta_net = self.create_network(self.n_subgoals)
        self.meta_net_target = self.create_network(self.n_subgoals).requires_grad_(False)
        self.meta_net_target.load_state_dict(self.meta_net.state_dict())
        self.optimizer.add_param_group({"params": self.meta_net.parameters()})

    def compute_subgoal_values(self, observations: th.Tensor, target: bool = False) -> th.Tensor:
        """Shape (batch, subgoals). A subgoal that has been reached cannot be selected again."""
        values = (self.meta_net_target if target else self.meta_net)(observations)
        return values.masked_fill(self.get_reached_flags(observations), th.finfo(values.dtype).min)

    def is_option_finished(self, options: np.ndarray, reached: np.ndarray) -> np.ndarray:
        return (options[:, STEPS_LEFT] <= 0) | reached[np.arange(len(options)), options[:, SUBGOAL]]

    @th.no_grad()
    def act(
        self, observations: th.Tensor, options: np.ndarray, epsilon: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The controller's greedy actions and the options after them.

        ``epsilon`` is the probability that a new subgoal is random.
        """
        options, reached = options.copy(), self.get_reached_flags(observations).cpu().numpy()
        for row in np.flatnonzero(self.is_option_finished(options, reached)):
            if epsilon and np.random.rand() < epsilon:
                subgoal = int(np.argmax(np.random.rand(self.n_subgoals) - reached[row]))
            else:
                subgoal = int(self.compute_subgoal_values(observations[row : row + 1]).argmax())
            options[row] = subgoal, self.option_timeout
        options[:, STEPS_LEFT] -= 1
        actions = self.select_actions(observations, th.as_tensor(options[:, SUBGOAL]))
        return actions.cpu().numpy(), options

    def _predict(self, obs: Any, deterministic: bool = True) -> th.Tensor:
        return self.select_actions(obs, self.compute_subgoal_values(obs).argmax(dim=1))

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        observations, is_batch = self.obs_to_tensor(observation)
        assert isinstance(observations, th.Tensor)
        options = create_empty_options(len(observations)) if state is None else state[0]
        if episode_start is not None:
            options = np.where(np.reshape(episode_start, (-1, 1)), 0, options)
        actions, options = self.act(observations, options)
        return (actions if is_batch else actions.squeeze(axis=0)), (options,)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {**super()._get_constructor_parameters(), "patience": self.option_timeout}


def create_empty_options(n_envs: int) -> np.ndarray:
    return np.zeros((n_envs, 2), dtype=np.int64)


class HDQN(SubgoalDQN):
    """h-DQN (Kulkarni et al., 2016) over the subgoals that ``SubgoalFlags`` names.

    The meta-controller learns from the env's reward, summed over each option, and
    the controller from reaching subgoals. ``predict`` keeps the current option in ``state``;
    called without it, it selects a new subgoal on every step.

    :param meta_gamma: The meta-controller's discount factor per option.
    :param kwargs: ``DQN``'s parameters, with the defaults of ``DQN_DEFAULTS``. Both levels share
        the exploration schedule, the learning rate and the batch size.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": HierarchicalPolicy}
    policy: HierarchicalPolicy

    def __init__(
        self,
        policy: str | type[HierarchicalPolicy],
        env: GymEnv | str,
        meta_gamma: float = 0.9,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("optimize_memory_usage"):
            raise ValueError("HDQN does not support optimize_memory_usage.")
        self.meta_gamma = meta_gamma
        super().__init__(policy, env, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        subgoal_space = spaces.Discrete(len(self.subgoals))
        self.meta_buffer = ReplayBuffer(
            self.buffer_size, self.observation_space, subgoal_space, self.device
        )
        self._pending_meta_update_count = 0
        self._reset_options()

    def _reset_options(self) -> None:
        self._options = create_empty_options(self.n_envs)
        # For each env with an active option: its first observation and its rewards so far.
        self._active_options: dict[int, tuple[np.ndarray, list[float]]] = {}

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        previous_observation = self._last_obs
        result = super()._setup_learn(*args, **kwargs)
        if self._last_obs is not previous_observation:  # The envs were reset.
            self._reset_options()
        return result

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        epsilon = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        observations = th.as_tensor(self._last_obs, device=self.device)
        actions, self._options = self.policy.act(observations, self._options, epsilon)
        actions = self._apply_epsilon_greedy(actions, epsilon)
        return actions, actions

    def _apply_epsilon_greedy(self, actions: np.ndarray, epsilon: float) -> np.ndarray:
        random_actions = np.random.randint(spaces.flatdim(self.action_space), size=actions.shape)
        return np.where(np.random.random(actions.shape) < epsilon, random_actions, actions)

    def _store_transition(
        self,
        replay_buffer: ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        # The buffer's copy is in raw units, and holds an episode's true last observation.
        step = replay_buffer.pos
        super()._store_transition(replay_buffer, buffer_action, new_obs, reward, dones, infos)
        self._options[dones, STEPS_LEFT] = 0
        for index in range(self.n_envs):
            start = replay_buffer.observations[step, index].copy()
            _, rewards = self._active_options.setdefault(index, (start, []))
            rewards.append(replay_buffer.rewards[step, index])
        reached = self.policy.get_reached_flags(new_obs)
        for index in np.flatnonzero(
            self.policy.is_option_finished(self._options, reached)
        ).tolist():
            start, rewards = self._active_options.pop(index)
            end = replay_buffer.next_observations[step, index]
            subgoal, total = np.array(self._options[index, SUBGOAL]), np.array(np.sum(rewards))
            self.meta_buffer.add(start, end, subgoal, total, dones[index], [infos[index]])
            self._pending_meta_update_count += 1

    def _on_step(self) -> None:
        super()._on_step()
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            self.policy.meta_net_target.load_state_dict(self.policy.meta_net.state_dict())

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        super().train(gradient_steps, batch_size)
        # The meta-controller gets one update for each finished option.
        for _ in range(self._pending_meta_update_count):
            loss = self._optimize(self._compute_meta_loss(batch_size))
            self.logger.record("train/meta_loss", loss)
        self._pending_meta_update_count = 0

    def _compute_meta_loss(self, batch_size: int) -> th.Tensor:
        batch = self.meta_buffer.sample(batch_size, env=self._vec_normalize_env)
        with th.no_grad():
            next_values = self.policy.compute_subgoal_values(batch.next_observations, target=True)
            next_values = (1 - batch.dones) * next_values.amax(dim=1, keepdim=True)
        values = self.policy.meta_net(batch.observations).gather(1, batch.actions.long())
        return F.smooth_l1_loss(values, batch.rewards + self.meta_gamma * next_values)

    def predict(
        self,
        observation: Any,
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        actions, state = self.policy.predict(observation, state, episode_start)
        if not deterministic:
            actions = self._apply_epsilon_greedy(actions, self.exploration_rate)
        return actions, state

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "meta_buffer", "_options", "_active_options"]
