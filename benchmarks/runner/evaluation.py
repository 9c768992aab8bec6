"""Evaluates a model on seeded episodes that are disjoint from training."""

import inspect
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import concatenate, create_empty_array
from minigrid.minigrid_env import MiniGridEnv

from glassrl.benchmarks.config.runs import Row, Run
from glassrl.benchmarks.runner.environments import create_evaluation_env
from glassrl.benchmarks.tasks import optimal_returns

# Separate seed ranges, so that stopping at a high-scoring checkpoint cannot bias the final score.
FINAL_SEED = 1_000_000
CHECKPOINT_SEED = 2_000_000
# Truncates the evaluation episodes of an env without a time limit.
MAX_EPISODE_STEPS = 10_000
PREDICT_SAMPLE_COUNT = 101


class Actor:
    """Calls a model's ``predict`` on a batch of observations, and carries its state."""

    def __init__(self, model: Any, envs: Sequence[gym.Env], deterministic: bool = True) -> None:
        self.model, self.state = model, None
        #: The masks of the latest batch, or an empty list if the envs have none.
        self.action_masks: list[Any] = []
        self._space, self._deterministic = envs[0].observation_space, deterministic
        is_continuous = isinstance(envs[0].action_space, gym.spaces.Box)
        has_masks = envs[0].has_wrapper_attr("action_masks") and not is_continuous
        parameters = inspect.signature(model.predict).parameters
        self._masked_envs = envs if has_masks and "action_masks" in parameters else ()
        self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()

    def normalize_observation(self, observation: Any) -> Any:
        return self._normalizer.normalize_obs(observation) if self._normalizer else observation

    def act(self, observations: Sequence[Any], starts: np.ndarray) -> np.ndarray:
        empty: Any = create_empty_array(self._space, len(observations))
        batch = self.normalize_observation(concatenate(self._space, observations, empty))
        options: Any = {"episode_start": starts, "deterministic": self._deterministic}
        self.action_masks = [
            np.array(env.get_wrapper_attr("action_masks")()) for env in self._masked_envs
        ]
        if self.action_masks:
            options["action_masks"] = np.array(self.action_masks)
        actions, self.state = self.model.predict(batch, state=self.state, **options)
        return actions


class Evaluator:
    """Plays ``episode_count`` episodes from ``first_seed`` on, with batched ``predict`` calls."""

    def __init__(self, run: Run, spec: EnvSpec, first_seed: int, episode_count: int) -> None:
        self._settings, self._spec = run.settings, spec
        self._seeds = range(first_seed, first_seed + episode_count)
        env_count = min(episode_count, run.settings.eval_envs)
        self._envs = [create_evaluation_env(run, spec) for _ in range(env_count)]

    def evaluate(self, model: Any, heartbeat: Callable[[], None] = lambda: None) -> Row:
        """The score columns of results.csv. ``heartbeat`` is called on every step."""
        returns, lengths, successes = self.play_episodes(model, heartbeat)
        # Some envs set `is_success` only when it is true.
        success_rate = np.nan if np.isnan(successes).all() else np.nan_to_num(successes).mean()
        return {
            "mean_reward": float(returns.mean()),
            "std_reward": float(returns.std()),
            "success_rate": float(success_rate),
            "mean_length": float(lengths.mean()),
            "eval_episodes": len(returns),
        }

    def play_episodes(self, model: Any, heartbeat: Callable[[], None] = lambda: None) -> np.ndarray:
        """Each episode's return, length and success (NaN if not reported), shape (3, episodes)."""
        with fork_generators(model, self._seeds[0]):
            return self._step_envs(model, heartbeat)

    def compute_optimum(self) -> float:
        """The optimal mean return on the same episodes, or NaN if it is unknown."""
        # The optimum is computed for the registered env, which env_kwargs would change.
        return np.nan if self._settings.env_kwargs else _compute_optimum(self._spec.id, self._seeds)

    def measure_predict_microseconds(self, model: Any) -> float:
        """The median time of ``predict`` on one observation."""
        actor, deterministic = Actor(model, self._envs), self._settings.deterministic
        observation = actor.normalize_observation(self._envs[0].reset(seed=0)[0])
        state, seconds = None, []
        for _ in range(PREDICT_SAMPLE_COUNT):
            start = time.perf_counter()
            _, state = model.predict(observation, state=state, deterministic=deterministic)
            seconds.append(time.perf_counter() - start)
        return 1e6 * float(np.median(seconds))

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _step_envs(self, model: Any, heartbeat: Callable[[], None]) -> np.ndarray:
        envs, seeds = self._envs, self._seeds
        scores = returns, lengths, successes = np.zeros((3, len(seeds)))
        actor = Actor(model, envs, self._settings.deterministic)
        step_limit = get_episode_limit(envs[0])
        active_episodes = {index: index for index in range(len(envs))}
        pending_episodes = iter(range(len(envs), len(seeds)))
        observations = [env.reset(seed=seeds[index])[0] for index, env in enumerate(envs)]
        starts = np.ones(len(envs), dtype=bool)
        while active_episodes:
            # Finished envs stay in the batch, because the layout of the model's state is unknown.
            actions = actor.act(observations, starts)
            starts = np.zeros(len(envs), dtype=bool)
            for index, episode in list(active_episodes.items()):
                env = envs[index]
                observations[index], _, terminated, truncated, info = env.step(actions[index])
                lengths[episode] += 1
                if terminated or truncated or lengths[episode] >= step_limit:
                    returns[episode] = env.get_wrapper_attr("episode_return")
                    successes[episode] = _get_success(env, terminated, info)
                    del active_episodes[index]
                    if (next_episode := next(pending_episodes, None)) is not None:
                        active_episodes[index], starts[index] = next_episode, True
                        observations[index] = env.reset(seed=seeds[next_episode])[0]
            heartbeat()
        return scores


@cache
def _compute_optimum(env_id: str, seeds: range) -> float:
    returns = optimal_returns(env_id, seeds)
    return np.nan if returns is None else sum(returns) / len(returns)


def get_episode_limit(env: gym.Env) -> int:
    """The maximum length of an evaluation episode."""
    env_limit = env.spec.max_episode_steps if env.spec else None
    if isinstance(env.unwrapped, MiniGridEnv):
        env_limit = env.unwrapped.max_steps
    return max(env_limit or 0, MAX_EPISODE_STEPS)


def _get_success(env: gym.Env, terminated: bool, info: dict[str, Any]) -> float:
    if isinstance(env.unwrapped, MiniGridEnv):
        # MiniGrid sets no is_success, and failed episodes also terminate.
        return terminated and env.get_wrapper_attr("last_reward") > 0
    return float(info.get("is_success", np.nan))


@contextmanager
def fork_generators(model: Any, seed: int) -> Iterator[None]:
    """Seed the generators that a stochastic policy uses, and restore their states afterwards.

    Otherwise the checkpoint schedule would affect training.
    """
    space = getattr(model, "action_space", None) or gym.spaces.Discrete(1)
    saved = random.getstate(), np.random.get_state(), space.np_random.bit_generator.state
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        space.np_random.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        try:
            yield
        finally:
            random.setstate(saved[0])
            np.random.set_state(saved[1])
            space.np_random.bit_generator.state = saved[2]
