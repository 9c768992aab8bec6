"""Runs a search's actions in a VecEnv, episode after episode."""

import warnings
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from glassrl.agents.common.collection.episodes import NO_EVENT, NO_HORIZON, EpisodeRecorder
from glassrl.agents.common.collection.vec_stack import VecStack, get_unknown_names
from glassrl.agents.common.collection.window import MAX_WINDOW, GrowingWindow
from glassrl.agents.common.policy import ReadablePolicy
from glassrl.agents.common.search import Search
from glassrl.wrappers.inspection import describe_env

#: A step limit can vary between sub-envs and episodes. An episode this many times as long as the
#: stated limit shows that a wrapper ignores it.
MAX_LIMIT_RATIO = 64


class Rollout:
    """Steps one VecEnv for a search, and ends episodes: at ``done``, at the window, or by a cut.

    :param observation: The env's latest batch.
    :param from_reset: Whether that batch starts new episodes.
    :param window: The user's ``episode_window``, which holds as given, or else the window for an
        env that isn't known to end its episodes.
    """

    def __init__(
        self,
        env: VecEnv,
        search: Search,
        policy: ReadablePolicy,
        observation: Any,
        from_reset: bool,
        window: int | GrowingWindow,
    ) -> None:
        self.env, self.search, self.observation = env, search, observation
        self.inputs, self.actions = policy.inputs, policy.actions
        self._stack, description = VecStack(env), describe_env(env)
        # Asking for a missing attribute would kill a SubprocVecEnv's worker.
        self._may_cut = description.allows_early_resets and (
            not env.has_attr("allow_early_resets") or all(env.get_attr("allow_early_resets"))
        )
        self._has_masks = self.actions.discrete and env.has_attr("action_masks")
        limit = description.step_limit or 0
        self._growing_window = window if isinstance(window, GrowingWindow) else None
        limit = 0 if not self._growing_window or limit > MAX_WINDOW else limit
        # Up to this window, the env is trusted to end its episodes.
        self._max_trusted_window = min(MAX_LIMIT_RATIO * limit, MAX_WINDOW)
        self._is_probing = False
        length = (limit or window.length) if isinstance(window, GrowingWindow) else window
        features, masks = self._read_first_features(0), self._read_masks()
        self.recorder = EpisodeRecorder(features, len(self.actions), length, masks)
        # For each sub-env, whether its recorded steps are no sample of the return.
        self._is_unscored = np.full(env.num_envs, not from_reset)
        # For each sub-env, the steps of its episode that lie in earlier windows.
        self._earlier_steps = np.zeros(env.num_envs, np.int64)
        search.start(self.recorder)
        self._begin_episodes(list(range(env.num_envs)))

    def step(self, timestep: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict], bool]:
        """Step every sub-env.

        :return: Actions, rewards, dones, infos, and whether :meth:`finish_episodes` has to follow.
        """
        recorder = self.recorder
        values = self.search.act(recorder.features)
        if recorder.action_masks is not None:
            values = self.actions.replace_invalid(values, recorder.action_masks)
        actions = self.actions.convert_to_env_actions(values)
        self.observation, rewards, dones, infos = self.env.step(actions)
        raw_rewards = self._stack.denormalize_rewards(rewards)
        features = self.inputs.read(self.observation, True)
        status = recorder.record(features, values, raw_rewards, dones)
        if status >= 0:
            quantity = "observation" if np.isfinite(raw_rewards[status]) else "reward"
            raise self._create_non_finite_error(status, quantity, timestep)
        if self._has_masks:
            recorder.record_masks(self._read_masks(), dones)
        return actions, rewards, dones, infos, status != NO_EVENT

    def finish_episodes(self, dones: np.ndarray, infos: list[dict], timestep: int) -> None:
        """Pass the episodes that have ended to the search, and begin new ones."""
        recorder, dones = self.recorder, np.asarray(dones, bool)
        is_full = ~dones & (recorder.lengths >= recorder.window)
        if self._max_trusted_window and is_full.any():
            if recorder.window < self._max_trusted_window:
                recorder.set_window(min(2 * recorder.window, self._max_trusted_window))
                is_full[:] = False
            else:
                self._max_trusted_window = 0
        total_steps = self._earlier_steps + recorder.lengths
        ended = np.flatnonzero(dones | is_full).tolist()
        for env_index in ended:
            self._finish_episode(
                env_index, infos[env_index] if dones[env_index] else None, timestep
            )
        if self._growing_window and not self._max_trusted_window:
            self._update_window(self._growing_window, total_steps[dones], total_steps[is_full])
        if self._is_probing:
            self._is_unscored |= is_full
        elif self._may_cut and self._is_cut_due():
            self._cut_episodes(ended, timestep)
            ended = list(range(recorder.n_envs))
        self._begin_episodes(ended)

    def _finish_episode(self, env_index: int, info: dict | None, timestep: int) -> None:
        """:param info: The last step's ``info`` if the env ended the episode, otherwise None."""
        recorder = self.recorder
        if info is not None and "terminal_observation" in info:
            self._record_final_state(env_index, info["terminal_observation"], timestep)
        terminated = info is not None and not info.get("TimeLimit.truncated", False)
        length = recorder.lengths[env_index]
        # What follows an episode's last full window is too short to compare with the others.
        is_remainder = self._earlier_steps[env_index] > 0 and length < recorder.window
        complete = not (self._is_unscored[env_index] or (is_remainder and not terminated))
        episode = recorder.get_episode(
            env_index, terminated=terminated, complete=complete, info=info
        )
        self._is_unscored[env_index] = False
        self._earlier_steps[env_index] = (self._earlier_steps[env_index] + length) * (info is None)
        recorder.restart(env_index)
        self.search.finish_episode(env_index, episode)

    def _record_final_state(self, env_index: int, observation: Any, timestep: int) -> None:
        try:
            features = self.inputs.read_one(observation)
            self.recorder.set_final_features(env_index, features)
        except (IndexError, KeyError, ValueError) as error:
            raise ValueError(
                f"info['terminal_observation'] isn't in {self.inputs.space}: "
                f"{get_unknown_names(self._stack.wrappers) or 'the VecEnv'} must transform it like "
                "any other observation."
            ) from error
        if not np.isfinite(features).all():
            raise self._create_non_finite_error(env_index, "observation", timestep)

    def _update_window(
        self, window: GrowingWindow, done_lengths: np.ndarray, full_lengths: np.ndarray
    ) -> None:
        """Grow the window, and start or end a probe.

        :param done_lengths: The steps since a reset of each episode that the env has just ended.
        :param full_lengths: Likewise for each episode that has just filled a window.
        """
        if done_lengths.max(initial=0) > window.length:
            window.grow_past(int(done_lengths.max()))
            self._is_probing = False
        elif self._is_probing:
            if full_lengths.max(initial=0) >= window.probe_length:
                window.record_probe()
                self._is_probing = False
        elif len(full_lengths):
            if window == GrowingWindow():
                warnings.warn(
                    "The env states no time limit, so episodes are scored on their first "
                    f"{window.length:,} steps. That window grows as the run goes on, and to fit "
                    "any longer episode that the env ends. episode_window sets a constant one.",
                    stacklevel=2,
                )
            window.record_full_windows(len(full_lengths), self.recorder.n_envs)
            self._is_probing = self._may_cut and window.is_probe_due(self.recorder.n_envs)
        if window.length != self.recorder.window:
            self.recorder.set_window(window.length)
            self.search.notify_env_replaced()

    def _is_cut_due(self) -> bool:
        lengths = self.recorder.lengths
        horizons = np.where(self._earlier_steps > 0, 0, self.recorder.horizons)
        # An episode that the env has just ended loses nothing by a reset.
        may_cut = (horizons != NO_HORIZON) | (lengths == 0)
        return bool(may_cut.all() and 2 * (lengths >= horizons).sum() >= len(horizons))

    def _cut_episodes(self, ended: list[int], timestep: int) -> None:
        for env_index in range(self.recorder.n_envs):
            if env_index not in ended:
                self.search.finish_episode(env_index, self.recorder.get_episode(env_index))
        self.observation = self.env.reset()
        self.recorder.features = self._read_first_features(timestep)
        self.recorder.action_masks = self._read_masks()
        self._is_unscored[:] = self._earlier_steps[:] = 0

    def _begin_episodes(self, env_indices: list[int]) -> None:
        for env_index in env_indices:
            self.recorder.restart(env_index)
            self.search.begin_episode(env_index)

    def _read_first_features(self, timestep: int) -> np.ndarray:
        features = self.inputs.read(self.observation, True)
        for env_index in np.flatnonzero(~np.isfinite(features).all(axis=1)):
            raise self._create_non_finite_error(int(env_index), "observation", timestep)
        return features

    def _read_masks(self) -> Any:
        """The valid choices ``(n_envs, n_choices)``, or None if the env has no masks."""
        if not self._has_masks:
            return None
        masks = np.array(self.env.env_method("action_masks"), bool).reshape(self.env.num_envs, -1)
        if masks.shape[1] != len(self.actions.names):
            raise ValueError(
                f"action_masks() of {describe_env(self.env).name} has {masks.shape[1]} entries, "
                f"but {self.env.action_space} has {len(self.actions.names)} choices. A wrapper "
                "that changes the actions must define action_masks() too."
            )
        return masks

    def _create_non_finite_error(self, env_index: int, quantity: str, timestep: int) -> ValueError:
        return ValueError(
            f"Env {env_index} ({describe_env(self.env, env_index).name}) gave a NaN or infinite "
            f"{quantity} at timestep {timestep}. The model keeps what it has learned."
        )
