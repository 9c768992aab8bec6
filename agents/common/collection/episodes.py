"""Episodes, and the buffer that records each sub-env's features, actions and rewards."""

from dataclasses import dataclass

import numpy as np

from glassrl.wrappers.compilation import compiled

NO_HORIZON = np.iinfo(np.int64).max
INITIAL_CAPACITY = 256
#: ``EVENT``: an episode has reached its end, its horizon, the window or the buffer's capacity.
NO_EVENT, EVENT = -1, -2


@dataclass(frozen=True, eq=False)
class Episode:
    """``T`` steps of one sub-env, in raw units.

    :param features: ``(T + 1, n_features)``, the last row being the state that was reached.
    :param actions: ``(T, n_components)`` action values.
    :param rewards: ``(T,)``.
    :param terminated: Whether the env reached a terminal state, whose value is 0.
    :param complete: Whether the sum of rewards is a sample of the return. A cut episode isn't.
    :param info: The env's ``info`` for the last step, if the env ended the episode.
    :param from_start: Whether these are the first steps that the sub-env took in the episode.
    :param action_masks: ``(T + 1, n_choices)``, the valid choices in each state, or None if the
        env has no ``action_masks()``.
    """

    features: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: bool = False
    complete: bool = False
    info: dict | None = None
    from_start: bool = True
    action_masks: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum())

    def slice_from(self, start: int) -> Episode:
        """The steps from ``start`` on, which are no sample of the return unless they are all."""
        if not start:
            return self
        steps = self.features[start:], self.actions[start:], self.rewards[start:]
        masks = None if self.action_masks is None else self.action_masks[start:]
        return Episode(*steps, self.terminated, False, self.info, False, masks)


class EpisodeRecorder:
    """Holds each sub-env's unfinished episode.

    A search may set ``horizons[env_index]`` to request that an episode be cut after that many
    steps. Only a whole VecEnv can be reset, and not every one, so a cut happens only when every
    sub-env has a horizon and half of them have reached it.
    """

    def __init__(
        self,
        features: np.ndarray,
        n_components: int,
        window: int,
        action_masks: np.ndarray | None = None,
    ) -> None:
        n_envs, n_features = features.shape
        self.n_envs = n_envs
        self.features = features
        #: ``(n_envs, n_choices)``, the valid choices now, or None without ``action_masks()``.
        self.action_masks = action_masks
        self.lengths = np.zeros(n_envs, np.int64)
        self.horizons = np.full(n_envs, NO_HORIZON)
        self._n_features, self._n_components = n_features, n_components
        # A row holds a state, then the action and the reward that led to it.
        self._rows = np.zeros((n_envs, INITIAL_CAPACITY, n_features + n_components + 1))
        n_choices = 0 if action_masks is None else action_masks.shape[1]
        self._mask_rows = np.zeros((n_envs, INITIAL_CAPACITY, n_choices), bool)
        self.set_window(window)

    def set_window(self, window: int) -> None:
        """Report an episode as soon as it has ``window`` steps."""
        self.window, self._limit = window, min(window, self._rows.shape[1] - 1)

    def restart(self, env_index: int) -> None:
        self.lengths[env_index], self.horizons[env_index] = 0, NO_HORIZON
        self._rows[env_index, 0, : self._n_features] = self.features[env_index]
        if self.action_masks is not None:
            self._mask_rows[env_index, 0] = self.action_masks[env_index]

    def record(
        self, features: np.ndarray, actions: np.ndarray, rewards: np.ndarray, dones: np.ndarray
    ) -> int:
        """Add a step. Return the index of a sub-env with non-finite data, or else a status."""
        self.features = features
        status = _record_step(
            self._rows, self.lengths, self.horizons, self._limit, features, actions, rewards, dones
        )
        if status == EVENT and self.lengths.max() + 1 == self._rows.shape[1]:
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)], axis=1)
            self._mask_rows = np.concatenate([self._mask_rows] * 2, axis=1)
            self.set_window(self.window)
        return status

    def record_masks(self, action_masks: np.ndarray, dones: np.ndarray) -> None:
        """Add the masks of the latest step. A final state has none, so all its choices count."""
        self.action_masks = action_masks
        self._mask_rows[np.arange(self.n_envs), self.lengths] = action_masks | dones[:, None]

    def set_final_features(self, env_index: int, features: np.ndarray) -> None:
        """Correct the last state: after ``done`` a VecEnv returns the next episode's first."""
        self._rows[env_index, self.lengths[env_index], : self._n_features] = features

    def get_episode(
        self,
        env_index: int,
        start: int = 0,
        *,
        terminated: bool = False,
        complete: bool = False,
        info: dict | None = None,
    ) -> Episode:
        """A copy of a sub-env's steps so far, from step ``start``."""
        span = env_index, slice(start, self.lengths[env_index] + 1)
        rows, width = self._rows[span], self._n_features
        masks = None if self.action_masks is None else self._mask_rows[span].copy()
        features, actions, rewards = rows[:, :width], rows[1:, width:-1], rows[1:, -1]
        steps = features.copy(), actions.copy(), rewards.copy()
        return Episode(*steps, terminated, complete, info, start == 0, masks)


@compiled
def _record_step(
    rows: np.ndarray,
    lengths: np.ndarray,
    horizons: np.ndarray,
    limit: int,
    features: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    dones: np.ndarray,
) -> int:
    status = NO_EVENT
    n_features = features.shape[1]
    for env_index in range(len(lengths)):
        lengths[env_index] += 1
        row = rows[env_index, lengths[env_index]]
        row[-1] = rewards[env_index]
        finite = np.isfinite(rewards[env_index])
        for feature in range(n_features):
            row[feature] = features[env_index, feature]
            finite &= np.isfinite(features[env_index, feature])
        for component in range(actions.shape[1]):
            row[n_features + component] = actions[env_index, component]
        if not finite:
            return env_index
        if (
            dones[env_index]
            or lengths[env_index] >= limit
            or lengths[env_index] == horizons[env_index]
        ):
            status = EVENT
    return status
