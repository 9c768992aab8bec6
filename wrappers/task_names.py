"""Feature and action names for Gymnasium's own tasks. They never affect learning."""

from typing import Any

import gymnasium as gym

from glassrl.wrappers.mujoco_names import get_mujoco_action_names, get_mujoco_feature_names

_LANDER = "x y vx vy angle spin right_contact left_contact"
_LEGS = " ".join(
    f"hip{leg} hip{leg}_speed knee{leg} knee{leg}_speed foot{leg}_down" for leg in (1, 2)
)
_LIDAR = " ".join(f"lidar{ray}" for ray in range(10))
_MOTORS = "hip1_motor knee1_motor hip2_motor knee2_motor"
# By module: the features, the discrete choices and the continuous components.
_NAMES = {
    "classic_control.cartpole": ("position velocity angle angular_velocity", "left right", ""),
    "classic_control.mountain_car": ("position velocity", "left coast right", ""),
    "classic_control.continuous_mountain_car": ("position velocity", "", "force"),
    "classic_control.acrobot": ("cos1 sin1 cos2 sin2 speed1 speed2", "minus rest plus", ""),
    "classic_control.pendulum": ("cos sin speed", "", "torque"),
    "box2d.lunar_lander": (_LANDER, "idle fire_left fire_main fire_right", "main lateral"),
    "box2d.bipedal_walker": (f"tilt spin vx vy {_LEGS} {_LIDAR}", "", _MOTORS),
    "toy_text.blackjack": ("total dealer_card usable_ace", "stick hit", ""),
    "toy_text.frozen_lake": ("cell", "left down right up", ""),
    "toy_text.cliffwalking": ("cell", "up right down left", ""),
}
# A subclass that overrides one of these may have another layout.
_LAYOUT_METHODS = ("step", "reset", "_get_obs", "_get_ob", "do_simulation")


def get_task_names(env: gym.Env) -> tuple[list[str], list[str]]:
    """The feature names and action names of an unwrapped env. Unknown ones are empty."""
    for cls in type(env).__mro__:
        module = cls.__module__.removeprefix("gymnasium.envs.")
        if module in _NAMES:
            features, choices, components = _NAMES[module]
            is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
            return features.split(), (choices if is_discrete else components).split()
        if module.startswith("mujoco.") and module.endswith("_v5"):
            mujoco_env: Any = env
            task = module.removeprefix("mujoco.").removesuffix("_v5")
            names = get_mujoco_feature_names(mujoco_env, task), get_mujoco_action_names(mujoco_env)
            return _require_distinct(names[0]), _require_distinct(names[1])
        if any(method in vars(cls) for method in _LAYOUT_METHODS):
            break
    return [], []


def _require_distinct(names: list[str]) -> list[str]:
    """``names``, or none if a custom model leaves a joint unnamed or repeats a name."""
    is_valid = len(set(names)) == len(names) and all(name[:1].isalpha() for name in names)
    return names if is_valid else []
