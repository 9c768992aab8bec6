"""The GALOIS paper's tasks and further control tasks, registered as ``GlassRL/...``."""

import gymnasium as gym

from glassrl.benchmarks.tasks.optimum import optimal_plan, optimal_return, optimal_returns

__all__ = ["optimal_plan", "optimal_return", "optimal_returns"]

_BOX_KEY = f"{__name__}.box_key:BoxKeyEnv"
_UNLOCK_PICKUP = f"{__name__}.unlock_pickup:SizedUnlockPickupEnv"

# Name: entry point, sizes (the first is the paper's training size) and additional kwargs.
GRID_TASKS = {
    "DoorKey": ("minigrid.envs:DoorKeyEnv", range(8, 21, 2), {}),
    "BoxKey": (_BOX_KEY, range(8, 21, 2), {}),
    "UnlockPickup": (_UNLOCK_PICKUP, range(6, 19, 2), {}),
    "MultiRoom": (f"{__name__}.multi_room:ThreeDoorMultiRoomEnv", range(8, 21, 2), {}),
    "BoxKeySemMod": (_BOX_KEY, (8,), {"key_outside": True}),
    "UnlockPickupSemMod": (_UNLOCK_PICKUP, (6,), {"door_open": True}),
}

# Name: entry point and step limit.
HELD_OUT_TASKS = {
    "CartPoleUnits": (f"{__name__}.control_variants:create_cart_pole_units", 500),
    "MountainCarUnits": (f"{__name__}.control_variants:create_mountain_car_units", 200),
    "AcrobotDistractors": (f"{__name__}.control_variants:create_acrobot_distractors", 500),
    "PendulumRescaled": (f"{__name__}.control_variants:create_pendulum_rescaled", 200),
    "CartPoleEndless": ("gymnasium.envs.classic_control:CartPoleEnv", None),
    "Inventory": (f"{__name__}.inventory:InventoryEnv", 100),
}

# Name: the kwargs of third_party.create_env, and the step limit.
THIRD_PARTY_TASKS: dict[str, tuple[dict, int | None]] = {
    "FlappyBird": ({"env_class": "flappy_bird_gymnasium:FlappyBirdEnv", "use_lidar": False}, 1000),
    "InvManagementBacklog": ({"env_class": "or_gym_inventory:InvManagementBacklogEnv"}, None),
}


def _register_tasks() -> None:
    for name, (entry_point, sizes, options) in GRID_TASKS.items():
        for size in sizes:
            kwargs = {"size": size, **options}
            gym.register(f"GlassRL/{name}-{size}x{size}-v0", entry_point, kwargs=kwargs)
    for name, (entry_point, limit) in HELD_OUT_TASKS.items():
        gym.register(f"GlassRL/{name}-v0", entry_point, max_episode_steps=limit)
    gym.register("GlassRL/Servo-v0", f"{__name__}.servo:ServoEnv", max_episode_steps=200)
    for name, (kwargs, limit) in THIRD_PARTY_TASKS.items():
        entry_point = f"{__name__}.third_party:create_env"
        gym.register(f"GlassRL/{name}-v0", entry_point, max_episode_steps=limit, kwargs=kwargs)


_register_tasks()
