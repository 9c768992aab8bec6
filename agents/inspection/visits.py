"""The states that a program visits."""

from typing import Any, NamedTuple

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from glassrl.agents.common.collection.vec_stack import VecStack
from glassrl.agents.common.policy import ReadablePolicy

VISIT_COUNT = 2_000
#: Each sub-env takes at least this many steps, however many sub-envs there are.
MIN_STEPS_PER_ENV = 200


class Visits(NamedTuple):
    """A row of features, of action values and of the action mask, if any, for each step."""

    features: np.ndarray
    values: np.ndarray
    action_masks: np.ndarray | None = None


def collect_visits(policy: ReadablePolicy, env: VecEnv) -> Visits:
    """Reset ``env`` and run the program on it, with the statistics of ``VecNormalize`` frozen."""
    wrappers, actions = VecStack(env).wrappers, policy.actions
    normalizers = [each for each in wrappers if isinstance(each, VecNormalize) and each.training]
    has_masks = actions.discrete and env.has_attr("action_masks")
    features, values, masks, state = [], [], list[Any](), None
    try:
        for normalizer in normalizers:
            normalizer.training = False
        observation, starts = env.reset(), np.ones(env.num_envs, bool)
        for _ in range(max(VISIT_COUNT // env.num_envs, MIN_STEPS_PER_ENV)):
            mask = (
                np.reshape(env.env_method("action_masks"), (env.num_envs, -1))
                if has_masks
                else None
            )
            action, state = policy.predict(observation, state, starts, action_masks=mask)
            features.append(policy.inputs.read(observation))
            values.append(action.reshape(env.num_envs, -1).astype(float))
            masks.append(mask)
            observation, _, starts, _ = env.step(action)
    finally:
        for normalizer in normalizers:
            normalizer.training = True
    all_masks = np.concatenate(masks).astype(bool) if has_masks else None
    return Visits(np.concatenate(features), np.concatenate(values), all_masks)
