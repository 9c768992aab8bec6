"""Plays one episode step by step, and turns it into a GIF."""

import copy
import io
import math
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from PIL import Image

from glassrl.benchmarks.config.runs import Run
from glassrl.benchmarks.runner.environments import create_evaluation_env
from glassrl.benchmarks.runner.evaluation import Actor, fork_generators, get_episode_limit

MAX_FRAMES = 80
MAX_PIXELS = 320
MAX_FRAME_MILLISECONDS = 150
LAST_FRAME_MILLISECONDS = 800


class Step(NamedTuple):
    """The ``observation`` and ``state`` passed to ``predict``, and the resulting transition."""

    observation: Any
    state: Any
    action: Any
    reward: float
    action_mask: np.ndarray | None


def list_steps(model: Any, env: gym.Env, seed: int) -> list[Step]:
    """The steps of the episode that an evaluation from ``seed`` plays first."""
    with fork_generators(model, seed):
        return list(play_episode(model, env, env.reset(seed=seed)[0]))


def play_episode(model: Any, env: gym.Env, observation: Any) -> Iterator[Step]:
    """Yield the steps of one episode. ``observation`` is the result of ``env.reset``."""
    actor = Actor(model, [env])
    for index in range(get_episode_limit(env)):
        # The env may overwrite its observation in place.
        inputs = copy.deepcopy(actor.normalize_observation(observation)), actor.state
        (action,) = actor.act([observation], np.array([index == 0]))
        observation, _, terminated, truncated, _ = env.step(action)
        mask = actor.action_masks[0] if actor.action_masks else None
        yield Step(*inputs, action, env.get_wrapper_attr("last_reward"), mask)
        if terminated or truncated:
            return


def render_gif(model: Any, run: Run, seed: int) -> bytes:
    """A GIF of one episode. Rendering is slow, so a first pass determines the frame stride."""
    with closing(create_evaluation_env(run, run.scored_envs[0])) as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise ValueError("it has no render mode 'rgb_array'")
        length = len(list_steps(model, env, seed))
    stride = math.ceil(length / MAX_FRAMES)
    env = create_evaluation_env(run, run.scored_envs[0], render_mode="rgb_array")
    with closing(env), fork_generators(model, seed):
        steps = play_episode(model, env, env.reset(seed=seed)[0])
        frames = [_render_frame(env)]
        frames += [_render_frame(env) for index, _ in enumerate(steps, 1) if index % stride == 0]
        frames.append(_render_frame(env))
        frame_milliseconds = 1000 * stride / (env.metadata.get("render_fps") or 30)
    durations = [min(frame_milliseconds, MAX_FRAME_MILLISECONDS)] * (len(frames) - 1)
    options = {"duration": [*durations, LAST_FRAME_MILLISECONDS], "loop": 0}
    frames[0].save(gif := io.BytesIO(), "GIF", save_all=True, append_images=frames[1:], **options)
    return gif.getvalue()


def _render_frame(env: gym.Env) -> Image.Image:
    image = Image.fromarray(np.asarray(env.render(), dtype=np.uint8))
    image.thumbnail((MAX_PIXELS, MAX_PIXELS), Image.Resampling.BOX)
    return image.quantize(method=Image.Quantize.FASTOCTREE)
