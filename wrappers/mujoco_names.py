"""Names for Gymnasium's v5 MuJoCo tasks, from the joints, bodies and actuators of their models.

It reads a live env's model, and so never imports MuJoCo.
"""

from typing import Any

# MuJoCo's mjtJoint, and the mjtTrn of an actuator that drives a joint.
_FREE, _BALL, _SLIDE, _HINGE = range(4)
_JOINT_TRANSMISSION = 0
# The root of the planar tasks.
_JOINT_NAMES = {"rootx": "x", "rootz": "height", "rooty": "torso"}
_QUATERNION, _LINEAR, _ANGULAR = ["qw", "qx", "qy", "qz"], ["vx", "vy", "vz"], ["wx", "wy", "wz"]
# For each type of joint, the suffixes of its entries in qpos and in qvel.
_SUFFIXES = {
    _FREE: (["x", "y", "z", *_QUATERNION], [*_LINEAR, *_ANGULAR]),
    _BALL: (_QUATERNION, _ANGULAR),
    _SLIDE: (["position"], ["speed"]),
    _HINGE: (["angle"], ["speed"]),
}
# For each array with a row for each body, the suffixes of its columns.
_BODY_SUFFIXES = {
    "cinert": ["ixx", "iyy", "izz", "ixy", "ixz", "iyz", "mx", "my", "mz", "mass"],
    "cvel": [f"com_{axis}" for axis in (*_ANGULAR, *_LINEAR)],
    "cfrc_ext": [f"contact_{axis}" for axis in ("tx", "ty", "tz", "fx", "fy", "fz")],
}


def get_mujoco_feature_names(env: Any, task: str) -> list[str]:
    """A name for each number that ``_get_obs`` concatenates in the module ``task + "_v5"``."""
    model = env.model
    qpos, qvel = (
        [
            f"{_get_joint_name(model, joint)}_{suffix}".replace("height_position", "height")
            for joint in range(model.njnt)
            for suffix in _SUFFIXES[int(model.jnt_type[joint])][array_index]
        ]
        for array_index in range(2)
    )
    if task == "inverted_double_pendulum":
        sines, cosines = _name_function("sin", qpos[1:]), _name_function("cos", qpos[1:])
        return [qpos[0], *sines, *cosines, *qvel, f"{_get_joint_name(model, 0)}_constraint_force"]
    if task == "reacher":
        angles = _name_function("cos", qpos[:2]) + _name_function("sin", qpos[:2])
        targets = [name.removesuffix("_position") for name in qpos[2:]]
        return [*angles, *targets, *qvel[:2], "fingertip_dx", "fingertip_dy"]
    if task == "pusher":
        points = [f"{body}_{axis}" for body in ("fingertip", "object", "goal") for axis in "xyz"]
        return [*qpos[:7], *qvel[:7], *points]
    bodies = [model.body(body).name or f"body{body}" for body in range(1, model.nbody)]
    blocks = {
        "qpos": qpos,
        "qvel": qvel,
        "qfrc_actuator": [f"{name.removesuffix('_speed')}_force" for name in qvel],
        **{
            array: [f"{body}_{suffix}" for body in bodies for suffix in suffixes]
            for array, suffixes in _BODY_SUFFIXES.items()
        },
    }
    # It gives each block's size, in order. A block omits its array's first entries, or all.
    sizes = getattr(env, "observation_structure", {})
    return [
        name
        for array, size in sizes.items()
        if size and array in blocks
        for name in blocks[array][-size:]
    ]


def get_mujoco_action_names(env: Any) -> list[str]:
    """For each actuator, the name of the joint that it drives, or else its own."""
    model = env.model
    return [
        _get_joint_name(model, model.actuator_trnid[actuator, 0])
        if model.actuator_trntype[actuator] == _JOINT_TRANSMISSION
        else model.actuator(actuator).name
        for actuator in range(model.nu)
    ]


def _get_joint_name(model: Any, joint: int) -> str:
    name = model.joint(joint).name.removesuffix("_joint")
    return _JOINT_NAMES.get(name, name)


def _name_function(function: str, angles: list[str]) -> list[str]:
    return [f"{name.removesuffix('_angle')}_{function}" for name in angles]
