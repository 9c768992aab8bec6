"""Decides whether a MiniGrid episode ended in success, whatever wrappers do to the reward."""

from typing import Any, SupportsFloat

import gymnasium as gym

Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


def mark_success(result: Step, unwrapped_result: Step) -> Step:
    """Set ``info["is_success"]`` in an episode's last ``result``, unless it is already set."""
    _, _, terminated, truncated, info = result
    if terminated or truncated:
        # Failures terminate too, but MiniGrid gives a positive reward only for a success.
        _, reward, terminated, _, _ = unwrapped_result
        info.setdefault("is_success", bool(terminated and float(reward) > 0))
    return result


def step_with_success(env: gym.Env, action: Any) -> Step:
    """Step ``env``, and take ``info["is_success"]`` from the result of the unwrapped env's step."""
    world: Any = env.unwrapped
    is_overridden, step = "step" in vars(world), world.step
    unwrapped_results: list[Step] = []

    def record_step(action: Any) -> Step:
        unwrapped_results.append(step(action))
        return unwrapped_results[-1]

    world.step = record_step
    try:
        result = env.step(action)
    finally:
        if is_overridden:
            world.step = step
        else:
            del world.step
    return mark_success(result, unwrapped_results[-1] if unwrapped_results else result)
