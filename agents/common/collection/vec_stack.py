"""What the wrappers of a VecEnv do to its observations and rewards."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import (
    VecCheckNan,
    VecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from glassrl.agents.common.collection.features import get_subspaces

_KNOWN_WRAPPERS = (VecCheckNan, VecFrameStack, VecMonitor, VecNormalize, VecVideoRecorder)


class VecStack:
    """The wrappers of ``env``. It raises ``ValueError`` if raw values can't be recovered."""

    def __init__(self, env: VecEnv) -> None:
        self.space = self.frame_space = env.observation_space
        #: From the outermost inwards.
        self.wrappers: list[VecEnvWrapper] = []
        while isinstance(env, VecEnvWrapper):
            self.wrappers.append(env)
            env = env.venv
        stack = next((each for each in self.wrappers if isinstance(each, VecFrameStack)), None)
        #: The outermost frame stack, if the agent receives its layout.
        self.frame_stack = stack if stack and stack.observation_space == self.space else None
        if self.frame_stack:
            self.frame_space = self.frame_stack.venv.observation_space
        normalizers = [each for each in self.wrappers if isinstance(each, VecNormalize)]
        self._reward_normalizers = [each for each in normalizers if each.norm_reward]
        normalizers = [each for each in normalizers if each.norm_obs]
        if len(normalizers) > 1:
            raise ValueError(
                f"The env has {len(normalizers)} VecNormalize wrappers with norm_obs=True, so its "
                "raw observations can't be recovered. Keep one."
            )
        #: The VecNormalize that normalizes observations.
        self.normalizer = normalizers[0] if normalizers else None
        outer = self._get_outer_wrappers(self.normalizer)
        if name := self.find_reshaping_wrapper(outer):
            raise ValueError(
                f"{name} changes the observation space outside VecNormalize, so raw observations "
                "can't be recovered. Put VecNormalize outermost."
            )
        #: Whether frames are stacked after they were normalized.
        self.stacks_normalized_frames = self.frame_stack in outer
        #: The names of the wrappers that might change normalized observations.
        self.unknown_wrappers = get_unknown_names(outer)
        outer = self._get_outer_wrappers(next(reversed(self._reward_normalizers), None))
        self._may_change_rewards = bool(get_unknown_names(outer))

    def find_reshaping_wrapper(self, wrappers: list[VecEnvWrapper]) -> str | None:
        """The name of one of ``wrappers`` that changes the observation's shape, frames aside."""
        for wrapper in wrappers:
            outer, inner = (get_shapes(env.observation_space) for env in (wrapper, wrapper.venv))
            if outer != inner and wrapper is not self.frame_stack:
                return type(wrapper).__name__
        return None

    def get_frame_layout(self, space: spaces.Space, frame_space: spaces.Space) -> np.ndarray:
        """Two rows: for each number in ``space``, its index in a frame and its frame's age.

        The spaces are ``self.space`` and ``self.frame_space``, with a Dict's keys in any order.
        """
        indices, start = {}, 0
        for key, shape in get_shapes(frame_space).items():
            indices[key] = start + np.arange(np.prod(shape), dtype=np.int64).reshape(shape)
            start += indices[key].size
        layouts = []
        for key in get_subspaces(space):
            frame_count, axis = 1, None
            if self.frame_stack:
                stacked = self.frame_stack.stacked_obs
                stacked = stacked if key is None else stacked.sub_stacked_observations[key]
                frame_count, axis = stacked.n_stack, stacked.repeat_axis
            ages = [np.full_like(indices[key], age) for age in reversed(range(frame_count))]
            rows = [indices[key]] * frame_count, ages
            layouts.append([np.concatenate(frames, axis).ravel() for frames in rows])
        return np.concatenate(layouts, axis=1)

    def denormalize_rewards(self, rewards: np.ndarray) -> np.ndarray:
        """The rewards of the latest step as the agent receives them, but in raw units."""
        for normalizer in self._reward_normalizers:
            if not self._may_change_rewards:
                rewards = normalizer.old_reward
                continue
            # The ratio undoes clipping too.
            normalized = normalizer.normalize_reward(normalizer.old_reward)
            ratio = rewards / np.where(normalized == 0, 1, normalized)
            rescaled = normalizer.unnormalize_reward(rewards)
            rewards = np.where(normalized == 0, rescaled, ratio * normalizer.old_reward)
        return rewards

    def _get_outer_wrappers(self, wrapper: VecEnvWrapper | None) -> list[VecEnvWrapper]:
        return self.wrappers[: self.wrappers.index(wrapper)] if wrapper else []


def get_unknown_names(wrappers: list[VecEnvWrapper]) -> str:
    """The class names of those ``wrappers`` whose effect isn't known, joined by commas."""
    return ", ".join(type(each).__name__ for each in wrappers if type(each) not in _KNOWN_WRAPPERS)


def get_shapes(space: spaces.Space) -> dict[Any, tuple[int, ...]]:
    """The shape of each array in an observation, by its key in :func:`get_subspaces`."""
    return {key: part.shape or () for key, part in get_subspaces(space).items()}


def flatten_batch(batch: Any, keys: Any) -> np.ndarray:
    """A batch of observations as new float64 rows, with its arrays in the order of ``keys``."""
    if None in keys:
        return np.array(batch, np.float64, order="C").reshape(len(batch), -1)
    parts = [np.reshape(batch[key], (len(batch[key]), -1)) for key in keys]
    return np.concatenate(parts, axis=1, dtype=np.float64)
